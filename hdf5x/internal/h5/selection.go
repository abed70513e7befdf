package h5

// #include "dataset.h"
import "C"

import (
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	sselectType  = call("H5Sget_select_type")
	sgetRegular  = call("H5Sget_regular_hyperslab")
	sselectCount = call("H5Sget_select_hyper_nblocks")
	sselectList  = call("H5Sget_select_hyper_blocklist")
	spointCount  = call("H5Sget_select_elem_npoints")
	spointList   = call("H5Sget_select_elem_pointlist")
)

// Sselection returns what a dataspace selects.
func (l Lib) Sselection(space ID, limit store.Limit) (s store.Selection, err error) {
	kind, err := invoke(sselectType, func() int32 { return int32(C.H5Sget_select_type(space.c())) })
	if s.All = kind == C.H5S_SEL_ALL; err != nil || s.All || kind == C.H5S_SEL_NONE {
		return s, err
	}
	if s.Points = kind == C.H5S_SEL_POINTS; !s.Points {
		rank, err := invoke(sgetRegular, func() C.int { return C.sh_slab(space.c(), &vectors[0]) })
		for d := range rank {
			get := func(n int, least C.hsize_t) int { return int(min(max(vectors[n][d], least), math.MaxInt)) }
			s.Slab = append(s.Slab, grid.Axis{Start: get(0, 0), Stride: get(1, 1), Count: get(2, 0), Block: get(3, 1)})
		}
		if rank != 0 {
			return s, err
		}
	}
	s.Boxes, err = l.boxes(space, s.Points, limit)
	return s, err
}

// boxes lists the points of a selection, or else its blocks.
func (l Lib) boxes(space ID, points bool, limit store.Limit) (boxes []store.Box, err error) {
	dims, _, err := l.Sextent(space)
	if err != nil || dims == nil {
		return nil, err
	}
	rank, corners := len(dims), 2
	var n C.hssize_t
	if points {
		corners = 1
		n, err = invoke(spointCount, func() C.hssize_t { return C.H5Sget_select_elem_npoints(space.c()) })
	} else {
		n, err = invoke(sselectCount, func() C.hssize_t { return C.H5Sget_select_hyper_nblocks(space.c()) })
	}
	if err == nil {
		err = limit.Check(int(n), 48*(rank+2)) // the lists here, and the caller's copy
	}
	if err != nil || n == 0 {
		return nil, err
	}
	list := make([]C.hsize_t, int(n)*corners*rank)
	if points {
		err = l.status(spointList, func() C.herr_t { return C.H5Sget_select_elem_pointlist(space.c(), 0, C.hsize_t(n), &list[0]) })
	} else {
		err = l.status(sselectList, func() C.herr_t { return C.H5Sget_select_hyper_blocklist(space.c(), 0, C.hsize_t(n), &list[0]) })
	}
	if err != nil {
		return nil, err
	}
	coords, err := toInts(list)
	for ; len(coords) > 0; coords = coords[corners*rank:] {
		box := store.Box{Start: coords[:rank:rank], Count: make([]int, rank)}
		for d, last := range coords[(corners-1)*rank : corners*rank] {
			box.Count[d] = last - box.Start[d] + 1
		}
		boxes = append(boxes, box)
	}
	return boxes, err
}
