package codec

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// The scale-offset filter stores each number's distance from the chunk's least,
// in as few bits as the greatest needs. A float's distance is first multiplied by
// a power of ten. If the dataset has a fill value, all ones stands for that.

// Its parameters, in order.
const (
	scaleMethod = iota
	scaleFactor
	scaleCount
	scaleClass
	scaleSize
	scaleSigned
	scaleOrder
	scaleHasFill
	scaleFill // in words of 32 bits, the low one first
)

const (
	decimalScaling, integerScaling = 0, 2 // the methods that HDF5 implements
	scaledInteger, scaledFloat     = 0, 1 // the classes

	// A chunk starts with the bits of each distance, the size of the least
	// number, and that number.
	scaleHeaderSize = 21
)

var errBadScaleOffset = damaged("bad scale-offset parameters")

func (f Filter) decodeScaleOffset(out, in []byte) ([]byte, error) {
	method, class, count, size := f.param(scaleMethod), f.param(scaleClass), f.param(scaleCount), f.param(scaleSize)
	integer := class == scaledInteger && method == integerScaling && 1 <= size && size <= 8
	float := class == scaledFloat && method == decimalScaling && (size == 4 || size == 8)
	switch {
	case !integer && !float:
		return nil, errBadScaleOffset
	case integer && f.param(scaleFactor) == 8*size:
		return unchanged(out, in)
	case count > len(out)/size:
		return nil, errTooLong
	case len(in) < scaleHeaderSize:
		return nil, errCutShort
	}
	bits, least, packed := int(littleEndian(in[:4])), littleEndian(in[5:][:min(in[4], 8)]), in[scaleHeaderSize:]
	if bits > 8*size || count*bits > 8*len(packed) {
		return nil, errCutShort
	}
	out = out[:count*size]
	bigEndian := f.param(scaleOrder) == 1
	if bits == 8*size { // nothing was gained, so the numbers are as they were in memory
		for at := 0; at < len(out); at += size {
			putUint(out[at:at+size], littleEndian(packed[at:at+size]), bigEndian)
		}
		return out, nil
	}

	restore := func(distance uint64) uint64 { return least + distance }
	if float {
		restore = floatRestorer(least, int32(f.param(scaleFactor)), size)
	}
	hasFill, fill := f.param(scaleHasFill) == 1, uint64(f.param(scaleFill))|uint64(f.param(scaleFill+1))<<32
	r := bitReader{data: packed}
	for at := 0; at < len(out); at += size {
		v := fill
		if distance := r.take(bits); !hasFill || distance != 1<<bits-1 {
			v = restore(distance)
		}
		putUint(out[at:at+size], v, bigEndian)
	}
	return out, nil
}

// floatRestorer returns the function from a distance to the bits of a float. It
// rounds at each step as libhdf5 does, so that both read the same values.
func floatRestorer(least uint64, digits int32, size int) func(uint64) uint64 {
	// Unlike math.Pow, this rounds correctly. Out of range, it is zero or infinite.
	scale, _ := strconv.ParseFloat("1e"+strconv.Itoa(int(digits)), 8*size)
	if size == 4 {
		scale, least := float32(scale), math.Float32frombits(uint32(least))
		return func(distance uint64) uint64 { return uint64(math.Float32bits(float32(int32(distance))/scale + least)) }
	}
	return func(distance uint64) uint64 {
		return math.Float64bits(float64(int64(distance))/scale + math.Float64frombits(least))
	}
}

// MayLose reports whether libhdf5 may store other values than it is given, with no
// error, and beyond the rounding that the filters declare.
func (p Pipeline) MayLose() bool { return slices.ContainsFunc(p, Filter.isScaleOffset) }

func (f Filter) isScaleOffset() bool { return f.ID == ScaleOffset }

// Keeps returns an error if libhdf5 would change a value of the chunk in that way.
func (p Pipeline) Keeps(chunk []byte) error {
	i := slices.IndexFunc(p, Filter.isScaleOffset)
	if i < 0 {
		return nil
	}
	f, size := p[i], p[i].param(scaleSize)
	chunk, err := p[:i].Encode(new(Scratch), chunk)
	if err != nil || size == 0 || size > 8 {
		return errors.Join(err, errBadScaleOffset)
	}
	float, width := f.param(scaleClass) == scaledFloat, f.param(scaleFactor)
	if !float && (width == 0 || width >= 8*size) { // it takes as many bits as it needs
		return nil
	}
	// Numbers go at the top of a word, with a sign bit flipped, so that they compare as unsigned.
	shift, flip := 64-8*size, uint64(f.param(scaleSigned)&1)<<63
	hasFill, fill := f.param(scaleHasFill) == 1, (uint64(f.param(scaleFill))|uint64(f.param(scaleFill+1))<<32)<<shift
	least, most := uint64(math.MaxUint64), uint64(0)
	lowest, highest := math.Inf(1), math.Inf(-1)
	for ; len(chunk) >= size; chunk = chunk[size:] {
		v := littleEndian(chunk[:size]) << shift
		if f.param(scaleOrder) == 1 {
			v = bits.ReverseBytes64(v >> shift)
		}
		x := math.Float64frombits(v)
		if size == 4 {
			x = float64(math.Float32frombits(uint32(v >> 32)))
		}
		if !hasFill || v != fill || float && math.IsNaN(x) {
			least, most, lowest, highest = min(least, v^flip), max(most, v^flip), min(lowest, x), max(highest, x)
		}
	}
	room := uint64(1)<<width - 1
	if hasFill {
		room--
	}
	switch span := (most - least) >> shift; {
	case least > most:
	case float && !scalable(lowest, highest, f.signed(scaleFactor), size):
		return errors.New("the scale-offset filter cannot store NaN, or only numbers that it scales to infinity")
	case !float && span > room:
		return fmt.Errorf("the chunk's values would be %d apart, and its scale-offset filter of %d bits allows %d", span, width, room)
	}
	return nil
}

// scalable reports whether the distance between two floats is a number after they are scaled.
func scalable(lowest, highest float64, digits, size int) bool {
	lowest, highest = lowest*math.Pow10(digits), highest*math.Pow10(digits)
	if size == 4 {
		lowest, highest = float64(float32(lowest)), float64(float32(highest))
	}
	return !math.IsNaN(highest - lowest)
}
