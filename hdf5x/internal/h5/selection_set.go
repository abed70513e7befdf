package h5

// #include "shim.h"
import "C"

import (
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var sselectElements = call("H5Sselect_elements")

// SselectAny makes s the selection of a new dataspace, which must have its rank.
func (l Lib) SselectAny(space ID, s store.Selection) (err error) {
	switch {
	case s.All:
		return nil
	case s.Slab != nil:
		size := func(n int) C.hsize_t {
			if n == math.MaxInt {
				return math.MaxUint64 // H5S_UNLIMITED
			}
			return C.hsize_t(n)
		}
		v := &vectors
		for d, a := range s.Slab {
			v[0][d], v[1][d], v[2][d], v[3][d] = C.hsize_t(a.Start), C.hsize_t(a.Stride), size(a.Count), size(a.Block)
		}
		return l.status(sselectHyperslab, func() C.herr_t {
			return C.H5Sselect_hyperslab(space.c(), C.H5S_SELECT_SET, &v[0][0], &v[1][0], &v[2][0], &v[3][0])
		})
	case s.Points && len(s.Boxes) > 0:
		var list []C.hsize_t
		for _, point := range s.Boxes {
			for _, x := range point.Start {
				list = append(list, C.hsize_t(x))
			}
		}
		return l.status(sselectElements, func() C.herr_t {
			return C.H5Sselect_elements(space.c(), C.H5S_SELECT_SET, C.size_t(len(s.Boxes)), &list[0])
		})
	}
	err = l.status(sselectHyperslab, func() C.herr_t { return C.H5Sselect_none(space.c()) })
	for i := 0; i < len(s.Boxes) && err == nil; i++ {
		err = l.status(sselectHyperslab, func() C.herr_t {
			return C.H5Sselect_hyperslab(space.c(), C.H5S_SELECT_OR, vector(0, s.Boxes[i].Start), nil, vector(1, s.Boxes[i].Count), nil)
		})
	}
	return err
}
