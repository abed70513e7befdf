package h5

// #include "dataset.h"
// #include "driver.h"
// #include "shim.h"
import "C"

import (
	"runtime/cgo"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	fcreate       = acquire("H5Fcreate")
	fopen         = acquire("H5Fopen")
	fstartSWMR    = call("H5Fstart_swmr_write")
	fflush        = call("H5Fflush")
	fclose        = release("H5Fclose")
	fgetVFDHandle = call("H5Fget_vfd_handle")
	fgetFileImage = call("H5Fget_file_image")
	fgetIntent    = call("H5Fget_intent")
	fgetName      = call("H5Fget_name")
	fgetMDCSize   = call("H5Fget_mdc_size")
	fgetObjCount  = call("H5Fget_obj_count")
	dflush        = call("H5Dflush")
)

// The flags of H5Fcreate and H5Fopen, whose macros cgo cannot evaluate.
const (
	accessReadOnly  = 0
	accessReadWrite = 1
	accessCreate    = 0x10
)

// Fcreate makes an empty Storage a file. libhdf5 uses the name only to find
// the other files that this one names.
// The user block is only given its room. The id may be open even if there is an error.
func (l Lib) Fcreate(s Storage, name string, root store.Root) (file ID, err error) {
	h := cgo.NewHandle(s)
	defer h.Delete()
	access := C.sh_constants.file_access
	if root.SWMR {
		access = C.sh_constants.swmr_access
	}
	err = l.withFileCreation(root, func(list ID) error {
		file, err = l.id(fcreate, func() C.hid_t { return C.sh_create(C.uintptr_t(h), l.str(name), list.c(), access) })
		return err
	})
	return file, err
}

// Fopen opens the file in a Storage. The name is as for Fcreate.
// With forSWMR, new objects get the format of 1.10. For a file that has that
// format, libhdf5 1 does so unasked, but 2 does not.
func (l Lib) Fopen(s Storage, name string, writable, forSWMR bool) (ID, error) {
	access := C.sh_constants.file_access
	if forSWMR {
		access = C.sh_constants.swmr_access
	}
	flags := C.uint(accessReadOnly)
	if writable {
		flags = accessReadWrite
	}
	h := cgo.NewHandle(s)
	defer h.Delete()
	return l.id(fopen, func() C.hid_t { return C.sh_open(C.uintptr_t(h), l.str(name), flags, access) })
}

// FstartSWMR puts a file in which nothing is open into SWMR mode.
func (l Lib) FstartSWMR(file ID) error {
	return l.status(fstartSWMR, func() C.herr_t { return C.H5Fstart_swmr_write(file.c()) })
}

// Fstorage returns the Storage of a file, or nil if it has another driver.
func (l Lib) Fstorage(file ID) (Storage, error) {
	var h C.uintptr_t
	if err := l.status(fgetVFDHandle, func() C.herr_t { return C.sh_storage_of(file.c(), &h) }); err != nil || h == 0 {
		return nil, err
	}
	return storageOf(h), nil
}

// Fflush writes out all that the library holds for the file, except for the
// elements of datasets that are open only through another id of the file.
func (l Lib) Fflush(file ID) error {
	return l.status(fflush, func() C.herr_t { return C.H5Fflush(file.c(), C.H5F_SCOPE_LOCAL) })
}

// DflushAll writes out the datasets that are open through any id of the file.
func (l Lib) DflushAll(file ID) error {
	return l.status(dflush, func() C.herr_t { return C.sh_flush_datasets(file.c()) })
}

// Fcached returns the most bytes that a flush of the file can write.
func (l Lib) Fcached(file ID) (int64, error) {
	const sieve, accumulator = 64 << 10, 1 << 20 // libhdf5's buffers for small writes
	n, err := invoke(fgetMDCSize, func() C.int64_t { return C.sh_cached_bytes(file.c(), ChunkCacheSize+sieve) })
	return int64(n) + accumulator, err
}

// Fclose closes a file id. The file stays open while any of its objects is.
func (l Lib) Fclose(file ID, err *error) {
	l.free(fclose, err, func() C.herr_t { return C.H5Fclose(file.c()) })
}

// Fimage copies the file into buf, unless that is nil, and returns its size.
func (l Lib) Fimage(file ID, buf []byte) (int, error) {
	n, err := invoke(fgetFileImage, func() C.ssize_t {
		if buf == nil {
			return C.H5Fget_file_image(file.c(), nil, 0)
		}
		return C.H5Fget_file_image(file.c(), data(buf), C.size_t(len(buf)))
	})
	return int(n), err
}

// FobjectCount returns how many ids of the file and its objects are open.
func (l Lib) FobjectCount(file ID) (int, error) {
	const all = 0x1f // H5F_OBJ_ALL
	n, err := invoke(fgetObjCount, func() C.ssize_t { return C.H5Fget_obj_count(file.c(), all) })
	return int(n), err
}

// Fwritable reports whether the file was opened for writing.
func (l Lib) Fwritable(file ID) (bool, error) {
	err := l.status(fgetIntent, func() C.herr_t { return C.H5Fget_intent(file.c(), &out.flags) })
	return out.flags&accessReadWrite != 0, err
}

// Fname returns the name under which the file was opened.
func (l Lib) Fname(file ID) (string, error) {
	return l.text(fgetName, func(buf *C.char, size C.size_t) C.ssize_t { return C.H5Fget_name(file.c(), buf, size) })
}
