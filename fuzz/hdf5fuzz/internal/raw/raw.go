// Package raw plays "other code" in tests: it calls libhdf5 directly, and can
// leak. Callers use hdf5x.Exclusive.
package raw

/*
#cgo pkg-config: hdf5
#include <stdlib.h>
#include <hdf5.h>

static hid_t create_file(const char *path) { return H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT); }
static hid_t copy_type(void) { return H5Tcopy(H5T_NATIVE_INT); }
static hid_t create_list(void) { return H5Pcreate(H5P_DATASET_CREATE); }
*/
import "C"

import "unsafe"

func withName(name string, f func(*C.char) C.hid_t) int64 {
	s := C.CString(name)
	defer C.free(unsafe.Pointer(s))
	return int64(f(s))
}

// CreateFile is H5Fcreate.
func CreateFile(path string) int64 {
	return withName(path, func(s *C.char) C.hid_t { return C.create_file(s) })
}

// OpenObject is H5Oopen.
func OpenObject(at int64, path string) int64 {
	return withName(path, func(s *C.char) C.hid_t { return C.H5Oopen(C.hid_t(at), s, C.H5P_DEFAULT) })
}

// OpenAttr is H5Aopen.
func OpenAttr(at int64, name string) int64 {
	return withName(name, func(s *C.char) C.hid_t { return C.H5Aopen(C.hid_t(at), s, C.H5P_DEFAULT) })
}

// Datatype returns a new datatype.
func Datatype() int64 { return int64(C.copy_type()) }

// Dataspace returns a new dataspace.
func Dataspace() int64 { return int64(C.H5Screate(C.H5S_SCALAR)) }

// PropertyList returns a new property list.
func PropertyList() int64 { return int64(C.create_list()) }

// ErrorStack returns a new error stack.
func ErrorStack() int64 { return int64(C.H5Ecreate_stack()) }

// IncRef is H5Iinc_ref, and returns id.
func IncRef(id int64) int64 {
	C.H5Iinc_ref(C.hid_t(id))
	return id
}

// DecRef is H5Idec_ref.
func DecRef(id int64) { C.H5Idec_ref(C.hid_t(id)) }

// References returns the reference count of id, or 0 if it is closed.
func References(id int64) int {
	if C.H5Iis_valid(C.hid_t(id)) <= 0 {
		return 0
	}
	return int(C.H5Iget_ref(C.hid_t(id)))
}

// AddPluginFolder is H5PLappend, and reports whether that succeeded.
func AddPluginFolder(path string) bool {
	return withName(path, func(s *C.char) C.hid_t { return C.hid_t(C.H5PLappend(s)) }) >= 0
}
