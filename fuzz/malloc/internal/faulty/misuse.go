//go:build linux && cgo

package faulty

/*
#include <stdlib.h>
#include "faulty.h"
*/
import "C"

import (
	"runtime"
	"runtime/cgo"
	"unsafe"
)

// SoundFinalizer leaves its string to the garbage collector.
func SoundFinalizer() error {
	s := &struct{ text *C.char }{C.CString("text")}
	runtime.SetFinalizer(s, func(s *struct{ text *C.char }) { C.free(unsafe.Pointer(s.text)) })
	return nil
}

// LeaksTwoStrings frees neither of its strings.
func LeaksTwoStrings() error {
	C.CString("first")  // blame: first string
	C.CString("second") // blame: second string
	return nil
}

// LeaksCgoHandle keeps a handle when a later step fails.
func LeaksCgoHandle() error {
	h := cgo.NewHandle("callback") // blame: handle
	if err := SoundArray(0); err != nil {
		return err
	}
	h.Delete()
	return nil
}

// AlwaysLeaksCgoHandle never deletes its handle.
func AlwaysLeaksCgoHandle() error {
	cgo.NewHandle("callback") // blame: steady handle
	return nil
}

// LeaksAfterCallback leaks in a C call during which its goroutine's stack has moved.
func LeaksAfterCallback() error {
	return check(C.after_callback()) // blame: callback
}

//export growStack
func growStack() { descend(1 << 12) }

func descend(n int) byte {
	var room [256]byte
	if n > 0 {
		room[n%len(room)] = descend(n - 1)
	}
	return room[0]
}

// WritesAt writes one byte of a block, or beyond it.
func WritesAt(size, offset int) error {
	block := C.CBytes(make([]byte, size)) // blame: byte past the end
	defer C.free(block)
	*(*byte)(unsafe.Add(block, offset)) = 0
	return nil
}

// WritesAfterRealloc uses the address that a block had before it grew.
func WritesAfterRealloc() error {
	old := C.CBytes(make([]byte, 8))
	grown := C.realloc(old, 9) // blame: realloc
	if grown == nil {
		C.free(old)
		return ErrNoMemory
	}
	*(*byte)(old) = 0
	C.free(grown)
	return nil
}

// CallsFreeTwice frees from Go a second time when a later step fails.
func CallsFreeTwice() error {
	block := C.CBytes(make([]byte, 8))
	err := SoundArray(0)
	if err != nil {
		C.free(block)
	}
	C.free(block) // blame: second C.free
	return err
}

// A Library is the path of the shared library in testdata. Its methods misuse
// it once an allocation has failed.
type Library string

func (l Library) function(name string) unsafe.Pointer {
	return C.find_function(cString(string(l)), cString(name))
}

// PassesNull does not check its constructor.
func (l Library) PassesNull() error {
	counter := C.call_with(l.function("lib_new"), 0, 0) // blame: NULL
	C.call_with(l.function("lib_add"), 1, counter)
	C.call_with(l.function("lib_free"), counter, 0)
	return nil
}

// PassesNullInC does the same within one cgo call.
func (l Library) PassesNullInC() error {
	counter := C.new_then_add(l.function("lib_new"), l.function("lib_add")) // blame: NULL in C
	C.call_with(l.function("lib_free"), counter, 0)
	return nil
}

// PassesNullOnErrorPath notices the failure, and cleans up what it never had.
func (l Library) PassesNullOnErrorPath() error {
	counter := C.call_with(l.function("lib_new"), 0, 0) // blame: NULL on the error path
	if counter == 0 {
		C.call_with(l.function("lib_abandon"), counter, 0)
		return ErrNoMemory
	}
	C.call_with(l.function("lib_free"), counter, 0)
	return nil
}

// SoundOnCarelessLibrary checks all that it can, and the library crashes on a NULL of its own.
func (l Library) SoundOnCarelessLibrary() error {
	counter := C.call_with(l.function("lib_new_carelessly"), 0, 0)
	if counter == 0 {
		return ErrNoMemory
	}
	C.call_with(l.function("lib_add"), 0, counter) // a zero argument that is no pointer
	C.call_with(l.function("lib_free"), counter, 0)
	return nil
}

// SoundOnSelfHarmingLibrary calls a function that frees a block of its own twice when memory runs out.
func (l Library) SoundOnSelfHarmingLibrary() error {
	C.call_with(l.function("lib_tidy_twice"), 0, 0)
	return nil
}

// DestroysTwice gives the library an object that it has destroyed, and which it reads.
func (l Library) DestroysTwice() error {
	counter := C.call_with(l.function("lib_new"), 0, 0)
	if counter == 0 {
		return ErrNoMemory
	}
	err := SoundArray(0)
	if err != nil {
		C.call_with(l.function("lib_free"), counter, 0)
	}
	C.call_with(l.function("lib_free"), counter, 0) // blame: second destructor
	return err
}

// FreesTwice has the library free a block that is already free.
func (l Library) FreesTwice() error {
	block := C.CBytes(make([]byte, 8))
	err := SoundArray(0)
	if err != nil {
		C.free(block)
	}
	C.call_with(l.function("lib_release"), C.intptr_t(uintptr(block)), 0) // blame: second free
	return err
}

// WritesAfterFree has the library fill a block that is free.
func (l Library) WritesAfterFree() error {
	block := C.intptr_t(uintptr(C.CBytes(make([]byte, 8))))
	err := SoundArray(0)
	C.call_with(l.function("lib_release"), block, 0) // blame: early free
	if err != nil {
		C.call_with(l.function("lib_fill"), block, 8)
	}
	return err
}

// WritesPastTheEnd has the library fill more than there is.
func (l Library) WritesPastTheEnd() error {
	size, err := 24, SoundArray(0)
	if err != nil {
		size--
	}
	block := C.intptr_t(uintptr(C.CBytes(make([]byte, size)))) // blame: short block
	C.call_with(l.function("lib_fill"), block, 24)
	C.call_with(l.function("lib_release"), block, 0)
	return err
}
