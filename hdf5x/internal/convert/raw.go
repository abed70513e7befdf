package convert

import (
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// StoredSize returns the most bytes that the values in raw can take in a
// file, whose heaps may be half empty.
func StoredSize(t *dtype.Type, raw []byte) int64 {
	size := int64(len(raw))
	if t.HasPointers() {
		eachPart(t, raw, func(t *dtype.Type, part []byte) {
			switch t.Class {
			case dtype.VarString:
				size += 2 * int64(heapOverhead+len(cString(pointerTo(part))))
			case dtype.Sequence:
				size += 2 * int64(heapOverhead+len(sequenceBytes(t, part)))
			}
		})
	}
	return size
}

// ClearReferences makes every reference among the values in raw null.
func ClearReferences(t *dtype.Type, raw []byte) {
	isAddress := func(t *dtype.Type) bool { return t.Class == dtype.Reference && !t.IsNewReference() }
	if t.Contains(isAddress) {
		eachPart(t, raw, func(t *dtype.Type, part []byte) {
			if isAddress(t) {
				clear(part)
			}
		})
	}
}

// eachPart calls f for each value in raw, and for each value inside those.
func eachPart(t *dtype.Type, raw []byte, f func(*dtype.Type, []byte)) {
	for ; len(raw) > 0; raw = raw[t.Size:] {
		value := raw[:t.Size]
		f(t, value)
		switch t.Class {
		case dtype.Array:
			eachPart(t.Base, value, f)
		case dtype.Sequence:
			eachPart(t.Base, sequenceBytes(t, value), f)
		case dtype.Compound:
			for _, field := range t.Fields {
				eachPart(field.Type, value[field.Offset:][:field.Type.Size], f)
			}
		}
	}
}

func sequenceBytes(t *dtype.Type, hvl []byte) []byte {
	n := *(*int)(pointerTo(hvl))
	return unsafe.Slice((*byte)(loadPointer(pointerTo(hvl[dtype.PointerSize:]))), n*t.Base.Size)
}
