package h5

// #include "dataset.h"
import "C"

import (
	"math"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	pgetVirtualCount    = call("H5Pget_virtual_count")
	pgetVirtualFilename = call("H5Pget_virtual_filename")
	pgetVirtualDsetname = call("H5Pget_virtual_dsetname")
	pgetVirtualVspace   = acquire("H5Pget_virtual_vspace")
	pgetVirtualSrcspace = acquire("H5Pget_virtual_srcspace")
)

// getMappings also sets the shape if a mapping has no limit: asked for that,
// libhdf5 would open the sources.
func (c *Creation) getMappings(l Lib, list C.hid_t) (err error) {
	if err := l.status(pgetVirtualCount, func() C.herr_t { return C.H5Pget_virtual_count(list, &out.size) }); err != nil {
		return err
	}
	for i := range out.size {
		var m store.Mapping
		m.File, err = l.text(pgetVirtualFilename, func(buf *C.char, size C.size_t) C.ssize_t {
			return C.H5Pget_virtual_filename(list, i, buf, size)
		})
		if err == nil {
			m.Dataset, err = l.text(pgetVirtualDsetname, func(buf *C.char, size C.size_t) C.ssize_t {
				return C.H5Pget_virtual_dsetname(list, i, buf, size)
			})
		}
		if err == nil {
			err = l.withSpace(pgetVirtualVspace, func() C.hid_t { return C.H5Pget_virtual_vspace(list, i) }, func(space ID) (err error) {
				if m.To, err = l.Sselection(space, math.MaxInt64); err == nil && m.To.Slab.Unlimited() >= 0 {
					err = c.getShape(l, space)
				}
				return err
			})
		}
		if err == nil {
			err = l.withSpace(pgetVirtualSrcspace, func() C.hid_t { return C.H5Pget_virtual_srcspace(list, i) }, func(space ID) (err error) {
				m.From, err = l.Sselection(space, math.MaxInt64) // libhdf5 has it in memory already
				return err
			})
		}
		if err != nil {
			return err
		}
		c.Mappings = append(c.Mappings, m)
	}
	return nil
}

// withSpace keeps the dataspace that open returns while f runs.
func (l Lib) withSpace(site fault.Site, open func() C.hid_t, f func(ID) error) (err error) {
	space, err := l.id(site, open)
	if err != nil {
		return err
	}
	defer l.Sclose(space, &err)
	return f(space)
}
