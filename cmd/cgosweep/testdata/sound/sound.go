// Package sound has no bug, but much that looks like one.
package sound

// #include <stdlib.h>
import "C"

import (
	"errors"
	"runtime"
	"runtime/cgo"
	"sync"
	"time"
	"unsafe"
)

var errMemory = errors.New("out of memory")

type Object struct{ body, extra unsafe.Pointer }

func New() (*Object, error) {
	body := C.calloc(1, 8)
	if body == nil {
		return nil, errMemory
	}
	return &Object{body: body}, nil
}

func Must() *Object {
	o, err := New()
	if err != nil {
		panic(err)
	}
	return o
}

// Grow keeps its first block even if the second fails: Close frees it.
func (o *Object) Grow() error {
	o.extra = C.CBytes([]byte{1})
	scratch := C.calloc(1, 8)
	if scratch == nil {
		return errMemory
	}
	C.free(scratch)
	return nil
}

func (o *Object) Close() {
	C.free(o.body)
	C.free(o.extra)
}

var (
	once sync.Once
	ring [16]*C.char
	next int
)

func Caches() {
	once.Do(func() { C.CString("set-up"); cgo.NewHandle(1) })
	C.free(unsafe.Pointer(ring[next%len(ring)]))
	ring[next%len(ring)] = C.CString("entry")
	next++
}

func Finalized() {
	type owner struct {
		text   *C.char
		handle cgo.Handle
	}
	runtime.SetFinalizer(&owner{C.CString("text"), cgo.NewHandle(1)}, func(o *owner) {
		C.free(unsafe.Pointer(o.text))
		o.handle.Delete()
	})
}

func Background() {
	text := C.CString("text")
	go func() {
		time.Sleep(100 * time.Millisecond)
		C.free(unsafe.Pointer(text))
	}()
}

var table *C.char

func Table() {
	if table == nil {
		table = C.CString("set-up")
	}
}

// Each careless test has sites of its own, so that no other stands in for it.

func NewToStop() (*Object, error)   { return New() }
func NewToLoop() (*Object, error)   { return New() }
func NewToGoOn() (*Object, error)   { return New() }
func NewToIgnore() (*Object, error) { return New() }
func NewToExit() (*Object, error)   { return New() }
func NewToWait() (*Object, error)   { return New() }

// NewOrNil returns nil if it fails.
func NewOrNil() *Object {
	o, err := New()
	if err != nil {
		return nil
	}
	return o
}
