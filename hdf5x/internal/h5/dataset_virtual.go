package h5

// #include "dataset.h"
import "C"

import (
	"math"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

var (
	pgetVirtualCount    = call("H5Pget_virtual_count")
	pgetVirtualFilename = call("H5Pget_virtual_filename")
	pgetVirtualDsetname = call("H5Pget_virtual_dsetname")
	pgetVirtualVspace   = acquire("H5Pget_virtual_vspace")
	pgetVirtualSrcspace = acquire("H5Pget_virtual_srcspace")
	sgetRegular         = call("H5Sget_regular_hyperslab")
)

// A Source names a dataset from which a virtual one takes elements.
type Source struct{ File, Dataset string }

// A Mapping is one part of a virtual dataset. The names in its Source are patterns.
type Mapping struct {
	Source
	To, From Part // of the virtual dataset, and of the source
}

// A Part is all of a dataset, or a Slab, or else something irregular.
type Part struct {
	All  bool
	Slab grid.Slab
}

func (c *Creation) getMappings(l Lib, list C.hid_t) (err error) {
	if err := l.status(pgetVirtualCount, func() C.herr_t { return C.H5Pget_virtual_count(list, &out.size) }); err != nil {
		return err
	}
	for i := range out.size {
		var m Mapping
		m.File, err = l.text(pgetVirtualFilename, func(buf *C.char, size C.size_t) C.ssize_t {
			return C.H5Pget_virtual_filename(list, i, buf, size)
		})
		if err == nil {
			m.Dataset, err = l.text(pgetVirtualDsetname, func(buf *C.char, size C.size_t) C.ssize_t {
				return C.H5Pget_virtual_dsetname(list, i, buf, size)
			})
		}
		if err == nil {
			m.To, err = l.part(pgetVirtualVspace, func() C.hid_t { return C.H5Pget_virtual_vspace(list, i) })
		}
		if err == nil {
			m.From, err = l.part(pgetVirtualSrcspace, func() C.hid_t { return C.H5Pget_virtual_srcspace(list, i) })
		}
		if err != nil {
			return err
		}
		c.Mappings = append(c.Mappings, m)
	}
	return nil
}

// part describes the selection of the dataspace that open returns.
func (l Lib) part(site fault.Site, open func() C.hid_t) (p Part, err error) {
	space, err := l.id(site, open)
	if err != nil {
		return p, err
	}
	defer l.Sclose(space, &err)
	rank, err := invoke(sgetRegular, func() C.int { return C.sh_slab(space.c(), &vectors[0], &out.flag) })
	if err != nil {
		return p, err
	}
	p.All = out.flag != 0
	for d := range rank {
		get := func(n int, least C.hsize_t) int { return int(min(max(vectors[n][d], least), math.MaxInt)) }
		p.Slab = append(p.Slab, grid.Axis{Start: get(0, 0), Stride: get(1, 1), Count: get(2, 1), Block: get(3, 1)})
	}
	return p, nil
}
