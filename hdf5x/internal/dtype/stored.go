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
	if t.IsNewReference() {
		return StoredNewRefSize
	}
	size := t.Size
	for _, f := range t.Fields {
		size += f.Type.StoredSize() - f.Type.Size
	}
	return size
}

var storedForms, memoryForms memo.Map[*Type, *Type]

// Stored returns t as such a file lays it out, with its strings and sequences
// InHeap. The result describes bytes; it is not for libhdf5.
func (t *Type) Stored() *Type {
	stored, _ := storedForms.Get(t, func() (*Type, *Type, error) { return t, t.laidOut(true), nil })
	return stored
}

// Memory returns t, which may be from any file, as libhdf5 lays it out in memory.
func (t *Type) Memory() *Type {
	memory, _ := memoryForms.Get(t, func() (*Type, *Type, error) {
		m := t.laidOut(false)
		if m != t {
			m.encoded = m.Encode()
		}
		return t, m, nil
	})
	return memory
}

func (t *Type) laidOut(stored bool) *Type {
	if t.IsVerbatim() || stored && !t.HasPointers() {
		return t
	}
	return t.With(func(s *Type) {
		if s.Size, s.InHeap = t.MemorySize(), stored && t.isVariable(); stored {
			s.Size = t.StoredSize()
		}
		if t.Base != nil {
			s.Base = t.Base.laidOut(stored)
		}
		// A field that grows moves those that lie after it, and gaps stay as they are.
		order := make([]int, len(t.Fields))
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(t.Fields[a].Offset, t.Fields[b].Offset) })
		s.Fields = slices.Clone(t.Fields)
		growth := 0
		for _, i := range order {
			f := t.Fields[i]
			s.Fields[i] = Field{f.Name, f.Offset + growth, f.Type.laidOut(stored)}
			growth += s.Fields[i].Type.Size - f.Type.Size
		}
	})
}

func (t *Type) isVariable() bool { return t.Class == VarString || t.Class == Sequence }
