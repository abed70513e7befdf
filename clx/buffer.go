package clx

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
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
	serial uint64
	elem   *element
	length int
	access Access
	store  cl.Object // the whole buffer, if this is a sub-buffer; otherwise raw
	base   int       // where it starts in store, in bytes
	host   uintptr   // the address of the Go memory that backs it, or 0
}

// An Access says what may be done with memory. As an option for a new buffer or
// image it limits kernels; the host can always read and write.
type Access int

// The kinds of access.
const (
	ReadWrite Access = iota
	ReadOnly
	WriteOnly
)

var accessFlags = map[Access]uintptr{ReadWrite: cl.MEM_READ_WRITE, ReadOnly: cl.MEM_READ_ONLY, WriteOnly: cl.MEM_WRITE_ONLY}

func (a Access) flags() (uintptr, error) {
	if flags, ok := accessFlags[a]; ok {
		return flags, nil
	}
	return 0, invalid("unknown access %d", a)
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
func HostBacked() BufferOption { return placement(cl.MEM_USE_HOST_PTR) }

// NewBuffer makes a buffer of n zero elements. They are zero for every queue by
// the time it returns.
func NewBuffer[T any](c *Context, n int, opts ...BufferOption) (*Buffer[T], error) {
	b := new(Buffer[T])
	return made(b, "create", "buffer", b.create(orZero(c), elementFor[T](), n, nil, opts))
}

// BufferFrom makes a buffer that holds a copy of data.
func BufferFrom[T any](c *Context, data []T, opts ...BufferOption) (*Buffer[T], error) {
	b := new(Buffer[T])
	return made(b, "create", "buffer", b.create(orZero(c), elementFor[T](), len(data), cl.Bytes(data), opts))
}

// zeros initializes small buffers and images, which is quicker than a command.
var zeros [1 << 20]byte

func (b *buffer) create(c *Context, elem *element, n int, data []byte, opts []BufferOption) error {
	var cfg bufferConfig
	for _, opt := range opts {
		if opt != nil {
			cfg = opt.apply(cfg)
		}
	}
	flags, err := cfg.access.flags()
	if err = cmp.Or(elem.err, err); err != nil {
		return err
	}
	if n <= 0 {
		return invalid("a buffer cannot have %d elements", n)
	}
	size, ok := product(n, elem.size)
	if !ok {
		return fmt.Errorf("%w: the size of %d elements overflows", handle.ErrOverBudget, n)
	}
	*b = buffer{serial: serials.Add(1), elem: elem, length: n, access: cfg.access}

	host := data
	switch flags |= uintptr(cfg.place); {
	case flags&cl.MEM_USE_HOST_PTR != 0:
		if err := checkBacking(data, elem, cfg); err != nil {
			return err
		}
		b.host = cl.Address(data)
	case data == nil && size <= len(zeros):
		host, flags = zeros[:size], flags|cl.MEM_COPY_HOST_PTR
	case data == nil || c.stager.takes(data):
		host = nil
	default:
		flags |= cl.MEM_COPY_HOST_PTR
	}
	b.object, err = c.allocate("clx.Buffer", size, func() (cl.Object, error) { return cl.CreateBuffer(c.raw, flags, size, host) })
	if b.store = b.raw; err != nil || host != nil {
		return err
	}

	// A new buffer holds whatever an earlier one left.
	if data != nil {
		_, err = b.transfer(c.service, blocking, cl.ToDevice, 0, data)
	} else {
		_, err = b.fill(c.service, detached, 0, n, make([]byte, elem.size))
	}
	return b.initialized(err)
}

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

// Close releases the buffer and closes its sub-buffers. Commands that have been
// enqueued still run.
func (b *Buffer[T]) Close() error { return wrap("close", "buffer", b.core().h.Close()) }

// Sub makes a sub-buffer, which shares n elements of b from offset. In bytes,
// the offset must be a multiple of the device's Alignment.
func (b *Buffer[T]) Sub(offset, n int) (*Buffer[T], error) {
	sub := new(Buffer[T])
	return made(sub, "create", "sub-buffer", sub.carve(b.core(), offset, n))
}

func (b *buffer) carve(parent *buffer, offset, n int) error {
	u, err := parent.use(offset, n, false)
	if err != nil {
		return err
	}
	start := u.span.start
	if n == 0 {
		return invalid("a buffer cannot have 0 elements")
	}
	if alignment := parent.ctx.device.Alignment; start%alignment != 0 {
		return invalid("it would start at byte %d, which is not a multiple of %d", start, alignment)
	}
	*b = *parent
	b.serial, b.length, b.base = serials.Add(1), n, start
	b.object, err = parent.ctx.ownWith("clx.Buffer", func() (cl.Object, error) {
		// OpenCL has no sub-buffers of sub-buffers, so all are cut from the whole.
		return cl.CreateSubBuffer(parent.store, start, u.span.size)
	}, cl.Object.Release, handle.Parent(parent.h))
	b.charge = parent.charge
	return err
}

// use checks a range of elements, and describes a command's need for it.
func (b *buffer) use(offset, n int, write bool) (use, error) {
	if b.h == nil {
		return use{}, handle.ErrClosed
	}
	if !within(offset, n, b.length) {
		return use{}, invalid("%d elements from offset %d are outside a buffer of %d", n, offset, b.length)
	}
	return use{&b.object, span{b.store.ID, b.base + offset*b.elem.size, n * b.elem.size, write}}, nil
}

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

func (b *buffer) transfer(q *Queue, m mode, d cl.Direction, offset int, host []byte) (*Event, error) {
	u, err := b.use(offset, b.count(len(host)), d == cl.ToDevice)
	if err != nil {
		return nil, err
	}
	if len(host) == 0 {
		return q.submit(m, []use{u}, nil, cl.Marker)
	}
	raw, start := b.raw, offset*b.elem.size
	if m == blocking {
		return nil, q.perform([]use{u}, func(o cl.Order) error {
			if stager := b.ctx.stager; stager.takes(host) {
				return stager.transfer(o, d, raw, start, host)
			}
			return cl.Transfer(o, d, raw, start, host)
		})
	}
	return q.submit(m, []use{u}, host, func(o cl.Order) error { return cl.Transfer(o, d, raw, start, host) })
}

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
	to, err := b.use(offset, n, true)
	from, srcErr := src.use(srcOffset, n, false)
	if err = cmp.Or(err, srcErr); err != nil {
		return nil, err
	}
	dst, source, size := b.raw, src.raw, b.elem.size
	if n == 0 {
		return q.submit(m, []use{to, from}, nil, cl.Marker)
	}
	if to.span.overlaps(from.span) {
		return nil, b.ctx.refuse([]use{to, from}, errOverlap)
	}
	return q.submit(m, []use{to, from}, nil, func(o cl.Order) error {
		return cl.Copy(o, dst, offset*size, source, srcOffset*size, n*size)
	})
}

// refuse returns err, unless the objects cannot be used at all: the driver
// reuses the IDs of closed ones, which then seem to overlap with others.
func (c *Context) refuse(uses []use, err error) error {
	return c.borrowAll(uses, func() error { return err })
}
