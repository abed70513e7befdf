package codec

/*
#cgo pkg-config: libdeflate
#cgo noescape sh_deflate
#cgo nocallback sh_deflate
#cgo noescape sh_inflate
#cgo nocallback sh_inflate
#include <libdeflate.h>

enum { SH_NO_MEMORY = -1 };

// A coder lives for one call. That costs little beside coding a chunk, and
// leaves no C memory for Go to own.

static int sh_deflate(void *out, size_t room, const void *in, size_t n, int level, size_t *made) {
	struct libdeflate_compressor *c = libdeflate_alloc_compressor(level);
	if (c == NULL)
		return SH_NO_MEMORY;
	*made = libdeflate_zlib_compress(c, in, n, out, room);
	libdeflate_free_compressor(c);
	return *made == 0 ? LIBDEFLATE_INSUFFICIENT_SPACE : LIBDEFLATE_SUCCESS;
}

static int sh_inflate(void *out, size_t room, const void *in, size_t n, size_t *made) {
	struct libdeflate_decompressor *d = libdeflate_alloc_decompressor();
	if (d == NULL)
		return SH_NO_MEMORY;
	int result = libdeflate_zlib_decompress(d, in, n, out, room, made);
	libdeflate_free_decompressor(d);
	return result;
}
*/
import "C"

import (
	"fmt"
	"syscall"
	"unsafe"
)

var errNoMemory = fmt.Errorf("deflate: %w", syscall.ENOMEM)

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// libdeflateLevels holds the counterpart of each of zlib's levels. Its own 1
// finds no match of three bytes, and its 3 searches less far than zlib's.
var libdeflateLevels = [...]C.int{0, 2, 2, 5, 4, 5, 6, 7, 8, 9}

// deflate writes in to out as a zlib stream and returns the stream's length.
func deflate(out, in []byte, level int) (int, error) {
	var made C.size_t
	switch C.sh_deflate(pointer(out), C.size_t(len(out)), pointer(in), C.size_t(len(in)), libdeflateLevels[level], &made) {
	case C.LIBDEFLATE_SUCCESS:
		return int(made), nil
	case C.SH_NO_MEMORY:
		return 0, errNoMemory
	}
	return 0, errOutgrown
}

// inflate expands the zlib stream in to out and returns the length.
func inflate(out, in []byte) (int, error) {
	var made C.size_t
	switch C.sh_inflate(pointer(out), C.size_t(len(out)), pointer(in), C.size_t(len(in)), &made) {
	case C.LIBDEFLATE_SUCCESS:
		return int(made), nil
	case C.SH_NO_MEMORY:
		return 0, errNoMemory
	case C.LIBDEFLATE_INSUFFICIENT_SPACE:
		return 0, errTooLong
	}
	return 0, errBadDeflate
}
