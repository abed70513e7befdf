package codec

/*
#cgo CFLAGS: -O3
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
*/
import "C"

func split(out, in []byte, count, size int) {
	C.sh_shuffle(pointer(out), pointer(in), C.size_t(count), C.size_t(size))
}

func join(out, in []byte, count, size int) {
	C.sh_unshuffle(pointer(out), pointer(in), C.size_t(count), C.size_t(size))
}
