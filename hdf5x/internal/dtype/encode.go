package dtype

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

// The versions of the message. Both are read by HDF5 1.8 and later.
const (
	original = 1
	compact  = 3
)

func (e *encoder) datatype(t *Type) {
	begin := func(version int, class Class, flags int) {
		e.uint(1, version<<4|int(class))
		e.uint(3, flags)
		e.uint(4, t.Size)
	}
	switch t.Class {
	case Integer, Bitfield:
		begin(original, t.Class, bit(t.BigEndian, 0)|bit(t.Signed, 3))
		e.uint(2, t.Offset, t.Precision)
	case Time:
		begin(original, Time, bit(t.BigEndian, 0))
		e.uint(2, t.Precision)
	case Float:
		f := t.Format
		begin(original, Float, bit(t.BigEndian, 0)|bit(!f.Explicit, 5)|bit(f.VAX, 6)|f.SignPos<<8)
		e.uint(2, t.Offset, t.Precision)
		e.uint(1, f.ExpPos, f.ExpBits, f.MantPos, f.MantBits)
		e.uint(4, f.Bias)
	case String:
		begin(original, String, int(t.Pad)|bit(t.UTF8, 4))
	case VarString:
		begin(original, Sequence, 1|int(t.Pad)<<4|bit(t.UTF8, 8))
		e.datatype(Int(1, false))
	case Opaque:
		tag := make([]byte, min((len(t.Tag)+7)&^7, 255))
		copy(tag, t.Tag)
		begin(original, Opaque, len(tag))
		*e = append(*e, tag...)
	case Reference:
		begin(original, Reference, int(t.Ref))
	case Compound:
		begin(compact, Compound, len(t.Fields))
		for _, f := range t.Fields {
			e.name(f.Name)
			e.uint(offsetSize(t.Size), f.Offset)
			e.datatype(f.Type)
		}
	case Enum:
		begin(compact, Enum, len(t.Members))
		e.datatype(t.Base)
		for _, m := range t.Members {
			e.name(m.Name)
		}
		for _, m := range t.Members {
			*e = append(*e, m.Value...)
		}
	case Sequence:
		begin(compact, Sequence, 0)
		e.datatype(t.Base)
	case Array:
		begin(compact, Array, 0)
		e.uint(1, len(t.Dims))
		e.uint(4, t.Dims...)
		e.datatype(t.Base)
	}
}
