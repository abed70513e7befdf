package hdf5x

import (
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/native"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A LongDouble is stored as an x87 extended float in 16 bytes, C's long
// double on amd64. In Go it has the range and precision of a float64.
type LongDouble float64

// A FixedString is stored with a fixed length, that of the longest in the
// same value, and padded with NULs. A string is stored with a variable length.
type FixedString string

var types = &convert.Codec{
	LongDouble:  reflect.TypeFor[LongDouble](),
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
type Type struct{ t *dtype.Type }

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

// Size returns the bytes of one element, not counting what it points at.
func (t Type) Size() int { return t.parts().MemorySize() }

// Elem returns the type of an array's or a sequence's elements, or the
// integer type of an enumeration.
func (t Type) Elem() Type { return Type{t.parts().Base} }

// Dims returns the dimensions of an array type.
func (t Type) Dims() []int { return slices.Clone(t.parts().Dims) }

// GoType returns the Go type that an element has when it is read into an
// interface, or nil for the zero Type.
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
		fields = append(fields, Field{f.Name, Type{f.Type}})
	}
	return fields
}

// Members returns the values of an enumeration by name, each of the Go type
// of [Type.Elem].
func (t Type) Members() (map[string]any, error) {
	members := make(map[string]any)
	for _, m := range t.parts().Members {
		var v any
		if err := types.DecodeValue(&v, convert.Layout{Type: t.t.Base}, m.Value, nil, store.Ordinary); err != nil {
			return nil, &Error{Op: "read enumeration member " + m.Name, Err: err}
		}
		members[m.Name] = v
	}
	return members, nil
}

// A NamedType is a type that is stored in a file as an object of its own.
// It is safe for concurrent use.
type NamedType struct{ object }

// Close closes the named type. Closing again, or a nil NamedType, does nothing.
func (n *NamedType) Close() error { return baseOf(n).Close() }

// Type returns the type.
func (n *NamedType) Type() (Type, error) {
	t, err := get(baseOf(n), "read type", "", func(b *backend.Object) (*dtype.Type, error) { return b.Object.(store.NamedType).Type() })
	return Type{t}, err
}
