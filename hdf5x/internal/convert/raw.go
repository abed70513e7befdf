package convert

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Stow turns values of type t that libhdf5 has read into their Stored form, and
// copies their strings and sequences to a private heap.
func Stow(t *dtype.Type, stored, raw []byte, heap *gheap.Heap) {
	_ = eachLeaf(t, t.Stored(), raw, stored, func(t, _ *dtype.Type, value, id []byte) error { // never fails
		switch t.Class {
		case dtype.VarString:
			text := cString(pointerTo(value))
			heap.Add(id, len(text), text)
		case dtype.Sequence:
			elements := sequenceBytes(t, value)
			n := len(elements) / t.Base.Size
			object := make([]byte, n*t.Base.StoredSize())
			Stow(t.Base, object, elements, heap)
			heap.Add(id, n, object)
		default:
			copy(id, value)
		}
		return nil
	})
}

// An Origin is where stored values come from.
type Origin struct {
	Type  *dtype.Type // of the values, as their file has them
	Heap  *gheap.Heap
	Limit int64 // on the bytes that their strings and sequences take

	// Follow returns the address that is to take the place of one in File, or zero
	// for a null reference. broken is set if a reference cannot be read. If Follow
	// is nil, references stay as they are, and none may be of HDF5 1.12.
	File   File
	Follow func(at store.Address, broken error) (store.Address, error)
}

// Unstow is the reverse of Stow, for the values of any file. t is the memory form of their type.
func (b *Buffer) Unstow(t *dtype.Type, stored []byte, from Origin) error {
	b.Reset(len(stored) / from.Type.Size * t.Size)
	var allowance atomic.Int64
	allowance.Store(from.Limit)
	b.job.file, b.job.allowance, b.job.objects = from.File, &allowance, gheap.Cursor{Heap: from.Heap}
	defer func() { b.job.objects = gheap.Cursor{} }()
	defer b.finish()
	return b.job.unstow(t, from.Type, b.Bytes, stored, &from)
}

func (j *job) unstow(t, as *dtype.Type, raw, stored []byte, from *Origin) error {
	return eachLeaf(t, as, raw, stored, func(t, as *dtype.Type, value, id []byte) error {
		if as.Class == dtype.Reference && from.Follow != nil {
			return j.moveReference(as, value, id, from)
		}
		if !as.InHeap {
			copy(value, id)
			return nil
		}
		n, size := gheap.ID(id).Len(), 1
		if t.Class == dtype.Sequence {
			size = as.Base.Size
		}
		if err := j.spend(n, size); err != nil {
			return err
		}
		object, err := j.objects.Object(id, size)
		switch {
		case err != nil || gheap.ID(id).IsNull():
			return err
		case t.Class == dtype.VarString:
			text := j.pinned(n + 1)
			copy(text, object)
			storePointer(pointerTo(value), text)
		case n > 0:
			elements := j.pinned(n * t.Base.Size)
			storeSequence(pointerTo(value), n, elements)
			return j.unstow(t.Base, as.Base, elements, object, from)
		}
		return nil
	})
}

// eachLeaf goes through values in two forms at once: raw, of type t, and stored,
// of type as. It calls f for each string, sequence and reference, and for runs of all else.
func eachLeaf(t, as *dtype.Type, raw, stored []byte, f func(t, as *dtype.Type, raw, stored []byte) error) (err error) {
	if t.IsVerbatim() {
		return f(t, as, raw, stored)
	}
	for ; len(raw) > 0 && err == nil; raw, stored = raw[t.Size:], stored[as.Size:] {
		switch t.Class {
		case dtype.Array:
			err = eachLeaf(t.Base, as.Base, raw[:t.Size], stored[:as.Size], f)
		case dtype.Compound:
			for i := 0; i < len(t.Fields) && err == nil; i++ {
				from, to := t.Fields[i], as.Fields[i]
				if from.Name != to.Name { // libhdf5 has sorted them
					to = as.Fields[slices.IndexFunc(as.Fields, func(f dtype.Field) bool { return f.Name == from.Name })]
				}
				err = eachLeaf(from.Type, to.Type, raw[from.Offset:][:from.Type.Size], stored[to.Offset:][:to.Type.Size], f)
			}
		default:
			err = f(t, as, raw[:t.Size], stored[:as.Size])
		}
	}
	return err
}

func sequenceBytes(t *dtype.Type, hvl []byte) []byte {
	n := *(*int)(pointerTo(hvl))
	return unsafe.Slice((*byte)(loadPointer(pointerTo(hvl[dtype.PointerSize:]))), n*t.Base.Size)
}
