package convert

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/x448/float16"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// fractionBits is the number of binary digits after a float's leading one.
func fractionBits(f dtype.FloatFormat) int {
	if f.Explicit {
		return f.MantBits - 1
	}
	return f.MantBits
}

// loadFloats reads floats of any format as float64. If exact is set, one
// that would be rounded is an error.
func loadFloats(words []uint64, t *dtype.Type, src column, exact bool) error {
	switch {
	case t.Size == 8 && t.Format == dtype.IEEE64:
		loadWords(words, t, src)
	case t.Size == 4 && t.Format == dtype.IEEE32:
		loadWords(words, t, src)
		for i, w := range words {
			if f := math.Float32frombits(uint32(w)); !math.IsNaN(float64(f)) {
				words[i] = math.Float64bits(float64(f))
			} else {
				words[i] = w>>31<<63 | nanBits(w<<(64-23))
			}
		}
	case t.Size == 2 && t.Format == dtype.IEEE16:
		loadWords(words, t, src)
		for i, w := range words {
			if h := float16.Frombits(uint16(w)); !h.IsNaN() {
				words[i] = math.Float64bits(float64(h.Float32()))
			} else {
				words[i] = w>>15<<63 | nanBits(w<<(64-10))
			}
		}
	default:
		for i := range words {
			b := loadBits(t, src.bytes(i, t.Size))
			f, err := decodeFloat(&b, t, exact)
			if err != nil {
				return err
			}
			words[i] = b.get(t.Format.SignPos, 1)<<63 | math.Float64bits(f)
		}
	}
	return nil
}

// A NaN's fraction is its payload, in which programs mark missing values. The
// processor would change it, so these two move it by hand, aligned at its top bit.

// nanBits returns the float64 NaN that has as much of the payload as fits.
func nanBits(payload uint64) uint64 { return 0x7ff<<52 | nanFraction(payload, 52) }

// nanFraction cuts a payload to n bits. It never returns zero, which would mean infinity.
func nanFraction(payload uint64, n int) uint64 { return cmp.Or(payload>>(64-n), 1<<n>>1) }

// decodeFloat returns the magnitude of a float of any format.
func decodeFloat(b *bitString, t *dtype.Type, exact bool) (float64, error) {
	f := t.Format
	exp := int(b.get(f.ExpPos, f.ExpBits))
	if exp == 1<<f.ExpBits-1 {
		digits := fractionBits(f)
		if !b.anySet(f.MantPos, digits) {
			return math.Inf(1), nil
		}
		kept := min(digits, 52)
		if exact && b.anySet(f.MantPos, digits-kept) {
			return 0, inexact("a NaN of "+t.String(), "float64")
		}
		return math.Float64frombits(nanBits(b.get(f.MantPos+digits-kept, kept) << (64 - kept))), nil
	}
	// Keep the top of the mantissa, and fold the rest into its lowest bit,
	// which is enough to round correctly.
	kept := min(f.MantBits, 63)
	dropped := f.MantBits - kept
	mant := b.get(f.MantPos+dropped, kept)
	if b.anySet(f.MantPos, dropped) {
		mant |= 1
	}
	if !f.Explicit && exp != 0 {
		mant |= 1 << kept
	}
	scale := max(exp, 1) - f.Bias - fractionBits(f) + dropped
	v := math.Ldexp(float64(mant), scale)
	if math.IsInf(v, 0) {
		return 0, overflow("a value of "+t.String(), "float64")
	}
	if exact && (b.anySet(f.MantPos, dropped) || bits.Len64(mant)-bits.TrailingZeros64(mant) > 53 || math.Ldexp(v, -scale) != float64(mant)) {
		return 0, inexact("a value of "+t.String(), "float64, which it must pass through")
	}
	return v, nil
}

// storeFloats rounds to the nearest value of t, but never to infinity.
func storeFloats(words []uint64, t *dtype.Type, dst column) error {
	switch {
	case t.Size == 8 && t.Format == dtype.IEEE64:
	case t.Size == 4 && t.Format == dtype.IEEE32:
		for i, w := range words {
			f := math.Float64frombits(w)
			narrow := float32(f)
			if math.Float32bits(narrow)<<1 == 0xff<<24 && !math.IsInf(f, 0) {
				return overflow(f, t)
			}
			if words[i] = uint64(math.Float32bits(narrow)); math.IsNaN(f) {
				words[i] = w>>63<<31 | 0xff<<23 | nanFraction(w<<12, 23)
			}
		}
	default:
		for i, w := range words {
			b, ok := encodeFloat(math.Float64frombits(w), t.Format)
			if !ok {
				return overflow(math.Float64frombits(w), t)
			}
			b.store(t, dst.bytes(i, t.Size))
		}
		return nil
	}
	storeWords(words, t, dst)
	return nil
}

// encodeFloat returns v in any format, or false if it is too large.
func encodeFloat(v float64, f dtype.FloatFormat) (b bitString, ok bool) {
	b.put(f.SignPos, 1, math.Float64bits(v)>>63)
	if v == 0 {
		return b, true
	}
	// mant has its leading bit at position 52.
	mant, exp := uint64(1<<52), 1<<f.ExpBits-1
	special := math.IsNaN(v) || math.IsInf(v, 0)
	digits := fractionBits(f)
	if kept := min(digits, 52); math.IsNaN(v) {
		mant |= nanFraction(math.Float64bits(v)<<12, kept) << (52 - kept)
	} else if !special {
		frac, e := math.Frexp(math.Abs(v))
		mant, exp = uint64(frac*(1<<53)), e-1+f.Bias
	}
	excess := 52 - digits
	if exp < 1 { // subnormal
		excess, exp = excess+1-exp, 0
	}
	if excess > 0 {
		mant = uint64(math.RoundToEven(math.Ldexp(float64(mant), -excess)))
		if mant>>(digits+1) != 0 {
			mant, exp = mant>>1, exp+1
		} else if exp == 0 && mant>>digits != 0 {
			exp = 1
		}
		excess = 0
	}
	b.put(f.ExpPos, f.ExpBits, uint64(exp))
	b.put(f.MantPos-excess, min(f.MantBits+excess, 64), mant)
	return b, special || exp < 1<<f.ExpBits-1
}
