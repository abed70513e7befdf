package faulty

import (
	"fmt"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	mallocSite    = fault.Declare("malloc", fault.Acquire)
	openSite      = fault.Declare("lib_open", fault.Acquire)
	writeSite     = fault.Declare("lib_write", fault.Call)
	closeSite     = fault.Declare("lib_close", fault.Release)
	errorNameSite = fault.Declare("lib_error_name", fault.Diagnostic)
)

type pointer int

const (
	null  pointer = 0
	junk  pointer = 0xdead
	stale byte    = 0xAA // what fresh memory holds

	statusOK     = 0
	statusFailed = 34
)

type allocation struct {
	allocator string
	bytes     []byte
}

// A library is a heap and a record store. It panics where C would corrupt memory.
type library struct {
	heap map[pointer]*allocation
	last pointer
}

func (l *library) allocate(allocator string, size int) pointer {
	a := &allocation{allocator, make([]byte, size)}
	for i := range a.bytes {
		a.bytes[i] = stale
	}
	l.last++
	l.heap[l.last] = a
	return l.last
}

func (l *library) at(p pointer) *allocation {
	if l.heap[p] == nil {
		panic(fmt.Sprintf("invalid pointer %#x", p))
	}
	return l.heap[p]
}

func (l *library) deallocate(allocator string, p pointer) {
	if from := l.at(p).allocator; from != allocator {
		panic("mismatched deallocator: the memory is from " + from)
	}
	delete(l.heap, p)
}

func (l *library) malloc(size int) pointer {
	if mallocSite.Point() != nil {
		return null
	}
	return l.allocate("malloc", size)
}

func (l *library) free(p pointer) { l.deallocate("malloc", p) }

// open makes a store, or a cursor on the store parent.
func (l *library) open(parent pointer, out *pointer) int {
	if parent != null {
		l.at(parent)
	}
	if *out = junk; openSite.Point() != nil {
		return statusFailed
	}
	*out = l.allocate("lib_open", 0)
	return statusOK
}

func (l *library) close(p, parent pointer) int {
	if parent != null && l.heap[parent] == nil {
		panic("the parent was released first")
	}
	if l.deallocate("lib_open", p); closeSite.Point() != nil {
		return statusFailed
	}
	return statusOK
}

// write replaces the contents of a store with those of buffer.
func (l *library) write(store, buffer pointer) int {
	to, from := l.at(store), l.at(buffer)
	if writeSite.Point() != nil {
		return statusFailed
	}
	to.bytes = append(to.bytes[:0], from.bytes...)
	return statusOK
}

// errorName leaves *out untouched when it fails, as CUDA's stub does.
func (l *library) errorName(out **string) int {
	if errorNameSite.Point() != nil {
		return statusFailed
	}
	*out = new("LIB_ERROR")
	return statusOK
}
