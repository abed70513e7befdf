// pkg-config: OpenCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define OK(call) CHECK((call) == CL_SUCCESS)

// Argument 0 is the device's name, and argument 1 a size.
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static size_t size;
static char *host;
static cl_mem memory[2];

static void find_device(void) {
	cl_platform_id platforms[16];
	cl_uint platform_count;
	OK(clGetPlatformIDs(16, platforms, &platform_count));
	for (cl_uint p = 0; p < platform_count && p < 16; p++) {
		cl_device_id devices[16];
		cl_uint count = 0;
		clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 16, devices, &count);
		for (cl_uint d = 0; d < count && d < 16; d++) {
			char name[1024];
			OK(clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL));
			if (strstr(name, arg_string(0))) {
				device = devices[d];
				return;
			}
		}
	}
	bench_fail("no device named %s", arg_string(0));
}

static cl_mem buffer(cl_mem_flags flags, void *data) {
	cl_mem m = clCreateBuffer(context, CL_MEM_READ_WRITE | flags, size, data, NULL);
	CHECK(m);
	return m;
}

static void begin(void) {
	find_device();
	CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
	CHECK(queue = clCreateCommandQueue(context, device, 0, NULL));
	size = arg_long(1);
	CHECK(host = aligned_alloc(4096, (size + 4095) & ~(size_t)4095));
	memset(host, 1, size);
	for (int i = 0; i < 2; i++) memory[i] = buffer(CL_MEM_COPY_HOST_PTR, host);
}

static void end(void) {
	OK(clFinish(queue));
	for (int i = 0; i < 2; i++) OK(clReleaseMemObject(memory[i]));
	free(host);
	OK(clReleaseCommandQueue(queue));
	OK(clReleaseContext(context));
}

// Argument 2 is the source.
static cl_program build(void) {
	const char *source = arg_string(2);
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
	return program;
}

static cl_kernel make_kernel(void) {
	cl_program program = build();
	cl_kernel kernel = clCreateKernel(program, "axpy", NULL);
	CHECK(kernel);
	OK(clReleaseProgram(program));
	return kernel;
}

static void axpy(cl_kernel kernel, long turn, cl_event *event) {
	cl_float a = turn & 1;
	cl_int n = size / 4 - (turn & 1);
	size_t global = size / 4;
	OK(clSetKernelArg(kernel, 0, sizeof a, &a));
	OK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &memory[turn & 1]));
	OK(clSetKernelArg(kernel, 2, sizeof(cl_mem), &memory[~turn & 1]));
	OK(clSetKernelArg(kernel, 3, sizeof n, &n));
	OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, NULL, 0, NULL, event));
}

static void await(cl_event event) {
	OK(clWaitForEvents(1, &event));
	OK(clReleaseEvent(event));
}

// If argument 3 is 1, all the kernel's arguments change at every launch.
BENCH(launch) {
	begin();
	cl_kernel kernel = make_kernel();
	for (long n, change = arg_long(3); (n = bench_batch());) {
		for (long i = 0; i < n; i++) {
			axpy(kernel, i & change, NULL);
			if (i % 1024 == 1023) OK(clFinish(queue));
		}
		OK(clFinish(queue));
	}
	OK(clReleaseKernel(kernel));
	end();
}

BENCH(launch_and_wait) {
	begin();
	cl_kernel kernel = make_kernel();
	for (cl_event event; bench_loop(); await(event)) axpy(kernel, 0, &event);
	OK(clReleaseKernel(kernel));
	end();
}

BENCH(build_cached) {
	begin();
	while (bench_loop()) OK(clReleaseKernel(make_kernel()));
	end();
}

BENCH(write) {
	begin();
	while (bench_loop()) OK(clEnqueueWriteBuffer(queue, memory[0], CL_TRUE, 0, size, host, 0, NULL, NULL));
	end();
}

BENCH(read) {
	begin();
	while (bench_loop()) OK(clEnqueueReadBuffer(queue, memory[0], CL_TRUE, 0, size, host, 0, NULL, NULL));
	end();
}

BENCH(write_and_wait) {
	begin();
	for (cl_event event; bench_loop(); await(event))
		OK(clEnqueueWriteBuffer(queue, memory[0], CL_FALSE, 0, size, host, 0, NULL, &event));
	end();
}

static char *map(cl_mem m) {
	char *p = clEnqueueMapBuffer(queue, m, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, NULL);
	CHECK(p);
	return p;
}

static void unmap(cl_mem m, char *p) {
	OK(clEnqueueUnmapMemObject(queue, m, p, 0, NULL, NULL));
	OK(clFinish(queue));
}

BENCH(write_pinned) {
	begin();
	cl_mem pinned = buffer(CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, host);
	char *p = map(pinned);
	while (bench_loop()) OK(clEnqueueWriteBuffer(queue, memory[0], CL_TRUE, 0, size, p, 0, NULL, NULL));
	unmap(pinned, p);
	OK(clReleaseMemObject(pinned));
	end();
}

BENCH(map) {
	begin();
	while (bench_loop()) {
		char *p = map(memory[0]);
		p[0]++;
		unmap(memory[0], p);
	}
	end();
}

static void fill(cl_mem m, cl_float value) {
	OK(clEnqueueFillBuffer(queue, m, &value, sizeof value, 0, size, 0, NULL, NULL));
	OK(clFinish(queue));
}

BENCH(fill) {
	begin();
	while (bench_loop()) fill(memory[0], 1.5f);
	end();
}

BENCH(copy) {
	begin();
	while (bench_loop()) {
		OK(clEnqueueCopyBuffer(queue, memory[0], memory[1], 0, 0, size, 0, NULL, NULL));
		OK(clFinish(queue));
	}
	end();
}

BENCH(new_zeroed) {
	begin();
	while (bench_loop()) {
		cl_mem m = buffer(0, NULL);
		fill(m, 0);
		OK(clReleaseMemObject(m));
	}
	end();
}

BENCH(new_from) {
	begin();
	while (bench_loop()) OK(clReleaseMemObject(buffer(CL_MEM_COPY_HOST_PTR, host)));
	end();
}

BENCH(sub_buffer) {
	begin();
	cl_buffer_region region = {size / 2, size / 2};
	while (bench_loop()) OK(clReleaseMemObject(clCreateSubBuffer(memory[0], 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL)));
	end();
}

enum { ROW = 4096 };
static const size_t origin[3];

BENCH(read_rect) {
	begin();
	size_t region[3] = {ROW / 2, size / ROW, 1};
	while (bench_loop())
		OK(clEnqueueReadBufferRect(queue, memory[0], CL_TRUE, origin, origin, region, ROW, 0, 0, 0, host, 0, NULL, NULL));
	end();
}

static cl_mem image(void) {
	cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
	cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = ROW / 4, .image_height = size / ROW};
	cl_mem m = clCreateImage(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, &format, &desc, host, NULL);
	CHECK(m);
	return m;
}

BENCH(new_image) {
	begin();
	while (bench_loop()) OK(clReleaseMemObject(image()));
	end();
}

BENCH(image_round_trip) {
	begin();
	cl_mem m = image();
	size_t region[3] = {ROW / 4, size / ROW, 1};
	while (bench_loop()) {
		OK(clEnqueueWriteImage(queue, m, CL_TRUE, origin, region, 0, 0, host, 0, NULL, NULL));
		OK(clEnqueueReadImage(queue, m, CL_TRUE, origin, region, 0, 0, host, 0, NULL, NULL));
	}
	OK(clReleaseMemObject(m));
	end();
}
