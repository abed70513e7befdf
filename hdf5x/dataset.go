package hdf5x

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A Dataset is an array of elements in a file. [Read], [Write], [Append] and
// their kin move its elements, converting and checking them as for attributes.
//
// It is safe for concurrent use. Writes to separate elements do not disturb
// each other, but a read may see part of a write that is still going on.
type Dataset struct {
	object
	described atomic.Pointer[storage] // nil until first needed
	created   bool                    // through this handle
}

// OpenDataset opens the dataset at path.
func (c *container) OpenDataset(path string) (*Dataset, error) {
	o, _, err := c.open("open dataset", path, h5.Dataset)
	if err != nil {
		return nil, err
	}
	return &Dataset{object: o}, nil
}

// Close closes the dataset. Closing again, or a nil Dataset, does nothing.
func (d *Dataset) Close() error {
	if d == nil {
		return nil
	}
	defer d.described.Store(nil) // with its decoded chunks
	return d.object.Close()
}

// An access is a dataset that is borrowed for one operation, which may take
// the lock many times.
type access struct {
	*storage
	id   h5.ID
	file *fileState
}

// use runs one operation on the dataset. A nil one acts as closed.
func (d *Dataset) use(op string, f func(access) error) error {
	o := baseOf(d)
	return o.wrap(op, "", o.h.Use(func(id h5.ID) error {
		if err := d.file.Revoked(); err != nil {
			return err
		}
		a := access{d.described.Load(), id, d.file}
		if a.storage == nil {
			err := h5.Do(func(l h5.Lib) (err error) {
				a.storage, err = d.file.describe(l, id, d.created)
				return err
			})
			if err != nil {
				return err
			}
			d.described.Store(a.storage)
		}
		return f(a)
	}))
}

// Dims returns the dataset's current shape: none for a scalar, and a length of
// zero for a null dataset.
func (d *Dataset) Dims() (dims []int, err error) {
	err = d.use("read shape", func(a access) error {
		dims, err = a.shape()
		return err
	})
	return slices.Clone(dims), err
}

// DatasetInfo describes a dataset.
type DatasetInfo struct {
	Type    Type
	Dims    []int // as from [Dataset.Dims]
	MaxDims []int // each may be [Unlimited]
	Null    bool  // it has a type but no value

	Chunks   []int    // nil unless it is chunked
	Filters  []string // in the order of writing, such as "shuffle" and "deflate"
	Virtual  bool     // its elements are those of other datasets
	External bool     // its bytes are in raw files of their own
}

// Info describes the dataset.
func (d *Dataset) Info() (info DatasetInfo, err error) {
	err = d.use("describe", func(a access) error {
		dims, err := a.shape()
		if err != nil {
			return err
		}
		info = DatasetInfo{
			Type: Type{a.declared}, Dims: slices.Clone(dims), MaxDims: slices.Clone(a.maxDims), Null: a.null,
			Chunks: slices.Clone(a.Chunk), Virtual: a.Layout == h5.Virtual, External: a.External != nil,
		}
		for i := range a.Filters {
			info.Filters = append(info.Filters, a.filterName(i))
		}
		return nil
	})
	return info, err
}

// StoredSize returns the bytes that the elements take in the file, after
// compression, and not counting variable-length strings and sequences.
func (d *Dataset) StoredSize() (size int64, err error) {
	err = baseOf(d).do("measure", "", func(l h5.Lib, id h5.ID) error {
		size, err = l.DstorageSize(id)
		return err
	})
	return size, err
}

// Resize changes the dataset's shape, within its [MaxShape]. Elements keep their
// coordinates: those left outside are lost, and new ones have the fill value.
func (d *Dataset) Resize(dims ...int) error {
	return d.use("resize", func(a access) error {
		return h5.Do(func(l h5.Lib) error {
			if err := a.checkWritable(l); err != nil {
				return err
			}
			old, err := a.dims(l)
			if err != nil || slices.Equal(old, dims) {
				return err
			}
			return a.resize(l, old, dims)
		})
	})
}

func (a access) resize(l h5.Lib, old, dims []int) error {
	if a.Layout != h5.Chunked {
		return errors.New("the dataset has a fixed shape: create it with MaxShape")
	}
	if err := checkShape(dims, a.maxDims, a.elem.Size); err != nil {
		return err
	}
	if err := a.checkCut(l, old, dims); err != nil {
		return err
	}
	if err := a.reserveResize(l, old, dims); err != nil {
		return err
	}
	return a.file.Lost(l.DsetExtent(a.id, dims))
}

// checkShape refuses a shape that no dataset with these limits can have.
func checkShape(dims, maxDims []int, elemSize int) error {
	if len(dims) != len(maxDims) {
		return fmt.Errorf("the shape %v and the maximum %v differ in rank", dims, maxDims)
	}
	for i, n := range dims {
		if n < 0 {
			return fmt.Errorf("the shape %v has a negative size", dims)
		}
		if maxDims[i] != Unlimited && n > maxDims[i] {
			return fmt.Errorf("the shape %v exceeds the MaxShape %v", dims, maxDims)
		}
	}
	// libhdf5 does not check these products for overflow.
	if grid.Product(grid.Product(dims...), elemSize) > 1<<60 {
		return fmt.Errorf("the shape %v is larger than any file", dims)
	}
	return nil
}
