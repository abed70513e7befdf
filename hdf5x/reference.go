package hdf5x

import (
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A Ref points at an object, and means something only within that object's
// file. It can be stored and compared. The zero Ref is null.
type Ref struct{ stored [dtype.ObjectRefSize]byte }

// A RegionRef is like a [Ref], but points at part of a dataset.
type RegionRef struct{ stored [dtype.RegionRefSize]byte }

// A Box is a part of a dataset: Count elements from Start, in each dimension.
type Box struct{ Start, Count []int }

var errNullRef = &kindError{"the reference is null", fs.ErrNotExist}

// Ref returns a reference to the object.
func (o *object) Ref() (r Ref, err error) {
	err = o.do("make reference", "", func(l h5.Lib, id h5.ID) error { return l.Rcreate(id, &r.stored) })
	return r, err
}

// Deref opens the object that r points at, in the same file as this object.
func (o *object) Deref(r Ref) (Object, error) {
	return typed(o.dereference(r.stored[:], r == Ref{}, anyKind))
}

// DerefRegion opens the dataset that r points at, in the same file as this
// object, and returns the parts of it that r selects. A single point is a box too.
func (o *object) DerefRegion(r RegionRef) (*Dataset, []Box, error) {
	target, _, err := o.dereference(r.stored[:], r == RegionRef{}, h5.Dataset)
	if err != nil {
		return nil, nil, err
	}
	var boxes []Box
	err = o.do("follow reference", "", func(l h5.Lib, id h5.ID) (err error) {
		space, err := l.Rregion(id, &r.stored)
		if err != nil {
			return err
		}
		defer l.Sclose(space, &err)
		first, last, err := l.Sselection(space, o.file.checkSize)
		for i, start := range first {
			count := make([]int, len(start))
			for k := range count {
				count[k] = last[i][k] - start[k] + 1
			}
			boxes = append(boxes, Box{start, count})
		}
		return err
	})
	if err != nil {
		return nil, nil, errors.Join(err, target.Close())
	}
	return &Dataset{object: target}, boxes, nil
}

func (o *object) dereference(ref []byte, null bool, want h5.Kind) (object, h5.Kind, error) {
	return o.child("follow reference", "", func(l h5.Lib, at h5.ID) (opened, error) {
		if null {
			return opened{}, errNullRef
		}
		id, err := l.Rdereference(at, ref)
		if err != nil {
			return opened{}, err
		}
		return identify(l, id, o.file, want)
	})
}
