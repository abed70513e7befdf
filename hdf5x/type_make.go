package hdf5x

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var errNoType = errors.New("the Type is zero")

// Err returns why the type could not be made, or nil if it can be used. The error
// passes to any type that is built from t, and to any call that is given t, so
// it is enough to check the last of those.
func (t Type) Err() error {
	if t.t == nil {
		return cmp.Or(t.err, errNoType)
	}
	return nil
}

func badType(format string, args ...any) Type { return Type{err: fmt.Errorf(format, args...)} }

// checked returns t as a Type, or one that says what is wrong with it. t is in its memory form.
func checked(t *dtype.Type) Type {
	if t.Size < 1 || t.Size > math.MaxInt32 {
		return badType("an element must take from 1 byte to 2 GiB, not %d bytes", t.Size)
	}
	t, err := dtype.Parse(t.Encode())
	return Type{t: t, err: err}
}

// TypeFor returns the type that values of T are stored as by default.
func TypeFor[T any]() Type {
	t, err := types.TypeOf(reflect.TypeFor[T]())
	if err != nil {
		return Type{err: err}
	}
	return Type{t: t}
}

// Float16Type returns the type of IEEE half-precision floats. They are read as
// float32. A wider float is rounded when it is written.
func Float16Type() Type { return checked(dtype.Real(2, dtype.IEEE16)) }

// BitfieldType returns a type of size bytes that holds flags. In Go it is an unsigned integer.
func BitfieldType(size int) Type {
	if size < 1 || size > 8 {
		return badType("a bitfield takes from 1 to 8 bytes, not %d", size)
	}
	return checked(&dtype.Type{Class: dtype.Bitfield, Size: size, Precision: 8 * size})
}

// OpaqueType returns a type of size bytes that HDF5 does not interpret. The tag
// tells readers what they are. In Go it is a slice or array of bytes.
func OpaqueType(size int, tag string) Type {
	const longest = 247
	if len(tag) > longest || store.CheckNames(tag) != nil {
		return badType("the tag %.40q has a NUL, or more than %d bytes", tag, longest)
	}
	return checked(&dtype.Type{Class: dtype.Opaque, Size: size, Tag: tag})
}

// AnyRefType returns the reference type of HDF5 1.12, whose values may be a [Ref]
// or a [RegionRef]. Writing it needs libhdf5 1.12 or later, and other programs
// need that to read it.
func AnyRefType() Type { return checked(dtype.NewReference()) }

// FixedStringType returns the type of ASCII strings of up to size bytes.
// [Type.WithCharset] makes it UTF-8.
func FixedStringType(size int, pad Padding) Type {
	if pad < NullTerminated || pad > SpacePadded {
		return badType("there is no padding %d", pad)
	}
	return checked(&dtype.Type{Class: dtype.String, Size: size, Pad: dtype.Pad(pad)})
}

// An Integer is any Go type that an enumeration can be based on.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// EnumType returns an enumeration that is based on T. Its values can be written
// and read as numbers, or as their names.
func EnumType[T Integer](members map[string]T) Type {
	base := convert.NumberType[T]()
	t := &dtype.Type{Class: dtype.Enum, Size: base.Size, Base: base}
	names := slices.Sorted(maps.Keys(members))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(members[a], members[b]) })
	for i, name := range names {
		if i > 0 && members[name] == members[names[i-1]] {
			return badType("the members %q and %q have the same value", names[i-1], name)
		}
		value := binary.LittleEndian.AppendUint64(nil, uint64(members[name]))
		t.Members = append(t.Members, dtype.Member{Name: name, Value: value[:t.Size]})
	}
	if err := checkPartNames(names); err != nil {
		return badType("the members of an enumeration: %w", err)
	}
	return checked(t)
}

func checkPartNames(names []string) error {
	if len(names) == 0 {
		return errors.New("there are none")
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return errors.New("two have the same name")
	}
	err := store.CheckStored(names...)
	if errors.Is(err, store.ErrLongName) {
		return fmt.Errorf("together their names take more than %d bytes", store.MaxName)
	}
	return err
}

// SequenceType returns the type of lists of any length. In Go each is a slice.
func SequenceType(elem Type) Type {
	if elem.t == nil {
		return elem
	}
	return checked(&dtype.Type{Class: dtype.Sequence, Size: dtype.SequenceSize, Base: elem.t.Memory()})
}

// ArrayType returns the type of blocks of a fixed shape. In Go each is an array or a slice.
func ArrayType(elem Type, dims ...int) Type {
	if elem.t == nil {
		return elem
	}
	if len(dims) == 0 || len(dims) > dtype.MaxRank || slices.Min(dims) < 1 {
		return badType("an array cannot have the shape %v", dims)
	}
	base := elem.t.Memory()
	return checked(&dtype.Type{Class: dtype.Array, Size: grid.Product(grid.Product(dims...), base.Size), Dims: dims, Base: base})
}

// CompoundType returns the type of records, with no gaps between their fields.
// In Go each is a struct, or a map from the fields' names.
func CompoundType(fields ...Field) Type {
	t := &dtype.Type{Class: dtype.Compound}
	var names []string
	for _, f := range fields {
		if err := f.Type.Err(); err != nil {
			return badType("field %q: %w", f.Name, err)
		}
		part := f.Type.t.Memory()
		t.Fields, names = append(t.Fields, dtype.Field{Name: f.Name, Offset: t.Size, Type: part}), append(names, f.Name)
		t.Size += part.Size
	}
	if err := checkPartNames(names); err != nil {
		return badType("the fields of a compound: %w", err)
	}
	return checked(t)
}

// WithOffsets returns a compound like t that takes size bytes, with its fields at
// the given offsets, as C would lay out a struct. If it holds variable-length values
// or references, its fields are put in the order of their offsets, as libhdf5 stores them.
func (t Type) WithOffsets(size int, offsets ...int) Type {
	switch {
	case t.t == nil:
		return t
	case t.t.Class != dtype.Compound || t.t.NativeComplex || len(offsets) != len(t.t.Fields):
		return badType("the offsets %v do not match the fields of %v", offsets, t)
	case slices.ContainsFunc(offsets, func(at int) bool { return at < 0 || at >= size }):
		return badType("the offsets %v do not lie within %d bytes", offsets, size)
	}
	return checked(t.t.Memory().With(func(c *dtype.Type) {
		c.Size, c.Fields = size, slices.Clone(c.Fields)
		for i, at := range offsets {
			c.Fields[i].Offset = at
		}
		if !c.IsVerbatim() {
			slices.SortFunc(c.Fields, func(a, b dtype.Field) int { return cmp.Compare(a.Offset, b.Offset) })
		}
	}))
}

// WithByteOrder returns t with every number in it stored in the given order, which
// is [binary.BigEndian] or [binary.LittleEndian].
func (t Type) WithByteOrder(order binary.ByteOrder) Type {
	if order == nil {
		return badType("the byte order is nil")
	}
	big := order.Uint16([]byte{0, 1}) == 1
	return t.rewrite(func(p *dtype.Type) {
		switch p.Class {
		case dtype.Integer, dtype.Float, dtype.Time, dtype.Bitfield:
			p.BigEndian, p.Format.VAX = big, false
		case dtype.Enum:
			p.Members = slices.Clone(p.Members)
			for i := 0; i < len(p.Members) && p.Base.BigEndian != big; i++ {
				p.Members[i].Value = slices.Clone(p.Members[i].Value)
				slices.Reverse(p.Members[i].Value)
			}
		}
	})
}

// WithCharset returns t with every string in it marked as being in the character set.
func (t Type) WithCharset(c Charset) Type {
	if c != ASCII && c != UTF8 {
		return badType("there is no character set %d", c)
	}
	return t.rewrite(func(p *dtype.Type) { p.UTF8 = c == UTF8 && (p.Class == dtype.String || p.Class == dtype.VarString) })
}

func (t Type) rewrite(change func(*dtype.Type)) Type {
	if t.t == nil {
		return t
	}
	return checked(t.t.Memory().Rewrite(change))
}
