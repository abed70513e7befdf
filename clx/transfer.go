package clx

import (
	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// Write copies src, which must have exactly Len elements, to the buffer. It
// returns when that is done.
func (b *Buffer[T]) Write(q *Queue, src []T) error {
	return wrap("write", "buffer", b.core().transferAll(q, cl.ToDevice, cl.Bytes(src)))
}

// WriteAt is Write for the len(src) elements from offset.
func (b *Buffer[T]) WriteAt(q *Queue, offset int, src []T) error {
	_, err := b.core().transfer(q, blocking, cl.ToDevice, offset, cl.Bytes(src))
	return wrap("write", "buffer", err)
}

// WriteAsync is WriteAt, but returns at once. Leave src unchanged until the
// command has ended.
func (b *Buffer[T]) WriteAsync(q *Queue, offset int, src []T) (*Event, error) {
	e, err := b.core().transfer(q, async, cl.ToDevice, offset, cl.Bytes(src))
	return made(e, "write", "buffer", err)
}

// Read copies the buffer to dst, which must have exactly Len elements. It
// returns when that is done.
func (b *Buffer[T]) Read(q *Queue, dst []T) error {
	return wrap("read", "buffer", b.core().transferAll(q, cl.ToHost, cl.Bytes(dst)))
}

// ReadAt is Read for the len(dst) elements from offset.
func (b *Buffer[T]) ReadAt(q *Queue, offset int, dst []T) error {
	_, err := b.core().transfer(q, blocking, cl.ToHost, offset, cl.Bytes(dst))
	return wrap("read", "buffer", err)
}

// ReadAsync is ReadAt, but returns at once. Leave dst alone until the command
// has ended.
func (b *Buffer[T]) ReadAsync(q *Queue, offset int, dst []T) (*Event, error) {
	e, err := b.core().transfer(q, async, cl.ToHost, offset, cl.Bytes(dst))
	return made(e, "read", "buffer", err)
}

// count returns how many elements are in the given bytes.
func (b *buffer) count(bytes int) int {
	if b.elem == nil {
		return 0
	}
	return bytes / b.elem.size
}

func (b *buffer) transferAll(q *Queue, d cl.Direction, host []byte) error {
	if n := b.count(len(host)); n != b.length && b.h != nil {
		return invalid("the slice has %d elements, and the buffer %d", n, b.length)
	}
	_, err := b.transfer(q, blocking, d, 0, host)
	return err
}

// A direction describes a transfer for the scheduler.
type direction struct {
	name, image string     // for a trace, where a space tells them from kernels
	whole, part sched.Mode // for all the bytes of a span, and for some
}

func describe(d cl.Direction) direction {
	if d == cl.ToDevice {
		return direction{"write buffer", "write image", sched.Replaces, sched.Updates}
	}
	return direction{"read buffer", "read image", sched.Reads, sched.Reads}
}

func (b *buffer) transfer(q *Queue, m mode, d cl.Direction, offset int, host []byte) (*Event, error) {
	u, err := b.use(offset, b.count(len(host)), describe(d).whole)
	if err != nil {
		return nil, err
	}
	raw, start := b.raw, offset*b.elem.size
	switch {
	case len(host) == 0:
		return q.mark(m, u)
	case m == blocking && b.ctx.stager.takes(host):
		u.span.Mode = describe(d).part // it may stop half way
		return nil, b.ctx.stager.transfer(orZero(q), u, d, start, host)
	}
	return q.submit(m, sched.Work{Name: describe(d).name, Bytes: len(host), Host: host}, []use{u}, func(o cl.Order) error {
		return cl.Transfer(o, d, raw, start, host)
	})
}
