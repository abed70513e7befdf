package hdf5x

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
)

// ReadDataset reads the whole dataset at path: any rank, flat, in row-major
// order. A scalar gives one element. Each value is checked to fit T, and with
// T = any every dataset can be read.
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

// Read returns count elements from start in each dimension, flat, in row-major
// order. A nil start is the origin, and a nil count is all the rest.
//
// Where the dataset's elements are themselves arrays, T may be the type of
// their elements, and then takes several values for each.
func Read[T any](d *Dataset, start, count []int) ([]T, error) {
	return ReadStrided[T](d, start, count, nil)
}

// ReadStrided is [Read] for elements that are stride apart in each dimension.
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

// ReadRegion reads the elements that ref selects, in the same file as o. Points
// come in the order that they were listed, and anything else in row-major order.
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

// A Block is one part of a dataset.
type Block[T any] struct {
	Box
	Data []T // flat, in row-major order; the next block overwrites it

	// Done counts the dataset's elements up to the end of this block, out of Total.
	Done, Total int
}

// Blocks reads a dataset of any size a block at a time, so that each element
// is in exactly one. A block has up to size elements; zero means about 8 MiB.
//
// Blocks follow the dataset's chunks, so that each chunk is decoded once: use
// their Start and Count, as they need not be whole rows. The first error, or
// that of ctx once it is done, ends the loop.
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
