package clx

import (
	"cmp"
	"math"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Size is the extent of a rectangle or an image, in elements or pixels. One
// with only two dimensions has Depth 0, and a 1D image has Height 0 too.
type Size struct{ Width, Height, Depth int }

func (s Size) triple() [3]int { return [3]int{s.Width, s.Height, cmp.Or(s.Depth, 1)} }

// A Point is a position in a rectangle or an image.
type Point struct{ X, Y, Z int }

func (p Point) triple() [3]int { return [3]int{p.X, p.Y, p.Z} }

// A Layout places a rectangle in a buffer or a slice, which it views as an
// array of rows of Width elements, in slices of Height rows. The zero Layout
// packs the rectangle at the start.
type Layout struct {
	Origin Point // where the rectangle starts
	Width  int   // 0 means the rectangle's own
	Height int   // 0 means as many rows as it needs
}

// A rect is a checked rectangle in linear memory, as the driver takes it.
type rect struct {
	grid        cl.Grid
	region      [3]int
	offset, len int // the elements from its first to its last
}

func (r rect) bytes() int { return r.region[0] * r.region[1] * r.region[2] }

// place checks that a rectangle lies within length elements of the given size.
func (l Layout) place(size Size, length, elemSize int) (rect, error) {
	n, at := size.triple(), l.Origin.triple()
	if min(n[0], n[1], n[2]) <= 0 {
		return rect{}, invalid("a rectangle cannot have size %+v", size)
	}
	width, height := cmp.Or(l.Width, n[0]), cmp.Or(l.Height, at[1]+n[1])
	slice, sliceFits := product(width, height)
	if within(at[0], n[0], width) && within(at[1], n[1], height) && within(at[2], n[2], length) && sliceFits {
		if _, ok := product(slice, at[2]+n[2], elemSize); ok {
			first := at[0] + at[1]*width + at[2]*slice
			count := n[0] + (n[1]-1)*width + (n[2]-1)*slice
			if within(first, count, length) && slice*elemSize*(at[2]+n[2]) < math.MaxInt/2 {
				at[0], n[0] = at[0]*elemSize, n[0]*elemSize
				return rect{cl.Grid{Origin: at, RowPitch: width * elemSize, SlicePitch: slice * elemSize}, n, first, count}, nil
			}
		}
	}
	return rect{}, invalid("a rectangle of size %+v with layout %+v does not fit in %d elements", size, l, length)
}

// rect places a rectangle in the buffer.
func (b *buffer) rect(size Size, l Layout, mode sched.Mode) (rect, use, error) {
	if b.h == nil {
		return rect{}, use{}, handle.ErrClosed
	}
	r, err := l.place(size, b.length, b.elem.size)
	if err != nil {
		return rect{}, use{}, err
	}
	u, err := b.use(r.offset, r.len, mode)
	return r, u, err
}

// WriteRect copies a rectangle from src to the buffer. It returns when that is done.
func (b *Buffer[T]) WriteRect(q *Queue, size Size, to Layout, src []T, from Layout) error {
	_, err := b.core().transferRect(q, blocking, cl.ToDevice, size, to, cl.Bytes(src), from)
	return wrap("write", "buffer", err)
}

// WriteRectAsync is WriteRect, but returns at once. Leave src unchanged until
// the command has ended.
func (b *Buffer[T]) WriteRectAsync(q *Queue, size Size, to Layout, src []T, from Layout) (*Event, error) {
	e, err := b.core().transferRect(q, async, cl.ToDevice, size, to, cl.Bytes(src), from)
	return made(e, "write", "buffer", err)
}

// ReadRect copies a rectangle from the buffer to dst. It returns when that is done.
func (b *Buffer[T]) ReadRect(q *Queue, size Size, from Layout, dst []T, to Layout) error {
	_, err := b.core().transferRect(q, blocking, cl.ToHost, size, from, cl.Bytes(dst), to)
	return wrap("read", "buffer", err)
}

// ReadRectAsync is ReadRect, but returns at once. Leave dst alone until the
// command has ended.
func (b *Buffer[T]) ReadRectAsync(q *Queue, size Size, from Layout, dst []T, to Layout) (*Event, error) {
	e, err := b.core().transferRect(q, async, cl.ToHost, size, from, cl.Bytes(dst), to)
	return made(e, "read", "buffer", err)
}

func (b *buffer) transferRect(q *Queue, m mode, d cl.Direction, size Size, inBuffer Layout, host []byte, inHost Layout) (*Event, error) {
	r, u, err := b.rect(size, inBuffer, describe(d).part)
	if err != nil {
		return nil, err
	}
	h, err := inHost.place(size, b.count(len(host)), b.elem.size)
	if err != nil {
		return nil, err
	}
	raw := b.raw
	return q.submit(m, sched.Work{Name: describe(d).name, Bytes: r.bytes(), Host: host}, []use{u}, func(o cl.Order) error {
		return cl.TransferRect(o, d, raw, r.grid, host, h.grid, r.region)
	})
}

// CopyRect enqueues a copy of a rectangle from src to b. Within one buffer, the
// two layouts must have the same Width and Height, and must not overlap.
func (b *Buffer[T]) CopyRect(q *Queue, size Size, to Layout, src *Buffer[T], from Layout) error {
	return wrap("copy", "buffer", b.core().copyRect(q, size, to, src.core(), from))
}

func (b *buffer) copyRect(q *Queue, size Size, to Layout, src *buffer, from Layout) error {
	shared := b.block != nil && src.block != nil && b.block.Store == src.block.Store
	if shared && to.Height == 0 && from.Height == 0 && max(to.Origin.Z, from.Origin.Z, size.Depth-1) == 0 {
		to.Height = max(to.Origin.Y, from.Origin.Y) + size.Height // in one slice, it makes no difference
		from.Height = to.Height
	}
	d, dstUse, err := b.rect(size, to, sched.Updates)
	s, srcUse, srcErr := src.rect(size, from, sched.Reads)
	if err = cmp.Or(err, srcErr); err != nil {
		return err
	}
	uses := []use{dstUse, srcUse}
	if shared && (d.grid.RowPitch != s.grid.RowPitch || d.grid.SlicePitch != s.grid.SlicePitch) {
		return b.ctx.refuse(uses, invalid("two layouts of one buffer differ in Width or Height"))
	}
	if dstUse.span.Overlaps(srcUse.span) && (b.base != src.base || boxesOverlap(to.Origin, from.Origin, size)) {
		return b.ctx.refuse(uses, errOverlap)
	}
	_, err = q.submit(detached, sched.Work{Name: "copy buffer", Bytes: d.bytes()}, uses, rectCopy(b, d.grid, src, s.grid, d.region)...)
	return err
}

// rectCopy names the whole buffers, because PoCL 3.1 crashes on a sub-buffer here.
func rectCopy(dst *buffer, to cl.Grid, src *buffer, from cl.Grid, region [3]int) []step {
	to.Origin[0] += dst.base
	from.Origin[0] += src.base
	dstStore, srcStore := dst.block.Store, src.block.Store
	if dstStore != srcStore {
		return []step{func(o cl.Order) error { return cl.CopyRect(o, dstStore, to, srcStore, from, region) }}
	}
	return copyWithin(dstStore, to, from, region)
}

// copyWithin copies between two rectangles of one buffer, whose grids have the same
// pitches. Drivers see overlaps that are not there if a rectangle runs past the end of
// a row or a slice, as that of a sub-buffer may. So it is cut there, into nine parts at most.
func copyWithin(store cl.Object, to, from cl.Grid, region [3]int) []step {
	to, from = to.Normalized(), from.Normalized()
	for axis, end := range [2]int{to.RowPitch, to.SlicePitch / to.RowPitch} {
		if room := end - max(to.Origin[axis], from.Origin[axis]); room < region[axis] {
			first := region
			first[axis] = room
			steps := copyWithin(store, to, from, first)
			to.Origin[axis] += room
			from.Origin[axis] += room
			region[axis] -= room
			return append(steps, copyWithin(store, to, from, region)...)
		}
	}
	return []step{func(o cl.Order) error { return cl.CopyRect(o, store, to, store, from, region) }}
}

func boxesOverlap(a, b Point, size Size) bool {
	for axis, n := range size.triple() {
		if distance := a.triple()[axis] - b.triple()[axis]; max(distance, -distance) >= n {
			return false
		}
	}
	return true
}
