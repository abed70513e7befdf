package clx

import (
	"math"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Range is the set of work-items of a launch.
type Range struct {
	shape                 cl.NDRange
	localDims, offsetDims int // one more than were given, or 0 if not set
}

// Global returns a range of one, two or three dimensions. The driver chooses
// the size of the work-groups, unless the kernel requires one. If a dimension
// is 0, the range is empty, and a launch does nothing.
func Global(dims ...int) Range {
	var r Range
	r.shape.Dims = len(dims)
	pad(&r.shape.Global, dims, 1)
	return r
}

// pad sets v to the first three of dims, with fill for those that are missing.
func pad(v *[3]int, dims []int, fill int) {
	for i := range v {
		if v[i] = fill; i < len(dims) {
			v[i] = dims[i]
		}
	}
}

// Local returns r with work-groups of the given size, which must divide it.
func (r Range) Local(dims ...int) Range {
	r.localDims = len(dims) + 1
	pad(&r.shape.Local, dims, 1)
	return r
}

// Offset returns r with global IDs that start from the given ones.
func (r Range) Offset(dims ...int) Range {
	r.offsetDims = len(dims) + 1
	pad(&r.shape.Offset, dims, 0)
	return r
}

func (r *Range) empty() bool {
	return min(r.shape.Global[0], r.shape.Global[1], r.shape.Global[2]) == 0
}

// check refuses a range that k cannot run, and fills in the work-group size that k requires.
func (r *Range) check(k *Kernel) error {
	s, d := &r.shape, &k.ctx.device
	if s.Dims < 1 || s.Dims > 3 {
		return invalid("a range has 1 to 3 dimensions, not %d", s.Dims)
	}
	if r.localDims != 0 && r.localDims != s.Dims+1 || r.offsetDims != 0 && r.offsetDims != s.Dims+1 {
		return invalid("Local and Offset need as many dimensions as Global, %d", s.Dims)
	}
	limit := math.MaxInt >> max(63-d.AddressBits, 0)
	for i := range s.Dims {
		if !within(s.Offset[i], s.Global[i], limit) {
			return invalid("the device cannot run %v work-items from offset %v", clone(s.Global, s.Dims), clone(s.Offset, s.Dims))
		}
	}
	items, ok := product(s.Global[:]...)
	if !ok {
		return invalid("the number of work-items in %v overflows", s.Global)
	}
	if required := k.info.RequiredLocal; required[0] != 0 {
		if r.localDims != 0 && s.Local != required {
			return invalid("the kernel requires work-groups of %v, not %v", required, s.Local)
		}
		s.Local = required
	}
	group := 1 // the least that the driver may choose
	if r.localDims != 0 || s.Local[0] != 0 {
		if err := checkLocal(s, k); err != nil {
			return err
		}
		group = s.Local[0] * s.Local[1] * s.Local[2]
	}
	// PoCL counts work-groups in 32 bits, and skips the rest without a word.
	if items > math.MaxUint32 && items/group > math.MaxUint32 && d.Kind == CPU {
		return invalid("%d work-items need a Local size that makes fewer than 2^32 work-groups", items)
	}
	return nil
}

func checkLocal(s *cl.NDRange, k *Kernel) error {
	d := &k.ctx.device
	for i, n := range s.Local {
		if n <= 0 || s.Global[i]%n != 0 {
			return invalid("work-groups of %v do not divide %v", clone(s.Local, s.Dims), clone(s.Global, s.Dims))
		}
		if n > d.MaxWorkItemSizes[i] {
			return invalid("work-groups of %v exceed the device's %v", s.Local, d.MaxWorkItemSizes)
		}
	}
	if n := s.Local[0] * s.Local[1] * s.Local[2]; n > k.info.MaxWorkGroupSize {
		return invalid("work-groups of %d exceed the kernel's limit, %d", n, k.info.MaxWorkGroupSize)
	}
	return nil
}

// clone returns the first dims of v in a copy, so that v's Range stays on the stack.
func clone(v [3]int, dims int) []int { return append([]int(nil), v[:dims]...) }
