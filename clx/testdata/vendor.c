// A driver for the loader with one GPU, which is OLD, or gives NO_CONTEXT, or NO_DEVICES.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <string.h>

static cl_icd_dispatch table;
static struct { cl_icd_dispatch *table; } platform = {&table}, device = {&table};

static cl_int answer(const void *from, size_t n, size_t room, void *to, size_t *size) {
	if (to) memcpy(memset(to, 0, room), from, n < room ? n : room);
	if (size) *size = n;
	return CL_SUCCESS;
}

#define TEXT(s) answer(s, sizeof s, room, to, size)

static cl_int platform_info(cl_platform_id p, cl_platform_info what, size_t room, void *to, size_t *size) {
	return what == CL_PLATFORM_EXTENSIONS ? TEXT("cl_khr_icd") : TEXT("fake");
}

static cl_int device_ids(cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *to, cl_uint *count) {
#ifdef NO_DEVICES
	return CL_OUT_OF_RESOURCES;
#endif
	if (to) *to = (cl_device_id)&device;
	if (count) *count = 1;
	return CL_SUCCESS;
}

static cl_int device_info(cl_device_id d, cl_device_info what, size_t room, void *to, size_t *size) {
	cl_ulong number = what == CL_DEVICE_TYPE ? CL_DEVICE_TYPE_GPU : 0;
#ifdef OLD
	if (what == CL_DEVICE_NAME) return TEXT("old");
	if (what == CL_DEVICE_VERSION) return TEXT("OpenCL 1.1 fake");
#endif
	return what == CL_DEVICE_VERSION ? TEXT("OpenCL 1.2 fake") : answer(&number, sizeof number, room, to, size);
}

static cl_context no_context(const cl_context_properties *p, cl_uint n, const cl_device_id *d,
		void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *code) {
	*code = CL_DEVICE_NOT_AVAILABLE;
	return NULL;
}

static cl_int platform_ids(cl_uint room, cl_platform_id *to, cl_uint *count) {
	table = (cl_icd_dispatch){.clGetPlatformInfo = platform_info, .clGetDeviceIDs = device_ids, .clGetDeviceInfo = device_info, .clCreateContext = no_context};
	if (to) *to = (cl_platform_id)&platform;
	if (count) *count = 1;
	return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
	if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
	return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platform_ids;
}
