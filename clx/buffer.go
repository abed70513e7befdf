package clx

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Buffer is an array of T in a device's memory. Offsets and lengths count
// elements.
//
// T is a sized integer, a float, a complex number, or an array or struct of
// those. An array such as [4]float32 stands for OpenCL's float4, and for float3,
// which has the same size. Go does not align vectors within a struct as OpenCL C
// does: add padding fields where the two would differ.
type Buffer[T any] struct{ buffer }

// buffer is the part of a Buffer that does not depend on T.
type buffer struct {
	object
	elem   *element
	length int
	access Access
	base   int     // where it starts in the whole buffer, in bytes
	host   uintptr // the address of the Go memory that backs it, or 0
}

// A BufferOption is an option for a new buffer: an [Access], [Pinned] or [HostBacked].
type BufferOption interface {
	apply(bufferConfig) bufferConfig
}

type bufferConfig struct {
	access Access
	place  placement
}

type placement uintptr

func (a Access) apply(cfg bufferConfig) bufferConfig    { cfg.access = a; return cfg }
func (p placement) apply(cfg bufferConfig) bufferConfig { cfg.place |= p; return cfg }

// Pinned puts the buffer in page-locked host memory. Transfers to and from the
// slice that [Buffer.Map] lends from it are the fastest that a GPU has.
func Pinned() BufferOption { return placement(cl.MEM_ALLOC_HOST_PTR) }

// HostBacked makes [BufferFrom] use the slice itself instead of a copy. The
// slice stays pinned for as long as the driver has the buffer. Until the buffer
// is closed and its commands have ended, touch it only through [Buffer.Map].
//
// A driver may work on a copy of the slice. It updates the slice for a Map, but not
// when the buffer is closed. To find the kernels' results in the slice, Map the buffer
// before closing it.
func HostBacked() BufferOption { return placement(cl.MEM_USE_HOST_PTR) }

// NewBuffer makes a buffer of n zero elements. It does not wait for the device.
//
// When a buffer of 32 KiB or more is closed, its memory is kept for the next buffer
// of that size. Kept memory counts toward the budget.
func NewBuffer[T any](c *Context, n int, opts ...BufferOption) (*Buffer[T], error) {
	b := new(Buffer[T])
	return made(b, "create", "buffer", b.create(orZero(c), elementFor[T](), n, nil, opts))
}

// BufferFrom makes a buffer that holds a copy of data.
func BufferFrom[T any](c *Context, data []T, opts ...BufferOption) (*Buffer[T], error) {
	b := new(Buffer[T])
	return made(b, "create", "buffer", b.create(orZero(c), elementFor[T](), len(data), cl.Bytes(data), opts))
}

func (b *buffer) create(c *Context, elem *element, n int, data []byte, opts []BufferOption) error {
	var cfg bufferConfig
	for _, opt := range opts {
		if opt != nil {
			cfg = opt.apply(cfg)
		}
	}
	err := cmp.Or(elem.err, cfg.access.check())
	if err != nil {
		return err
	}
	if n <= 0 {
		return invalid("a buffer cannot have %d elements", n)
	}
	size, ok := product(n, elem.size)
	if !ok {
		return fmt.Errorf("%w: the size of %d elements overflows", handle.ErrOverBudget, n)
	}
	*b = buffer{elem: elem, length: n, access: cfg.access}

	flags, host, reuse := memoryFlags[cfg.access]|uintptr(cfg.place), data, uintptr(0)
	switch {
	case flags&cl.MEM_USE_HOST_PTR != 0:
		if err := checkBacking(data, elem, cfg); err != nil {
			return err
		}
		b.host = cl.Address(data)
	case data == nil && size < minPooled:
		host, flags = zeros[:size], flags|cl.MEM_COPY_HOST_PTR
	case data == nil:
		reuse = flags
	case c.stager.takes(data):
		host = nil
	default:
		flags |= cl.MEM_COPY_HOST_PTR
	}
	b.object, err = c.allocate("clx.Buffer", size, reuse, func() (cl.Object, error) { return cl.CreateBuffer(c.raw, flags, size, host) })
	switch {
	case err != nil || host != nil:
	case data == nil: // a new buffer holds whatever an earlier one left
		b.blank(planFill(b.raw, 0, size, []byte{0}))
	default:
		if _, err = b.transfer(c.service, blocking, cl.ToDevice, 0, data); err != nil {
			err = errors.Join(err, b.h.Close())
		}
	}
	return err
}

func checkBacking(data []byte, elem *element, cfg bufferConfig) error {
	// Kernels on a CPU load vectors with instructions that trap if misaligned.
	alignment := uintptr(min(1<<bits.TrailingZeros(uint(elem.size)), 16))
	switch {
	case data == nil:
		return invalid("HostBacked is an option for BufferFrom")
	case cfg.place&cl.MEM_ALLOC_HOST_PTR != 0:
		return invalid("a buffer cannot be both Pinned and HostBacked")
	case mappings.contain(data):
		return fmt.Errorf("%w, so it cannot back a buffer", ErrMapped)
	case cl.Address(data)%alignment != 0:
		return invalid("the slice is not aligned to %d bytes", alignment)
	}
	return nil
}

func (b *Buffer[T]) core() *buffer { return &orZero(b).buffer }

// Len returns the number of elements.
func (b *Buffer[T]) Len() int { return b.core().length }

// Close releases the buffer and closes its sub-buffers and views. Commands that
// have been enqueued still run.
func (b *Buffer[T]) Close() error { return wrap("close", "buffer", b.core().h.Close()) }

// Sub makes a sub-buffer, which shares n elements of b from offset. In bytes,
// the offset must be a multiple of the device's Alignment.
func (b *Buffer[T]) Sub(offset, n int) (*Buffer[T], error) {
	sub := new(Buffer[T])
	return made(sub, "create", "sub-buffer", sub.carve(b.core(), offset, n))
}

func (b *buffer) carve(parent *buffer, offset, n int) error {
	u, err := parent.use(offset, n, sched.Reads)
	if err != nil {
		return err
	}
	start := u.span.Start
	if n == 0 {
		return invalid("a buffer cannot have 0 elements")
	}
	if alignment := parent.ctx.device.Alignment; start%alignment != 0 {
		return invalid("it would start at byte %d, which is not a multiple of %d", start, alignment)
	}
	*b = *parent
	b.length, b.base = n, start
	return b.share(parent, func() (cl.Object, error) {
		// OpenCL has no sub-buffers of sub-buffers, so all are cut from the whole.
		return cl.CreateSubBuffer(parent.block.Store, start, u.span.Size)
	})
}

// View returns the memory of b as a buffer of U, as in View[byte](b). The size of b
// must be a multiple of the size of U. Like a sub-buffer, the view has a Close of its own, and is
// closed along with b.
func View[U, T any](b *Buffer[T]) (*Buffer[U], error) {
	view := new(Buffer[U])
	return made(view, "create", "view", view.recast(b.core(), elementFor[U]()))
}

func (b *buffer) recast(parent *buffer, elem *element) error {
	whole, err := parent.use(0, parent.length, sched.Reads)
	if err = cmp.Or(err, elem.err); err != nil {
		return err
	}
	if size := whole.span.Size; size%elem.size != 0 {
		return invalid("%d bytes are not a whole number of %v", size, elem)
	}
	if alignment := elem.typ.Align(); parent.host%uintptr(alignment) != 0 {
		return invalid("the slice that backs the buffer is not aligned to %d bytes", alignment)
	}
	*b = *parent
	b.elem, b.length = elem, whole.span.Size/elem.size
	return b.share(parent, parent.raw.Retain)
}

// share makes b a child of parent that has the same memory.
func (b *buffer) share(parent *buffer, create func() (cl.Object, error)) (err error) {
	b.object, err = parent.ctx.ownWith(create, cl.Object.Release, handle.Name("clx.Buffer"), handle.Parent(parent.h))
	b.block = parent.block
	return err
}

// use checks a range of elements, and describes a command's need for it.
func (b *buffer) use(offset, n int, mode sched.Mode) (use, error) {
	if b.h == nil {
		return use{}, handle.ErrClosed
	}
	if !within(offset, n, b.length) {
		return use{}, invalid("%d elements from offset %d are outside a buffer of %d", n, offset, b.length)
	}
	return use{&b.object, sched.Span{Memory: b.block.Memory, Start: b.base + offset*b.elem.size, Size: n * b.elem.size, Mode: mode}}, nil
}
