// Package dtype describes HDF5 datatypes in plain Go.
//
// Types cross to and from libhdf5 in one call each, as the datatype message
// of the HDF5 file format that H5Tencode writes and H5Tdecode reads. Sizes
// and offsets are those of the data in memory.
package dtype

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// A Class is a family of types.
type Class uint8

// The classes, numbered as in the file format.
const (
	Integer Class = iota
	Float
	Time
	String // of fixed length
	Bitfield
	Opaque
	Compound
	Reference
	Enum
	Sequence // of variable length
	Array
	nativeComplex // HDF5 2; Parse turns it into a Compound
	VarString     // a kind of Sequence in the file format
)

// A Pad says what follows the text in a fixed-length string.
type Pad uint8

// The paddings, numbered as in the file format.
const (
	NullTerm Pad = iota
	NullPad
	SpacePad
)

// A RefKind says what a reference points at.
type RefKind uint8

// The kinds that HDF5 1.10 knows. Higher ones are the opaque H5R_ref_t.
const (
	ObjectRef RefKind = iota
	RegionRef
)

// Sizes in memory.
const (
	PointerSize   = int(unsafe.Sizeof(uintptr(0)))
	SequenceSize  = 2 * PointerSize // hvl_t: a length, then a pointer
	ObjectRefSize = 8
	RegionRefSize = 12
	NewRefSize    = 64 // H5R_ref_t
)

// StoredNewRefSize is what a reference of HDF5 1.12 takes in a file with 8-byte addresses.
const StoredNewRefSize = 18

// A Type is an HDF5 datatype. It must not change once it is in use.
type Type struct {
	Class Class
	Size  int

	// Integer, Float, Time and Bitfield.
	BigEndian bool
	Signed    bool
	Offset    int // of the lowest significant bit
	Precision int // in bits
	Format    FloatFormat

	// String and VarString.
	Pad  Pad
	UTF8 bool

	InHeap bool // VarString and Sequence: a value is a gheap.ID, not a pointer

	Tag     string   // Opaque
	Ref     RefKind  // Reference
	Base    *Type    // Enum, Sequence and Array
	Dims    []int    // Array
	Fields  []Field  // Compound
	Members []Member // Enum

	NativeComplex bool // Compound: it stands for the complex class of HDF5 2

	// What only makes two types differ.
	spare int   // the flags of a number that say how its unused bits are set
	char  *Type // VarString: the type of a character, if not uint8

	encoded []byte // set by Parse on the outermost type
}

// With returns a copy of t that change has altered.
func (t *Type) With(change func(*Type)) *Type {
	u := *t
	u.encoded = nil
	change(&u)
	return &u
}

// Rewrite returns a copy of t in which change has altered each part, outermost first.
func (t *Type) Rewrite(change func(*Type)) *Type {
	return t.With(func(u *Type) {
		if change(u); u.Base != nil {
			u.Base = u.Base.Rewrite(change)
		}
		u.Fields = slices.Clone(u.Fields)
		for i, f := range u.Fields {
			u.Fields[i].Type = f.Type.Rewrite(change)
		}
	})
}

// A FloatFormat locates the parts of a floating-point number, in bits.
type FloatFormat struct {
	SignPos, ExpPos, ExpBits, MantPos, MantBits, Bias int

	Explicit bool // the mantissa holds its leading bit
	VAX      bool // mixed byte order
}

// The common formats.
var (
	IEEE16 = FloatFormat{SignPos: 15, ExpPos: 10, ExpBits: 5, MantBits: 10, Bias: 15}
	IEEE32 = FloatFormat{SignPos: 31, ExpPos: 23, ExpBits: 8, MantBits: 23, Bias: 127}
	IEEE64 = FloatFormat{SignPos: 63, ExpPos: 52, ExpBits: 11, MantBits: 52, Bias: 1023}
	X87    = FloatFormat{SignPos: 79, ExpPos: 64, ExpBits: 15, MantBits: 64, Bias: 16383, Explicit: true}
)

// A Field is one part of a compound.
type Field struct {
	Name   string
	Offset int
	Type   *Type
}

// A Member is one value of an enumeration, in the bytes of its base type.
type Member struct {
	Name  string
	Value []byte
}

// Int returns a little-endian integer type.
func Int(size int, signed bool) *Type {
	return &Type{Class: Integer, Size: size, Signed: signed, Precision: 8 * size}
}

// Real returns a little-endian floating-point type.
func Real(size int, f FloatFormat) *Type {
	return &Type{Class: Float, Size: size, Precision: f.SignPos + 1, Format: f}
}

// Text is the type that h5py uses for strings: UTF-8 of any length.
var Text = func() *Type {
	t := &Type{Class: VarString, Size: PointerSize, UTF8: true}
	t.encoded = t.Encode()
	return t
}()

// Bool returns the enumeration that h5py uses for booleans.
func Bool() *Type {
	return &Type{Class: Enum, Size: 1, Base: Int(1, true),
		Members: []Member{{"FALSE", []byte{0}}, {"TRUE", []byte{1}}}}
}

// Complex returns the compound that h5py uses for complex numbers.
func Complex(part *Type) *Type {
	return &Type{Class: Compound, Size: 2 * part.Size,
		Fields: []Field{{"r", 0, part}, {"i", part.Size, part}}}
}

// NewReference returns the type of the references of HDF5 1.12, H5T_STD_REF.
func NewReference() *Type { return &Type{Class: Reference, Size: NewRefSize, Ref: RegionRef + 1} }

// IsBool reports whether t is an enumeration of FALSE and TRUE.
func (t *Type) IsBool() bool {
	if t.Size != 1 || len(t.Members) != 2 {
		return false
	}
	has := func(name string, v byte) bool {
		return slices.ContainsFunc(t.Members, func(m Member) bool { return m.Name == name && m.Value[0] == v })
	}
	return has("FALSE", 0) && has("TRUE", 1)
}

// IsNumPyString reports whether t is opaque, with the tag that makes h5py read it as text.
func (t *Type) IsNumPyString() bool { return strings.HasPrefix(t.Tag, "NUMPY:|S") }

// ComplexParts returns the parts of a complex number as h5py or MATLAB store it.
func (t *Type) ComplexParts() (re, im Field, ok bool) {
	if len(t.Fields) != 2 {
		return re, im, false
	}
	re, im = t.Fields[0], t.Fields[1]
	if re.Name == "i" || re.Name == "imag" {
		re, im = im, re
	}
	named := re.Name == "r" && im.Name == "i" || re.Name == "real" && im.Name == "imag"
	return re, im, named && re.Type.Class == Float && im.Type.Class == Float
}

// Contains reports whether t, or any type inside it, satisfies f.
func (t *Type) Contains(f func(*Type) bool) bool {
	if f(t) || t.Base != nil && t.Base.Contains(f) {
		return true
	}
	return slices.ContainsFunc(t.Fields, func(field Field) bool { return field.Type.Contains(f) })
}

// HasPointers reports whether values of t point at memory that libhdf5
// allocates when it reads them, and so differ from their bytes in the file.
func (t *Type) HasPointers() bool {
	return t.Contains(func(t *Type) bool {
		return t.isVariable() && !t.InHeap || t.IsNewReference()
	})
}

// IsNewReference reports whether t is a reference in the format of HDF5 1.12.
func (t *Type) IsNewReference() bool { return t.Class == Reference && t.Ref > RegionRef }

// HasNewReferences reports whether t is or contains such a reference.
func (t *Type) HasNewReferences() bool { return t.Contains((*Type).IsNewReference) }

// Flatten strips the array types around t, and returns their dimensions.
func (t *Type) Flatten() (elem *Type, dims []int) {
	for t.Class == Array {
		t, dims = t.Base, append(dims, t.Dims...)
	}
	return t, dims
}

// Equal reports whether t and u are the same type.
func (t *Type) Equal(u *Type) bool {
	return t == u || bytes.Equal(t.Encode(), u.Encode())
}

// String describes t in notation close to Go's.
func (t *Type) String() string {
	switch t.Class {
	case String:
		return fmt.Sprintf("string(%d)", t.Size)
	case VarString:
		return "string"
	case Opaque:
		return fmt.Sprintf("opaque(%d)", t.Size)
	case Reference:
		if t.Ref == RegionRef {
			return "region reference"
		} else if t.IsNewReference() {
			return "any reference"
		}
		return "reference"
	case Sequence:
		return "[]" + t.Base.String()
	case Array:
		return strings.ReplaceAll(fmt.Sprint(t.Dims), " ", "][") + t.Base.String()
	case Enum:
		if t.IsBool() {
			return "bool"
		}
		return "enum(" + t.Base.String() + ")"
	case Compound:
		if _, _, ok := t.ComplexParts(); ok {
			return fmt.Sprintf("complex%d", 8*t.Size)
		}
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = f.Name + " " + f.Type.String()
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	return t.numberString()
}

func (t *Type) numberString() string {
	name, order := "uint", ""
	switch {
	case t.Class == Float:
		name = "float"
	case t.Class == Time:
		name = "time"
	case t.Class == Bitfield:
		name = "bitfield"
	case t.Signed:
		name = "int"
	}
	if t.BigEndian && t.Size > 1 {
		order = "be"
	}
	return fmt.Sprintf("%s%d%s", name, t.Precision, order)
}
