package convert

import (
	"math"
	"math/big"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// An ExactFloat holds a float of any format as the file has it. The zero value is zero.
type ExactFloat struct {
	bits   bitString // all but the sign, exponent and mantissa are clear
	format dtype.FloatFormat
}

func loadExactFloat(t *dtype.Type, src []byte) ExactFloat {
	all, f := loadBits(t, src), t.Format
	x := ExactFloat{format: f}
	x.bits.copyFrom(&all, f.SignPos, 1)
	x.bits.copyFrom(&all, f.ExpPos, f.ExpBits)
	x.bits.copyFrom(&all, f.MantPos, f.MantBits)
	return x
}

// store writes x as a number of type t.
func (x ExactFloat) store(t *dtype.Type, dst column) error {
	switch {
	case x == ExactFloat{}:
		return nil
	case x.format == t.Format:
		x.bits.store(t, dst.bytes(0, t.Size))
		return nil
	}
	// The way to another format leads through a float64, which must not cost digits that t has room for.
	from := &dtype.Type{Class: dtype.Float, Size: maxNumberSize, Precision: x.format.SignPos + 1, Format: x.format}
	return convertNumbers(t, from, dst, column{base: pointerTo(x.bits[:])}, 1, exceedsFloat64(t))
}

// Big returns the value of x, or nil if it is a NaN.
func (x ExactFloat) Big() *big.Float {
	f, v := x.format, new(big.Float)
	if x == (ExactFloat{}) {
		return v
	}
	switch exp := int(x.bits.get(f.ExpPos, f.ExpBits)); {
	case exp < 1<<f.ExpBits-1:
		mant := new(big.Int)
		for i := range f.MantBits {
			mant.SetBit(mant, i, uint(x.bits.get(f.MantPos+i, 1)))
		}
		if !f.Explicit && exp != 0 {
			mant.SetBit(mant, f.MantBits, 1)
		}
		v.SetPrec(uint(fractionBits(f) + 1)).SetInt(mant)
		v.SetMantExp(v, max(exp, 1)-f.Bias-fractionBits(f))
	case x.bits.anySet(f.MantPos, fractionBits(f)):
		return nil
	default:
		v.SetInf(false)
	}
	if x.bits.get(f.SignPos, 1) == 1 {
		v.Neg(v)
	}
	return v
}

// Float64 returns the float64 that is nearest to x.
func (x ExactFloat) Float64() float64 {
	v := x.Big()
	if v == nil {
		return math.NaN()
	}
	nearest, _ := v.Float64()
	return nearest
}

// exactFloat converts between the numbers of type t and an ExactFloat.
func (c compiler) exactFloat(t *dtype.Type) (*plan, error) {
	if !c.encode && t.Class != dtype.Float {
		return nil, c.mismatch(t, c.ExactFloat)
	}
	return &plan{fileSize: t.Size, mem: c.ExactFloat, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			if x := (*ExactFloat)(mem.at(i)); !j.encode {
				*x = loadExactFloat(t, file.bytes(i, t.Size))
			} else if err := x.store(t, file.from(i)); err != nil {
				return err
			}
		}
		return nil
	}}, checkFormat(t)
}

// fitsIn reports whether every value of the format f is also one of the format in.
func fitsIn(f, in dtype.FloatFormat) bool {
	return f.ExpBits <= in.ExpBits && fractionBits(f) <= in.MantBits &&
		f.Bias+fractionBits(f) <= in.Bias+in.MantBits && 1<<f.ExpBits-f.Bias <= 1<<in.ExpBits-in.Bias
}

// exceedsFloat64 reports whether t is a float with values that a float64 cannot hold.
func exceedsFloat64(t *dtype.Type) bool {
	return t.Class == dtype.Float && !fitsIn(t.Format, dtype.IEEE64)
}

// NeedsExactFloat reports whether an interface may get another Go type from a
// value of t than [Codec.Natural], because that one would round it.
func (c *Codec) NeedsExactFloat(t *dtype.Type) bool { return c.Natural(t) != c.natural(t, true) }

// intoInterface returns the plan that decodes into the interface type g. Each value gets the
// natural Go type of like, unless that would round it. into returns the plan for a Go type.
func (c *Codec) intoInterface(g reflect.Type, like *dtype.Type, into func(reflect.Type) (*plan, error)) (*plan, error) {
	usual, err := into(c.Natural(like))
	if usual = boxed(usual, g); err != nil || !c.NeedsExactFloat(like) {
		return usual, err
	}
	exact, exactErr := into(c.natural(like, true))
	exact = boxed(exact, g)
	return &plan{fileSize: usual.fileSize, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			j.mustBeExact = true
			err := usual.run(j, file.from(i), mem.from(i), 1)
			if j.mustBeExact = false; err != nil && exactErr == nil {
				err = exact.run(j, file.from(i), mem.from(i), 1)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}, nil
}
