package h5

// #include "create.h"
import "C"

import (
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	ggetCreatePlist = call("H5Gget_create_plist")
	psetOrder       = call("H5Pset_attr_creation_order")
	psetUserblock   = call("H5Pset_userblock")
	psetLayout      = call("H5Pset_layout")
	psetChunkOpts   = call("H5Pset_chunk_opts")
	psetExternal    = call("H5Pset_external")
	psetVirtual     = call("H5Pset_virtual")
)

// Otracking returns the orders that the object at path tracks.
func (l Lib) Otracking(at ID, path string) (store.Tracking, error) {
	orders, err := invoke(ggetCreatePlist, func() C.int { return C.sh_tracking(at.c(), l.str(path)) })
	return store.Tracking(max(orders, 0)), err
}

func (l Lib) track(list ID, orders store.Tracking) error {
	if orders == 0 {
		return nil
	}
	return l.status(psetOrder, func() C.herr_t { return C.sh_track(list.c(), C.int(orders)) })
}

// withFileCreation keeps the creation list for a file while f runs.
func (l Lib) withFileCreation(root store.Root, f func(list ID) error) (err error) {
	if root.IsPlain() {
		return f(ID(C.sh_constants.file_create))
	}
	list, err := l.Pcreate(ID(C.H5P_CLS_FILE_CREATE_ID_g))
	if err != nil {
		return err
	}
	defer l.Pclose(list, &err)
	err = l.status(psetObjTrackTimes, func() C.herr_t { return C.H5Pset_obj_track_times(list.c(), false) })
	if err == nil {
		err = l.track(list, root.Tracks)
	}
	if err == nil {
		err = l.status(psetUserblock, func() C.herr_t { return C.H5Pset_userblock(list.c(), C.hsize_t(len(root.UserBlock))) })
	}
	if err != nil {
		return err
	}
	return f(list)
}

// setPlacement adds to a dataset's creation list all that says where its elements
// are, other than the shape of its chunks.
func (l Lib) setPlacement(list ID, d *store.NewDataset) (err error) {
	switch {
	case d.Compact:
		return l.status(psetLayout, func() C.herr_t { return C.H5Pset_layout(list.c(), C.H5D_COMPACT) })
	case d.PlainEdges:
		return l.status(psetChunkOpts, func() C.herr_t { return C.H5Pset_chunk_opts(list.c(), C.H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) })
	case d.Virtual:
		err = l.status(psetLayout, func() C.herr_t { return C.H5Pset_layout(list.c(), C.H5D_VIRTUAL) })
	}
	for i := 0; i < len(d.Mappings) && err == nil; i++ {
		err = l.addMapping(list, d, d.Mappings[i])
	}
	for i := 0; i < len(d.External) && err == nil; i++ {
		s := d.External[i]
		err = l.status(psetExternal, func() C.herr_t {
			return C.sh_add_external(list.c(), l.str(s.File), C.int64_t(s.Offset), C.int64_t(s.Size))
		})
	}
	return err
}

func (l Lib) addMapping(list ID, d *store.NewDataset, m store.Mapping) (err error) {
	to, err := l.ScreateGrowing(d.Dims, d.MaxDims)
	if err != nil {
		return err
	}
	defer l.Sclose(to, &err)
	from, err := l.Screate(sourceShape(m, d.Dims))
	if err != nil {
		return err
	}
	defer l.Sclose(from, &err)
	if err := l.SselectAny(to, m.To); err != nil {
		return err
	}
	if err := l.SselectAny(from, m.From); err != nil {
		return err
	}
	return l.status(psetVirtual, func() C.herr_t { return C.H5Pset_virtual(list.c(), to.c(), l.str(m.File), l.str(m.Dataset), from.c()) })
}

// sourceShape returns a shape that the source of a mapping could have. No file
// records it, but libhdf5 compares the sizes of the two selections.
func sourceShape(m store.Mapping, dims []int) []int {
	switch {
	case m.From.Slab != nil:
		shape := make([]int, len(m.From.Slab))
		for d, a := range m.From.Slab {
			shape[d] = a.End() % math.MaxInt
		}
		return shape
	case m.From.Boxes != nil:
		shape := make([]int, len(m.From.Boxes[0].Start))
		for _, box := range m.From.Boxes {
			for d := range shape {
				shape[d] = max(shape[d], box.Start[d]+box.Count[d])
			}
		}
		return shape
	case m.To.All:
		return dims
	case m.To.Slab != nil:
		shape := m.To.Slab.Shape()
		if d := m.To.Slab.Unlimited(); d >= 0 { // each block has a source of its own
			shape[d] = m.To.Slab[d].Block
		}
		return shape
	}
	n := 0
	for _, box := range m.To.Boxes {
		n += grid.Product(box.Count...)
	}
	return []int{n}
}
