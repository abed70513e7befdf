package dtype

import "cmp"

// Encode returns t as H5Tdecode takes it. The caller must not change the result.
func (t *Type) Encode() []byte {
	if t.encoded != nil {
		return t.encoded
	}
	e := encoder(header)
	e.datatype(t)
	return e
}

type encoder []byte

func (e *encoder) uint(size int, values ...int) {
	for _, v := range values {
		for i := range size {
			*e = append(*e, byte(v>>(8*i)))
		}
	}
}

func (e *encoder) name(s string) { *e = append(append(*e, s...), 0) }

func bit(set bool, pos int) int {
	if set {
		return 1 << pos
	}
	return 0
}

// The versions of the message.
const (
	original = 1
	compact  = 3 // from HDF5 1.8
	revised  = 4 // from 1.12
	latest   = 5 // from 2.0
)

// version returns the version of t's message. It is at least that of each part.
func (t *Type) version() int {
	switch {
	case t.HasNativeComplex():
		return latest
	case t.HasNewReferences():
		return revised
	case t.Base != nil || t.Class == Compound || t.Format.VAX:
		return compact
	}
	return original
}

func (e *encoder) datatype(t *Type) {
	begin := func(class Class, flags int) {
		e.uint(1, t.version()<<4|int(class))
		e.uint(3, flags)
		e.uint(4, t.Size)
	}
	switch t.Class {
	case Integer, Bitfield:
		begin(t.Class, bit(t.BigEndian, 0)|t.spare|bit(t.Signed, 3))
		e.uint(2, t.Offset, t.Precision)
	case Time:
		begin(Time, bit(t.BigEndian, 0))
		e.uint(2, t.Precision)
	case Float:
		f := t.Format
		begin(Float, bit(t.BigEndian, 0)|t.spare|bit(!f.Explicit, 5)|bit(f.VAX, 6)|f.SignPos<<8)
		e.uint(2, t.Offset, t.Precision)
		e.uint(1, f.ExpPos, f.ExpBits, f.MantPos, f.MantBits)
		e.uint(4, f.Bias)
	case String:
		begin(String, int(t.Pad)|bit(t.UTF8, 4))
	case VarString:
		begin(Sequence, 1|int(t.Pad)<<4|bit(t.UTF8, 8))
		e.datatype(cmp.Or(t.char, Int(1, false)))
	case Opaque:
		tag := make([]byte, min((len(t.Tag)+7)&^7, 255))
		copy(tag, t.Tag)
		begin(Opaque, len(tag))
		*e = append(*e, tag...)
	case Reference:
		begin(Reference, int(t.Ref)|bit(t.IsNewReference(), 4)) // the version of their encoding
	case Compound:
		if t.NativeComplex {
			begin(nativeComplex, 1)
			e.datatype(t.Fields[0].Type)
			return
		}
		begin(Compound, len(t.Fields))
		for _, f := range t.Fields {
			e.name(f.Name)
			e.uint(offsetSize(t.Size), f.Offset)
			e.datatype(f.Type)
		}
	case Enum:
		begin(Enum, len(t.Members))
		e.datatype(t.Base)
		for _, m := range t.Members {
			e.name(m.Name)
		}
		for _, m := range t.Members {
			*e = append(*e, m.Value...)
		}
	case Sequence:
		begin(Sequence, 0)
		e.datatype(t.Base)
	case Array:
		begin(Array, 0)
		e.uint(1, len(t.Dims))
		e.uint(4, t.Dims...)
		e.datatype(t.Base)
	}
}
