// Package h5 is the only way from hdf5x into libhdf5.
//
// [Do] takes the one lock, and hands out the [Lib] whose methods are the
// native calls, named as in C. Each of those goes through invoke or batch, which
// pass a fault point and turn a failure into an [*Error].
package h5

/*
#cgo pkg-config: hdf5
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
)

// An ID is an hid_t.
type ID int64

func (id ID) c() C.hid_t { return C.hid_t(id) }

// Lib is the right to call libhdf5. It is valid only inside [Do].
type Lib struct{}

// gate serializes all calls: not every build of libhdf5 is thread-safe.
var gate sync.Mutex

var (
	started bool
	silent  bool // the thread that holds the gate has been silenced
)

// Do runs f with libhdf5 to itself. f must not call Do, package handle or a
// user's code.
func Do(f func(Lib) error) error {
	gate.Lock()
	defer gate.Unlock()
	// The error stack, and whether it is printed, belong to the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	silent = false
	if !started {
		if started = C.sh_start() >= 0; !started {
			return failure("H5open", nil)
		}
	}
	return f(Lib{})
}

// Silence stops libhdf5 printing its errors on this thread. Every method does
// so itself.
func (Lib) Silence() {
	if !silent {
		C.sh_silence()
		silent = true
	}
}

func call(name string) fault.Site    { return fault.Declare(name, fault.Call) }
func acquire(name string) fault.Site { return fault.Declare(name, fault.Acquire) }
func release(name string) fault.Site { return fault.Declare(name, fault.Release) }

// Arguments and results live here, under the gate, so that a call allocates
// nothing.
var (
	arguments []byte
	out       struct {
		dims   [C.H5S_MAX_RANK]C.hsize_t
		size   C.size_t
		flag   C.int
		flags  C.uint
		object C.sh_object_t
	}
)

// invoke makes one native call, whose result is negative if it fails.
func invoke[R ~int32 | ~int64](site fault.Site, f func() R) (R, error) {
	result := R(-1)
	injected := site.Point()
	if injected == nil || site.Kind == fault.Release {
		Lib{}.Silence()
		result = f()
	}
	arguments = arguments[:0]
	if injected != nil {
		junk := unsafe.Slice((*byte)(unsafe.Pointer(&out)), unsafe.Sizeof(out))
		for i := range junk {
			junk[i] = 0xa5
		}
	} else if result >= 0 {
		return result, nil
	}
	return -1, failure(site.Name, injected)
}

func (Lib) status(site fault.Site, f func() C.herr_t) error {
	_, err := invoke(site, f)
	return err
}

func (Lib) id(site fault.Site, f func() C.hid_t) (ID, error) {
	id, err := invoke(site, f)
	return ID(id), err
}

func (Lib) test(site fault.Site, f func() C.htri_t) (bool, error) {
	answer, err := invoke(site, f)
	return answer > 0, err
}

// free makes a call that releases something, and adds its failure to *err.
// A release is never repeated: after a failed one, the id is unsafe to touch.
func (l Lib) free(site fault.Site, err *error, f func() C.herr_t) {
	addError(err, l.status(site, f))
}

func addError(err *error, more error) {
	if *err == nil {
		*err = more
	} else if more != nil {
		*err = errors.Join(*err, more)
	}
}

// str returns s, which must hold no NUL, as a C string for the current call.
func (Lib) str(s string) *C.char {
	start := len(arguments)
	arguments = append(append(arguments, s...), 0)
	return (*C.char)(unsafe.Pointer(&arguments[start]))
}

// data returns the address of b for C, which refuses nil even for no bytes.
func data(b []byte) unsafe.Pointer {
	if len(b) == 0 {
		return unsafe.Pointer(&out)
	}
	return unsafe.Pointer(&b[0])
}

// Version returns the release of libhdf5 in use.
func (l Lib) Version() string {
	var major, minor, patch C.uint
	C.H5get_libversion(&major, &minor, &patch) // only copies constants
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}
