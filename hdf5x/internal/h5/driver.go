package h5

// #include "driver.h"
import "C"

import (
	"errors"
	"io"
	"runtime/cgo"
	"sync/atomic"
	"unsafe"
)

// A Storage holds the bytes of a file for libhdf5, which may call it from any thread.
type Storage interface {
	// Serial returns a number that no other Storage has.
	Serial() uint64
	Size() int64
	// Fetch is as [io.ReaderAt].
	Fetch(p []byte, off int64) (int, error)

	// These cannot fail, because libhdf5 does not survive that. Metadata is all
	// but the elements of datasets.
	Write(p []byte, off int64)
	WriteMetadata(p []byte, off int64)
	Resize(size int64)

	// SawMetadata is told the size of each block of it that is read.
	SawMetadata(size int)
	// Abandon is told of a failed read, after which libhdf5's state may be inconsistent.
	Abandon(error)

	// Retain adds a reference. Attach gives one to libhdf5 when it opens the file,
	// and Detach drops it when libhdf5 closes the file.
	Retain()
	Attach()
	Detach() error
}

// OpenByName opens the files that libhdf5 asks for on its own, as it does to
// follow a link for the holder of a lent id. The caller gets one reference.
var OpenByName func(name string, writable, create bool) (Storage, error)

// driverError is why a callback last failed. The error stack takes only text.
var driverError atomic.Pointer[error]

func driverStatus(err error) C.int {
	if err == nil {
		return 0
	}
	cause := err // only this copy escapes
	driverError.Store(&cause)
	return -1
}

func storageOf(handle C.uintptr_t) Storage { return cgo.Handle(handle).Value().(Storage) }

//export hdf5xOpen
func hdf5xOpen(offered C.uintptr_t, name *C.char, flags C.uint, opened *C.sh_storage_t) C.int {
	var s Storage
	var err error
	if offered != 0 {
		s = storageOf(offered)
		s.Retain()
	} else if s, err = OpenByName(C.GoString(name), flags&accessReadWrite != 0, flags&accessCreate != 0); err != nil {
		return driverStatus(err)
	}
	s.Attach()
	*opened = C.sh_storage_t{handle: C.uintptr_t(cgo.NewHandle(s)), serial: C.uint64_t(s.Serial()), size: C.int64_t(s.Size())}
	return 0
}

//export hdf5xClose
func hdf5xClose(handle C.uintptr_t) C.int {
	defer cgo.Handle(handle).Delete()
	return driverStatus(storageOf(handle).Detach())
}

//export hdf5xRead
func hdf5xRead(file *C.sh_storage_t, buf unsafe.Pointer, size C.size_t, off C.int64_t, metadata C.int) C.int {
	s, p := storageOf(file.handle), unsafe.Slice((*byte)(buf), size)
	if metadata != 0 {
		s.SawMetadata(len(p))
	}
	// Space that has been handed out but not yet written reads as zeros.
	stored := min(len(p), int(max(file.size-off, 0)))
	clear(p[stored:])
	n, err := s.Fetch(p[:stored], int64(off))
	if n == stored {
		return 0
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the file is truncated")
	}
	s.Abandon(err)
	return driverStatus(err)
}

//export hdf5xWrite
func hdf5xWrite(file *C.sh_storage_t, buf unsafe.Pointer, size C.size_t, off C.int64_t, metadata C.int) {
	if s, p := storageOf(file.handle), unsafe.Slice((*byte)(buf), size); metadata != 0 {
		s.WriteMetadata(p, int64(off))
	} else {
		s.Write(p, int64(off))
	}
	file.size = max(file.size, off+C.int64_t(size))
}

//export hdf5xResize
func hdf5xResize(handle C.uintptr_t, size C.int64_t) { storageOf(handle).Resize(int64(size)) }
