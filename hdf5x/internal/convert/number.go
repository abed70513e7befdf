package convert

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// Numbers pass through a block of words, each holding an int64, a uint64 or
// a float64: load from the source, check against the destination, store.
const blockLen = 128

// maxNumberSize is the widest number handled, in bytes.
const maxNumberSize = 32

var goNumbers = [reflect.Float64 + 1]*dtype.Type{
	reflect.Int8: dtype.Int(1, true), reflect.Int16: dtype.Int(2, true), reflect.Int32: dtype.Int(4, true), reflect.Int64: dtype.Int(8, true),
	reflect.Uint8: dtype.Int(1, false), reflect.Uint16: dtype.Int(2, false), reflect.Uint32: dtype.Int(4, false), reflect.Uint64: dtype.Int(8, false),
	reflect.Int: dtype.Int(bits.UintSize/8, true), reflect.Uint: dtype.Int(bits.UintSize/8, false), reflect.Uintptr: dtype.Int(dtype.PointerSize, false),
	reflect.Float32: dtype.Real(4, dtype.IEEE32), reflect.Float64: dtype.Real(8, dtype.IEEE64),
}

func init() {
	// Parsing stores each one's encoding, which every write asks for.
	for kind, t := range goNumbers {
		if t != nil {
			goNumbers[kind], _ = dtype.Parse(t.Encode())
		}
	}
}

// goNumber describes a Go number as an HDF5 type, or returns nil.
func goNumber(g reflect.Type) *dtype.Type {
	if kind := g.Kind(); int(kind) < len(goNumbers) {
		return goNumbers[kind]
	}
	return nil
}

// NumberType describes T if it is an integer or a float, and else returns nil.
func NumberType[T any]() *dtype.Type { return goNumber(reflect.TypeFor[T]()) }

// IsNumber reports whether T is an integer or a float, and raw is one too, of type t.
func IsNumber[T any](t *dtype.Type, raw []byte) bool {
	return len(raw) == t.Size && t.Class <= dtype.Float && NumberType[T]() != nil
}

// Number converts one integer or float to T, which must be a number too. It
// needs no plan, and allocates nothing.
func Number[T any](t *dtype.Type, raw []byte) (T, error) {
	var value, zero T
	if want := NumberType[T](); t.Class == want.Class && !t.BigEndian && sameNumber(t, want) {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&value)), t.Size), raw) // which may not be aligned
		return value, nil
	}
	err := checkFormat(t)
	if err == nil {
		err = convertNumbers(NumberType[T](), t, column{base: unsafe.Pointer(&value)}, column{base: pointerTo(raw[:t.Size])}, 1, false)
	}
	if err != nil {
		return zero, err
	}
	return value, nil
}

func checkFormat(t *dtype.Type) error {
	if t.Size > maxNumberSize || t.Format.VAX || t.Format.ExpBits > 30 {
		return fmt.Errorf("the format of %v: %w", t, errors.ErrUnsupported)
	}
	return nil
}

// goBool is a Go bool seen as a number.
var goBool = &dtype.Type{Class: dtype.Integer, Size: 1, Precision: 1}

func (c compiler) number(t *dtype.Type, g reflect.Type) (*plan, error) {
	if g == c.ExactFloat {
		return c.exactFloat(t)
	}
	mem := goNumber(g)
	if g.Kind() == reflect.Bool && t.Class == dtype.Bitfield { // as PyTables stores them
		mem = goBool
	}
	if mem == nil {
		return nil, c.mismatch(t, g)
	}
	return c.numberPlan(t, mem, g)
}

func (c compiler) numberPlan(t, mem *dtype.Type, g reflect.Type) (*plan, error) {
	if err := checkFormat(t); err != nil {
		return nil, err
	}
	if sameNumber(t, mem) && (!t.BigEndian || t.Size == 1) {
		return verbatim(t.Size, g), nil
	}
	to, from := mem, t
	if c.encode {
		to, from = t, mem
	}
	quick := widenerFor(to, from)
	return &plan{fileSize: t.Size, mem: g, certain: quick != nil, run: func(j *job, fileCol, memCol column, n int) error {
		dst, src := j.direction(fileCol, memCol)
		if quick == nil {
			return convertNumbers(to, from, dst, src, n, j.mustBeExact)
		}
		quick(dst, src, n, from.BigEndian)
		return nil
	}}, nil
}

// sameNumber reports whether two types use all their bits, and in the same way
// but for the order of their bytes.
func sameNumber(a, b *dtype.Type) bool {
	return a.Size == b.Size && a.Precision == b.Precision && a.Precision == 8*a.Size && a.Signed == b.Signed && a.Format == b.Format
}

// goKind returns the sized Go number that is the sameNumber as t, if there is one.
func goKind(t *dtype.Type) reflect.Kind {
	for kind, g := range goNumbers {
		if k := reflect.Kind(kind); g != nil && k != reflect.Int && k != reflect.Uint && k != reflect.Uintptr && sameNumber(t, g) {
			return k
		}
	}
	return reflect.Invalid
}

// convertNumbers converts between any two numbers. If exact is set, it is an error
// to round a float on its way into a word.
func convertNumbers(to, from *dtype.Type, dst, src column, n int, exact bool) error {
	var block [blockLen]uint64
	for i := 0; i < n; i += blockLen {
		words := block[:min(blockLen, n-i)]
		var err error
		if from.Class == dtype.Float {
			err = loadFloats(words, from, src.from(i), exact || to.Class != dtype.Float)
		} else {
			err = loadIntegers(words, from, src.from(i))
		}
		if err == nil {
			err = fit(words, to, from)
		}
		if err != nil {
			return err
		}
		if to.Class != dtype.Float {
			storeIntegers(words, to, dst.from(i))
		} else if err := storeFloats(words, to, dst.from(i)); err != nil {
			return err
		}
	}
	return nil
}

// fit turns words loaded from one type into words that the other can store.
func fit(words []uint64, to, from *dtype.Type) error {
	switch {
	case from.Class == dtype.Float && to.Class == dtype.Float:
		return nil
	case from.Class == dtype.Float:
		return floatsToIntegers(words, to)
	case to.Class == dtype.Float:
		return integersToFloats(words, to, from.Signed)
	}
	lowest, highest := limits(to)
	for _, w := range words {
		if from.Signed && int64(w) < 0 {
			if int64(w) < lowest {
				return overflow(int64(w), to)
			}
		} else if w > highest {
			return overflow(w, to)
		}
	}
	return nil
}

// limits returns the range of an integer type, as far as a word can hold it.
func limits(t *dtype.Type) (lowest int64, highest uint64) {
	if t.Signed {
		return math.MinInt64 >> (64 - min(t.Precision, 64)), math.MaxInt64 >> (64 - min(t.Precision, 64))
	}
	return 0, math.MaxUint64 >> (64 - min(t.Precision, 64))
}

func floatsToIntegers(words []uint64, to *dtype.Type) error {
	lowest, highest := limits(to)
	for i, w := range words {
		switch f := math.Float64frombits(w); {
		case f != math.Trunc(f):
			return fmt.Errorf("%v is not a whole number, as %v requires", f, to)
		case f < float64(lowest) || f >= 1<<64 || f > 0 && uint64(f) > highest:
			return overflow(f, to)
		case f < 0:
			words[i] = uint64(int64(f))
		default:
			words[i] = uint64(f)
		}
	}
	return nil
}

func integersToFloats(words []uint64, to *dtype.Type, signed bool) error {
	digits := min(fractionBits(to.Format)+1, 53)
	for i, w := range words {
		negative := signed && int64(w) < 0
		if negative {
			w = -w
		}
		if bits.Len64(w)-bits.TrailingZeros64(w) > digits {
			if negative {
				return inexact(int64(-w), to)
			}
			return inexact(w, to)
		}
		f := float64(w)
		if negative {
			f = -f
		}
		words[i] = math.Float64bits(f)
	}
	return nil
}

func overflow(v, to any) error {
	if to == goBool {
		to = "bool"
	}
	return fmt.Errorf("%v overflows %v", v, to)
}

func inexact(v, to any) error { return fmt.Errorf("%v has no exact value in %v", v, to) }

func loadIntegers(words []uint64, t *dtype.Type, src column) error {
	if t.Size > 8 {
		return loadWideIntegers(words, t, src)
	}
	loadWords(words, t, src)
	left, right := uint(64-t.Offset-t.Precision)&63, uint(64-t.Precision)&63
	switch {
	case t.Signed:
		for i, w := range words {
			words[i] = uint64(int64(w<<left) >> right)
		}
	case t.Precision < 8*t.Size:
		for i, w := range words {
			words[i] = w << left >> right
		}
	}
	return nil
}

func loadWideIntegers(words []uint64, t *dtype.Type, src column) error {
	low := min(t.Precision, 64)
	for i := range words {
		b := loadBits(t, src.bytes(i, t.Size))
		w, extension := b.get(t.Offset, low), uint64(0)
		if t.Signed {
			w = uint64(int64(w<<(64-low)) >> (64 - low))
			extension = w >> 63
		}
		for pos := low; pos < t.Precision; pos++ {
			if b.get(t.Offset+pos, 1) != extension {
				return overflow("a value of "+t.String(), "64 bits")
			}
		}
		words[i] = w
	}
	return nil
}

func storeIntegers(words []uint64, t *dtype.Type, dst column) {
	if t.Size > 8 {
		for i, w := range words {
			var b bitString
			b.put(t.Offset, min(t.Precision, 64), w)
			for pos := 64; t.Signed && pos < t.Precision; pos++ {
				b.put(t.Offset+pos, 1, w>>63)
			}
			b.store(t, dst.bytes(i, t.Size))
		}
		return
	}
	if t.Precision < 8*t.Size {
		for i, w := range words {
			words[i] = w & (1<<t.Precision - 1) << t.Offset
		}
	}
	storeWords(words, t, dst)
}

func (c compiler) enum(t *dtype.Type, g reflect.Type) (*plan, error) {
	switch {
	case g.Kind() == reflect.Bool && t.IsBool():
		return c.numberPlan(t.Base, goBool, g)
	case g.Kind() == reflect.String:
		return c.enumNames(t, g), nil
	case goNumber(g) != nil && c.encode && t.IsBool(): // only 0 and 1 can be read as a bool
		return c.number(goBool, g)
	case goNumber(g) != nil:
		return c.number(t.Base, g)
	}
	return nil, c.mismatch(t, g)
}

// enumNames converts between the members of an enumeration and their names.
func (c compiler) enumNames(t *dtype.Type, g reflect.Type) *plan {
	names, values := make(map[string]string), make(map[string][]byte)
	for _, m := range t.Members {
		names[string(m.Value)], values[m.Name] = m.Name, m.Value
	}
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			stored, s := file.bytes(i, t.Size), (*string)(mem.at(i))
			var ok bool
			if j.encode {
				if copy(stored, values[*s]) == 0 {
					return fmt.Errorf("%q is not a member of the enumeration", *s)
				}
			} else if *s, ok = names[string(stored)]; !ok {
				return fmt.Errorf("the enumeration has no name for the bytes % x", stored)
			}
		}
		return nil
	}}
}
