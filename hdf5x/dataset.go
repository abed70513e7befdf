package hdf5x

import (
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A Dataset is an array of elements in a file. [Read], [Write], [Append] and
// the functions like them move its elements. Values are converted and checked as
// they are for attributes.
//
// It is safe for concurrent use. Writes to separate elements do not disturb
// each other, but a read may see part of a write that is still going on.
type Dataset struct{ object }

// Dims returns the dataset's current shape: none for a scalar, and a length of
// zero for a null dataset.
func (d *Dataset) Dims() ([]int, error) {
	dims, err := get(baseOf(d), "read shape", "", func(b *backend.Object) ([]int, error) { return b.Array.Dims() })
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
func (d *Dataset) Info() (DatasetInfo, error) {
	return get(baseOf(d), "describe", "", func(b *backend.Object) (info DatasetInfo, err error) {
		st, err := b.Array.Storage()
		if err != nil {
			return info, err
		}
		dims, err := b.Array.Dims()
		info = DatasetInfo{
			Type: typeIn(b.File, st.Type, st.Named), Dims: slices.Clone(dims), MaxDims: slices.Clone(st.MaxDims), Null: st.Null,
			Chunks: slices.Clone(st.Chunk), Virtual: st.Layout == store.Virtual, External: st.External != nil,
		}
		if st.Null {
			info.MaxDims = []int{0}
		}
		for _, f := range st.Filters {
			info.Filters = append(info.Filters, st.FilterName(f.ID))
		}
		return info, err
	})
}

// StoredSize returns the bytes that the elements take in the file, after
// compression, and not counting variable-length strings and sequences.
func (d *Dataset) StoredSize() (int64, error) {
	return get(baseOf(d), "measure", "", func(b *backend.Object) (int64, error) { return b.Object.(store.Dataset).StoredSize() })
}

// Refresh makes the dataset show what another program has added since it was
// opened or last refreshed. That program must write in HDF5's single-writer,
// multiple-reader (SWMR) mode. Until then, the dataset keeps its shape.
func (d *Dataset) Refresh() error {
	return baseOf(d).use("refresh", "", func(b *backend.Object) error { return b.Array.Refresh() })
}

// Resize changes the dataset's shape, within its [MaxShape]. Elements keep their
// coordinates: those left outside are lost, and new ones have the fill value.
func (d *Dataset) Resize(dims ...int) error {
	return baseOf(d).use("resize", "", func(b *backend.Object) error { return b.Array.Resize(dims) })
}

// Write stores src, which is flat and in row-major order, as count elements
// from start in each dimension. A nil start is the origin, and a nil count is
// all the rest. If any value does not fit the dataset's type, none is written.
func Write[T any](d *Dataset, src []T, start, count []int) error {
	return WriteStrided(d, src, start, count, nil)
}

// WriteStrided is [Write] for elements that are stride apart in each dimension.
func WriteStrided[T any](d *Dataset, src []T, start, count, stride []int) error {
	return baseOf(d).use("write", "", func(b *backend.Object) error { return array.Write(b.Array, src, start, count, stride) })
}

// Append adds whole rows to the end of the first dimension. The dataset's
// [MaxShape] must allow that many. Concurrent calls get separate rows. After a
// failure the dataset has its old length, unless another call has changed it.
func Append[T any](d *Dataset, rows []T) error {
	return baseOf(d).use("append", "", func(b *backend.Object) error { return array.Append(b.Array, rows) })
}
