package h5

// #include "filter.h"
import "C"

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
)

var (
	zregister    = call("H5Zregister")
	zfilterAvail = call("H5Zfilter_avail")
)

// Zregister gives libhdf5 those filters of p that package codec has both ways and
// libhdf5 lacks. It needs them for chunks of strings, and to change part of a
// chunk. They replace any plugin, so a dataset's chunks all have one writer.
func (l Lib) Zregister(p codec.Pipeline) error {
	for _, f := range p {
		if f.ID != codec.Bzip2 && slices.Contains(codec.Plugins, f.ID) {
			if err := l.status(zregister, func() C.herr_t { return C.sh_register_filter(C.H5Z_filter_t(f.ID)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// ZfilterAvail reports whether libhdf5 has a filter, or finds a plugin for it.
func (l Lib) ZfilterAvail(id int) (bool, error) {
	answer, err := invoke(zfilterAvail, func() C.htri_t {
		return max(C.H5Zfilter_avail(C.H5Z_filter_t(id)), 0) // it fails if there is no plugin folder
	})
	return answer > 0, err
}

func filterOf(id C.int, params *C.uint, count C.size_t) codec.Filter {
	return codec.Filter{ID: int(id), Params: unsafe.Slice((*uint32)(params), count)}
}

// shCompleteFilter replaces count parameters, and returns how many there now are.
//
//export shCompleteFilter
func shCompleteFilter(id C.int, params *C.uint, count, element, number, chunk C.size_t) C.size_t {
	f := filterOf(id, params, count).Complete(int(element), int(number), int(chunk))
	return C.size_t(copy(filterOf(id, params, C.SH_MOST_PARAMS).Params, f.Params))
}

var scratches = sync.Pool{New: func() any { return new(codec.Scratch) }}

// shRunFilter codes the *n bytes at in. It returns memory for libhdf5 to free and
// sets *n to its size, or returns nil.
//
//export shRunFilter
func shRunFilter(id C.int, params *C.uint, count C.size_t, undo C.uint, in unsafe.Pointer, n *C.size_t) unsafe.Pointer {
	s := scratches.Get().(*codec.Scratch)
	defer scratches.Put(s)
	var result []byte
	var err error
	if p, given := (codec.Pipeline{filterOf(id, params, count)}), unsafe.Slice((*byte)(in), *n); undo != 0 {
		result, err = p[0].Undo(s, given, math.MaxUint32)
	} else if p.CanEncode() {
		result, err = p.Encode(s, given)
	}
	if err != nil || len(result) == 0 {
		return nil
	}
	*n = C.size_t(len(result))
	made := C.H5allocate_memory(*n, false)
	if made != nil {
		copy(unsafe.Slice((*byte)(made), len(result)), result)
	}
	return made
}
