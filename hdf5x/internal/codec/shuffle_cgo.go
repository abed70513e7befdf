package codec

/*
#cgo CFLAGS: -O3
#cgo noescape sh_shuffle
#cgo nocallback sh_shuffle
#cgo noescape sh_unshuffle
#cgo nocallback sh_unshuffle
#cgo noescape sh_transpose
#cgo nocallback sh_transpose
#include <stddef.h>

typedef unsigned char byte;

// These loops are C because its compiler vectorizes them once the element size
// is a constant, which BY_SIZE arranges for the common sizes.
#define BY_SIZE(f) switch (size) { \
	case 2: f(out, in, count, 2); break; \
	case 4: f(out, in, count, 4); break; \
	case 8: f(out, in, count, 8); break; \
	default: f(out, in, count, size); \
}

static inline void split(byte *restrict out, const byte *restrict in, size_t count, size_t size) {
	#pragma GCC ivdep
	for (size_t i = 0; i < count; i++)
		for (size_t b = 0; b < size; b++)
			out[b*count + i] = in[i*size + b];
}

static inline void join(byte *restrict out, const byte *restrict in, size_t count, size_t size) {
	#pragma GCC ivdep
	for (size_t i = 0; i < count; i++)
		for (size_t b = 0; b < size; b++)
			out[i*size + b] = in[b*count + i];
}

static void sh_shuffle(void *out, const void *in, size_t count, size_t size) { BY_SIZE(split) }
static void sh_unshuffle(void *out, const void *in, size_t count, size_t size) { BY_SIZE(join) }

// SWAP exchanges the bits of row j that are in mask with the higher ones of row i.
#define SWAP(i, j, mask) { byte x = (r[i] >> (j-i) ^ r[j]) & mask; r[i] ^= x << (j-i); r[j] ^= x; }

static void sh_transpose(byte *restrict out, size_t out_stride, const byte *restrict in, size_t in_stride, size_t n) {
	#pragma GCC ivdep
	for (size_t k = 0; k < n; k++) {
		byte r[8];
		for (int i = 0; i < 8; i++)
			r[i] = in[i*in_stride + k];
		SWAP(0, 1, 0x55) SWAP(2, 3, 0x55) SWAP(4, 5, 0x55) SWAP(6, 7, 0x55)
		SWAP(0, 2, 0x33) SWAP(1, 3, 0x33) SWAP(4, 6, 0x33) SWAP(5, 7, 0x33)
		SWAP(0, 4, 0x0f) SWAP(1, 5, 0x0f) SWAP(2, 6, 0x0f) SWAP(3, 7, 0x0f)
		for (int i = 0; i < 8; i++)
			out[i*out_stride + k] = r[i];
	}
}
*/
import "C"

func split(out, in []byte, count, size int) {
	C.sh_shuffle(pointer(out), pointer(in), C.size_t(count), C.size_t(size))
}

func join(out, in []byte, count, size int) {
	C.sh_unshuffle(pointer(out), pointer(in), C.size_t(count), C.size_t(size))
}

func transpose(out []byte, outStride int, in []byte, inStride, n int) {
	C.sh_transpose((*C.byte)(&out[0]), C.size_t(outStride), (*C.byte)(&in[0]), C.size_t(inStride), C.size_t(n))
}
