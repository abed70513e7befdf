package cl

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/safehandle/safehandle/handle/fault"
)

// A call collects the arguments of one driver call, in C's order, and is used
// up by status, object or enqueue. Calls are pooled, so making one allocates
// nothing, and they keep alive the Go memory that their arguments point to.
type call struct {
	function
	args    []uintptr
	inputs  [][]byte
	outputs [][]byte
	scratch []uint64 // copies of small values; never reallocated
	code    int32    // errcode_ret
	result  uintptr  // an event or a size that the driver returns
}

var calls = sync.Pool{New: func() any { return &call{scratch: make([]uint64, 0, 32)} }}

// Oclgrind is not thread-safe, so once it is seen, calls take turns. None can
// block on another: the driver is never given an event that the host must set.
var (
	serialize atomic.Bool
	turn      sync.Mutex
)

// with starts a call whose first arguments are the given words.
func (f function) with(words ...uintptr) *call {
	c := calls.Get().(*call)
	c.function = f
	return c.word(words...)
}

func (c *call) word(words ...uintptr) *call {
	c.args = append(c.args, words...)
	return c
}

// in passes a pointer to b, or NULL if it is empty.
func (c *call) in(b []byte) *call {
	c.inputs = append(c.inputs, b)
	return c.word(Address(b))
}

// out passes a pointer to an out-parameter, or NULL if it is empty.
func (c *call) out(b []byte) *call {
	c.outputs = append(c.outputs, b)
	return c.word(Address(b))
}

// text passes a C string.
func (c *call) text(s string) *call { return c.in(append([]byte(s), 0)) }

// small passes a pointer to a copy of a few bytes, which can then stay on the caller's stack.
func (c *call) small(b []byte) *call {
	start := len(c.scratch)
	c.scratch = c.scratch[:start+(len(b)+7)/8]
	room := Bytes(c.scratch[start:])
	copy(room, b)
	return c.word(Address(room))
}

func (c *call) array(words ...uintptr) *call { return c.small(Bytes(words)) }

func (c *call) triple(v [3]int) *call { return c.small(BytesOf(&v)) }

// list passes a count and an array of objects.
func (c *call) list(ids []uintptr) *call { return c.word(uintptr(len(ids))).in(Bytes(ids)) }

// invoke is the one place where the driver is called. It returns C's result,
// or an error if the function is missing or a fault is injected.
func (f function) invoke(args []uintptr, outputs [][]byte) (result uintptr, err error) {
	if len(args) != f.arity {
		panic(fmt.Sprintf("clx: %s called with %d arguments", f.site.Name, len(args)))
	}
	if f.addr == 0 {
		return 0, fmt.Errorf("the driver lacks %s: %w", f.site.Name, errors.ErrUnsupported)
	}
	if !f.quiet {
		if err = f.point(); err != nil && f.site.Kind != fault.Release { // a faulted release does release
			spoil(outputs)
			return 0, err
		}
	}
	if serialize.Load() {
		turn.Lock()
		defer turn.Unlock()
	}
	result, _, _ = purego.SyscallN(f.addr, args...)
	return result, err
}

func (f function) point() error {
	if injected := f.site.Point(); injected != nil {
		return &Error{f.site.Name, OUT_OF_HOST_MEMORY, injected}
	}
	return nil
}

// spoil leaves junk where a failing driver may.
func spoil(outputs [][]byte) {
	for _, out := range outputs {
		for i := range out {
			out[i] = 0xA5
		}
	}
}

func (c *call) recycle() {
	clear(c.inputs)
	clear(c.outputs)
	c.args, c.inputs, c.outputs, c.scratch = c.args[:0], c.inputs[:0], c.outputs[:0], c.scratch[:0]
	c.code, c.result = 0, 0
	calls.Put(c)
}

func (f function) check(code int32, err error) error {
	if err == nil && code != 0 {
		return &Error{Call: f.site.Name, Code: code}
	}
	return err
}

// status calls a function that returns an error code.
func (c *call) status() error {
	_, err := c.statusAndResult()
	return err
}

func (c *call) statusAndResult() (uintptr, error) {
	code, err := c.invoke(c.args, c.outputs)
	result, err := c.result, c.check(int32(code), err)
	c.recycle()
	return result, err
}

// pointer calls a function that returns a pointer and ends in errcode_ret.
func (c *call) pointer() (uintptr, error) {
	c.out(BytesOf(&c.code))
	p, err := c.invoke(c.args, c.outputs)
	if err = c.check(c.code, err); err == nil && p == 0 {
		err = fmt.Errorf("%s returned neither a result nor an error", c.site.Name)
	}
	c.recycle()
	return p, err
}

// object calls a function that creates an object.
func (c *call) object(class *Class) (Object, error) {
	id, err := c.pointer()
	if err != nil {
		return Object{}, err
	}
	return class.Own(id), nil
}

// Bytes returns the memory of s.
func Bytes[T any](s []T) []byte {
	var elem T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(elem)))
}

// BytesOf returns the memory of *p.
func BytesOf[T any](p *T) []byte { return Bytes(unsafe.Slice(p, 1)) }

// Elements is the inverse of Bytes. T must hold no pointers.
func Elements[T any](b []byte) []T {
	var elem T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(elem)))
}

// Address returns where b starts, or 0 if it is empty.
func Address(b []byte) uintptr {
	if len(b) == 0 {
		return 0
	}
	return uintptr(unsafe.Pointer(&b[0]))
}

// Pointer converts an address that came from the driver.
func Pointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

func boolean(b bool) uintptr {
	if b {
		return 1
	}
	return 0
}

// CopyValue copies the memory of v, which must hold no pointers, to dst.
func CopyValue(dst []byte, v any) {
	p := reflect.New(reflect.TypeOf(v))
	p.Elem().Set(reflect.ValueOf(v))
	copy(dst, unsafe.Slice((*byte)(p.UnsafePointer()), p.Type().Elem().Size()))
}
