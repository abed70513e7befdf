package h5

// #include "dataset.h"
import "C"

import (
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
)

var (
	zregister    = call("H5Zregister")
	zfilterAvail = call("H5Zfilter_avail")
)

// ZregisterLZF lets libhdf5 decode LZF, unless it can already. It needs to for
// chunks of strings, and to change part of a chunk.
func (l Lib) ZregisterLZF() error {
	return l.status(zregister, func() C.herr_t { return C.sh_register_lzf() })
}

// ZfilterAvail reports whether libhdf5 has a filter, or finds a plugin for it.
func (l Lib) ZfilterAvail(id int) (bool, error) {
	answer, err := invoke(zfilterAvail, func() C.htri_t {
		return max(C.H5Zfilter_avail(C.H5Z_filter_t(id)), 0) // it fails if there is no plugin folder
	})
	return answer > 0, err
}

//export shSizeLZF
func shSizeLZF(in unsafe.Pointer, n C.size_t) C.size_t {
	return C.size_t(codec.SizeLZF(unsafe.Slice((*byte)(in), n)))
}

//export shDecodeLZF
func shDecodeLZF(out unsafe.Pointer, size C.size_t, in unsafe.Pointer, n C.size_t) C.int {
	if _, err := codec.DecodeLZF(unsafe.Slice((*byte)(out), size), unsafe.Slice((*byte)(in), n)); err != nil {
		return 0
	}
	return 1
}
