//go:build cgo

package native

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (d *dataset) Begin() (*dtype.Type, error) {
	st := d.described.Load()
	switch {
	case !d.file.Writable:
		return nil, store.ErrReadOnly
	case st.Layout == store.Virtual:
		return nil, fmt.Errorf("changing a virtual dataset: %w", errors.ErrUnsupported)
	case !st.Filters.CanEncode():
		if err := d.file.do(func(l h5.Lib) error { return checkFilters(l, &st.Storage) }); err != nil {
			return nil, err
		}
	}
	d.file.BeginCall()
	return st.elem, nil
}

func (d *dataset) End() { d.file.EndCall() }

// checkFilters names the first filter that libhdf5 lacks.
func checkFilters(l h5.Lib, st *store.Storage) error {
	for _, f := range st.Filters {
		if ok, err := l.ZfilterAvail(f.ID); err != nil {
			return err
		} else if !ok {
			if _, err = loadPlugin(l, f.ID); err != nil && !errors.Is(err, store.ErrNoPlugin) {
				return err
			}
			return st.MissingFilter(f.ID, err)
		}
	}
	return nil
}

// change runs a step that changes the dataset, and makes its own room.
func (d *dataset) change(step func(access) error) error {
	return d.changeValues(d.described.Load().elem, noRoom, func(l h5.Lib) error { return step(d.access(l)) })
}

func (d *dataset) Put(s grid.Selection, packed []byte, heap int64) error {
	return d.change(func(a access) error {
		switch odd, err := a.inspectAll(s); {
		case err != nil:
			return err
		case odd == nil:
			return a.put(s, packed, heap)
		case a.PlainEdges || !a.elem.IsVerbatim():
			return errOdd("changing", odd)
		}
		return a.putAmongOdd(s, packed)
	})
}

func (a access) put(s grid.Selection, packed []byte, heap int64) error {
	if err := a.fits(s, packed); err != nil {
		return err
	}
	if err := a.checkIndex(s.Last); err != nil {
		return err
	}
	if err := a.reserveWrite(s, heap); err != nil {
		return err
	}
	return a.transfer(s, false, func(t h5.Transfer) error {
		begun, err := a.Dwrite(t, packed)
		if begun {
			return a.file.Lost(err)
		}
		return err
	})
}

func (d *dataset) Fits(s grid.Selection, packed []byte) error {
	return d.file.do(func(l h5.Lib) error {
		a := d.access(l)
		if _, err := a.inspectAll(s); err != nil {
			return err
		}
		return a.fits(s, packed)
	})
}

// fits tries the filters on each chunk as it would be after the write.
func (a access) fits(s grid.Selection, packed []byte) error {
	if !a.Filters.MayLose() || !a.elem.IsVerbatim() {
		return nil
	}
	dims, err := a.dims()
	if err != nil {
		return err
	}
	if !s.Within(dims) {
		return store.ErrShrunk
	}
	shape, size, fill := a.description.Chunk, a.elem.Size, a.Fill
	if a.Unfilled {
		fill = nil
	}
	cell, part := make([]byte, a.ChunkBytes()), make([]byte, a.ChunkBytes())
	for t := range s.Tiles(shape) {
		inside := grid.Whole(slices.Clone(shape))
		for d, at := range t.Origin {
			inside.Start[d], inside.Count[d] = at, min(shape[d], dims[d]-at)
		}
		store.Repeat(cell, fill)
		for old := range inside.Tiles(shape) { // there is one
			values := store.Repeat(part[:old.Len()*size], fill)
			if err := a.transfer(inside, false, func(t h5.Transfer) error { return a.readFailed(a.Dread(t, values)) }); err != nil {
				return err
			}
			old.Spread(cell, values, shape, size)
		}
		values := part[:t.Len()*size]
		grid.Gather(t, values, packed, size)
		t.Spread(cell, values, shape, size)
		if err := a.Filters.Keeps(cell); err != nil {
			return store.InChunk(t.Origin, err)
		}
	}
	return nil
}

func (d *dataset) PutChunk(t grid.Tile, stored []byte) error {
	return d.change(func(a access) error {
		if err := a.checkWithin(t.Selection); err != nil {
			return err
		}
		if err := a.checkSizes(t.Selection); err != nil {
			return err
		}
		if a.isForeign() && !a.holds(t.Origin) {
			return a.replaceForeign(t.Origin, stored)
		}
		return a.putStored(t.Origin, stored, 0)
	})
}

// checkWithin refuses elements that a Resize has cut off since the caller measured
// the dataset. A transfer checks that itself.
func (a access) checkWithin(s grid.Selection) error {
	dims, err := a.dims()
	if err == nil && !s.Within(dims) {
		return store.ErrShrunk
	}
	return err
}

func (d *dataset) PutStored(origin []int, stored []byte, skipped uint32) error {
	return d.change(func(a access) error { return a.putStored(origin, stored, skipped) })
}

func (a access) putStored(origin []int, stored []byte, skipped uint32) error {
	if err := a.checkIndex(func(d int) int { return origin[d] }); err != nil {
		return err
	}
	if err := a.file.reserve(a.Lib, int64(len(stored))); err != nil {
		return err
	}
	return a.file.Lost(a.DwriteChunk(a.id, origin, stored, skipped))
}

func (d *dataset) Resize(dims []int) error {
	return d.change(func(a access) error {
		old, err := a.dims()
		if err != nil || slices.Equal(old, dims) {
			return err
		}
		return a.resize(old, dims)
	})
}

func (a access) resize(old, dims []int) error {
	if a.Layout != store.Chunked {
		return errors.New("the dataset has a fixed shape: create it with MaxShape")
	}
	if err := store.CheckShape(dims, a.MaxDims, a.elem.Size); err != nil {
		return err
	}
	if err := a.checkCut(old, dims); err != nil {
		return err
	}
	if err := a.reserveResize(old, dims); err != nil {
		return err
	}
	return a.file.Lost(a.DsetExtent(a.id, dims))
}

func (d *dataset) Grow(n, per int) (added grid.Selection, err error) {
	err = d.change(func(a access) error {
		old, err := a.dims()
		if err != nil {
			return err
		}
		var grown []int
		if grown, added, err = withRows(old, n, per); err != nil || n == 0 {
			return err
		}
		// Taking the rows back rewrites the chunks that they share with older ones.
		if a.Layout == store.Chunked && old[0]%a.description.Chunk[0] != 0 {
			first := added
			first.Count = slices.Concat([]int{1}, added.Count[1:])
			if _, err := a.inspectAll(first); err != nil {
				return err
			}
			if err := a.reserveWrite(first, 0); err != nil {
				return err
			}
		}
		return a.resize(old, grown)
	})
	return added, err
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

// TakeBack loses the file's changes if it fails, as rows that were never written would remain.
func (d *dataset) TakeBack(added grid.Selection) error {
	old, grown := slices.Clone(added.Count), slices.Clone(added.Count)
	old[0], grown[0] = added.Start[0], added.Start[0]+added.Count[0]
	return d.file.Lost(d.change(func(a access) error {
		dims, err := a.dims()
		if err != nil || !slices.Equal(dims, grown) {
			return err
		}
		if err := a.checkCut(grown, old); err != nil {
			return err
		}
		return a.DsetExtent(a.id, old)
	}))
}
