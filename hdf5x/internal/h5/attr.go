package h5

// #include "shim.h"
import "C"

var (
	aexists   = call("H5Aexists")
	acreate   = acquire("H5Acreate2")
	aopen     = acquire("H5Aopen")
	aclose    = release("H5Aclose")
	agetType  = acquire("H5Aget_type")
	agetSpace = acquire("H5Aget_space")
	aread     = call("H5Aread")
	awrite    = call("H5Awrite")
	adelete   = call("H5Adelete")
	aiterate  = call("H5Aiterate2")
)

// Aexists reports whether the object has the attribute.
func (l Lib) Aexists(object ID, name string) (bool, error) {
	return l.test(aexists, func() C.htri_t { return C.H5Aexists(object.c(), l.str(name)) })
}

// Aopen opens an attribute.
func (l Lib) Aopen(object ID, name string) (ID, error) {
	return l.id(aopen, func() C.hid_t { return C.H5Aopen(object.c(), l.str(name), C.H5P_DEFAULT) })
}

// Aclose closes an attribute.
func (l Lib) Aclose(attr ID, err *error) {
	l.free(aclose, err, func() C.herr_t { return C.H5Aclose(attr.c()) })
}

// Atype returns a new id for an attribute's type, as it is laid out in memory.
func (l Lib) Atype(attr ID) (ID, error) {
	return l.id(agetType, func() C.hid_t { return C.H5Aget_type(attr.c()) })
}

// Aspace returns a new id for an attribute's dataspace.
func (l Lib) Aspace(attr ID) (ID, error) {
	return l.id(agetSpace, func() C.hid_t { return C.H5Aget_space(attr.c()) })
}

// Aread reads a whole attribute into buf, which must be large enough.
func (l Lib) Aread(attr, datatype ID, buf []byte) error {
	return l.status(aread, func() C.herr_t { return C.H5Aread(attr.c(), datatype.c(), data(buf)) })
}

// Awrite writes a whole attribute from buf, which must be large enough.
func (l Lib) Awrite(attr, datatype ID, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	return l.status(awrite, func() C.herr_t { return C.H5Awrite(attr.c(), datatype.c(), data(buf)) })
}

// Adelete removes an attribute.
func (l Lib) Adelete(object ID, name string) error {
	return l.status(adelete, func() C.herr_t { return C.H5Adelete(object.c(), l.str(name)) })
}

// Anames returns the names of an object's attributes, sorted.
func (l Lib) Anames(object ID) ([]string, error) {
	names, _, err := l.names(aiterate, func() C.herr_t { return C.sh_attr_names(object.c(), &listed) })
	return names, err
}
