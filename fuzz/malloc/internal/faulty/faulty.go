//go:build linux && cgo

// Package faulty holds small cgo wrappers for package malloc to judge. Those
// named Sound are correct. Each of the others has one deliberate fault, and most
// work until an allocation fails. A comment such as "blame: name" marks the
// line that a report must lead with.
package faulty

// Optimisation would remove the allocations and the faults with them.

/*
#cgo CFLAGS: -O0 -w
#cgo CXXFLAGS: -O0 -w
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "faulty.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/safehandle/safehandle/handle"
)

// ErrNoMemory is what the wrappers return when they notice a failed allocation.
var ErrNoMemory = errors.New("out of memory")

func check(status C.int) error {
	switch status {
	case 0:
		return nil
	case -1:
		return ErrNoMemory
	}
	panic(fmt.Sprint("unexpected status ", status))
}

func cString(s string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0])) }

func SoundArray(n int) error     { return check(C.sound_array(C.int(n))) }
func SoundEveryAllocator() error { return check(C.sound_every_allocator()) }
func SoundCache() error          { return check(C.sound_cache()) }
func SoundOnThread() error       { return check(C.sound_on_thread()) }
func SoundOperators() error      { return check(C.sound_operators()) }

func LeakyArray() error           { return check(C.leaky_array(4)) }
func BadFreeArray() error         { return check(C.bad_free_array(4)) }
func LeakyRealloc() error         { return check(C.leaky_realloc()) }
func LeakyFopen() error           { return check(C.leaky_fopen()) }
func AlwaysLeaks() error          { return check(C.always_leaks()) }
func DoubleFree() error           { return check(C.double_free()) }
func InteriorFree() error         { return check(C.interior_free()) }
func MismatchedDelete() error     { return check(C.mismatched_delete()) }
func MismatchedFree() error       { return check(C.mismatched_free()) }
func UncheckedNull() error        { return check(C.unchecked_null()) }
func UncheckedInErrorPath() error { return check(C.unchecked_in_error_path()) }
func UncaughtBadAlloc() error     { return check(C.uncaught_bad_alloc()) }
func NullCallback() error         { return check(C.null_callback()) }
func Spins() error                { return check(C.spins()) }
func Exits() error                { return check(C.exits()) }

// SumTo returns 1 + ... + n, but 0 and no error if memory runs out.
func SumTo(n int) (int, error) { return int(C.sum_to(C.int(n))), nil }

// SoundCString uses C.CString, which kills the process when malloc fails.
func SoundCString() error {
	C.free(unsafe.Pointer(C.CString("name")))
	return nil
}

// UncheckedInGo writes through the result of calloc without a check.
func UncheckedInGo() error {
	p := (*C.int)(C.calloc(1, C.sizeof_int))
	*p = 1
	C.free(unsafe.Pointer(p))
	return nil
}

// WaitsInGo waits for a failed step to finish.
func WaitsInGo() error {
	for err := SoundArray(0); err != nil; {
		time.Sleep(time.Second)
	}
	return nil
}

// ForgetsHandle leaves a handle open when a later step fails.
//
//handlecheck:ignore the leak is the fixture
func ForgetsHandle() error {
	h := handle.Own(1, func(int) error { return nil })
	if err := SoundArray(0); err != nil {
		return err
	}
	return h.Close()
}

// CallLibrary calls a function of a shared library.
func CallLibrary(path, function string) error {
	return check(C.call_function(C.find_function(cString(path), cString(function))))
}

// Padding says where WriteSample gets the padding of the struct that it writes.
type Padding int

const (
	Cleared Padding = C.PADDING_CLEARED // the correct way
	Heap    Padding = C.PADDING_HEAP
	Realloc Padding = C.PADDING_REALLOC
	Stack   Padding = C.PADDING_STACK
	Freed   Padding = C.PADDING_FREED
)

// WriteSample writes a C struct with 7 bytes of padding at offset 1.
func WriteSample(path string, from Padding) error {
	return check(C.write_sample(cString(path), C.int(from)))
}

// WriteMemory writes the memory of Go values, padding and all.
func WriteMemory[T any](path string, values []T) error {
	size := len(values) * int(unsafe.Sizeof(values[0]))
	return os.WriteFile(path, unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), size), 0o600)
}
