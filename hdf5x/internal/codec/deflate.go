package codec

/*
#cgo pkg-config: libdeflate
#cgo LDFLAGS: -lz
#cgo noescape sh_deflate
#cgo nocallback sh_deflate
#cgo noescape sh_inflate
#cgo nocallback sh_inflate
#cgo noescape compress2
#cgo nocallback compress2
#include <libdeflate.h>
#include <zlib.h>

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
	"errors"
	"fmt"
	"syscall"
	"unsafe"
)

var (
	errNoMemory = fmt.Errorf("deflate: %w", syscall.ENOMEM)
	errOutgrown = errors.New("deflate: the stream outgrew its bound")
)

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// deflate writes in to out as a zlib stream and returns the stream's length.
//
// libdeflate is about three times as fast as zlib, which libhdf5 uses, and on
// noisy data it is as good. On regular data either can win by far, so zlib gets
// a turn where it is likely to.
func (s *Scratch) deflate(out, in []byte, level int) (int, error) {
	n, err := withLibdeflate(out, in, level)
	if err != nil || n >= len(in)/2 {
		return n, err
	}
	other := sized(&s.other, len(out))
	// A sample says nothing of a chunk that all but vanishes. Below level 4,
	// zlib is poor at those.
	if vanishes := n <= len(in)/64 && level >= 4; !vanishes && len(in) > 2*leastSample {
		if likely, err := s.zlibMayWin(other, in, level, n); err != nil || !likely {
			return n, err
		}
	}
	theirs, err := withZlib(other, in, level)
	if err == nil && theirs < n {
		n = copy(out, other[:theirs])
	}
	return n, err
}

// zlibMayWin has both libraries compress a sample of in, which libdeflate has
// made n bytes of. It overwrites out.
func (s *Scratch) zlibMayWin(out, in []byte, level, n int) (bool, error) {
	sample := s.sampleOf(in)
	ours, oursErr := withLibdeflate(out, sample, level)
	theirs, theirsErr := withZlib(out, sample, level)
	percent := 101
	if n <= len(in)/16 {
		percent = 98 // so few bytes are a rough guide
	}
	// A sample has less to match against, so the whole should do better. The
	// margin is how far a sample of noisy data strays from the whole.
	inProportion := n * len(sample) / len(in)
	return 100*ours > percent*theirs || 100*inProportion > 115*theirs, errors.Join(oursErr, theirsErr)
}

const leastSample = 4 << 10

// sampleOf returns a sixteenth of in. It comes from four places, because each
// byte of a shuffled element has a region of its own.
func (s *Scratch) sampleOf(in []byte) []byte {
	const places, aligned = 4, 16
	size := max(len(in)/16, leastSample) / places &^ (aligned - 1)
	s.sample = s.sample[:0]
	for i := range places {
		at := ((2*i+1)*len(in)/(2*places) - size/2) &^ (aligned - 1)
		s.sample = append(s.sample, in[at:at+size]...)
	}
	return s.sample
}

// libdeflateLevels holds the counterpart of each of zlib's levels. Its own 1
// finds no match of three bytes, and its 3 searches less far than zlib's.
var libdeflateLevels = [...]C.int{0, 2, 2, 5, 4, 5, 6, 7, 8, 9}

func withLibdeflate(out, in []byte, level int) (int, error) {
	var made C.size_t
	switch C.sh_deflate(pointer(out), C.size_t(len(out)), pointer(in), C.size_t(len(in)), libdeflateLevels[level], &made) {
	case C.LIBDEFLATE_SUCCESS:
		return int(made), nil
	case C.SH_NO_MEMORY:
		return 0, errNoMemory
	}
	return 0, errOutgrown
}

func withZlib(out, in []byte, level int) (int, error) {
	made := C.uLongf(len(out))
	switch C.compress2((*C.Bytef)(pointer(out)), &made, (*C.Bytef)(pointer(in)), C.uLong(len(in)), C.int(level)) {
	case C.Z_OK:
		return int(made), nil
	case C.Z_MEM_ERROR:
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
	return 0, damaged("bad deflate stream")
}
