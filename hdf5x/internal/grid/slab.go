package grid

import (
	"math"
	"slices"
)

// A Slab is a regular part of a dataset, with an Axis for each dimension.
type Slab []Axis

// An Axis takes Count blocks of Block indices, Stride apart, from Start. Start is
// not negative, Stride is positive, and math.MaxInt stands for no limit.
type Axis struct{ Start, Stride, Count, Block int }

// A Box is Count elements from Start, in each dimension.
type Box struct{ Start, Count []int }

// WholeSlab returns all of a dataset.
func WholeSlab(dims []int) Slab {
	slab := make(Slab, len(dims))
	for d, n := range dims {
		slab[d] = Axis{0, 1, 1, n}
	}
	return slab
}

// Len returns how many indices the axis has.
func (a Axis) Len() int { return Product(a.Count, a.Block) }

// End returns the index after its last, or zero if it has none.
func (a Axis) End() int {
	if a.Len() == 0 {
		return 0
	}
	return sum(a.At(a.Len()-1), 1)
}

// solid reports whether the axis has no gaps. Blocks may not overlap.
func (a Axis) solid() bool { return a.Count == 1 || a.Stride <= a.Block }

// Before counts the axis's indices below x.
func (a Axis) Before(x int) int {
	x = max(x-a.Start, 0)
	if a.solid() {
		return min(x, a.Len())
	}
	return min(Product(x/a.Stride, a.Block)+min(x%a.Stride, a.Block), a.Len())
}

// At returns the axis's i'th index.
func (a Axis) At(i int) int {
	if a.solid() {
		return sum(a.Start, i)
	}
	return sum(a.Start, sum(Product(i/a.Block, a.Stride), i%a.Block))
}

// even returns how many indices from the i'th on are evenly spaced, and by how much.
func (a Axis) even(i int) (n, step int) {
	switch {
	case a.solid():
		return a.Len() - i, 1
	case a.Block == 1:
		return a.Len() - i, a.Stride
	}
	return a.Block - i%a.Block, 1
}

func sum(a, b int) int { return a + min(b, math.MaxInt-a) }

// Shape returns how many indices the slab has along each dimension.
func (b Slab) Shape() []int {
	shape := make([]int, len(b))
	for d, a := range b {
		shape[d] = a.Len()
	}
	return shape
}

// Unlimited returns the dimension that has no limit, or -1.
func (b Slab) Unlimited() int {
	return slices.IndexFunc(b, func(a Axis) bool { return a.Count == math.MaxInt || a.Block == math.MaxInt })
}

// Limit cuts the dimension that has no limit to n indices, rounded up to whole blocks.
func (b Slab) Limit(n int) Slab {
	limited := slices.Clone(b)
	if a := &limited[b.Unlimited()]; a.solid() {
		a.Count, a.Block = 1, n
	} else {
		a.Count = ceilDiv(n, a.Block)
	}
	return limited
}

// Boxes returns the slab's blocks in row-major order, joined where they touch.
// It asks allow before it allocates.
func (b Slab) Boxes(allow func(n int) error) ([]Box, error) {
	starts, count := Whole(make([]int, len(b))), make([]int, len(b))
	for d, a := range b {
		starts.Start[d], starts.Count[d], starts.Stride[d], count[d] = a.Start, a.Count, a.Stride, a.Block
		if a.solid() {
			starts.Count[d], count[d] = min(a.Len(), 1), a.Len()
		}
	}
	if err := allow(starts.Len()); err != nil {
		return nil, err
	}
	var boxes []Box
	for corner := range starts.Tiles(slices.Repeat([]int{1}, len(b))) {
		boxes = append(boxes, Box{corner.Start, slices.Clone(count)})
	}
	return boxes, nil
}
