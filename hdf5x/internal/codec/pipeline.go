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
)

// The ids under which HDF5 registers the filters that this package knows.
const (
	Deflate     = 1
	Shuffle     = 2
	Fletcher32  = 3
	Szip        = 4
	NBit        = 5
	ScaleOffset = 6
	LZF         = 32000
)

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

// A Pipeline lists filters in the order in which writing applies them.
type Pipeline []Filter

// CanDecode reports whether Decode knows every filter of p.
func (p Pipeline) CanDecode() bool {
	return !slices.ContainsFunc(p, func(f Filter) bool { return !f.decodable() })
}

func (f Filter) decodable() bool {
	return Deflate <= f.ID && f.ID <= ScaleOffset || f.ID == LZF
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
	}
	return f.ID == Fletcher32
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
	for _, f := range p {
		switch f.ID {
		case Shuffle:
		case Fletcher32:
			n += checksumSize
		default:
			n += n/8 + 128
		}
	}
	return n
}

// Scratch holds the buffers between the stages of a Pipeline. The zero value
// is ready for use by one goroutine at a time.
type Scratch struct {
	// Plugin, if set, undoes the filters that this package lacks. It should
	// refuse to return more than limit bytes.
	Plugin func(f Filter, in []byte, limit int) ([]byte, error)

	buffers [2][]byte
	turn    int

	whole []byte // for Check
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
		out := s.next(p[:i+1].Bound(len(chunk)))
		switch f.ID {
		case Shuffle:
			out = out[:len(data)]
			shuffle(out, data, f.param(0))
		case Fletcher32:
			out = appendChecksum(append(out[:0], data...))
		case Deflate:
			n, err := deflate(out, data, f.param(0))
			if err != nil {
				return nil, err
			}
			out = out[:n]
		default:
			return nil, fmt.Errorf("no encoder for filter %d", f.ID)
		}
		data = out
	}
	return data, nil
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
			data, err = f.decode(chunk, data)
		default:
			data, err = f.decode(s.next(p[:i].Bound(len(chunk))), data)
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
func (f Filter) decode(out, in []byte) ([]byte, error) {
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
		n, err := inflate(out, in)
		return out[:n], err
	case LZF:
		n, err := DecodeLZF(out, in)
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
	errOutgrown   = errors.New("deflate: the stream outgrew its bound")
)
