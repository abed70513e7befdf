package h5

// #include "shim.h"
import "C"

import (
	"fmt"
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

var (
	screate    = acquire("H5Screate")
	sclose     = release("H5Sclose")
	sgetExtent = call("H5Sget_simple_extent_dims")
)

// Screate returns a dataspace of a fixed size, to be closed with Sclose.
// With no dimensions it is a scalar, whose id is shared.
func (l Lib) Screate(dims []int) (ID, error) {
	if len(dims) == 0 {
		return ID(C.sh_constants.scalar), nil
	}
	if len(dims) > dtype.MaxRank {
		return 0, fmt.Errorf("more than %d dimensions", dtype.MaxRank)
	}
	for i, d := range dims {
		out.dims[i] = C.hsize_t(d)
	}
	return l.id(screate, func() C.hid_t { return C.H5Screate_simple(C.int(len(dims)), &out.dims[0], nil) })
}

// ScreateNull returns a dataspace that holds no value.
func (l Lib) ScreateNull() (ID, error) {
	return l.id(screate, func() C.hid_t { return C.H5Screate(C.H5S_NULL) })
}

// Sclose closes a dataspace, unless it is the shared scalar.
func (l Lib) Sclose(space ID, err *error) {
	if space.c() != C.sh_constants.scalar {
		l.free(sclose, err, func() C.herr_t { return C.H5Sclose(space.c()) })
	}
}

// Sextent returns the dimensions of a dataspace: none if it is scalar or null.
func (l Lib) Sextent(space ID) (dims []int, null bool, err error) {
	rank, err := invoke(sgetExtent, func() C.int { return C.sh_extent(space.c(), &out.dims[0], &out.flag) })
	if err != nil || rank == 0 {
		return nil, out.flag != 0, err
	}
	dims, err = toInts(out.dims[:rank])
	return dims, false, err
}

func toInts(sizes []C.hsize_t) ([]int, error) {
	ints := make([]int, len(sizes))
	for i, size := range sizes {
		if size > math.MaxInt {
			return nil, fmt.Errorf("a size of %d is impossible", size)
		}
		ints[i] = int(size)
	}
	return ints, nil
}
