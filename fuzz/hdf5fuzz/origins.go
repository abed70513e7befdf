package hdf5fuzz

// #include <hdf5.h>
import "C"

import (
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/handle"
)

// An origin has the Go stacks that made an id, and that last gave it another
// reference. Both are the same until that happens.
type origin struct {
	made, referenced handle.Stack

	// A file's name is noted early, because asking for it can crash once a close has failed.
	name string
}

var origins = struct {
	sync.Mutex
	of      map[C.hid_t]origin
	pruneAt int
}{of: make(map[C.hid_t]origin)}

// hdf5fuzzNote is called from C, when a call of libhdf5 has made or referenced id.
//
//export hdf5fuzzNote
func hdf5fuzzNote(id C.hid_t) {
	var pcs [64]uintptr
	stack := slices.Clone(pcs[:runtime.Callers(3, pcs[:])]) // less this function, and cgo's wrapper of it
	name := fileNameOf(id)

	var old []C.hid_t
	origins.Lock()
	o := origins.of[id]
	if o.referenced = stack; o.made == nil {
		o.made, o.name = stack, name
	}
	if origins.of[id] = o; len(origins.of) > origins.pruneAt {
		old = slices.Collect(maps.Keys(origins.of))
	}
	origins.Unlock()
	if old != nil {
		forgetClosed(old)
	}
}

// forgetClosed keeps the table in proportion to the open ids. It asks libhdf5
// with the table unlocked, since a thread that is inside libhdf5 may want it.
func forgetClosed(ids []C.hid_t) {
	closed := slices.DeleteFunc(ids, func(id C.hid_t) bool { return C.H5Iis_valid(id) > 0 })
	origins.Lock()
	defer origins.Unlock()
	for _, id := range closed {
		delete(origins.of, id)
	}
	origins.pruneAt = 2*len(origins.of) + 256
}

func originOf(id C.hid_t) origin {
	origins.Lock()
	defer origins.Unlock()
	return origins.of[id]
}

// fileNameOf returns "" unless id is that of a file.
func fileNameOf(id C.hid_t) string {
	if C.H5Iget_type(id) != C.H5I_FILE {
		return ""
	}
	var name [256]C.char
	C.H5Fget_name(id, &name[0], C.size_t(len(name)))
	return C.GoString(&name[0])
}
