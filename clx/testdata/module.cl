// The source of module.spv:
//   clang-15 -c -target spir64 -cl-std=CL1.2 -O2 -fno-discard-value-names -emit-llvm -Xclang -no-opaque-pointers module.cl -o module.bc
//   llvm-spirv-15 --spirv-max-version=1.0 module.bc -o module.spv
typedef struct { char tag; float3 scale; short shift[3]; } Map; // 48 bytes
typedef struct __attribute__((packed)) { char tag; int n; } Tight;

kernel void apply(global float *x, global const uint *add, Map m, uint n, local float *tile) {
	size_t i = get_global_id(0);
	tile[get_local_id(0)] = x[i] * m.scale.y + m.shift[2];
	x[i] = tile[get_local_id(0)] + add[0] + (n >> 31);
}

kernel void others(constant Tight *t, global void *any, read_only image2d_array_t in, write_only image1d_t out, sampler_t s, float4 v) {
	write_imagef(out, t->n, read_imagef(in, s, v));
}
