//go:build linux && cgo

package hdf5test

/*
#cgo pkg-config: hdf5
#include <hdf5.h>
#include <stdlib.h>

static int write_long_double(const char *path) {
	long double *value = malloc(sizeof *value);
	if (value == NULL) return -1;
	*value = 1e80;
	hid_t file = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
	hid_t space = H5Screate(H5S_SCALAR);
	hid_t attr = H5Acreate2(file, "value", H5T_NATIVE_LDOUBLE, space, H5P_DEFAULT, H5P_DEFAULT);
	int status = H5Awrite(attr, H5T_NATIVE_LDOUBLE, value);
	free(value);
	status |= H5Aclose(attr);
	status |= H5Sclose(space);
	return status | H5Fclose(file);
}
*/
import "C"

import (
	"errors"
	"unsafe"
)

// dropFreeLists makes libhdf5 ask the allocator for every block.
func dropFreeLists() error {
	if C.H5set_free_list_limits(0, 0, 0, 0, 0, 0) < 0 {
		return errors.New("H5set_free_list_limits failed")
	}
	return nil
}

// writeLongDoubleFromC writes an attribute as a C program would, padding and all.
func writeLongDoubleFromC(path string) error {
	if C.write_long_double((*C.char)(unsafe.Pointer(&append([]byte(path), 0)[0]))) < 0 {
		return errors.New("libhdf5 failed")
	}
	return nil
}
