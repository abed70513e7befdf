// A CUDA driver whose one device is 1 MiB of host memory. It is stricter than
// the real one: it counts as misuse any call on a thread where the context is
// not current, any pointer that it did not hand out, and a context that is
// destroyed before its memory.
#include <stdlib.h>
#include <string.h>

#include "types.h"

// The part of the device that the driver keeps for itself.
#ifndef RESERVED_BYTES
#define RESERVED_BYTES 0
#endif

enum { DEVICE_BYTES = 1 << 20, UNDOCUMENTED_CODE = 12345 };

typedef struct block {
	struct block *next;
	size_t size;
	unsigned char bytes[];
} block;

struct CUctx_st {
	block *blocks;
};

static __thread CUcontext current;
static _Atomic int initialised, live, misuses;
static _Atomic size_t used;

// For the tests.
int fake_live(void) { return live; }
int fake_misuses(void) { return misuses; }

static CUresult misuse(CUresult code) {
	misuses++;
	return code;
}

CUresult cuInit(unsigned flags) {
	if (flags != 0) return misuse(CUDA_ERROR_INVALID_VALUE);
	initialised = 1;
	return CUDA_SUCCESS;
}

// Device 7 gives a code that the look-ups do not know.
CUresult cuDeviceGet(CUdevice *out, int ordinal) {
	if (!initialised) return misuse(CUDA_ERROR_NOT_INITIALIZED);
	if (ordinal != 0) return ordinal == 7 ? (CUresult)UNDOCUMENTED_CODE : CUDA_ERROR_INVALID_DEVICE;
	*out = 0;
	return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *out, CUdevice device) {
	if (device != 0) return misuse(CUDA_ERROR_INVALID_DEVICE);
	*out = DEVICE_BYTES;
	return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *out, unsigned flags, CUdevice device) {
	if (device != 0) return misuse(CUDA_ERROR_INVALID_DEVICE);
	CUcontext context = calloc(1, sizeof *context);
	if (context == NULL) return CUDA_ERROR_OUT_OF_MEMORY;
	live++;
	*out = current = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context) {
	if (context == NULL || context != current || context->blocks != NULL) return misuse(CUDA_ERROR_INVALID_CONTEXT);
	free(context);
	current = NULL;
	live--;
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size) {
	if (current == NULL) return misuse(CUDA_ERROR_INVALID_CONTEXT);
	if (size == 0) return misuse(CUDA_ERROR_INVALID_VALUE);
	block *b = (used += size) <= DEVICE_BYTES - RESERVED_BYTES ? malloc(sizeof *b + size) : NULL;
	if (b == NULL) {
		used -= size;
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*b = (block){current->blocks, size};
	memset(b->bytes, 0xCD, size); // an earlier user's data
	current->blocks = b;
	live++;
	*out = (CUdeviceptr)b->bytes;
	return CUDA_SUCCESS;
}

// find sets *link to what points at the current context's block at ptr, which
// must hold size bytes.
static CUresult find(CUdeviceptr ptr, size_t size, block ***link) {
	if (current == NULL) return misuse(CUDA_ERROR_INVALID_CONTEXT);
	for (*link = &current->blocks; **link != NULL; *link = &(**link)->next) {
		if ((CUdeviceptr)(**link)->bytes == ptr && size <= (**link)->size) return CUDA_SUCCESS;
	}
	return misuse(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemFree_v2(CUdeviceptr ptr) {
	block **link;
	CUresult code = find(ptr, 0, &link);
	if (code != CUDA_SUCCESS) return code;
	block *b = *link;
	*link = b->next;
	used -= b->size;
	free(b);
	live--;
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr dst, unsigned char value, size_t size) {
	block **link;
	CUresult code = find(dst, size, &link);
	if (code == CUDA_SUCCESS) memset((*link)->bytes, value, size);
	return code;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t size) {
	block **link;
	CUresult code = find(dst, size, &link);
	if (code == CUDA_SUCCESS) memcpy((*link)->bytes, src, size);
	return code;
}

CUresult cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t size) {
	block **link;
	CUresult code = find(src, size, &link);
	if (code == CUDA_SUCCESS) memcpy(dst, (*link)->bytes, size);
	return code;
}

static const char *const texts[][2] = {
	[CUDA_ERROR_INVALID_VALUE] = {"CUDA_ERROR_INVALID_VALUE", "invalid argument"},
	[CUDA_ERROR_OUT_OF_MEMORY] = {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
	[CUDA_ERROR_INVALID_DEVICE] = {"CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
	[CUDA_ERROR_INVALID_CONTEXT] = {"CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
};

// As in the real driver, an unknown code gives NULL and an error.
static CUresult look_up(unsigned code, int column, const char **out) {
	*out = code < sizeof texts / sizeof *texts ? texts[code][column] : NULL;
	return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **out) { return look_up(code, 0, out); }
CUresult cuGetErrorString(CUresult code, const char **out) { return look_up(code, 1, out); }
