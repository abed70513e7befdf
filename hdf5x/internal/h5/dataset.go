package h5

// #include "batch.h"
// #include "dataset.h"
import "C"

import (
	"math"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	dcreateAnon      = acquire("H5Dcreate_anon")
	oincrRefcount    = call("H5Oincr_refcount")
	odecrRefcount    = release("H5Odecr_refcount")
	olink            = call("H5Olink")
	otype            = acquire("H5Dget_type")
	dgetNumChunks    = call("H5Dget_num_chunks")
	dgetChunkInfo    = call("H5Dget_chunk_info")
	dgetIndexType    = call("H5Dget_chunk_index_type")
	dgetSpace        = acquire("H5Dget_space")
	dgetStorageSize  = call("H5Dget_storage_size")
	dsetExtent       = call("H5Dset_extent")
	dread            = call("H5Dread")
	dwrite           = call("H5Dwrite")
	dreadChunk       = call("H5Dread_chunk")
	dwriteChunk      = call("H5Dwrite_chunk")
	sselectHyperslab = call("H5Sselect_hyperslab")
	sselectValid     = call("H5Sselect_valid")
	fgetCreatePlist  = call("H5Fget_create_plist")
)

// ChunkCacheSize is the most bytes of a dataset's chunks that libhdf5 keeps.
const ChunkCacheSize = C.SH_CHUNK_CACHE

// vectors holds the arrays that one call takes, under the gate.
var vectors [4][C.H5S_MAX_RANK]C.hsize_t

// vector returns v as the call's nth array.
func vector(n int, v []int) *C.hsize_t {
	for i, x := range v {
		vectors[n][i] = C.hsize_t(x)
	}
	return &vectors[n][0]
}

// ScreateGrowing returns a dataspace that can grow to maxDims.
func (l Lib) ScreateGrowing(dims, maxDims []int) (ID, error) {
	return l.id(screate, func() C.hid_t { return C.H5Screate_simple(C.int(len(dims)), vector(0, dims), vector(1, maxDims)) })
}

// SmaxExtent returns the dimensions to which a dataspace can grow.
func (l Lib) SmaxExtent(space ID) ([]int, error) {
	rank, err := invoke(sgetExtent, func() C.int { return C.H5Sget_simple_extent_dims(space.c(), nil, &out.dims[0]) })
	if err != nil || rank == 0 {
		return nil, err
	}
	limits := make([]int, rank)
	for i := range limits {
		limits[i] = max(int(out.dims[i]), store.Unlimited)
	}
	return limits, nil
}

// DcreateAnon creates a dataset with no name, but a count of one link, which
// OdecrRefcount must take back once Olink has named it or it is not wanted.
//
// A count of zero cannot be stored in the format of 1.8. If the header left
// libhdf5's cache with it, the dataset would be deleted when it is closed, even
// with a name by then.
func (l Lib) DcreateAnon(at, datatype, space, creation ID) (ID, error) {
	return l.Counted(l.id(dcreateAnon, func() C.hid_t {
		return C.H5Dcreate_anon(at.c(), datatype.c(), space.c(), creation.c(), C.H5P_DEFAULT)
	}))
}

// Counted adds one to the count of links of an object that has just been opened or
// created, or else closes it.
func (l Lib) Counted(id ID, err error) (ID, error) {
	if err != nil {
		return 0, err
	}
	if err := l.status(oincrRefcount, func() C.herr_t { return C.H5Oincr_refcount(id.c()) }); err != nil {
		l.Oclose(id, &err)
		return 0, err
	}
	return id, nil
}

// OdecrRefcount lowers an object's count of links. At zero, closing it deletes it.
func (l Lib) OdecrRefcount(object ID, err *error) {
	l.free(odecrRefcount, err, func() C.herr_t { return C.H5Odecr_refcount(object.c()) })
}

// Olink gives an object a name.
func (l Lib) Olink(object, at ID, path string) error {
	return l.status(olink, func() C.herr_t {
		return C.H5Olink(object.c(), at.c(), l.str(path), linkCreation(path), C.sh_constants.link_access)
	})
}

// Dtype returns an id for t, which is the dataset's type, to be closed with Tclose.
func (l Lib) Dtype(dataset ID, t *dtype.Type) (ID, error) {
	if id := predefined(t); id != 0 {
		return id, nil
	}
	return l.Otype(dataset)
}

// Dspace returns a copy of a dataset's dataspace, to be closed with Sclose.
// For a virtual dataset, libhdf5 may open the sources.
func (l Lib) Dspace(dataset ID) (ID, error) {
	return l.id(dgetSpace, func() C.hid_t { return C.H5Dget_space(dataset.c()) })
}

// DstorageSize returns the bytes that a dataset's elements take in the file.
func (l Lib) DstorageSize(dataset ID) (int64, error) {
	n, err := invoke(dgetStorageSize, func() C.int64_t { return C.sh_storage_size(dataset.c()) })
	return int64(n), err
}

// Addressing returns the offset from which the addresses in an object's file
// count, and whether they and its lengths take the usual 8 bytes.
func (l Lib) Addressing(object ID) (base int64, usual bool, err error) {
	usual, err = l.test(fgetCreatePlist, func() C.htri_t { return C.sh_addressing(object.c(), &out.dims[0]) })
	return int64(out.dims[0]), usual, err
}

// Dflush stores the chunks of a dataset that have changed.
func (l Lib) Dflush(dataset ID) error {
	return l.status(dflush, func() C.herr_t { return C.H5Dflush(dataset.c()) })
}

// DsetExtent resizes a dataset.
func (l Lib) DsetExtent(dataset ID, dims []int) error {
	return l.status(dsetExtent, func() C.herr_t { return C.H5Dset_extent(dataset.c(), vector(0, dims)) })
}

var (
	measureDataset = []fault.Site{dgetSpace, sgetExtent, sclose}
	readDataset    = []fault.Site{dread, dgetSpace, sselectHyperslab, sselectValid, screate, sclose, sclose}
	writeDataset   = append([]fault.Site{dwrite}, readDataset[1:]...)
	moving         C.transfer_t
)

// Dshape returns the dimensions of a dataset that has some.
func (l Lib) Dshape(dataset ID) ([]int, error) {
	rank, err := batch(measureDataset, func(b *C.batch_t) { C.dataset_shape(b, dataset.c(), &out.dims[0]) })
	if err != nil {
		return nil, err
	}
	return toInts(out.dims[:rank])
}

// A Transfer names the elements that a read or write moves.
type Transfer struct {
	Dataset, Type ID
	Part          grid.Selection // with no dimensions, it is every element
}

// Dwrite writes buf, which must be as long as t says. Unless begun is set, an
// error has changed nothing.
func (l Lib) Dwrite(t Transfer, buf []byte) (begun bool, err error) {
	moving = C.transfer_t{write: 1}
	return transfer(writeDataset, t, buf)
}

// Dread fills buf, which must be as long as t says, with elements that hold
// no strings or sequences.
func (l Lib) Dread(t Transfer, buf []byte) error { return l.dread(t, C.H5P_DEFAULT, buf) }

func (l Lib) dread(t Transfer, list C.hid_t, buf []byte) error {
	moving = C.transfer_t{list: list}
	_, err := transfer(readDataset, t, buf)
	return err
}

func transfer(steps []fault.Site, t Transfer, buf []byte) (begun bool, err error) {
	moving.dataset, moving._type, moving.rank = t.Dataset.c(), t.Type.c(), C.int(len(t.Part.Count))
	if moving.rank == 0 {
		steps = steps[:1]
	}
	vector(0, t.Part.Start)
	vector(1, t.Part.Stride)
	vector(2, t.Part.Count)
	result, err := batch(steps, func(b *C.batch_t) { C.dataset_transfer(b, &moving, &vectors[0], (*C.char)(data(buf))) })
	if result == C.TRANSFER_OUTSIDE && err == nil {
		err = store.ErrShrunk
	}
	return result == C.TRANSFER_BEGUN, err
}

// DreadChunk returns the stored size of the chunk at origin, and reads it into
// buf if it fits. Bit i of skipped is set if filter i was left out. A size of
// zero means that only Dread can tell what is there.
func (l Lib) DreadChunk(dataset ID, origin []int, buf []byte) (size int, skipped uint32, err error) {
	n, err := invoke(dreadChunk, func() C.int64_t {
		return C.sh_read_chunk(dataset.c(), vector(0, origin), data(buf), C.size_t(len(buf)), &out.flags)
	})
	return int(min(n, math.MaxInt)), uint32(out.flags), err
}

// DwriteChunk stores the chunk at origin. Bit i of skipped is set if filter i was left out.
func (l Lib) DwriteChunk(dataset ID, origin []int, stored []byte, skipped uint32) error {
	return l.status(dwriteChunk, func() C.herr_t {
		return C.H5Dwrite_chunk(dataset.c(), C.H5P_DEFAULT, C.uint32_t(skipped), vector(0, origin), C.size_t(len(stored)), data(stored))
	})
}

// Otype returns a new id for the type of a dataset.
func (l Lib) Otype(dataset ID) (ID, error) {
	return l.id(otype, func() C.hid_t { return C.H5Dget_type(dataset.c()) })
}

// DhasExtensibleArray reports whether a dataset's chunk index is of that kind.
func (l Lib) DhasExtensibleArray(dataset ID) (bool, error) {
	err := l.status(dgetIndexType, func() C.herr_t { return C.H5Dget_chunk_index_type(dataset.c(), &enums.index) })
	return err == nil && enums.index == C.H5D_CHUNK_IDX_EARRAY, err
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
