//go:build cgo

package native

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// openAt opens the object whose header is at the address.
func (f *file) openAt(l h5.Lib, at store.Address) (h5.ID, error) {
	return l.Rdereference(f.ID, binary.LittleEndian.AppendUint64(nil, uint64(at)))
}

func (o *object) Refer(refs []store.NewRef, write func() error) error {
	if len(refs) == 0 {
		return write()
	}
	var size int64
	for i := range refs {
		size += 2 * refs[i].Size()
	}
	var held [][]byte // references of HDF5 1.12, each of which keeps the file open
	err := o.file.changeHeap(true, size, func(l h5.Lib) error {
		for _, r := range refs {
			made, err := o.file.refer(l, r)
			if made && r.Type.IsNewReference() {
				held = append(held, r.Slot)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = write()
	}
	return errors.Join(err, h5.Do(func(l h5.Lib) (err error) {
		for _, ref := range held {
			l.Rdestroy(ref, &err)
		}
		return err
	}))
}

// refer fills one slot. It may have done so even if there is an error.
func (f *file) refer(l h5.Lib, r store.NewRef) (made bool, err error) {
	if err := l.CheckType(r.Type); err != nil {
		return false, err
	}
	target, err := f.openAt(l, r.At)
	if err != nil {
		return false, err
	}
	defer l.Oclose(target, &err)
	var space h5.ID
	if r.Region != nil {
		if space, err = l.Dspace(target); err != nil {
			return false, err
		}
		defer l.Sclose(space, &err)
		if err := selectRegion(l, space, r.Region); err != nil {
			return false, err
		}
	}
	err = l.Rcreate(r.Slot, target, space, r.Attr)
	return err == nil, err
}

func selectRegion(l h5.Lib, space h5.ID, s *store.Selection) error {
	rank := len(s.Slab)
	if len(s.Boxes) > 0 {
		rank = len(s.Boxes[0].Start)
	}
	dims, _, err := l.Sextent(space)
	if err != nil {
		return err
	}
	if rank != 0 && rank != len(dims) {
		return fmt.Errorf("a region of %d dimensions does not fit the shape %v", rank, dims)
	}
	return l.SselectAny(space, *s)
}

// revisedRegion is Region for a reference of HDF5 1.12.
func (f *file) revisedRegion(ref []byte) (store.Address, store.Selection, error) {
	var object []byte
	err := f.do(func(l h5.Lib) error {
		heap, err := f.currentHeap(l, dtype.NewReference())
		if err == nil {
			object, err = heap.Object(binary.LittleEndian.Uint64(ref), int(binary.LittleEndian.Uint32(ref[8:])))
		}
		return err
	})
	if err != nil {
		return 0, store.Selection{}, err
	}
	return format.RevisedRegion(object, f.limit)
}
