package hdf5x

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
)

// ReadDataset reads the whole dataset at path into one slice, in row-major order:
// the last dimension varies fastest. A scalar gives one element. A value that does
// not fit T is an error. With T = any, every dataset can be read.
func ReadDataset[T any](c Container, path string) ([]T, error) {
	d, err := containerOf(c).OpenDataset(path)
	if err != nil {
		return nil, err
	}
	values, err := Read[T](d, nil, nil)
	if err := errors.Join(err, d.Close()); err != nil {
		return nil, err
	}
	return values, nil
}

// Read returns a part of the dataset as one slice, in row-major order. Along
// dimension i, it takes count[i] elements from index start[i]. A nil start means
// all zeros, and a nil count means up to the end of each dimension.
//
// If each element of the dataset is an array, such as [3]float32, T may be that
// array or its element type. With float32, the result has three values per element.
func Read[T any](d *Dataset, start, count []int) ([]T, error) {
	return ReadStrided[T](d, start, count, nil)
}

// ReadStrided is [Read] for every stride[i]'th element along dimension i.
// The count is of the elements that are read. A nil stride means all ones.
func ReadStrided[T any](d *Dataset, start, count, stride []int) ([]T, error) {
	return get(baseOf(d), "read", "", func(b *backend.Object) ([]T, error) { return array.Read[T](b.Array, start, count, stride) })
}

// ReadInto is [Read] into dst, which must have the length that Read would
// return. After an error, the contents of dst are unspecified.
func ReadInto[T any](d *Dataset, dst []T, start, count []int) error {
	return ReadStridedInto(d, dst, start, count, nil)
}

// ReadStridedInto is [ReadStrided] into dst.
func ReadStridedInto[T any](d *Dataset, dst []T, start, count, stride []int) error {
	return baseOf(d).use("read", "", func(b *backend.Object) error { return array.ReadInto(b.Array, dst, start, count, stride) })
}

// ReadRegion reads the elements that ref selects. The object o is any object of the
// file that ref came from. If the region is a list of points, the elements come in
// the order of that list. Otherwise they come in row-major order.
func ReadRegion[T any](o Object, ref RegionRef) ([]T, error) {
	d, region, err := baseOf(o).openRegion(ref)
	if err != nil {
		return nil, err
	}
	values, err := get(&d.object, "read", "", func(b *backend.Object) ([]T, error) { return array.ReadRegion[T](b.Array, region) })
	if err := errors.Join(err, d.Close()); err != nil {
		return nil, err
	}
	return values, nil
}

// FillValue returns the value of the elements that have not been written.
func FillValue[T any](d *Dataset) (T, error) {
	return get(baseOf(d), "read fill value", "", func(b *backend.Object) (T, error) { return array.FillValue[T](b.Array) })
}

// A Block is one part of a dataset, as [Blocks] yields it.
type Block[T any] struct {
	Box
	Data []T // flat, in row-major order; the next block overwrites it

	// Done is how many elements have been read so far, including this block's.
	// Total is how many the dataset has.
	Done, Total int
}

// Blocks reads a dataset one block at a time, so the dataset need not fit in memory.
// Each element is in exactly one block. A block has at most size elements, or about
// 8 MiB if size is zero.
//
// Blocks line up with the dataset's chunks, so that each chunk is decoded once.
// A block therefore need not be whole rows: its Start and Count say where it is.
// The loop ends after the first error, which is ctx's error if ctx is done.
func Blocks[T any](ctx context.Context, d *Dataset, size int) iter.Seq2[Block[T], error] {
	return func(yield func(Block[T], error) bool) {
		blocks, err := get(baseOf(d), "read", "", func(b *backend.Object) (array.Blocks, error) { return array.Cut[T](b.Array, size) })
		if err != nil {
			yield(Block[T]{}, err)
			return
		}
		b := Block[T]{Total: blocks.Whole.Len()}
		for part := range blocks.All() {
			n := part.Len() * blocks.Per
			b.Data, b.Done = slices.Grow(b.Data[:0], n)[:n], b.Done+part.Len()
			if err = d.wrap("read", "", ctx.Err()); err == nil {
				err = ReadInto(d, b.Data, part.Start, part.Count)
			}
			if err != nil {
				yield(Block[T]{}, err)
				return
			}
			b.Box = Box{slices.Clone(part.Start), slices.Clone(part.Count)}
			if !yield(b, nil) {
				return
			}
		}
	}
}
