// Package codec encodes and decodes HDF5 chunks without libhdf5, so that the
// work can run on every core and outside the library's lock.
//
// Decoders treat their input as untrusted: they never produce more than the
// chunk's declared size allows.
package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// The ids under which HDF5 registers the filters that this package knows.
const (
	Deflate     = 1
	Shuffle     = 2
	Fletcher32  = 3
	Szip        = 4
	NBit        = 5
	ScaleOffset = 6
	Bzip2       = 307
	LZF         = 32000
	Blosc       = 32001
	LZ4         = 32004
	Bitshuffle  = 32008
	Zstd        = 32015
)

// Plugins lists those of them that libhdf5 needs a plugin for.
var Plugins = []int{Bzip2, LZF, Blosc, LZ4, Bitshuffle, Zstd}

// ErrDamaged is matched by every error that blames a chunk's bytes.
var ErrDamaged = errors.New("damaged chunk")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// A Filter is one stage of a Pipeline.
type Filter struct {
	ID     int
	Params []uint32 // as the file has them, so there may be too few
}

// param returns one of f's parameters, or else zero. The first is the level for
// Deflate, and the element size for Shuffle.
func (f Filter) param(i int) int {
	if i >= len(f.Params) {
		return 0
	}
	return int(f.Params[i])
}

// signed is param for one that may be negative.
func (f Filter) signed(i int) int { return int(int32(f.param(i))) }

// A Pipeline lists filters in the order in which writing applies them.
type Pipeline []Filter

// CanDecode reports whether Decode knows every filter of p.
func (p Pipeline) CanDecode() bool {
	return !slices.ContainsFunc(p, func(f Filter) bool { return !f.decodable() })
}

func (f Filter) decodable() bool {
	return Deflate <= f.ID && f.ID <= ScaleOffset || slices.Contains(Plugins, f.ID)
}

// CanEncode reports whether Encode knows every filter of p.
func (p Pipeline) CanEncode() bool {
	return !slices.ContainsFunc(p, func(f Filter) bool { return !f.encodable() })
}

func (f Filter) encodable() bool {
	switch f.ID {
	case Deflate:
		return f.param(0) <= 9
	case Shuffle:
		return f.param(0) > 0 // libhdf5 sets none for strings, and then skips the filter
	case Bitshuffle:
		_, _, ok := f.bitshuffleSizes()
		return ok
	case Fletcher32, LZF, Blosc, LZ4, Zstd:
		return true
	}
	return false
}

// Without returns p less each filter i for which bit i of skipped is set.
func (p Pipeline) Without(skipped uint32) (rest Pipeline) {
	for i, f := range p {
		if skipped>>i&1 == 0 {
			rest = append(rest, f)
		}
	}
	return rest
}

// Bound returns the most bytes that any sane writer stores for a chunk of n.
func (p Pipeline) Bound(n int) int {
	n = min(n, 1<<56)     // so that callers can do sums with the result
	fixed, growth := 0, 0 // what one compressor may add is room enough for several
	for _, f := range p {
		switch f.ID {
		case Shuffle:
			continue
		case Fletcher32:
			fixed += checksumSize
			continue
		case LZ4:
			growth = max(growth, n/f.lz4BlockSize()*4)
		case Bitshuffle:
			_, block, _ := f.bitshuffleSizes()
			growth = max(growth, n/8+n/max(block, 8)*24)
		}
		fixed, growth = fixed+128, max(growth, n/8)
	}
	return n + growth + fixed
}

// Scratch holds the buffers between the stages of a Pipeline. The zero value
// is ready for use by one goroutine at a time.
type Scratch struct {
	// Plugin, if set, undoes the filters that this package lacks. It should
	// refuse to return more than limit bytes.
	Plugin func(f Filter, in []byte, limit int) ([]byte, error)

	buffers [2][]byte
	turn    int

	block, lists []byte // within one stage
	lz4          *lz4.Compressor
	lzf          *lzfTable

	whole []byte // for Undo
}

// next returns n bytes that do not overlap those it returned last.
func (s *Scratch) next(n int) []byte {
	s.turn ^= 1
	return sized(&s.buffers[s.turn], n)
}

// sized returns n bytes of *buf, which it replaces if that has too few.
func sized(buf *[]byte, n int) []byte {
	*buf = slices.Grow((*buf)[:0], n)
	return (*buf)[:n]
}

// Encode returns the bytes to store for chunk, which it leaves unchanged.
// They are valid until the next use of s.
func (p Pipeline) Encode(s *Scratch, chunk []byte) ([]byte, error) {
	data := chunk
	for i, f := range p {
		var err error
		if data, err = f.encode(s, s.next(p[:i+1].Bound(len(chunk))), data); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// encode applies f. The result is in room if it fits there.
func (f Filter) encode(s *Scratch, room, in []byte) ([]byte, error) {
	out := room[:0]
	switch f.ID {
	case Shuffle:
		out = slices.Grow(out, len(in))[:len(in)]
		shuffle(out, in, f.param(0))
		return out, nil
	case Fletcher32:
		return appendChecksum(append(out, in...)), nil
	case Deflate:
		return appendZlib(out, in, f.param(0))
	case LZF:
		return s.appendLZF(out, in), nil
	case Blosc:
		return f.appendBlosc(s, out, in)
	case LZ4:
		return f.appendLZ4(s, out, in)
	case Bitshuffle:
		return f.appendBitshuffle(s, out, in)
	case Zstd:
		return appendZstd(out, in, f.signed(0))
	}
	return nil, fmt.Errorf("no encoder for filter %d", f.ID)
}

// Decode fills chunk from its stored bytes. Bit i of skipped is set when the
// writer left out filter i.
func (p Pipeline) Decode(s *Scratch, chunk, stored []byte, skipped uint32) error {
	data := stored
	for i, f := range slices.Backward(p) {
		if skipped>>i&1 != 0 {
			continue
		}
		var err error
		switch {
		case f.ID == Fletcher32:
			data, err = stripChecksum(data)
		case !f.decodable() && s.Plugin != nil:
			data, err = s.Plugin(f, data, p[:i].Bound(len(chunk)))
		case i == 0:
			data, err = f.decode(s, chunk, data)
		default:
			data, err = f.decode(s, s.next(p[:i].Bound(len(chunk))), data)
		}
		if err != nil {
			return err
		}
	}
	if len(data) != len(chunk) {
		return wrongSize(len(data), len(chunk))
	}
	if len(chunk) > 0 && &data[0] != &chunk[0] {
		copy(chunk, data)
	}
	return nil
}

// decode undoes f and returns the part of out that it filled.
func (f Filter) decode(s *Scratch, out, in []byte) ([]byte, error) {
	switch f.ID {
	case Shuffle:
		if len(in) > len(out) {
			return nil, errTooLong
		}
		if f.param(0) == 0 {
			return nil, damaged("it was shuffled with no element size")
		}
		unshuffle(out[:len(in)], in, f.param(0))
		return out[:len(in)], nil
	case Deflate:
		return decodeZlib(out, in)
	case Bzip2:
		return decodeBzip2(out, in)
	case Blosc:
		return decodeBlosc(s, out, in)
	case LZ4:
		return decodeLZ4(out, in)
	case Bitshuffle:
		return f.decodeBitshuffle(s, out, in)
	case Zstd:
		return decodeZstd(out, in)
	case LZF:
		n, err := decodeLZF(out, in)
		return out[:n], err
	case Szip:
		return f.decodeSzip(out, in)
	case NBit:
		return f.decodeNBit(out, in)
	case ScaleOffset:
		return f.decodeScaleOffset(out, in)
	}
	return nil, fmt.Errorf("no decoder for filter %d", f.ID)
}

func decodeZlib(out, in []byte) ([]byte, error) {
	n, err := inflate(out, in)
	return out[:n], err
}

func appendZlib(out, in []byte, level int) ([]byte, error) {
	room := Pipeline{{ID: Deflate}}.Bound(len(in))
	out = slices.Grow(out, room)
	n, err := deflate(out[len(out):][:room], in, level)
	return out[:len(out)+n], err
}

func wrongSize(got, want int) error { return damaged("it holds %d bytes, not %d", got, want) }

// unchanged is the result of a filter that had nothing to do.
func unchanged(out, in []byte) ([]byte, error) {
	if len(in) > len(out) {
		return nil, errTooLong
	}
	return out[:copy(out, in)], nil
}

var (
	errTooLong    = damaged("it holds more than its declared size")
	errCutShort   = damaged("it is cut short")
	errBadDeflate = damaged("bad deflate stream")
	errUnsuitable = errors.New("the filter cannot take a chunk of this size")
	errOutgrown   = errors.New("deflate: the stream outgrew its bound")
)
