package array

import (
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Boxes returns a region of the dataset as a list that the caller may keep.
func (d *Dataset) Boxes(region store.Selection) (boxes []grid.Box, err error) {
	switch {
	case region.All:
		st, err := d.Storage()
		if err != nil || st.Null {
			return nil, err
		}
		dims, err := d.Dims()
		return []grid.Box{{Start: make([]int, len(dims)), Count: append([]int{}, dims...)}}, err
	case region.Slab != nil:
		return region.Slab.Boxes(func(n int) error { return d.File.MaxRead.Check(n, 48*(len(region.Slab)+2)) })
	}
	for _, box := range region.Boxes {
		boxes = append(boxes, grid.Box{Start: slices.Clone(box.Start), Count: slices.Clone(box.Count)})
	}
	return boxes, nil
}

// ReadRegion returns the elements of a region: points in their order, and
// anything else in row-major order.
func ReadRegion[T any](d *Dataset, region store.Selection) ([]T, error) {
	r, err := newReader[T](d, nil)
	if err != nil {
		return nil, err
	}
	from, err := pattern(region, r.dims, r.limit(), new(int))
	if err != nil || from.Len() == 0 {
		return nil, err
	}
	for axis, n := range r.dims { // the dataset may have shrunk
		if !from.HasRank(len(r.dims)) || from.End(axis) > n {
			return nil, fmt.Errorf("the region is outside the shape %v", r.dims)
		}
	}
	if len(r.dims) == 0 {
		from = grid.Regular(nil)
	}
	if r.dst, err = r.allocate(from.Len()); err != nil {
		return nil, err
	}
	shape := []int{from.Len()}
	if slab, ok := from.Slab(); ok {
		shape = slab.Shape()
	}
	for piece := range grid.Pair(grid.Whole(shape).Packed(), grid.Regular(grid.WholeSlab(shape)), from) {
		if err := r.read(piece); err != nil {
			return nil, err
		}
	}
	return r.dst, nil
}
