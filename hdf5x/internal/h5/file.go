package h5

// #include "shim.h"
import "C"

import "fmt"

var (
	fcreate       = acquire("H5Fcreate")
	fopen         = acquire("H5Fopen")
	fflush        = call("H5Fflush")
	fclose        = release("H5Fclose")
	fgetFilesize  = call("H5Fget_filesize")
	fgetVFDHandle = call("H5Fget_vfd_handle")
	fgetFileImage = call("H5Fget_file_image")
	fgetIntent    = call("H5Fget_intent")
	fgetName      = call("H5Fget_name")
	psetFaplCore  = acquire("H5Pset_fapl_core")
)

// DiskAccess returns the access list for files on disk. It is never closed.
func (Lib) DiskAccess() ID { return ID(C.sh_constants.file_access) }

// MemoryAccess returns a new access list for a file in memory, which starts
// as a copy of image.
func (l Lib) MemoryAccess(image []byte) (ID, error) {
	return l.id(psetFaplCore, func() C.hid_t { return C.sh_memory_access(data(image), C.size_t(len(image))) })
}

// The flags of H5Fcreate and H5Fopen, whose macros cgo cannot evaluate.
const (
	accessReadOnly  = 0
	accessReadWrite = 1
	accessExclusive = 4
)

// Fcreate creates a file that must not exist.
func (l Lib) Fcreate(path string, access ID) (ID, error) {
	return l.id(fcreate, func() C.hid_t {
		return C.H5Fcreate(l.str(path), accessExclusive, C.sh_constants.file_create, access.c())
	})
}

// Fopen opens a file.
func (l Lib) Fopen(path string, writable bool, access ID) (ID, error) {
	flags := C.uint(accessReadOnly)
	if writable {
		flags = accessReadWrite
	}
	return l.id(fopen, func() C.hid_t { return C.H5Fopen(l.str(path), flags, access.c()) })
}

// Fflush writes out all that the library holds for the file.
func (l Lib) Fflush(file ID) error {
	return l.status(fflush, func() C.herr_t { return C.H5Fflush(file.c(), C.H5F_SCOPE_LOCAL) })
}

// Fclose closes a file id. The file stays open while any of its objects is.
func (l Lib) Fclose(file ID, err *error) {
	l.free(fclose, err, func() C.herr_t { return C.H5Fclose(file.c()) })
}

// Fsize returns the size that the file will have once it is flushed.
func (l Lib) Fsize(file ID) (int64, error) {
	err := l.status(fgetFilesize, func() C.herr_t { return C.H5Fget_filesize(file.c(), &out.dims[0]) })
	return int64(out.dims[0]), err
}

// Fdescriptor returns the descriptor of a file opened with DiskAccess.
func (l Lib) Fdescriptor(file ID) (int, error) {
	fd, err := invoke(fgetVFDHandle, func() C.int { return C.sh_descriptor(file.c()) })
	return int(fd), err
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

// Fwritable reports whether the file was opened for writing.
func (l Lib) Fwritable(file ID) (bool, error) {
	err := l.status(fgetIntent, func() C.herr_t { return C.H5Fget_intent(file.c(), &out.flags) })
	return out.flags&accessReadWrite != 0, err
}

// Fname returns the name under which the file was opened.
func (l Lib) Fname(file ID) (string, error) {
	return l.text(fgetName, func(buf *C.char, size C.size_t) C.ssize_t { return C.H5Fget_name(file.c(), buf, size) })
}

var memoryFiles int

// MemoryName returns a name for a file in memory. libhdf5 tells such files
// apart by name, and looks for it on disk, where this one cannot exist.
func (Lib) MemoryName() string {
	memoryFiles++
	return fmt.Sprint("/dev/null/", memoryFiles)
}
