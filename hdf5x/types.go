package hdf5x

import (
	"encoding/binary"
	"math/big"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/native"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A LongDouble is stored as an x87 extended float in 16 bytes, C's long
// double on amd64. In Go it has the range and precision of a float64, so reading
// into one may round. An [ExactFloat] never does.
type LongDouble float64

// An ExactFloat holds a float of any format, with all of its bits. A value that is
// read into an interface is an ExactFloat if a [LongDouble] would round it, so that
// writing it back changes nothing.
//
// By default it is stored as a LongDouble is. The zero ExactFloat is 0.
type ExactFloat struct{ x convert.ExactFloat }

// Float64 returns the nearest float64, which is an infinity if f is too large.
func (f ExactFloat) Float64() float64 { return f.x.Float64() }

// Big returns the exact value, or nil if f is a NaN.
func (f ExactFloat) Big() *big.Float { return f.x.Big() }

// String returns f in decimal, with enough digits to tell it from its neighbours.
func (f ExactFloat) String() string {
	if v := f.Big(); v != nil {
		return v.Text('g', -1)
	}
	return "NaN"
}

// A FixedString is stored with a fixed length, unlike a plain string. The length is
// that of the longest FixedString in the same write, and shorter ones are padded with NULs.
// It may hold a NUL, but may not end with one.
type FixedString string

var types = &convert.Codec{
	LongDouble:  reflect.TypeFor[LongDouble](),
	ExactFloat:  reflect.TypeFor[ExactFloat](),
	FixedString: reflect.TypeFor[FixedString](),
	Ref:         reflect.TypeFor[Ref](),
	RegionRef:   reflect.TypeFor[RegionRef](),
}

var tools = &array.Tools{Types: types, Plugin: native.Plugin}

// A Class is a family of HDF5 types.
type Class string

// The classes.
const (
	ClassInteger   Class = "integer"
	ClassFloat     Class = "float"
	ClassTime      Class = "time"
	ClassString    Class = "string"
	ClassBitfield  Class = "bitfield"
	ClassOpaque    Class = "opaque"
	ClassCompound  Class = "compound" // complex numbers too
	ClassReference Class = "reference"
	ClassEnum      Class = "enum" // booleans too
	ClassSequence  Class = "sequence"
	ClassArray     Class = "array"
)

var classes = [...]Class{
	dtype.Integer: ClassInteger, dtype.Float: ClassFloat, dtype.Time: ClassTime,
	dtype.String: ClassString, dtype.VarString: ClassString, dtype.Bitfield: ClassBitfield,
	dtype.Opaque: ClassOpaque, dtype.Compound: ClassCompound, dtype.Reference: ClassReference,
	dtype.Enum: ClassEnum, dtype.Sequence: ClassSequence, dtype.Array: ClassArray,
}

// A Type describes the elements of an attribute or dataset. It is a plain
// value, with nothing to close. The zero Type has no class and no parts.
//
// A Type comes from a file, from [TypeFor], or from a function such as [EnumType].
// [As] and [OfType] store values with it.
type Type struct {
	t     *dtype.Type // in the form of a file, or of memory
	named Ref
	err   error // why t is nil
}

func (t Type) parts() *dtype.Type {
	if t.t == nil {
		return &dtype.Type{}
	}
	return t.t
}

// Class returns the type's family.
func (t Type) Class() Class {
	if t.t == nil {
		return ""
	}
	return classes[t.t.Class]
}

// String describes the type in notation close to Go's, such as "int32be" or
// "struct{id uint8; at [3]float64; name string(8)}".
func (t Type) String() string {
	if t.t == nil {
		return "no type"
	}
	return t.t.String()
}

// Equal reports whether t and u are the same type in every detail.
// It ignores whether either is a [NamedType].
func (t Type) Equal(u Type) bool { return t.t != nil && u.t != nil && t.t.Memory().Equal(u.t.Memory()) }

// Size returns the bytes of one element in memory. A variable-length string or
// sequence counts only as its pointer.
func (t Type) Size() int { return t.parts().MemorySize() }

// Elem returns the type of an array's or a sequence's elements, or the
// integer type of an enumeration.
func (t Type) Elem() Type { return Type{t: t.parts().Base} }

// Dims returns the dimensions of an array type.
func (t Type) Dims() []int { return slices.Clone(t.parts().Dims) }

// GoType returns the Go type that an element has when it is read into an
// interface, or nil for the zero Type. The exception is a long double that this
// Go type would round: see [ExactFloat].
func (t Type) GoType() reflect.Type {
	if t.t == nil {
		return nil
	}
	return types.Natural(t.t)
}

// A Field is one part of a compound type.
type Field struct {
	Name string
	Type Type
}

// Fields returns the parts of a compound type, in order.
func (t Type) Fields() (fields []Field) {
	for _, f := range t.parts().Fields {
		fields = append(fields, Field{f.Name, Type{t: f.Type}})
	}
	return fields
}

// Members returns the values of an enumeration by name, each of the Go type
// of [Type.Elem].
func (t Type) Members() (map[string]any, error) {
	members := make(map[string]any)
	for _, m := range t.parts().Members {
		var v any
		if err := types.DecodeValue(&v, convert.Layout{Type: t.t.Base}, m.Value, nil, nil, store.Ordinary); err != nil {
			return nil, &Error{Op: "read enumeration member " + m.Name, Err: err}
		}
		members[m.Name] = v
	}
	return members, nil
}

// Offsets returns where each of a compound's [Type.Fields] starts within [Type.Size].
func (t Type) Offsets() (offsets []int) {
	for _, f := range t.parts().Memory().Fields {
		offsets = append(offsets, f.Offset)
	}
	return offsets
}

// ByteOrder returns how a number or an enumeration is stored, or nil for another type.
func (t Type) ByteOrder() binary.ByteOrder {
	switch p := t.parts(); {
	case p.Class == dtype.Enum:
		return t.Elem().ByteOrder()
	case p.Precision == 0:
		return nil
	case p.BigEndian:
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// Tag returns the text that says what an opaque type holds.
func (t Type) Tag() string { return t.parts().Tag }

// A Padding says what follows the text in a fixed-length string.
type Padding int

// The paddings.
const (
	NullTerminated Padding = iota // a NUL, unless the text fills the string, as in C
	NullPadded                    // NULs, as in NumPy
	SpacePadded                   // spaces, as in Fortran
)

// FixedLength returns the size and padding of a fixed-length string. For any other
// type the size is zero.
func (t Type) FixedLength() (size int, pad Padding) {
	if p := t.parts(); p.Class == dtype.String {
		return p.Size, Padding(p.Pad)
	}
	return 0, NullTerminated
}

// A Charset tells readers how a string is encoded. It is only a label: the bytes are never converted.
type Charset int

// The character sets.
const (
	ASCII Charset = iota
	UTF8
)

// Charset returns the character set of a string type.
func (t Type) Charset() Charset {
	if t.parts().UTF8 {
		return UTF8
	}
	return ASCII
}
