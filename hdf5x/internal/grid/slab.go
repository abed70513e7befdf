package grid

import (
	"math"
	"slices"
)

// A Slab is a regular part of a dataset, with an Axis for each dimension. A
// virtual dataset pairs the elements of two, in row-major order.
type Slab []Axis

// An Axis takes Count blocks of Block indices, Stride apart, from Start. All
// but Start are positive, and math.MaxInt stands for no limit.
type Axis struct{ Start, Stride, Count, Block int }

// A Box is Count elements from Start, in each dimension.
type Box struct{ Start, Count []int }

// WholeSlab returns all of a dataset.
func WholeSlab(dims []int) Slab {
	slab := make(Slab, len(dims))
	for d, n := range dims {
		slab[d] = Axis{0, 1, 1, max(n, 1)}
	}
	return slab
}

func (a Axis) len() int    { return Product(a.Count, a.Block) }
func (a Axis) solid() bool { return a.Count == 1 || a.Stride == a.Block }

// before counts the axis's indices below x.
func (a Axis) before(x int) int {
	x = max(x-a.Start, 0)
	if a.solid() {
		return min(x, a.len())
	}
	return min(Product(x/a.Stride, a.Block)+min(x%a.Stride, a.Block), a.len())
}

// at returns the axis's i'th index.
func (a Axis) at(i int) int { return sum(a.Start, sum(Product(i/a.Block, a.Stride), i%a.Block)) }

func sum(a, b int) int { return a + min(b, math.MaxInt-a) }

// within returns which of the axis's indices, counted from its first, dimension
// d of s may take.
func (a Axis) within(s Selection, d int) (first, count, stride int) {
	start, last := s.Start[d], s.Start[d]+(s.Count[d]-1)*s.Stride[d]
	if stride = 1; a.solid() {
		stride = s.Stride[d]
		start = sum(start, Product(ceilDiv(max(a.Start-start, 0), stride), stride))
	}
	first = a.before(start)
	return first, ceilDiv(max(a.before(last+1)-first, 0), stride), stride
}

// Touches reports whether s may take any element of the slab.
func (b Slab) Touches(s Selection) bool {
	for d, a := range b {
		if _, count, _ := a.within(s, d); count == 0 {
			return false
		}
	}
	return true
}

// Project returns a selection within dims that holds each element of from that
// is paired with one that s takes of b. It is all of dims, unless the slabs
// have the same shape.
func (b Slab) Project(s Selection, from Slab, dims []int) Selection {
	part := Whole(dims)
	if len(from) != len(dims) || !slices.Equal(b.shape(), from.shape()) {
		return part
	}
	next := 0
	for d, a := range from {
		first, count, stride := 0, 1, 1
		if a.len() > 1 {
			for b[next].len() == 1 {
				next++
			}
			first, count, stride = b[next].within(s, next)
			next++
		}
		start, end := min(a.at(first), dims[d]), min(sum(a.at(first+max(count-1, 0)*stride), 1), dims[d])
		if !a.solid() || count <= 1 {
			stride = 1
		}
		part.Start[d], part.Count[d], part.Stride[d] = start, ceilDiv(max(end-start, 0), stride), stride
	}
	return part
}

// shape returns the slab's lengths, but for those of one.
func (b Slab) shape() (lengths []int) {
	for _, a := range b {
		if a.len() > 1 {
			lengths = append(lengths, a.len())
		}
	}
	return lengths
}

// Blocks returns the range of blocks that s may touch along the dimension that
// has no limit, and a function that gives one of them as a slab.
func (b Slab) Blocks(s Selection) (first, end int, block func(int) Slab) {
	d := slices.IndexFunc(b, func(a Axis) bool { return a.Count == math.MaxInt })
	if d < 0 {
		return 0, 1, func(int) Slab { return b }
	}
	a := b[d]
	from, count, stride := a.within(s, d)
	return from / a.Block, ceilDiv(from+max(count-1, 0)*stride+min(count, 1), a.Block), func(i int) Slab {
		one := slices.Clone(b)
		one[d].Start, one[d].Count = a.at(Product(i, a.Block)), 1
		return one
	}
}
