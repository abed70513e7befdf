package hdf5x

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// Write stores src, which is flat and in row-major order, as count elements
// from start in each dimension. A nil start is the origin, and a nil count is
// all the rest. If any value does not fit the dataset's type, none is written.
func Write[T any](d *Dataset, src []T, start, count []int) error {
	return WriteStrided(d, src, start, count, nil)
}

// WriteStrided is [Write] for elements that are stride apart in each dimension.
func WriteStrided[T any](d *Dataset, src []T, start, count, stride []int) error {
	return d.use("write", func(a access) error {
		a.file.BeginCall()
		defer a.file.EndCall()
		w, err := newCheckedWriter(a, src)
		if err != nil {
			return err
		}
		var s grid.Selection
		err = h5.Do(func(l h5.Lib) error {
			dims, err := a.writableDims(l)
			if err == nil {
				s, err = grid.Select(dims, start, count, stride)
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := checkLength(len(src), s, w.per); err != nil {
			return err
		}
		return w.write(s, a.maxDims)
	})
}

// Append adds whole rows to the end of the first dimension, which must have
// room in the dataset's [MaxShape]. Concurrent calls get separate rows. After a
// failure the dataset has its old length, unless another call has changed it.
func Append[T any](d *Dataset, rows []T) error {
	return d.use("append", func(a access) error {
		a.file.BeginCall()
		defer a.file.EndCall()
		w, err := newCheckedWriter(a, rows)
		if err != nil {
			return err
		}
		var old, grown []int
		var added grid.Selection
		err = h5.Do(func(l h5.Lib) (err error) {
			if old, err = a.writableDims(l); err != nil {
				return err
			}
			if grown, added, err = withRows(old, len(rows), w.per); err != nil || len(rows) == 0 {
				return err
			}
			return a.grow(l, old, grown, added)
		})
		if err != nil {
			return err
		}
		if err := w.write(added, a.maxDims); err != nil {
			return errors.Join(err, a.takeBack(old, grown))
		}
		return nil
	})
}

func (a access) writableDims(l h5.Lib) ([]int, error) {
	if err := a.checkWritable(l); err != nil {
		return nil, err
	}
	return a.dims(l)
}

// withRows returns the shape after n values are appended, and where they go.
func withRows(dims []int, n, per int) (grown []int, added grid.Selection, err error) {
	if len(dims) == 0 {
		return nil, added, errors.New("the dataset is a scalar")
	}
	row := grid.Product(grid.Product(dims[1:]...), per)
	if n > 0 && (row == 0 || n%row != 0) {
		return nil, added, fmt.Errorf("%d elements are not whole rows of %d", n, row)
	}
	grown, start := slices.Clone(dims), make([]int, len(dims))
	grown[0], start[0] = dims[0]+min(n/max(row, 1), math.MaxInt-dims[0]), dims[0]
	added, err = grid.Select(grown, start, nil, nil)
	return grown, added, err
}

// grow makes room for appended rows, and for taking them back, which rewrites
// the chunks that they share with older ones.
func (a access) grow(l h5.Lib, old, grown []int, added grid.Selection) error {
	if a.Layout == h5.Chunked && old[0]%a.Chunk[0] != 0 {
		added.Count = slices.Concat([]int{1}, added.Count[1:])
		if _, err := a.verify(l, added); err != nil {
			return err
		}
		if err := a.reserveWrite(l, added, 0); err != nil {
			return err
		}
	}
	return a.resize(l, old, grown)
}

// takeBack undoes grow. If it cannot, rows that were never written remain.
func (a access) takeBack(old, grown []int) error {
	return a.file.Lost(h5.Do(func(l h5.Lib) error {
		dims, err := a.dims(l)
		if err != nil || !slices.Equal(dims, grown) {
			return err
		}
		if err := a.checkCut(l, grown, old); err != nil {
			return err
		}
		return l.DsetExtent(a.id, old)
	}))
}
