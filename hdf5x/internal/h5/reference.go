package h5

// #include "reference.h"
import "C"

import (
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

var (
	rdereference = acquire("H5Rdereference2")
	rgetRegion   = acquire("H5Rget_region")
	rcreate      = acquire("H5Rcreate")
	rdestroy     fault.Site // set only where libhdf5 has the call
)

const hasNewReferences = C.H5_VERS_MAJOR > 1 || C.H5_VERS_MINOR >= 12

func init() {
	if hasNewReferences {
		rdestroy = release("H5Rdestroy")
	}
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

// Rcreate makes ref a reference to an object, or to what space selects of it unless that
// is zero, or to its attribute attr. One of HDF5 1.12 is to be freed with Rdestroy.
func (l Lib) Rcreate(ref []byte, object, space ID, attr string) error {
	return l.status(rcreate, func() C.herr_t {
		if len(ref) == dtype.RegionRefSize {
			return C.H5Rcreate(data(ref), object.c(), l.str("."), C.H5R_DATASET_REGION, space.c())
		}
		return C.sh_create_reference(object.c(), space.c(), l.str(attr), (*C.char)(data(ref[:dtype.NewRefSize])))
	})
}

// Rdestroy frees a reference of HDF5 1.12.
func (l Lib) Rdestroy(ref []byte, err *error) {
	l.free(rdestroy, err, func() C.herr_t { return C.sh_destroy_reference((*C.char)(data(ref))) })
}
