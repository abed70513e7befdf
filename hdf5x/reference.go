package hdf5x

import (
	"encoding/binary"
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A Ref points at an object, and means something only within that object's
// file. It can be stored and compared. The zero Ref is null.
type Ref struct{ stored [dtype.ObjectRefSize]byte }

// A RegionRef is like a [Ref], but points at part of a dataset.
type RegionRef struct{ stored [dtype.RegionRefSize]byte }

// A Box is a part of a dataset: Count elements from Start, in each dimension.
type Box struct{ Start, Count []int }

var errNullRef = store.Errorf(fs.ErrNotExist, "the reference is null")

// Ref returns a reference to the object.
func (o *object) Ref() (Ref, error) {
	return get(o, "make reference", "", func(b *backend.Object) (r Ref, err error) {
		at, _, err := b.Stat()
		binary.LittleEndian.PutUint64(r.stored[:], uint64(at))
		return r, err
	})
}

// Deref opens the object that r points at, in the same file as this object.
func (o *object) Deref(r Ref) (Object, error) {
	return typed(o.child("follow reference", "", anyKind, func(b *backend.Object) (tree.Node, error) {
		if r == (Ref{}) {
			return tree.Node{}, errNullRef
		}
		return b.File.Object(store.Address(binary.LittleEndian.Uint64(r.stored[:])))
	}))
}

// DerefRegion opens the dataset that r points at, in the same file as this
// object, and returns the parts of it that r selects. A single point is a box too.
func (o *object) DerefRegion(r RegionRef) (*Dataset, []Box, error) {
	d, region, err := o.openRegion(r)
	if err != nil {
		return nil, nil, err
	}
	var boxes []Box
	err = d.use("follow reference", "", func(b *backend.Object) error {
		found, err := b.Array.Boxes(region)
		for _, box := range found {
			boxes = append(boxes, Box(box))
		}
		return err
	})
	if err != nil {
		return nil, nil, errors.Join(err, d.Close())
	}
	return d, boxes, nil
}

func (o *object) openRegion(r RegionRef) (d *Dataset, region store.Selection, err error) {
	d, err = asDataset(o.child("follow reference", "", store.KindDataset, func(b *backend.Object) (_ tree.Node, err error) {
		if r == (RegionRef{}) {
			return tree.Node{}, errNullRef
		}
		var at store.Address
		if at, region, err = b.File.Region(convert.SplitRegion(r.stored)); err != nil {
			return tree.Node{}, err
		}
		return b.File.Object(at)
	}))
	return d, region, err
}
