package h5

// #include "shim.h"
import "C"

import "github.com/safehandle/safehandle/hdf5x/internal/dtype"

var (
	rdereference = acquire("H5Rdereference2")
	rgetRegion   = acquire("H5Rget_region")
)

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
