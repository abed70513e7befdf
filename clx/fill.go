package clx

import (
	"bytes"
	"iter"
	"math/bits"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// Fill enqueues the setting of every element to v.
func (b *Buffer[T]) Fill(q *Queue, v T) error { return b.FillAt(q, 0, b.Len(), v) }

// FillAt is Fill for n elements from offset.
func (b *Buffer[T]) FillAt(q *Queue, offset, n int, v T) error {
	_, err := b.core().fill(q, detached, offset, n, cl.BytesOf(&v))
	return wrap("fill", "buffer", err)
}

// FillAsync is FillAt with an event.
func (b *Buffer[T]) FillAsync(q *Queue, offset, n int, v T) (*Event, error) {
	e, err := b.core().fill(q, async, offset, n, cl.BytesOf(&v))
	return made(e, "fill", "buffer", err)
}

// FillRect is Fill for a rectangle.
func (b *Buffer[T]) FillRect(q *Queue, size Size, at Layout, v T) error {
	return wrap("fill", "buffer", b.core().fillRect(q, size, at, cl.BytesOf(&v)))
}

func (b *buffer) fill(q *Queue, m mode, offset, n int, value []byte) (*Event, error) {
	u, err := b.use(offset, n, sched.Replaces)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		return q.mark(m, u)
	}
	seed, steps := planFill(b.raw, offset*b.elem.size, u.span.Size, value)
	return q.submit(m, sched.Work{Name: "fill buffer", Bytes: u.span.Size, Host: seed}, []use{u}, steps...)
}

// planFill returns the steps that set a run of bytes to copies of value. The
// driver takes only patterns whose size is a small power of two. Any other value
// is written once, as a seed, and then doubled by copying.
func planFill(buffer cl.Object, start, size int, value []byte) ([]byte, []step) {
	// Drivers are quick with one byte, and otherwise with the longest pattern that the range allows.
	longest := 1 << bits.TrailingZeros(uint(start|size|cl.MaxPattern))
	if bytes.Count(value, value[:1]) == len(value) {
		value, longest = value[:1], 1
	}
	if longest%len(value) == 0 {
		pattern := bytes.Repeat(value, longest/len(value))
		return nil, []step{func(o cl.Order) error { return cl.Fill(o, buffer, start, size, pattern) }}
	}
	seed := bytes.Repeat(value, min(size, seedBytes+len(value))/len(value))
	steps := []step{func(o cl.Order) error { return cl.Transfer(o, cl.ToDevice, buffer, start, seed) }}
	for to, n := range doublings([3]int{start}, [3]int{len(seed)}, [3]int{size}) {
		steps = append(steps, func(o cl.Order) error { return cl.Copy(o, buffer, to[0], buffer, start, n[0]) })
	}
	return seed, steps
}

func (b *buffer) fillRect(q *Queue, size Size, at Layout, value []byte) error {
	r, u, err := b.rect(size, at, sched.Updates)
	if err != nil {
		return err
	}
	seed, steps := planFill(b.raw, r.grid.Offset(), r.region[0], value)
	for origin, region := range doublings(r.grid.Origin, [3]int{r.region[0], 1, 1}, r.region) {
		to := r.grid
		to.Origin = origin
		steps = append(steps, rectCopy(b, to, b, r.grid, region)...)
	}
	_, err = q.submit(detached, sched.Work{Name: "fill buffer", Bytes: r.bytes(), Host: seed}, []use{u}, steps...)
	return err
}

// seedBytes is about how much a fill writes before it starts to copy.
const seedBytes = 64 << 10

// doublings yields the destination and the size of each copy from origin that
// grows a filled box there until it is the whole.
func doublings(origin, filled, whole [3]int) iter.Seq2[[3]int, [3]int] {
	return func(yield func(to, size [3]int) bool) {
		for axis := range filled {
			for filled[axis] < whole[axis] {
				to, size := origin, filled
				to[axis] += filled[axis]
				size[axis] = min(filled[axis], whole[axis]-filled[axis])
				filled[axis] += size[axis]
				if !yield(to, size) {
					return
				}
			}
		}
	}
}
