package cuda

import (
	"errors"
	"fmt"
	"math"

	"github.com/safehandle/safehandle/handle"
)

// A Context owns memory on one device. CUDA ties a context to a thread, so each
// has an OS thread of its own, on which all its calls are made.
type Context struct {
	driver *Driver
	thread *handle.Thread
	handle *handle.Bound[context]
	budget *handle.Budget
}

// NewContext makes a context on the device with the given number, counted from 0.
func (d *Driver) NewContext(ordinal int) (_ *Context, err error) {
	if d == nil || d.cuInit == nil {
		return nil, &Error{Op: "NewContext", Err: handle.ErrClosed}
	}
	if ordinal < 0 || ordinal > math.MaxInt32 {
		return nil, &Error{Op: "NewContext", Err: fmt.Errorf("there is no device %d", ordinal)}
	}
	dev, err := d.deviceGet(int32(ordinal))
	if err != nil {
		return nil, err
	}
	total, err := d.totalMem(dev)
	if err != nil {
		return nil, err
	}

	var scope handle.Scope
	defer scope.End(&err)
	thread := handle.NewThread()
	scope.Add(thread)
	h, err := handle.NewOn(thread,
		func() (context, error) { return d.ctxCreate(dev) },
		d.ctxDestroy,
		handle.Name("CUDA context"))
	if err != nil {
		return nil, err
	}
	scope.Keep()
	return &Context{d, thread, h, handle.NewBudget(int64(total))}, nil
}

// Close frees the context's memory, destroys it and ends its thread. If a copy
// is in flight, those happen when it finishes.
func (c *Context) Close() error {
	c = orZero(c)
	return errors.Join(c.handle.Close(), c.thread.Close())
}

// Memory is a block of device memory.
type Memory struct {
	driver *Driver
	handle *handle.Bound[devicePtr]
	size   int
}

// Alloc returns size bytes of device memory, all zero. If they do not fit,
// forgotten Memory is freed first. If that is not enough, the error is the
// driver's, or [handle.ErrOverBudget] if the context would hold more than the
// whole device.
func (c *Context) Alloc(size int) (_ *Memory, err error) {
	if orZero(c).handle == nil {
		return nil, &Error{Op: "Alloc", Err: handle.ErrClosed}
	}
	if size <= 0 {
		return nil, &Error{Op: "Alloc", Err: fmt.Errorf("size %d is not positive", size)}
	}
	d := c.driver
	h, err := handle.NewOn(c.thread,
		func() (devicePtr, error) { return d.memAlloc(size) },
		d.memFree,
		handle.Parent(c.handle), handle.Weight(c.budget, int64(size)), handle.Name("CUDA memory"))
	if err != nil {
		return nil, err
	}

	// New device memory holds whatever was there before.
	var scope handle.Scope
	defer scope.End(&err)
	scope.Add(h)
	if err := h.Use(func(ptr devicePtr) error { return d.memZero(ptr, size) }); err != nil {
		return nil, err
	}
	scope.Keep()
	return &Memory{d, h, size}, nil
}

// Len returns the size of m in bytes.
func (m *Memory) Len() int { return orZero(m).size }

// Write copies src, which must have m's length, to the device.
func (m *Memory) Write(src []byte) error {
	if err := m.checkLen("Write", src); err != nil {
		return err
	}
	return m.handle.Use(func(ptr devicePtr) error { return m.driver.copyUp(ptr, src) })
}

// Read copies m back into dst, which must have m's length.
func (m *Memory) Read(dst []byte) error {
	if err := m.checkLen("Read", dst); err != nil {
		return err
	}
	return m.handle.Use(func(ptr devicePtr) error { return m.driver.copyBack(dst, ptr) })
}

// Close frees m.
func (m *Memory) Close() error { return orZero(m).handle.Close() }

func (m *Memory) checkLen(op string, host []byte) error {
	if orZero(m).handle == nil {
		return &Error{Op: op, Err: handle.ErrClosed}
	}
	if len(host) != m.size {
		return &Error{Op: op, Err: fmt.Errorf("the slice has %d bytes and the device memory %d", len(host), m.size)}
	}
	return nil
}

// orZero makes a nil wrapper act as a zero one, whose nil handles act as closed.
func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
