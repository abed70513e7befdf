package clx

import (
	"fmt"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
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

func (a Access) mode() sched.Mode {
	if a == ReadOnly {
		return sched.Reads
	}
	return sched.Updates
}

// allocate makes a buffer or an image of the given size within the budget. If
// reuse is not 0, it holds the flags of a buffer that may come from the pool.
func (c *Context) allocate(name string, bytes int, reuse uintptr, create func() (cl.Object, error)) (object, error) {
	if c.h == nil {
		return object{}, handle.ErrClosed
	}
	if int64(bytes) > c.device.MaxAllocation {
		return object{}, fmt.Errorf("%w: %d bytes is more than the device's largest allocation, %d",
			handle.ErrOverBudget, bytes, c.device.MaxAllocation)
	}
	a := c.account
	a.pace()
	var b *block
	o, err := c.ownWith(func() (raw cl.Object, err error) {
		if b, err = a.reuse(c.sched, bytes, reuse); b != nil || err != nil {
			return orZero(b).raw, err
		}
		if err := a.makeRoom(); err != nil {
			return cl.Object{}, err
		}
		raw, err = create()
		b = &block{Memory: c.sched.NewMemory(raw, bytes), raw: raw, owner: c.sched, flags: reuse}
		return raw, err
	}, func(cl.Object) error { return a.close(b) }, handle.Name(name), handle.Parent(c.h), handle.Weight(a.budget, int64(bytes)))
	o.block = b
	return o, err
}

// zeros initializes small buffers and images, which is quicker than a command.
var zeros [1 << 20]byte

// blank arranges for the steps to set a new buffer or image to zero, just before its first use.
func (o *object) blank(seed []byte, steps []step) {
	o.block.Blank(&sched.Blanking{Work: sched.Work{Name: "zero new memory", Bytes: o.block.Size, Host: seed, Steps: len(steps)}, Step: inTurn(steps)})
}

// expose prepares a buffer or an image for other code, which may keep it.
func (o *object) expose() error {
	o.block.exposed.Store(true)
	return o.ctx.service.borrow(func() error { return o.block.Settle(o.ctx.service.lane) })
}
