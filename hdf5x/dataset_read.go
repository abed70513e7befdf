package hdf5x

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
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
func ReadStrided[T any](d *Dataset, start, count, stride []int) (values []T, err error) {
	err = withReader(d, func(r *reader[T]) error {
		s, err := r.selection(start, count, stride)
		if err == nil {
			err = r.allocate(s.Len())
		}
		if err == nil {
			err = r.read(s)
		}
		if err == nil {
			values = r.dst
		}
		return err
	})
	return values, err
}

// ReadInto is [Read] into dst, which must have the length that Read would
// return. After an error, the contents of dst are unspecified.
func ReadInto[T any](d *Dataset, dst []T, start, count []int) error {
	return ReadStridedInto(d, dst, start, count, nil)
}

// ReadStridedInto is [ReadStrided] into dst.
func ReadStridedInto[T any](d *Dataset, dst []T, start, count, stride []int) error {
	return withReader(d, func(r *reader[T]) error {
		s, err := r.selection(start, count, stride)
		if err != nil {
			return err
		}
		if err := checkLength(len(dst), s, r.per); err != nil {
			return err
		}
		r.dst = dst
		return r.read(s)
	})
}

func checkLength(n int, s grid.Selection, per int) error {
	if want := grid.Product(s.Len(), per); n != want {
		return fmt.Errorf("the slice has %d elements, and the count %v needs %d", n, s.Count, want)
	}
	return nil
}

// ReadRegion reads the elements that ref selects, in the same file as o. Points
// come in the order that they were listed, and anything else in row-major order.
func ReadRegion[T any](o Object, ref RegionRef) ([]T, error) {
	d, boxes, err := baseOf(o).DerefRegion(ref)
	if err != nil {
		return nil, err
	}
	var values []T
	err = withReader(d, func(r *reader[T]) error {
		n := 0
		parts := make([]grid.Selection, len(boxes))
		for i, box := range boxes {
			s, err := r.selection(box.Start, box.Count, nil) // the dataset may have shrunk
			if err != nil {
				return err
			}
			parts[i], n = s, n+min(s.Len(), 1<<62-n)
		}
		if err := errors.Join(r.file.checkSize(n, r.elem.Size), r.allocate(n)); err != nil || n == 0 {
			return err
		}
		values = r.dst
		return h5.Do(func(l h5.Lib) (err error) {
			for _, s := range parts {
				if _, err := r.verify(l, s); err != nil {
					return err
				}
			}
			space, err := l.Rregion(r.id, &ref.stored)
			if err != nil {
				return err
			}
			defer l.Sclose(space, &err)
			return r.transferSpace(l, space, []int{n}, func(t h5.Transfer) error {
				raw := make([]byte, n*r.elem.Size)
				return r.fetch(l, t, raw, func() error { return r.decode(0, n, raw) })
			})
		})
	})
	if err := errors.Join(err, d.Close()); err != nil {
		return nil, err
	}
	return values, nil
}

// FillValue returns the value of the elements that have not been written.
func FillValue[T any](d *Dataset) (value T, err error) {
	err = d.use("read fill value", func(a access) error {
		if err := a.checkElements(); err != nil {
			return err
		}
		return h5.Do(func(l h5.Lib) error {
			return a.withFill(l, func(fill []byte) error {
				return types.DecodeValue(&value, convert.Layout{Type: a.elem}, fill, a.file.maxRead)
			})
		})
	})
	return value, err
}

// withFill calls use with the bytes of the fill value.
func (a access) withFill(l h5.Lib, use func([]byte) error) (err error) {
	fill := make([]byte, a.elem.Size)
	if !a.HasFill {
		return use(fill)
	}
	datatype, err := l.Dtype(a.id, a.elem)
	if err != nil {
		return err
	}
	defer l.Tclose(datatype, &err)
	if a.elem.HasPointers() {
		scalar, _ := l.Screate(nil) // shared, so this cannot fail
		defer l.Reclaim(datatype, scalar, fill, &err)
	}
	if err := l.Dfill(a.id, datatype, fill); err != nil {
		return err
	}
	return use(fill)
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
		var whole grid.Selection
		var chunk []int
		var per, limit int
		err := withReader(d, func(r *reader[T]) (err error) {
			if size < 0 {
				return fmt.Errorf("the block size %d is negative", size)
			}
			valueSize := max(r.elem.Size, r.per*int(reflect.TypeFor[T]().Size()))
			chunk, per, limit = r.Chunk, r.per, cmp.Or(size, max(int(min(8<<20, r.file.maxRead))/valueSize, 1))
			if whole, err = r.selection(nil, nil, nil); err != nil {
				return err
			}
			return r.file.checkSize(min(limit, whole.Len()), valueSize)
		})
		if err != nil {
			yield(Block[T]{}, err)
			return
		}
		b := Block[T]{Total: whole.Len()}
		for chunks := range whole.Tiles(whole.Block(chunk, limit)) {
			// This cuts further only where one chunk is over the limit.
			for part := range chunks.Tiles(chunks.Block(nil, limit)) {
				b.Done += part.Len()
				if err = d.wrap("read", "", ctx.Err()); err == nil {
					err = ReadInto(d, sized(&b.Data, part.Len()*per), part.Start, part.Count)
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
}
