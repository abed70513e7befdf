package clx

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// An Access says what may be done with memory. As an option for a new buffer or
// image it limits kernels; the host can always read and write.
type Access int

// The kinds of access.
const (
	ReadWrite Access = iota
	ReadOnly
	WriteOnly
)

func (a Access) check() error {
	if a < ReadWrite || a > WriteOnly {
		return invalid("unknown access %d", a)
	}
	return nil
}

// The driver's flags for each Access.
var (
	memoryFlags = [...]uintptr{ReadWrite: cl.MEM_READ_WRITE, ReadOnly: cl.MEM_READ_ONLY, WriteOnly: cl.MEM_WRITE_ONLY}
	mapFlags    = [...]uintptr{ReadWrite: cl.MAP_READ | cl.MAP_WRITE, ReadOnly: cl.MAP_READ, WriteOnly: cl.MAP_WRITE}
)

// allocate makes a buffer or an image of the given size within the budget.
func (c *Context) allocate(name string, bytes int, create func() (cl.Object, error)) (object, error) {
	if c.h == nil {
		return object{}, handle.ErrClosed
	}
	if int64(bytes) > c.device.MaxAllocation {
		return object{}, fmt.Errorf("%w: %d bytes is more than the device's largest allocation, %d",
			handle.ErrOverBudget, bytes, c.device.MaxAllocation)
	}
	a := c.account
	a.pace()
	charged := &charge{bytes: int64(bytes)}
	o, err := c.ownWith(func() (cl.Object, error) {
		if err := a.makeRoom(c.sched); err != nil {
			return cl.Object{}, err
		}
		return create()
	}, func(raw cl.Object) error {
		charged.released.Store(true)
		a.lingering.Add(charged.bytes)
		return raw.Release()
	}, handle.Name(name), handle.Parent(c.h), handle.Weight(a.budget, charged.bytes))
	o.charge = charged
	return o, err
}

// zeros initializes small buffers and images, which is quicker than a command.
var zeros [1 << 20]byte

// initialized waits for the commands that give a new buffer or image its
// contents, and closes it if they, or enqueuing them, failed.
func (o *object) initialized(enqueueErr error) error {
	service := o.ctx.service
	err := errors.Join(enqueueErr, service.borrow(func() error {
		return errors.Join(cl.Drain(service.raw), o.ctx.sched.takeFailure(service.lane))
	}))
	if err != nil {
		return errors.Join(err, o.h.Close())
	}
	return nil
}
