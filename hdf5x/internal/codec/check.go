package codec

import (
	"encoding/binary"
	"slices"
)

// libhdf5 never compares what its filters return with the size of a chunk, and
// its n-bit and scale-offset filters never look at how much they were given.
// Those two and szip say enough in their parameters and headers to tell first.

// CanCheck reports whether Check knows every filter of p.
func (p Pipeline) CanCheck() bool {
	return !slices.ContainsFunc(p, func(f Filter) bool { return f.ID != LZF && (f.ID < Deflate || f.ID > ScaleOffset) })
}

// Check refuses stored bytes that would not decode to a chunk of the given size.
// Bit i of skipped is set when the writer left out filter i.
func (p Pipeline) Check(s *Scratch, size int, stored []byte, skipped uint32) (err error) {
	p = p.Without(skipped)
	data, n := stored, len(stored) // data is nil beyond a filter that we cannot undo
	for i, f := range slices.Backward(p) {
		switch {
		case f.ID == NBit:
			data = nil
			n, err = f.sizeNBit(n)
		case f.ID == ScaleOffset:
			n, err = f.sizeScaleOffset(data, n)
			data = nil
		case data == nil && f.ID == Shuffle:
		case data == nil && f.ID == Fletcher32:
			n -= checksumSize
		case data == nil:
			return nil // one compressor inside another
		case f.ID == Szip && n <= 4:
			err = errCutShort
		case f.ID == Szip:
			data, n = nil, int(binary.LittleEndian.Uint32(data))
		case f.ID == Fletcher32:
			data, err = stripChecksum(data)
			n = len(data)
		default:
			data, err = f.decode(s.next(p[:i].Bound(size)), data)
			n = len(data)
		}
		if err != nil {
			return err
		}
	}
	if n != size {
		return wrongSize(n, size)
	}
	return nil
}

var errCutShort = damaged("it is cut short")

// sizeScaleOffset returns what n bytes decode to. They are in data, unless that is nil.
func (f Filter) sizeScaleOffset(data []byte, n int) (int, error) {
	const floatScaling, header = 0, 21
	method, factor, count, size := f.param(0), f.param(1), f.param(2), min(f.param(4), 1<<16)
	if method != floatScaling && factor == 8*size { // it keeps every bit, and so does nothing
		return n, nil
	}
	if n < header {
		return 0, errCutShort
	}
	if data != nil {
		bits := int(binary.LittleEndian.Uint32(data))
		if bits > 8*size || n < header+count*bits/8 {
			return 0, errCutShort
		}
	}
	return count * size, nil
}

// sizeNBit returns what n bytes decode to.
func (f Filter) sizeNBit(n int) (int, error) {
	idle, count, size := f.param(1) != 0, f.param(2), min(f.param(4), 1<<30)
	if idle {
		return n, nil
	}
	if bits, _ := f.packedBits(3); bits > 0 && count > (8*n+7)/bits {
		return 0, errCutShort
	}
	return count * size, nil
}

// packedBits returns the bits that n-bit keeps of the type which its parameters
// describe from at on, and where that description ends.
func (f Filter) packedBits(at int) (bits, end int) {
	const number, array, compound, other = 1, 2, 3, 4 // each is followed by its size
	const most = 1 << 30
	switch size := f.param(at + 1); f.param(at) {
	case number:
		bits, end = f.param(at+3), at+5 // of the byte order, the precision and the offset
	case array:
		bits, end = f.packedBits(at + 2)
		bits *= size / max(f.param(at+3), 1)
	case compound:
		end = at + 3
		for fields := f.param(at + 2); fields > 0 && end < len(f.Params); fields-- {
			var more int
			more, end = f.packedBits(end + 1) // after its offset
			bits += more
		}
	case other:
		bits, end = 8*size, at+2
	default:
		end = len(f.Params)
	}
	return min(bits, most), end
}
