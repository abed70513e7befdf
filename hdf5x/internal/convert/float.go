package convert

import (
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
			words[i] = math.Float64bits(float64(math.Float32frombits(uint32(w))))
		}
	case t.Size == 2 && t.Format == dtype.IEEE16:
		loadWords(words, t, src)
		for i, w := range words {
			words[i] = math.Float64bits(float64(float16.Frombits(uint16(w)).Float32()))
		}
	default:
		for i := range words {
			b := loadBits(t, src.bytes(i, t.Size))
			f, err := decodeFloat(&b, t, exact)
			if err != nil {
				return err
			}
			if b.get(t.Format.SignPos, 1) == 1 {
				f = -f
			}
			words[i] = math.Float64bits(f)
		}
	}
	return nil
}

// decodeFloat returns the magnitude of a float of any format.
func decodeFloat(b *bitString, t *dtype.Type, exact bool) (float64, error) {
	f := t.Format
	exp := int(b.get(f.ExpPos, f.ExpBits))
	if exp == 1<<f.ExpBits-1 {
		if b.anySet(f.MantPos, fractionBits(f)) {
			return math.NaN(), nil
		}
		return math.Inf(1), nil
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
	v := math.Ldexp(float64(mant), max(exp, 1)-f.Bias-fractionBits(f)+dropped)
	if math.IsInf(v, 0) {
		return 0, overflow("a value of "+t.String(), "float64")
	}
	if exact && mant != 0 && (v == 0 || bits.Len64(mant)-bits.TrailingZeros64(mant) > 53) {
		return 0, inexact("a value of "+t.String(), "float64, on its way to an integer")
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
			words[i] = uint64(math.Float32bits(narrow))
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
	if math.IsNaN(v) {
		mant |= 1 << 51
	} else if !special {
		frac, e := math.Frexp(math.Abs(v))
		mant, exp = uint64(frac*(1<<53)), e-1+f.Bias
	}
	digits := fractionBits(f)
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
