package h5

// #include "shim.h"
import "C"

var (
	ocopy          = call("H5Ocopy")
	ogetNativeInfo = call("H5Oget_native_info")
	otype          = acquire("H5Dget_type")
	dvlenSize      = call("H5Dvlen_get_buf_size")
	dgetNumChunks  = call("H5Dget_num_chunks")
	dgetChunkInfo  = call("H5Dget_chunk_info")
)

// Ocopy copies a dataset or named type, without its attributes, to a name in a group.
func (l Lib) Ocopy(object, group ID, name string) error {
	return l.status(ocopy, func() C.herr_t {
		return C.H5Ocopy(object.c(), l.str("."), group.c(), l.str(name), C.sh_constants.bare_copy, linkCreation(name))
	})
}

// OstoredSize returns the bytes of an object's header, indexes and data, but
// not of the strings and sequences that the data points at.
func (l Lib) OstoredSize(object ID) (int64, error) {
	n, err := invoke(ogetNativeInfo, func() C.int64_t { return C.sh_stored_size(object.c()) })
	return int64(n), err
}

// Otype returns a new id for the type of a dataset.
func (l Lib) Otype(dataset ID) (ID, error) {
	return l.id(otype, func() C.hid_t { return C.H5Dget_type(dataset.c()) })
}

// DchunkCount stores the chunks that have changed, and returns how many the file has.
func (l Lib) DchunkCount(dataset, space ID) (int, error) {
	err := l.status(dgetNumChunks, func() C.herr_t { return C.H5Dget_num_chunks(dataset.c(), space.c(), &out.dims[0]) })
	return int(out.dims[0]), err
}

// DchunkOrigin returns where the nth of those starts.
func (l Lib) DchunkOrigin(dataset, space ID, n, rank int) ([]int, error) {
	err := l.status(dgetChunkInfo, func() C.herr_t {
		return C.H5Dget_chunk_info(dataset.c(), space.c(), C.hsize_t(n), &out.dims[0], nil, nil, nil)
	})
	if err != nil {
		return nil, err
	}
	return toInts(out.dims[:rank])
}

// DheapSize returns the bytes of a dataset's strings and sequences. libhdf5
// reads them one at a time, so it gives up on more than limit elements.
func (l Lib) DheapSize(dataset, datatype ID, limit int) (size int64, known bool, err error) {
	done, err := l.test(dvlenSize, func() C.htri_t {
		return C.sh_heap_size(dataset.c(), datatype.c(), C.hssize_t(limit), &out.dims[0])
	})
	return int64(out.dims[0]), done, err
}
