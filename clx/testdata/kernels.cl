typedef struct { float x, y; int id; } Point;
typedef float real;

kernel void axpy(float a, global const float *x, global float *y, int n) {
	size_t i = get_global_id(0);
	if (i < n) y[i] += a * x[i];
}

#ifdef cl_khr_fp64
kernel void scalars(global double *out, char c, uchar uc, short s, ushort us, int i, uint ui, long l, ulong ul, float f, double d) {
	out[0] = c; out[1] = uc; out[2] = s; out[3] = us; out[4] = i;
	out[5] = ui; out[6] = l; out[7] = ul; out[8] = f; out[9] = d;
}
#endif

#ifndef BUILTIN_TYPES
kernel void compound(global Point *points, global float4 *out, Point p, real scale, float4 v, int3 w) {
	points[0].x += p.x * scale;
	points[0].id = p.id;
	out[0] = v + (float4)(w.x, w.y, w.z, 0);
}
#endif

kernel __attribute__((reqd_work_group_size(4, 1, 1))) void reverse(global int *data, local int *tile, constant int *add) {
	size_t l = get_local_id(0), i = get_global_id(0);
	tile[l] = data[i];
	barrier(CLK_LOCAL_MEM_FENCE);
	data[i] = tile[3 - l] + add[0];
}

kernel void shift(read_only image2d_t src, write_only image2d_t dst, sampler_t sampler) {
	int2 at = (int2)(get_global_id(0), get_global_id(1));
	write_imagef(dst, at, read_imagef(src, sampler, at + (int2)(1, 0)));
}

kernel void spin(global uint *x, int rounds) {
	uint v = x[0];
	for (int i = 0; i < rounds; i++) v = v * v + 12345;
	x[0] = v;
}

kernel void stall(volatile global int *flag) {
	while (!flag[0]) {}
}
