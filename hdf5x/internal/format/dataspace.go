package format

import (
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A dataspace is the shape of a dataset or an attribute.
type dataspace struct {
	dims, maxDims []int
	null          bool
}

func decodeDataspace(c *cursor) (s dataspace) {
	const hasMax, simple, null = 1, 1, 2
	version, rank, flags, kind := c.version(1, 2), c.u8(), c.u8(), c.u8()
	if version == 1 {
		c.take(4)
		kind = simple
	}
	s.null = kind == null
	if !c.require(rank <= dtype.MaxRank && kind <= null && (kind == simple || rank == 0), "its shape has an impossible rank") || rank == 0 {
		return s
	}
	both := make([]int, 2*rank)
	s.dims, s.maxDims = both[:rank:rank], both[rank:]
	for d := range rank {
		s.dims[d] = c.int(c.lengthSize)
		s.maxDims[d] = s.dims[d]
	}
	for d := 0; flags&hasMax != 0 && d < rank; d++ {
		most := c.optional(c.lengthSize)
		c.require(most >= uint64(s.dims[d]), "its shape exceeds its maximum")
		if s.maxDims[d] = int(min(most, math.MaxInt)); most == undefined {
			s.maxDims[d] = store.Unlimited
		}
	}
	return s
}

// bytes returns the size of all the elements, or undefined.
func (s dataspace) bytes(t *dtype.Type) uint64 {
	if s.null {
		return 0
	}
	return volume(s.dims, t.Size)
}

// volume returns the size of an array, or undefined.
func volume(dims []int, elementSize int) uint64 {
	size := uint64(elementSize)
	for _, n := range dims {
		size = product(size, uint64(n))
	}
	return size
}
