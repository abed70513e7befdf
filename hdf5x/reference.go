package hdf5x

import (
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A Ref points at an object. Refs can be compared, and the zero Ref is null.
//
// A Ref can be stored and followed in the file that it came from, even after that
// file is closed and opened again. In any other file, even a copy, it gives an error.
type Ref struct{ to convert.Ref }

// AttrName returns the name of the attribute that r points at, or "" if r points at
// an object. Only a reference of [AnyRefType] can point at an attribute.
func (r Ref) AttrName() string { return r.to.Attr }

// A RegionRef is like a [Ref], but points at part of a dataset.
type RegionRef struct{ to convert.RegionRef }

// A Box is a part of a dataset: Count elements from Start, in each dimension.
type Box struct{ Start, Count []int }

var errNullRef = store.Errorf(fs.ErrNotExist, "the reference is null")

// Ref returns a reference to the object.
func (o *object) Ref() (Ref, error) {
	return get(o, "make reference", "", func(b *backend.Object) (Ref, error) { return refTo(b.Node) })
}

func refTo(n tree.Node) (Ref, error) {
	at, _, err := n.Stat()
	return Ref{convert.Ref{File: n.File.Identity(), At: at}}, err
}

// checkHome refuses to follow a null reference, or one from another file than f.
func checkHome(home store.FileID, f *tree.File) error {
	switch home {
	case 0:
		return errNullRef
	case f.Identity():
		return nil
	}
	return convert.ErrForeign
}

// Deref opens the object that r points at. r must come from the file that this object is in.
func (o *object) Deref(r Ref) (Object, error) { return typed(o.deref("follow reference", r, anyKind)) }

func (o *object) deref(op string, r Ref, want store.Kind) (object, store.Kind, error) {
	return o.child(op, "", want, func(b *backend.Object) (tree.Node, error) {
		if err := checkHome(r.to.File, b.File); err != nil {
			return tree.Node{}, err
		}
		return b.File.Object(r.to.At)
	})
}

// DerefRegion opens the dataset that r points at, and returns the parts of it that r
// selects. A single point is a box too. r must come from the file that this object is in.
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
		if err := checkHome(r.to.File, b.File); err != nil {
			return tree.Node{}, err
		}
		var at store.Address
		if at, region, err = b.File.Region(r.to.Stored[:], r.to.Revised); err != nil {
			return tree.Node{}, err
		}
		return b.File.Object(at)
	}))
	return d, region, err
}
