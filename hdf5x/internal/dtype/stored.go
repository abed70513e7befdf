package dtype

import (
	"cmp"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/memo"
)

// heapIDSize is what a string or sequence takes among the elements of a file
// with 8-byte addresses: a length, and a place in a heap.
const heapIDSize = 16

// StoredSize returns the bytes of one value in such a file, not counting what
// it points at.
func (t *Type) StoredSize() int {
	switch t.Class {
	case VarString, Sequence:
		return heapIDSize
	case Array:
		return t.Size / t.Base.Size * t.Base.StoredSize()
	}
	size := t.Size
	for _, f := range t.Fields {
		size += f.Type.StoredSize() - f.Type.Size
	}
	return size
}

var storedForms memo.Map[*Type, *Type]

// Stored returns t as such a file lays it out, with its strings and sequences
// InHeap. The result describes bytes; it is not for libhdf5.
func (t *Type) Stored() *Type {
	stored, _ := storedForms.Get(t, func() (*Type, *Type, error) { return t, t.stored(), nil })
	return stored
}

func (t *Type) stored() *Type {
	if !t.HasPointers() {
		return t
	}
	s := *t
	s.Size, s.InHeap, s.encoded = t.StoredSize(), t.isVariable(), nil
	if t.Base != nil {
		s.Base = t.Base.stored()
	}
	// A field that grows moves those that lie after it, and gaps stay as they are.
	s.Fields = slices.SortedFunc(slices.Values(t.Fields), func(a, b Field) int { return cmp.Compare(a.Offset, b.Offset) })
	growth := 0
	for i, f := range s.Fields {
		s.Fields[i] = Field{f.Name, f.Offset + growth, f.Type.stored()}
		growth += s.Fields[i].Type.Size - f.Type.Size
	}
	return &s
}

func (t *Type) isVariable() bool { return t.Class == VarString || t.Class == Sequence }
