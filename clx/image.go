package clx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// An Image is a 1D, 2D or 3D grid of pixels that kernels sample, or an array of
// such images.
//
// T is the type of the slices that it is read into and written from: one
// channel, such as float32; a whole pixel, such as [4]float32; or byte, for any
// format. Slices hold packed rows, and must have exactly the length needed.
type Image[T any] struct{ picture }

// picture is the part of an Image that does not depend on T.
type picture struct {
	object
	kind   imageKind
	format Format
	size   Size
	access Access
}

// NewImage makes an image whose bytes are all zero. It is 2D if size.Depth is
// 0, and 1D if size.Height is 0 too.
func NewImage[T any](c *Context, f Format, size Size, access Access) (*Image[T], error) {
	return newImage[T](c, picture{kind: kindOf(size), format: f, size: size, access: access}, nil)
}

// ImageFrom makes an image that holds a copy of pixels.
func ImageFrom[T any](c *Context, f Format, size Size, access Access, pixels []T) (*Image[T], error) {
	return newImage[T](c, picture{kind: kindOf(size), format: f, size: size, access: access}, new(cl.Bytes(pixels)))
}

// NewImageArray makes an array of images whose bytes are all zero. The last dimension
// of size counts them: Depth for 2D images, or Height for 1D ones if Depth is 0.
// The same axis of a [Point] picks one.
func NewImageArray[T any](c *Context, f Format, size Size, access Access) (*Image[T], error) {
	return newImage[T](c, picture{kind: arrayKindOf(size), format: f, size: size, access: access}, nil)
}

// ImageArrayFrom is NewImageArray for an array that holds a copy of pixels.
func ImageArrayFrom[T any](c *Context, f Format, size Size, access Access, pixels []T) (*Image[T], error) {
	return newImage[T](c, picture{kind: arrayKindOf(size), format: f, size: size, access: access}, new(cl.Bytes(pixels)))
}

func newImage[T any](c *Context, p picture, data *[]byte) (*Image[T], error) {
	m := &Image[T]{p}
	return made(m, "create", "image", m.create(orZero(c), elementFor[T](), data))
}

// checkNew refuses an image that c's device cannot have, and returns its size in bytes.
func (m *picture) checkNew(c *Context, elem *element) (int, error) {
	if err := m.format.holds(elem); err != nil {
		return 0, err
	}
	formats, err := c.imageFormats(m.kind, m.access)
	if err != nil {
		return 0, err
	}
	if !slices.Contains(formats, m.format) {
		return 0, fmt.Errorf("format %v: %w", m.format, errors.ErrUnsupported)
	}
	limit := m.kind.limit(&c.device)
	for axis, n := range m.kind.extent(m.size) {
		if n <= 0 || n > m.kind.extent(limit)[axis] {
			return 0, invalid("size %+v is not within the device's %+v", m.size, limit)
		}
	}
	if m.kind == image3D && m.size.Depth == 1 {
		return 0, invalid("a 3D image has a Depth of at least 2, and a 2D one of 0")
	}
	return m.bytes(m.size), nil
}

func (m *picture) bytes(size Size) int {
	n := m.kind.extent(size)
	return n[0] * n[1] * n[2] * m.format.pixelSize()
}

func (m *picture) create(c *Context, elem *element, data *[]byte) error {
	size, err := m.checkNew(c, elem)
	if err != nil {
		return err
	}
	flags, host := memoryFlags[m.access], []byte(nil)
	if data != nil {
		if host = *data; len(host) != size {
			return wrongLength(host, size)
		}
	} else if size <= len(zeros) {
		host = zeros[:size]
	}
	if host != nil {
		flags |= cl.MEM_COPY_HOST_PTR
	}
	m.object, err = c.allocate("clx.Image", size, 0, func() (cl.Object, error) {
		format := cl.ImageFormat{Order: uint32(m.format.Order), Type: uint32(m.format.Type)}
		return cl.CreateImage(c.raw, flags, imageKinds[m.kind].code, format, m.kind.extent(m.size), host)
	})
	if err == nil && host == nil {
		m.blank(m.planFill(Point{}, m.size, make([]byte, m.format.pixelSize())))
	}
	return err
}

func wrongLength(host []byte, want int) error {
	return invalid("the slice has %d bytes, and the pixels %d", len(host), want)
}

func (m *Image[T]) core() *picture { return &orZero(m).picture }

// Format returns the layout of the image's pixels.
func (m *Image[T]) Format() Format { return m.core().format }

// Size returns the image's size in pixels.
func (m *Image[T]) Size() Size { return m.core().size }

// Close releases the image. Commands that have been enqueued still run.
func (m *Image[T]) Close() error { return wrap("close", "image", m.core().h.Close()) }

// use checks a region, and describes a command's need for the image.
func (m *picture) use(at Point, size Size, mode sched.Mode) (use, error) {
	if m.h == nil {
		return use{}, handle.ErrClosed
	}
	for axis, n := range m.kind.extent(size) {
		if n == 0 || !within(at.triple()[axis], n, m.kind.extent(m.size)[axis]) {
			return use{}, invalid("size %+v at %+v is not within an image of size %+v", size, at, m.size)
		}
	}
	if mode == sched.Replaces && m.bytes(size) < m.block.Size {
		mode = sched.Updates
	}
	return use{&m.object, m.span(mode)}, nil
}

// span returns the whole image: the scheduler does not tell its regions apart.
func (m *picture) span(mode sched.Mode) sched.Span {
	return sched.Span{Memory: m.block.Memory, Size: m.block.Size, Mode: mode}
}

// Write copies src to the whole image. It returns when that is done.
func (m *Image[T]) Write(q *Queue, src []T) error { return m.WriteAt(q, Point{}, m.Size(), src) }

// WriteAt is Write for a region.
func (m *Image[T]) WriteAt(q *Queue, at Point, size Size, src []T) error {
	_, err := m.core().transfer(q, blocking, cl.ToDevice, at, size, cl.Bytes(src))
	return wrap("write", "image", err)
}

// WriteAsync is WriteAt, but returns at once. Leave src unchanged until the
// command has ended.
func (m *Image[T]) WriteAsync(q *Queue, at Point, size Size, src []T) (*Event, error) {
	e, err := m.core().transfer(q, async, cl.ToDevice, at, size, cl.Bytes(src))
	return made(e, "write", "image", err)
}

// Read copies the whole image to dst. It returns when that is done.
func (m *Image[T]) Read(q *Queue, dst []T) error { return m.ReadAt(q, Point{}, m.Size(), dst) }

// ReadAt is Read for a region.
func (m *Image[T]) ReadAt(q *Queue, at Point, size Size, dst []T) error {
	_, err := m.core().transfer(q, blocking, cl.ToHost, at, size, cl.Bytes(dst))
	return wrap("read", "image", err)
}

// ReadAsync is ReadAt, but returns at once. Leave dst alone until the command
// has ended.
func (m *Image[T]) ReadAsync(q *Queue, at Point, size Size, dst []T) (*Event, error) {
	e, err := m.core().transfer(q, async, cl.ToHost, at, size, cl.Bytes(dst))
	return made(e, "read", "image", err)
}

func (m *picture) transfer(q *Queue, how mode, d cl.Direction, at Point, size Size, host []byte) (*Event, error) {
	u, err := m.use(at, size, describe(d).whole)
	if err != nil {
		return nil, err
	}
	if len(host) != m.bytes(size) {
		return nil, wrongLength(host, m.bytes(size))
	}
	raw, region := m.raw, m.kind.extent(size)
	return q.submit(how, sched.Work{Name: describe(d).image, Bytes: len(host), Host: host}, []use{u}, func(o cl.Order) error {
		return cl.TransferImage(o, d, raw, at.triple(), region, host)
	})
}

// Fill enqueues the setting of every pixel to the given one: its channels as
// they are stored, in the format's order.
func (m *Image[T]) Fill(q *Queue, pixel ...T) error { return m.FillAt(q, Point{}, m.Size(), pixel...) }

// FillAt is Fill for a region.
func (m *Image[T]) FillAt(q *Queue, at Point, size Size, pixel ...T) error {
	return wrap("fill", "image", m.core().fill(q, at, size, cl.Bytes(pixel)))
}

func (m *picture) fill(q *Queue, at Point, size Size, pixel []byte) error {
	u, err := m.use(at, size, sched.Replaces)
	if err != nil {
		return err
	}
	if len(pixel) != m.format.pixelSize() {
		return wrongLength(pixel, m.format.pixelSize())
	}
	seed, steps := m.planFill(at, size, pixel)
	_, err = q.submit(detached, sched.Work{Name: "fill image", Bytes: m.bytes(size), Host: seed}, []use{u}, steps...)
	return err
}

// planFill writes a few rows and doubles them by copying. Unlike clEnqueueFillImage,
// which converts from a float colour, that stores exactly the bytes given.
func (m *picture) planFill(at Point, size Size, pixel []byte) ([]byte, []step) {
	raw, region := m.raw, m.kind.extent(size)
	first := [3]int{region[0], min(region[1], seedBytes/(region[0]*len(pixel))+1), 1}
	seed := bytes.Repeat(pixel, first[0]*first[1])
	var steps []step
	fill := func(origin, first, region [3]int) {
		steps = append(steps, func(o cl.Order) error { return cl.TransferImage(o, cl.ToDevice, raw, origin, first, seed) })
		for to, n := range doublings(origin, first, region) {
			steps = append(steps, func(o cl.Order) error { return cl.CopyImage(o, raw, to, raw, origin, n) })
		}
	}
	switch m.kind { // nothing is copied between layers; see quirks.ignoresLayers
	case array1D:
		for y := 0; y < region[1]; y += first[1] {
			rows := [3]int{region[0], min(first[1], region[1]-y), 1}
			fill([3]int{at.X, at.Y + y}, rows, rows)
		}
	case array2D:
		for z := range region[2] {
			fill([3]int{at.X, at.Y, at.Z + z}, first, [3]int{region[0], region[1], 1})
		}
	default:
		fill(at.triple(), first, region)
	}
	return seed, steps
}

// Copy enqueues a copy of src, which must have the same format and size, to m.
func (m *Image[T]) Copy(q *Queue, src *Image[T]) error {
	if m.Size() != src.Size() && min(m.Size().Width, src.Size().Width) > 0 {
		return wrap("copy", "image", invalid("the source has size %+v, and the destination %+v", src.Size(), m.Size()))
	}
	return m.CopyAt(q, Point{}, src, Point{}, m.Size())
}

// CopyAt is Copy for a region. The source and the destination must not overlap.
func (m *Image[T]) CopyAt(q *Queue, to Point, src *Image[T], from Point, size Size) error {
	return wrap("copy", "image", m.core().copy(q, to, src.core(), from, size))
}

func (m *picture) copy(q *Queue, to Point, src *picture, from Point, size Size) error {
	dstUse, err := m.use(to, size, sched.Replaces)
	srcUse, srcErr := src.use(from, size, sched.Reads)
	switch err = cmp.Or(err, srcErr); {
	case err != nil:
		return err
	case m.format != src.format:
		return invalid("the source has format %v, and the destination %v", src.format, m.format)
	case m.serial == src.serial && boxesOverlap(to, from, Size{size.Width, max(size.Height, 1), size.Depth}):
		return errOverlap
	case m.serial == src.serial && m.kind >= array1D && m.ctx.device.quirks().ignoresLayers:
		return m.copyThroughBuffer(q, to, from, size, []use{dstUse, srcUse})
	}
	dst, source, region := m.raw, src.raw, m.kind.extent(size)
	_, err = q.submit(detached, sched.Work{Name: "copy image", Bytes: m.bytes(size)}, []use{dstUse, srcUse}, func(o cl.Order) error {
		return cl.CopyImage(o, dst, to.triple(), source, from.triple(), region)
	})
	return err
}

// copyThroughBuffer copies within m by way of a buffer of its own.
func (m *picture) copyThroughBuffer(q *Queue, to, from Point, size Size, uses []use) error {
	b, err := NewBuffer[byte](m.ctx, m.bytes(size))
	if err != nil {
		return err
	}
	u, err := b.use(0, b.length, sched.Replaces)
	if raw, buffer, region := m.raw, b.raw, m.kind.extent(size); err == nil {
		_, err = q.submit(detached, sched.Work{Name: "copy image", Bytes: b.length}, append(uses, u),
			func(o cl.Order) error { return cl.CopyImageToBuffer(o, buffer, 0, raw, from.triple(), region) },
			func(o cl.Order) error { return cl.CopyBufferToImage(o, buffer, 0, raw, to.triple(), region) })
	}
	return errors.Join(err, b.h.Close())
}

// CopyFromBuffer enqueues a copy of packed pixels, from offset in src, to a region of m.
func (m *Image[T]) CopyFromBuffer(q *Queue, at Point, size Size, src *Buffer[T], offset int) error {
	return wrap("copy", "image", m.core().copyBuffer(q, at, size, src.core(), offset, false))
}

// CopyToBuffer enqueues a copy of a region of m, packed, to offset in dst.
func (m *Image[T]) CopyToBuffer(q *Queue, at Point, size Size, dst *Buffer[T], offset int) error {
	return wrap("copy", "image", m.core().copyBuffer(q, at, size, dst.core(), offset, true))
}

func (m *picture) copyBuffer(q *Queue, at Point, size Size, b *buffer, offset int, toBuffer bool) error {
	imageMode, bufferMode, enqueue := sched.Replaces, sched.Reads, cl.CopyBufferToImage
	if toBuffer {
		imageMode, bufferMode, enqueue = sched.Reads, sched.Replaces, cl.CopyImageToBuffer
	}
	imageUse, err := m.use(at, size, imageMode)
	bufferUse, bufferErr := b.use(offset, b.count(m.bytes(size)), bufferMode)
	if err = cmp.Or(err, bufferErr); err != nil {
		return err
	}
	// The whole buffer is named, because PoCL 3.1 crashes on a sub-buffer here.
	raw, buffer, start, region := m.raw, b.block.Store, bufferUse.span.Start, m.kind.extent(size)
	_, err = q.submit(detached, sched.Work{Name: "copy image", Bytes: m.bytes(size)}, []use{imageUse, bufferUse}, func(o cl.Order) error {
		return enqueue(o, buffer, start, raw, at.triple(), region)
	})
	return err
}

func (m *picture) bind(p *param, v *argument, u *use) error {
	switch {
	case m.h == nil:
		return handle.ErrClosed
	case p.class != imageParam || p.known && p.builtin != imageKinds[m.kind].param:
		return p.refuse("an " + imageKinds[m.kind].param)
	case m.access != ReadWrite && m.access != p.Access:
		return invalid("the image's Access does not allow what the kernel does with it")
	}
	v.setObject(&m.object)
	u.object, u.span = &m.object, m.span(p.Access.mode())
	return nil
}
