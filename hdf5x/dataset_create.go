package hdf5x

import (
	"errors"
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// Unlimited, in a [MaxShape], lets a dimension grow without bound.
const Unlimited = store.Unlimited

// A DatasetOption changes how a new dataset is stored.
type DatasetOption func(*datasetOptions)

type datasetOptions = array.Options

// given copies an option's sizes, and is never nil.
func given(sizes []int) []int { return append([]int{}, sizes...) }

// Shape sets the dataset's dimensions. With none, it is a scalar.
func Shape(dims ...int) DatasetOption {
	dims = given(dims)
	return func(o *datasetOptions) { o.Dims = dims }
}

// Null makes [CreateDataset] create a dataset that has a type, but no shape and no
// value. It is h5py's Empty.
func Null() DatasetOption { return func(o *datasetOptions) { o.Null = true } }

// MaxShape lets the dataset be resized up to dims, each of which may be [Unlimited].
func MaxShape(dims ...int) DatasetOption {
	dims = given(dims)
	return func(o *datasetOptions) { o.MaxDims = dims }
}

// Chunks stores the dataset in blocks of the given shape. A size beyond the dataset's
// maximum is reduced to it. A dataset that is resizable or has a filter always has
// chunks. Without this option, each takes up to 512 KiB.
func Chunks(dims ...int) DatasetOption {
	dims = given(dims)
	return func(o *datasetOptions) { o.Chunk = dims }
}

// Fill sets the value of elements that have not been written. The default is
// zero. Variable-length strings and sequences can have no other value, because other
// programs could then fail to read the dataset.
func Fill[T any](value T) DatasetOption {
	return func(o *datasetOptions) {
		o.Fill = func(t *dtype.Type, f convert.File) ([]byte, error) { return array.EncodeFill(types, t, f, value) }
	}
}

// OfType stores the elements with exactly the type t, in place of the default for their
// Go type. With it, you can also write Go types that have no default, such as maps.
func OfType(t Type) DatasetOption { return func(o *datasetOptions) { o.Type = t.storedIn } }

// CreateDataset creates a dataset of elements of type T, and any missing
// groups above it. If path is taken, the error matches [fs.ErrExist].
//
// Without [Shape] it is an empty list that can grow. If the first dimension
// is zero and there is no [MaxShape], rows can be appended without limit.
func CreateDataset[T any](c Container, path string, opts ...DatasetOption) (*Dataset, error) {
	o := applyDatasetOptions(opts, 0)
	if o.MaxDims == nil && len(o.Dims) > 0 && o.Dims[0] == 0 {
		o.MaxDims = slices.Concat([]int{Unlimited}, o.Dims[1:])
	}
	if o.Type == nil {
		o.Type = TypeFor[T]().storedIn
	}
	return asDataset(baseOf(c).child("create dataset", path, anyKind, func(b *backend.Object) (tree.Node, error) {
		return createDataset(b, path, &o, nil)
	}))
}

// WriteDataset creates a dataset that holds data, and any missing groups above
// it. It has one dimension, unless [Shape] arranges data in row-major order.
// If path is taken, the error matches [fs.ErrExist]. The dataset appears only
// once all of it has been written.
func WriteDataset[T any](c Container, path string, data []T, opts ...DatasetOption) error {
	const op = "write dataset"
	o := applyDatasetOptions(opts, len(data))
	var err error
	if o.Null {
		err = errors.New("a null dataset takes no data: use CreateDataset")
	} else if o.Type == nil { // otherwise an element may take several of data
		var t Type
		t.t, err = convert.TypeFor(types, data)
		if o.Type = t.storedIn; err == nil && (slices.Min(append(given(o.Dims), 0)) < 0 || grid.Product(o.Dims...) != len(data)) {
			err = fmt.Errorf("%d elements do not match the shape %v", len(data), o.Dims)
		}
	}
	if err != nil {
		return baseOf(c).wrap(op, path, err)
	}
	return baseOf(c).use(op, path, func(b *backend.Object) error {
		made, err := createDataset(b, path, &o, func(d *array.Dataset) error { return array.WriteNew(d, data) })
		if err != nil {
			return err
		}
		return made.Close()
	})
}

func applyDatasetOptions(opts []DatasetOption, length int) datasetOptions {
	o := datasetOptions{Dims: []int{length}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// createDataset calls write, unless that is nil, before the dataset gets its name.
func createDataset(b *backend.Object, path string, o *datasetOptions, write func(*array.Dataset) error) (tree.Node, error) {
	g, err := editor[store.GroupEditor](b)
	if err != nil {
		return tree.Node{}, err
	}
	t, named, err := o.Type(b.Node)
	if err != nil {
		return tree.Node{}, err
	}
	spec, err := o.Plan(t, b.File)
	if err != nil {
		return tree.Node{}, err
	}
	// Storage may be that of a deleted dataset, so all of it must be written.
	spec.Prefill, spec.Named = write == nil || spec.Chunk != nil, named
	return b.File.Node(g.CreateDataset(path, spec, func(made store.Object) error {
		if write == nil {
			return nil
		}
		return write(array.New(tree.Node{Object: made, File: b.File}, tools))
	}))
}
