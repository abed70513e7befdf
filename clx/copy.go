package clx

import (
	"cmp"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// Copy enqueues a copy of src, which must have the same length, to b.
func (b *Buffer[T]) Copy(q *Queue, src *Buffer[T]) error {
	if b.Len() != src.Len() && min(b.Len(), src.Len()) > 0 {
		return wrap("copy", "buffer", invalid("the source has %d elements, and the destination %d", src.Len(), b.Len()))
	}
	return b.CopyAt(q, 0, src, 0, b.Len())
}

// CopyAt enqueues a copy of n elements, from srcOffset in src to offset in b.
// The two ranges must not overlap.
func (b *Buffer[T]) CopyAt(q *Queue, offset int, src *Buffer[T], srcOffset, n int) error {
	_, err := b.core().copy(q, detached, offset, src.core(), srcOffset, n)
	return wrap("copy", "buffer", err)
}

// CopyAsync is CopyAt with an event.
func (b *Buffer[T]) CopyAsync(q *Queue, offset int, src *Buffer[T], srcOffset, n int) (*Event, error) {
	e, err := b.core().copy(q, async, offset, src.core(), srcOffset, n)
	return made(e, "copy", "buffer", err)
}

var errOverlap = invalid("the source and the destination overlap")

func (b *buffer) copy(q *Queue, m mode, offset int, src *buffer, srcOffset, n int) (*Event, error) {
	to, err := b.use(offset, n, sched.Replaces)
	from, srcErr := src.use(srcOffset, n, sched.Reads)
	if err = cmp.Or(err, srcErr); err != nil {
		return nil, err
	}
	dst, source, size := b.raw, src.raw, b.elem.size
	if n == 0 {
		return q.mark(m, to, from)
	}
	if to.span.Overlaps(from.span) {
		return nil, b.ctx.refuse([]use{to, from}, errOverlap)
	}
	return q.submit(m, sched.Work{Name: "copy buffer", Bytes: n * size}, []use{to, from}, func(o cl.Order) error {
		return cl.Copy(o, dst, offset*size, source, srcOffset*size, n*size)
	})
}

// refuse returns err, unless the objects cannot be used at all: the driver
// reuses the IDs of closed ones, which then seem to overlap with others.
func (c *Context) refuse(uses []use, err error) error {
	return c.borrowAll(nil, uses, func() error { return err })
}
