// Package grid does the index arithmetic of datasets: it checks selections and
// cuts them into tiles. Arrays are row-major, and offsets count elements.
//
// A cell is one box of a regular grid over the dataset, such as a chunk. A tile is
// the part of a selection that falls in one cell. A run is a part of a tile that can
// be copied in one loop.
package grid

import (
	"fmt"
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

// Last returns the highest index that s takes in dimension d, or math.MaxInt.
func (s Selection) Last(d int) int {
	return sum(s.Start[d], Product(max(s.Count[d]-1, 0), s.Stride[d]))
}

// Within reports whether s lies within dims.
func (s Selection) Within(dims []int) bool {
	for d, n := range dims {
		if s.Last(d) >= n {
			return false
		}
	}
	return true
}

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

// Cells returns how many cells of the given shape s touches.
func (s Selection) Cells(shape []int) int {
	cells := 1
	for d, n := range s.Count {
		last := s.Start[d] + max(n-1, 0)*s.Stride[d]
		cells = Product(cells, min(n, last/shape[d]-s.Start[d]/shape[d]+1))
	}
	return cells
}
