// A driver that has one platform, returns RESULT, and lacks every other function.
int clGetPlatformIDs(unsigned capacity, void **platforms, unsigned *count) {
	static int platform;
	if (capacity > 0) platforms[0] = &platform;
	*count = 1;
	return RESULT;
}
