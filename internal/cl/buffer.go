package cl

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	createBuffer    = declare("clCreateBuffer", 5, fault.Acquire)
	createSubBuffer = declare("clCreateSubBuffer", 5, fault.Acquire)
	setDestructor   = declare("clSetMemObjectDestructorCallback", 3, fault.Call)
	readBuffer      = declare("clEnqueueReadBuffer", 9, fault.Call)
	writeBuffer     = declare("clEnqueueWriteBuffer", 9, fault.Call)
	copyBuffer      = declare("clEnqueueCopyBuffer", 9, fault.Call)
	fillBuffer      = declare("clEnqueueFillBuffer", 9, fault.Call)
	readBufferRect  = declare("clEnqueueReadBufferRect", 14, fault.Call)
	writeBufferRect = declare("clEnqueueWriteBufferRect", 14, fault.Call)
	copyBufferRect  = declare("clEnqueueCopyBufferRect", 13, fault.Call)
	mapBuffer       = declare("clEnqueueMapBuffer", 10, fault.Acquire)
	unmapMemObject  = declare("clEnqueueUnmapMemObject", 6, fault.Release)
)

const nonBlocking = 0

// bufferRegion is cl_buffer_region.
type bufferRegion struct{ origin, size uintptr }

// CreateBuffer makes a buffer. With MEM_USE_HOST_PTR, host stays pinned until
// the driver destroys the buffer, which may be well after its release.
func CreateBuffer(context Object, flags uintptr, size int, host []byte) (Object, error) {
	buffer, err := createBuffer.with(context.ID, flags, uintptr(size)).in(host).object(Memory)
	if err != nil || flags&MEM_USE_HOST_PTR == 0 {
		return buffer, err
	}
	pin := new(runtime.Pinner)
	pin.Pin(&host[0])
	hostPins.Store(buffer.ID, pin)
	if err := setDestructor.with(buffer.ID, destructor(), buffer.ID).status(); err != nil {
		hostPins.Delete(buffer.ID)
		defer pin.Unpin()
		return Object{}, errors.Join(err, buffer.Release())
	}
	return buffer, nil
}

var hostPins sync.Map // buffer ID to *runtime.Pinner

// The destructor runs on a driver thread, before the ID can be used again.
var destructor = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(_, id uintptr) {
		if pin, ok := hostPins.LoadAndDelete(id); ok {
			pin.(*runtime.Pinner).Unpin()
		}
	})
})

// CreateSubBuffer makes a view of part of a buffer, with the same access.
func CreateSubBuffer(buffer Object, offset, size int) (Object, error) {
	region := bufferRegion{uintptr(offset), uintptr(size)}
	return createSubBuffer.with(buffer.ID, 0, BUFFER_CREATE_TYPE_REGION).small(BytesOf(&region)).object(Memory)
}

// A Direction is the way that a transfer goes.
type Direction bool

// The directions.
const (
	ToHost   Direction = false
	ToDevice Direction = true
)

func (d Direction) choose(read, write function) function {
	if d == ToDevice {
		return write
	}
	return read
}

// Transfer copies between host and a range of a buffer.
func Transfer(o Order, d Direction, buffer Object, offset int, host []byte) error {
	return o.start(d.choose(readBuffer, writeBuffer), buffer.ID, nonBlocking, uintptr(offset), uintptr(len(host))).
		in(host).enqueue(o)
}

// Copy copies between buffers.
func Copy(o Order, dst Object, dstOffset int, src Object, srcOffset, size int) error {
	return o.start(copyBuffer, src.ID, dst.ID, uintptr(srcOffset), uintptr(dstOffset), uintptr(size)).enqueue(o)
}

// MaxPattern is the size of the largest pattern for Fill.
const MaxPattern = 128

// Fill repeats a pattern, whose size is a power of two that divides offset and size.
func Fill(o Order, buffer Object, offset, size int, pattern []byte) error {
	return o.start(fillBuffer, buffer.ID).in(pattern).word(uintptr(len(pattern)), uintptr(offset), uintptr(size)).enqueue(o)
}

// A Grid places a rectangle in linear memory. Origin[0] and the pitches are in bytes.
type Grid struct {
	Origin               [3]int
	RowPitch, SlicePitch int
}

// Offset returns the position of the rectangle's first byte.
func (g Grid) Offset() int { return g.Origin[0] + g.Origin[1]*g.RowPitch + g.Origin[2]*g.SlicePitch }

// Normalized returns the same grid, with an origin that lies within a row and a slice.
func (g Grid) Normalized() Grid {
	offset := g.Offset()
	g.Origin = [3]int{offset % g.RowPitch, offset % g.SlicePitch / g.RowPitch, offset / g.SlicePitch}
	return g
}

func (c *call) grids(a, b Grid, region [3]int) *call {
	return c.triple(a.Origin).triple(b.Origin).triple(region).
		word(uintptr(a.RowPitch), uintptr(a.SlicePitch), uintptr(b.RowPitch), uintptr(b.SlicePitch))
}

// TransferRect copies a rectangle between host and a buffer.
func TransferRect(o Order, d Direction, buffer Object, inBuffer Grid, host []byte, inHost Grid, region [3]int) error {
	return o.start(d.choose(readBufferRect, writeBufferRect), buffer.ID, nonBlocking).
		grids(inBuffer, inHost, region).in(host).enqueue(o)
}

// CopyRect copies a rectangle between buffers.
func CopyRect(o Order, dst Object, to Grid, src Object, from Grid, region [3]int) error {
	return o.start(copyBufferRect, src.ID, dst.ID).grids(from, to, region).enqueue(o)
}

// Map enqueues the mapping of a range of a buffer, and must be given an Event. The
// result can be used when that has ended.
func Map(o Order, buffer Object, flags uintptr, offset, size int) ([]byte, error) {
	event := new(uintptr)
	p, err := o.start(mapBuffer, buffer.ID, nonBlocking, flags, uintptr(offset), uintptr(size)).list(o.After).out(BytesOf(event)).pointer()
	if err != nil {
		return nil, err
	}
	*o.Event = Event.Own(*event)
	return unsafe.Slice((*byte)(Pointer(p)), size), nil
}

// Unmap enqueues the end of a mapping.
func Unmap(o Order, buffer Object, mapped []byte) error {
	return o.start(unmapMemObject, buffer.ID).in(mapped).enqueue(o)
}

// SkipCreateBuffer passes the fault point of CreateBuffer, for a caller that has
// found a buffer to reuse. Whether it does may depend on timing.
func SkipCreateBuffer() error { return createBuffer.point() }

// SkipRelease is the same for a caller that keeps the buffer.
func SkipRelease() error { return Memory.release.point() }
