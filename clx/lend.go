package clx

import (
	"context"
	"errors"
	"unsafe"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// lend gives f the raw pointer, and returns its error as it is.
func (o *object) lend(subject string, prepare func() error, f func(unsafe.Pointer) error) error {
	var result error
	err := o.borrow(func() error {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		o.ctx.share()
		o.ctx.callback(func() { result = f(cl.Pointer(o.raw.ID)) })
		return nil
	})
	if err != nil {
		return wrap("borrow", subject, err)
	}
	return result
}

// share tells the leak checks that other code can reach c, which must be borrowed.
func (c *Context) share() {
	cl.Share(c.raw, cl.Device{Platform: c.device.Platform.id, ID: c.device.id})
}

// WithPointer lends the cl_context to f, which must retain it to keep it.
func (c *Context) WithPointer(f func(unsafe.Pointer) error) error {
	c = orZero(c)
	return (&object{h: c.h, raw: c.raw, ctx: c}).lend("context", nil, f)
}

// WithPointer lends the cl_command_queue to f, which must retain it to keep it.
// Commands that f enqueues must run after q's earlier commands and its wait list. So
// WithPointer first waits for any user event that those depend on.
func (q *Queue) WithPointer(f func(unsafe.Pointer) error) error {
	q = orZero(q)
	return q.lend("queue", func() error {
		// Once it has been sent, so have the commands before it.
		c, err := q.schedule(context.Background(), &sched.Work{Watcher: sched.Caller}, nil, cl.Marker, func() step { return cl.Marker })
		if err != nil {
			return err
		}
		if err = c.AwaitSent(context.Background()); err == nil {
			_, err = c.Event()
		}
		return errors.Join(err, c.Release())
	}, f)
}

// WithPointer lends the cl_mem to f, which must retain it to keep it.
func (b *Buffer[T]) WithPointer(f func(unsafe.Pointer) error) error {
	return b.core().lend("buffer", b.core().expose, f)
}

// WithPointer lends the cl_mem to f, which must retain it to keep it.
func (m *Image[T]) WithPointer(f func(unsafe.Pointer) error) error {
	return m.core().lend("image", m.core().expose, f)
}

// WithPointer lends the cl_sampler to f, which must retain it to keep it.
func (s *Sampler) WithPointer(f func(unsafe.Pointer) error) error {
	return orZero(s).lend("sampler", nil, f)
}

// WithPointer lends the cl_program to f, which must retain it to keep it.
func (p *Program) WithPointer(f func(unsafe.Pointer) error) error {
	return orZero(p).lend("program", nil, f)
}

// WithPointer lends the cl_kernel to f, which must retain it to keep it. It may set
// arguments, but not while another goroutine runs the kernel.
func (k *Kernel) WithPointer(f func(unsafe.Pointer) error) error {
	k = orZero(k)
	return k.lend("kernel", func() error { k.launcher.share(); return nil }, f)
}

// WithPointer lends the cl_event to f, which must retain it to keep it. It first
// waits for any user event that the command depends on. A user event itself has
// no cl_event, and gives [ErrInvalid].
func (e *Event) WithPointer(f func(unsafe.Pointer) error) error {
	var result error
	err := orZero(e).withDriverEvent(func(event cl.Object) error {
		e.ctx.share()
		e.ctx.callback(func() { result = f(cl.Pointer(event.ID)) })
		return nil
	})
	if err != nil {
		return wrap("borrow", "event", err)
	}
	return result
}
