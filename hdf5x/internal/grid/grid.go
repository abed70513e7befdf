// Package grid does the index arithmetic of datasets: it checks selections and
// cuts them into tiles. Arrays are row-major, and offsets count elements.
package grid

import (
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"
)

// Product multiplies non-negative factors, and gives math.MaxInt on overflow.
func Product(factors ...int) int {
	product := 1
	for _, f := range factors {
		high, low := bits.Mul(uint(product), uint(f))
		if high != 0 || low > math.MaxInt {
			low = math.MaxInt
		}
		product = int(low)
	}
	return product
}

// A Selection takes Count indices along each dimension, Stride apart, from Start.
type Selection struct {
	Start, Count, Stride []int
}

// Select returns a selection that lies within dims. A nil start is the origin,
// a nil stride is ones, and a nil count is all that fits.
func Select(dims, start, count, stride []int) (Selection, error) {
	rank := len(dims)
	for _, given := range [...][]int{start, count, stride} {
		if given != nil && len(given) != rank {
			return Selection{}, fmt.Errorf("%v does not fit a dataset of shape %v", given, dims)
		}
	}
	all := make([]int, 3*rank)
	s := Selection{all[:rank:rank], all[rank : 2*rank : 2*rank], all[2*rank:]}
	copy(s.Start, start)
	for d, size := range dims {
		s.Stride[d] = 1
		if stride != nil {
			s.Stride[d] = stride[d]
		}
		if s.Stride[d] < 1 {
			return Selection{}, fmt.Errorf("stride %v is not positive", stride)
		}
		if s.Start[d] < 0 || s.Start[d] > size {
			return Selection{}, fmt.Errorf("start %v is outside the shape %v", start, dims)
		}
		s.Count[d] = ceilDiv(size-s.Start[d], s.Stride[d])
		if count != nil {
			if count[d] < 0 || count[d] > s.Count[d] {
				return Selection{}, fmt.Errorf("count %v from %v is outside the shape %v", count, s.Start, dims)
			}
			s.Count[d] = count[d]
		}
		if s.Count[d] <= 1 {
			s.Stride[d] = 1 // so that no later product of it overflows
		}
	}
	return s, nil
}

// Whole returns the selection of all of dims.
func Whole(dims []int) Selection {
	return Selection{make([]int, len(dims)), slices.Clone(dims), slices.Repeat([]int{1}, len(dims))}
}

func ceilDiv(a, b int) int { return a/b + min(a%b, 1) }

// Len returns how many elements s selects.
func (s Selection) Len() int { return Product(s.Count...) }

// Offset reports whether the elements of s are consecutive in a dataset of shape
// dims, and where they start.
func (s Selection) Offset(dims []int) (at int, ok bool) {
	size, taken := 1, 1 // by the later dimensions
	for d, count := range slices.Backward(s.Count) {
		if count > 1 && (taken != size || s.Stride[d] != 1) {
			return 0, false
		}
		at, size, taken = at+s.Start[d]*size, size*dims[d], taken*count
	}
	return at, true
}

// A Tile is the part of a selection that falls in one cell of a regular grid.
type Tile struct {
	Selection       // the part, in the dataset's coordinates
	Origin    []int // where the cell starts
	first     []int // where the part starts in the whole selection
	whole     []int // the whole selection's Count
}

// Cells returns how many cells of the given shape s touches.
func (s Selection) Cells(shape []int) int {
	cells := 1
	for d, n := range s.Count {
		last := s.Start[d] + max(n-1, 0)*s.Stride[d]
		cells = Product(cells, min(n, last/shape[d]-s.Start[d]/shape[d]+1))
	}
	return cells
}

// Tiles yields a tile for each cell of the given shape that s touches, in
// row-major order. The caller may keep the tiles.
func (s Selection) Tiles(shape []int) iter.Seq[Tile] {
	return func(yield func(Tile) bool) {
		if s.Len() == 0 {
			return
		}
		rank := len(shape)
		first := make([]int, rank)
		for {
			all := make([]int, 4*rank)
			part := func(i int) []int { return all[i*rank : (i+1)*rank : (i+1)*rank] }
			t := Tile{Selection{part(0), part(1), s.Stride}, part(2), part(3), s.Count}
			copy(t.first, first)
			for d := range rank {
				t.Start[d] = s.Start[d] + first[d]*s.Stride[d]
				into := t.Start[d] % shape[d]
				t.Origin[d] = t.Start[d] - into
				t.Count[d] = min(s.Count[d]-first[d], ceilDiv(shape[d]-into, s.Stride[d]))
			}
			d := rank - 1
			for ; d >= 0; d-- {
				if first[d] += t.Count[d]; first[d] < s.Count[d] {
					break
				}
				first[d] = 0
			}
			if !yield(t) || d < 0 {
				return
			}
		}
	}
}

// A Run pairs Len elements of a tile's buffer, Step apart from From, with
// consecutive elements of the whole selection, from At.
type Run struct {
	From, Step, At, Len int
}

// Runs yields the tile's elements in as few runs as it can. The buffer holds
// the whole cell of the given shape or, if shape is nil, the tile's elements
// alone.
func (t Tile) Runs(shape []int) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		type axis struct{ count, fromStep, atStep, index int }
		outer := make([]axis, 0, 4) // innermost first
		run := Run{Step: 1, Len: 1}
		fromSize, atSize := 1, 1
		for d, count := range slices.Backward(t.Count) {
			a := axis{count: count, fromStep: fromSize, atStep: atSize}
			if shape != nil {
				run.From += (t.Start[d] - t.Origin[d]) * fromSize
				a.fromStep *= t.Stride[d]
				fromSize *= shape[d]
			} else {
				fromSize *= count
			}
			run.At += t.first[d] * atSize
			atSize *= t.whole[d]
			joins := len(outer) == 0 && a.atStep == run.Len
			switch {
			case count == 1:
			case joins && run.Len == 1:
				run.Step, run.Len = a.fromStep, count
			case joins && a.fromStep == run.Len*run.Step:
				run.Len *= count
			default:
				outer = append(outer, a)
			}
		}
	next:
		for yield(run) {
			for i := range outer {
				a := &outer[i]
				run.From += a.fromStep
				run.At += a.atStep
				if a.index++; a.index < a.count {
					continue next
				}
				a.index = 0
				run.From -= a.count * a.fromStep
				run.At -= a.count * a.atStep
			}
			return
		}
	}
}

// Span reports whether the tile's elements are consecutive in the whole
// selection, and where they start.
func (t Tile) Span() (at int, ok bool) {
	for run := range t.Runs(nil) {
		return run.At, run.Len == t.Len()
	}
	return 0, false
}
