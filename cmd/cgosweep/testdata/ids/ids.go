// Package ids leaks what libhdf5 still points to.
package ids

// #cgo pkg-config: hdf5
// #include <hdf5.h>
import "C"

func Spaces() {
	C.H5Screate(C.H5S_SCALAR) // want with no fault: leak
}

func Closed() { C.H5Sclose(C.H5Screate(C.H5S_NULL)) }
