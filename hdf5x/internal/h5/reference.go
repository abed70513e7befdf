package h5

// #include "shim.h"
import "C"

import "github.com/safehandle/safehandle/hdf5x/internal/dtype"

var (
	rcreate      = call("H5Rcreate")
	rdereference = acquire("H5Rdereference2")
	rgetRegion   = acquire("H5Rget_region")
	sselectType  = call("H5Sget_select_type")
	sselectCount = call("H5Sget_select_hyper_nblocks")
	sselectList  = call("H5Sget_select_hyper_blocklist")
	spointCount  = call("H5Sget_select_elem_npoints")
	spointList   = call("H5Sget_select_elem_pointlist")
)

// Rcreate fills ref with a reference to the object.
func (l Lib) Rcreate(object ID, ref *[dtype.ObjectRefSize]byte) error {
	return l.status(rcreate, func() C.herr_t { return C.H5Rcreate(data(ref[:]), object.c(), l.str("."), C.H5R_OBJECT, -1) })
}

// Rdereference opens the object of an object or region reference.
func (l Lib) Rdereference(at ID, ref []byte) (ID, error) {
	kind := C.H5R_type_t(C.H5R_OBJECT)
	if len(ref) == dtype.RegionRefSize {
		kind = C.H5R_DATASET_REGION
	}
	return l.id(rdereference, func() C.hid_t { return C.H5Rdereference2(at.c(), C.H5P_DEFAULT, kind, data(ref)) })
}

// Rregion returns a new dataspace that holds the selection of a region reference.
func (l Lib) Rregion(at ID, ref *[dtype.RegionRefSize]byte) (ID, error) {
	return l.id(rgetRegion, func() C.hid_t { return C.H5Rget_region(at.c(), C.H5R_DATASET_REGION, data(ref[:])) })
}

// Sselection returns the first and the last corner of each selected block. It
// asks allow before it allocates room for them.
func (l Lib) Sselection(space ID, allow func(n, size int) error) (first, last [][]int, err error) {
	dims, null, err := l.Sextent(space)
	if err != nil || null {
		return nil, nil, err
	}
	kind, err := invoke(sselectType, func() int32 { return int32(C.H5Sget_select_type(space.c())) })
	if err != nil || kind == C.H5S_SEL_NONE {
		return nil, nil, err
	}
	rank := len(dims)
	if kind == C.H5S_SEL_ALL || rank == 0 {
		for i := range dims {
			dims[i]--
		}
		return [][]int{make([]int, rank)}, [][]int{dims}, nil
	}
	corners := 2
	var n C.hssize_t
	if kind == C.H5S_SEL_POINTS {
		corners = 1
		n, err = invoke(spointCount, func() C.hssize_t { return C.H5Sget_select_elem_npoints(space.c()) })
	} else {
		n, err = invoke(sselectCount, func() C.hssize_t { return C.H5Sget_select_hyper_nblocks(space.c()) })
	}
	if err == nil {
		err = allow(int(n), 48*(rank+2)) // the lists here, and the caller's copy
	}
	if err != nil || n == 0 {
		return nil, nil, err
	}
	list := make([]C.hsize_t, int(n)*corners*rank)
	if kind == C.H5S_SEL_POINTS {
		err = l.status(spointList, func() C.herr_t { return C.H5Sget_select_elem_pointlist(space.c(), 0, C.hsize_t(n), &list[0]) })
	} else {
		err = l.status(sselectList, func() C.herr_t { return C.H5Sget_select_hyper_blocklist(space.c(), 0, C.hsize_t(n), &list[0]) })
	}
	if err != nil {
		return nil, nil, err
	}
	coords, err := toInts(list)
	for ; len(coords) > 0; coords = coords[corners*rank:] {
		first, last = append(first, coords[:rank:rank]), append(last, coords[(corners-1)*rank:corners*rank])
	}
	return first, last, err
}
