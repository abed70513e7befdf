// Package buggy marks each line at which cgosweep must report something.
package buggy

/*
#include <stdlib.h>
#include <string.h>
char **new_list(int);
void free_list(char **, int);
int *new_number(void);
void *wait_for_memory(void);
*/
import "C"

import (
	"errors"
	"runtime/cgo"
	"unsafe"
)

var errMemory = errors.New("out of memory")

func step() error {
	block := C.calloc(1, 1)
	if block == nil {
		return errMemory
	}
	C.free(block)
	return nil
}

func Strings() {
	C.CString("first")  // want: leak
	C.CString("second") // want: leak
}

func Callback() {
	cgo.NewHandle(1) // want: cgo.Handle leak
}

func EarlyReturn() error {
	name := C.CString("name") // want: error-path leak
	if err := step(); err != nil {
		return err
	}
	C.free(unsafe.Pointer(name))
	return nil
}

func EarlyReturnWithHandle() error {
	h := cgo.NewHandle(1) // want: error-path cgo.Handle leak
	if err := step(); err != nil {
		return err
	}
	h.Delete()
	return nil
}

func List() error {
	list := C.new_list(3) // want: error-path leak
	if list == nil {
		return errMemory
	}
	C.free_list(list, 3)
	return nil
}

// Number and OtherNumber have one cause.
func Number() {
	C.free(unsafe.Pointer(C.new_number())) // want: unchecked NULL
}

func OtherNumber() {
	C.free(unsafe.Pointer(C.new_number()))
}

func FreesTwice() error {
	block := C.CBytes([]byte{1})
	err := step()
	if err != nil {
		C.free(block)
	}
	C.free(block) // want: double free
	return err
}

func WritesLate() error {
	block := C.CBytes([]byte{1})
	err := step()
	C.free(block) // want: write after free
	if err != nil {
		*(*byte)(block) = 0
	}
	return err
}

func Terminates() {
	text := C.CBytes([]byte("abc")) // want: write past the end
	*(*byte)(unsafe.Add(text, 3)) = 0
	C.free(text)
}

func Trims() {
	text := C.CString("") // want: write before the start
	*(*byte)(unsafe.Add(unsafe.Pointer(text), -1)) = 0
	C.free(unsafe.Pointer(text))
}

func Waits() {
	block := C.wait_for_memory() // want: hang
	C.free(block)
}

type Pair struct{ a, b *int32 }

func NewPair() *Pair {
	a := (*int32)(C.calloc(1, 4)) // want: unchecked NULL
	return &Pair{a: a}
}

func (p *Pair) Set() { *p.a = 1 }

func (p *Pair) Close() { C.free(unsafe.Pointer(p.a)) }

type File struct{ buffer unsafe.Pointer }

func Open() *File {
	return &File{C.CBytes([]byte{1})} // want: error-path leak
}

func (f *File) Close() error {
	if err := step(); err != nil {
		return err
	}
	C.free(f.buffer)
	return nil
}

func Greet() error {
	name := C.CString("name") // want: error-path leak
	if err := step(); err != nil {
		return err
	}
	C.free(unsafe.Pointer(name))
	return nil
}

func Demonstrated() {
	C.CString("example") // want: leak
}

// The rest have only tests that cannot run twice.

func Register() {
	C.CString("name") // want: possible leak
	cgo.NewHandle(1)  // want: possible leak
}

func Start() error {
	name := C.CString("name") // want: error-path leak
	if err := step(); err != nil {
		return err
	}
	C.free(unsafe.Pointer(name))
	return nil
}
