package h5

// #include "dataset.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	psetObjTrackTimes = call("H5Pset_obj_track_times")
	psetChunk         = call("H5Pset_chunk")
	psetFilter        = call("H5Pset_filter")
	psetFillTime      = call("H5Pset_fill_time")
	psetFillValue     = call("H5Pset_fill_value")
	dgetCreatePlist   = acquire("H5Dget_create_plist")
	pgetLayout        = call("H5Pget_layout")
	pgetChunk         = call("H5Pget_chunk")
	pgetChunkOpts     = call("H5Pget_chunk_opts")
	pgetAllocTime     = call("H5Pget_alloc_time")
	pgetNfilters      = call("H5Pget_nfilters")
	pgetFilter        = call("H5Pget_filter2")
	pgetFillTime      = call("H5Pget_fill_time")
	pfillValueDefined = call("H5Pfill_value_defined")
	pgetFillValue     = call("H5Pget_fill_value")
	pgetExternalCount = call("H5Pget_external_count")
	pgetExternal      = call("H5Pget_external")
)

// PcreateDataset returns a creation list for a dataset of the given type, to be closed with Pclose.
func (l Lib) PcreateDataset(datatype ID, c *store.NewDataset) (ID, error) {
	if c.IsContiguous() && c.Fill == nil && !c.Prefill && c.Tracks&store.AttrOrder == 0 {
		return ID(C.sh_constants.dataset_create), nil
	}
	id, err := l.Pcreate(ID(C.H5P_CLS_DATASET_CREATE_ID_g))
	if err != nil {
		return 0, err
	}
	list := id.c()
	err = l.status(psetObjTrackTimes, func() C.herr_t { return C.H5Pset_obj_track_times(list, false) })
	if err == nil && c.Chunk != nil {
		err = l.status(psetChunk, func() C.herr_t { return C.H5Pset_chunk(list, C.int(len(c.Chunk)), vector(0, c.Chunk)) })
	}
	if err == nil {
		err = l.setPlacement(id, c)
	}
	if err == nil {
		err = l.track(id, c.Tracks&store.AttrOrder)
	}
	for _, f := range c.Filters {
		if err == nil {
			err = l.status(psetFilter, func() C.herr_t { return setFilter(list, f) })
		}
	}
	if err == nil && c.Prefill {
		err = l.status(psetFillTime, func() C.herr_t { return C.H5Pset_fill_time(list, C.H5D_FILL_TIME_ALLOC) })
	}
	if err == nil && c.Fill != nil {
		err = l.status(psetFillValue, func() C.herr_t { return C.H5Pset_fill_value(list, datatype.c(), data(c.Fill)) })
	}
	if err != nil {
		l.Pclose(id, &err)
	}
	return id, err
}

func setFilter(list C.hid_t, f codec.Filter) C.herr_t {
	switch f.ID {
	case codec.Shuffle:
		return C.H5Pset_shuffle(list)
	case codec.Fletcher32:
		return C.H5Pset_fletcher32(list)
	}
	// Only an optional filter may be given strings.
	return C.H5Pset_filter(list, C.H5Z_filter_t(f.ID), C.H5Z_FLAG_OPTIONAL, C.size_t(len(f.Params)), (*C.uint)(unsafe.SliceData(f.Params)))
}

// Creation is how a dataset is stored.
type Creation struct {
	store.Storage // but for its Type, Fill and Heap

	Eager    bool // chunks are allocated as soon as they are in the extent
	HasFill  bool // the fill value is not the default, zeros
	Unfilled bool // a read leaves the elements that were never written untouched
}

func (l Lib) withCreationList(dataset ID, f func(list C.hid_t) error) (err error) {
	list, err := l.id(dgetCreatePlist, func() C.hid_t { return C.H5Dget_create_plist(dataset.c()) })
	if err != nil {
		return err
	}
	defer l.Pclose(list, &err)
	return f(list.c())
}

// Dfill puts a dataset's fill value in buf. If filled is set, even with an error,
// its strings and sequences must be reclaimed.
func (l Lib) Dfill(dataset, datatype ID, buf []byte) (filled bool, err error) {
	err = l.withCreationList(dataset, func(list C.hid_t) error {
		err := l.status(pgetFillValue, func() C.herr_t { return C.H5Pget_fill_value(list, datatype.c(), data(buf)) })
		filled = err == nil
		return err
	})
	return filled, err
}

// Dcreation returns how a dataset is stored. It opens no other file.
func (l Lib) Dcreation(dataset ID) (c Creation, err error) {
	err = l.withCreationList(dataset, func(list C.hid_t) error {
		layout, err := invoke(pgetLayout, func() int32 { return int32(C.H5Pget_layout(list)) })
		switch c.Layout = store.Layout(layout); c.Layout {
		case store.Contiguous:
			err = c.getExternal(l, list)
		case store.Chunked:
			err = errors.Join(c.getChunks(l, list), c.getFilters(l, list))
		case store.Virtual:
			err = c.getMappings(l, list)
		}
		if err != nil {
			return err
		}
		return c.getFill(l, list)
	})
	if err == nil && c.Dims == nil {
		err = l.withSpace(dgetSpace, func() C.hid_t { return C.H5Dget_space(dataset.c()) }, func(space ID) error { return c.getShape(l, space) })
	}
	if err == nil && c.Layout == store.Chunked && len(c.Chunk) != len(c.Dims) {
		err = fmt.Errorf("chunks of shape %v do not fit the shape %v", c.Chunk, c.Dims)
	}
	return c, err
}

func (c *Creation) getShape(l Lib, space ID) (err error) {
	if c.Dims, c.Null, err = l.Sextent(space); err == nil && c.Dims != nil {
		c.MaxDims, err = l.SmaxExtent(space)
	}
	return err
}

// enums receives the enumerations that a call returns, under the gate.
var enums struct {
	fillTime  C.H5D_fill_time_t
	fillValue C.H5D_fill_value_t
	allocTime C.H5D_alloc_time_t
	index     C.H5D_chunk_index_t
}

func (c *Creation) getFill(l Lib, list C.hid_t) error {
	if err := l.status(pgetFillTime, func() C.herr_t { return C.H5Pget_fill_time(list, &enums.fillTime) }); err != nil {
		return err
	}
	err := l.status(pfillValueDefined, func() C.herr_t { return C.H5Pfill_value_defined(list, &enums.fillValue) })
	c.HasFill = enums.fillValue == C.H5D_FILL_VALUE_USER_DEFINED
	c.Unfilled = enums.fillValue == C.H5D_FILL_VALUE_UNDEFINED || enums.fillTime == C.H5D_FILL_TIME_NEVER
	return err
}

func (c *Creation) getChunks(l Lib, list C.hid_t) error {
	rank, err := invoke(pgetChunk, func() C.int { return C.H5Pget_chunk(list, C.H5S_MAX_RANK, &out.dims[0]) })
	if err != nil {
		return err
	}
	if c.Chunk, err = toInts(out.dims[:min(int(rank), len(out.dims))]); err != nil {
		return err
	}
	if rank == 0 || slices.Contains(c.Chunk, 0) {
		return errors.New("the dataset's chunks are empty")
	}
	if err := l.status(pgetChunkOpts, func() C.herr_t { return C.H5Pget_chunk_opts(list, &out.flags) }); err != nil {
		return err
	}
	c.PlainEdges = out.flags != 0
	err = l.status(pgetAllocTime, func() C.herr_t { return C.H5Pget_alloc_time(list, &enums.allocTime) })
	c.Eager = enums.allocTime != C.H5D_ALLOC_TIME_INCR
	return err
}

// storedName receives a filter's or an external file's name, under the gate. Its
// last byte stays zero.
var storedName [4097]C.char

const nameRoom = C.size_t(len(storedName) - 1)

// filterParams receives as many parameters as H5Pget_filter2 will give, under the gate.
var filterParams [256]C.uint

func (c *Creation) getFilters(l Lib, list C.hid_t) error {
	n, err := invoke(pgetNfilters, func() C.int { return C.H5Pget_nfilters(list) })
	for i := range n {
		out.size = C.size_t(len(filterParams))
		id, err := invoke(pgetFilter, func() C.H5Z_filter_t {
			return C.H5Pget_filter2(list, C.uint(i), nil, &out.size, &filterParams[0], 80, &storedName[0], nil)
		})
		if err != nil {
			return err
		}
		f := codec.Filter{ID: int(id)}
		for _, param := range filterParams[:min(int(out.size), len(filterParams))] {
			f.Params = append(f.Params, uint32(param))
		}
		c.Filters = append(c.Filters, f)
		c.FilterNames = append(c.FilterNames, C.GoString(&storedName[0]))
	}
	return err
}

func (c *Creation) getExternal(l Lib, list C.hid_t) error {
	n, err := invoke(pgetExternalCount, func() C.int { return C.H5Pget_external_count(list) })
	for i := range n {
		err := l.status(pgetExternal, func() C.herr_t { return C.sh_external(list, C.uint(i), nameRoom, &storedName[0], &out.dims[0]) })
		if err != nil {
			return err
		}
		c.External = append(c.External, store.Segment{
			File: C.GoString(&storedName[0]), Offset: int64(min(out.dims[0], 1<<62)), Size: int64(min(out.dims[1], math.MaxInt64)),
		})
	}
	return err
}
