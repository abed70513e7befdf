package dtype

import (
	"errors"
	"fmt"
)

// UsesHeap reports whether values of t, as a file has them, lead into its heap.
func (t *Type) UsesHeap() bool {
	return t.Contains(func(t *Type) bool { return t.InHeap || t.IsNewReference() })
}

// IsVerbatim reports whether libhdf5 stores values of t as the bytes that it is
// given, in any file.
func (t *Type) IsVerbatim() bool {
	return !t.Contains(func(t *Type) bool { return t.isVariable() || t.Class == Reference })
}

// MemorySize returns the bytes that libhdf5 gives a value of t in memory, even if
// t is in its stored form.
func (t *Type) MemorySize() int {
	switch {
	case t.Class == VarString:
		return PointerSize
	case t.Class == Sequence:
		return SequenceSize
	case t.Class == Array:
		return t.Size / t.Base.Size * t.Base.MemorySize()
	case t.IsNewReference():
		return NewRefSize
	case t.Class == Reference && t.Ref == RegionRef:
		return RegionRefSize
	case t.Class == Reference:
		return ObjectRefSize
	}
	size := t.Size
	for _, f := range t.Fields {
		size += f.Type.MemorySize() - f.Type.Size
	}
	return size
}

// HasNativeComplex reports whether t is or contains the complex class of HDF5 2.
func (t *Type) HasNativeComplex() bool {
	return t.Contains(func(t *Type) bool { return t.NativeComplex })
}

// ErrReferenceSequence refuses a type that IsReferenceSequence.
var ErrReferenceSequence = fmt.Errorf("a sequence of references of HDF5 1.12, which libhdf5 stores with its own pointers in them: %w", errors.ErrUnsupported)

// IsReferenceSequence reports whether t is a sequence whose very elements are references
// of HDF5 1.12. libhdf5 copies those to the file as they are in its memory.
func (t *Type) IsReferenceSequence() bool { return t.Class == Sequence && t.Base.IsNewReference() }
