package clfuzz_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
)

// A plan is a command as its arguments describe it.
type plan struct {
	queue    *queue
	memory   []*memory     // what it touches; it writes only to the first
	context  *contextModel // of its kernel, if it has one
	invalid  bool
	blocking bool
	racy     bool // with itself
	do       func(*clx.Queue) (*clx.Event, error)
	apply    func()
	read     *reading
}

// A reading is a slice that a command reads into, and what it must then hold.
type reading struct {
	got     []uint32
	want    []cell
	context *contextModel
}

type outcome struct {
	plan  plan
	event *clx.Event
}

func (outcome) String() string { return "enqueued" }

type planner interface{ plan() plan }

// plain makes the operation for a command, and waiting the one with a wait list.
func plain[A planner](code byte, name string) fuzz.Operation[*world] {
	return fuzz.Op(code, name,
		func(_ *world, a A) (outcome, error) { return issue(a.plan(), nil) },
		func(w *world, _ A, r fuzz.Result[outcome]) error { return w.judge(r, nil) })
}

type afterArgs[A any] struct {
	After   fuzz.Ref[*event]
	Command A
}

func waiting[A planner](code byte, name string) fuzz.Operation[*world] {
	return fuzz.Op(code, name,
		func(_ *world, a afterArgs[A]) (outcome, error) { return issue(a.Command.plan(), a.After.Value) },
		func(w *world, a afterArgs[A], r fuzz.Result[outcome]) error { return w.judge(r, a.After.Value) })
}

// issue runs a command, unless it would race with another or wait for ever.
func issue(p plan, after *event) (outcome, error) {
	q, model := p.queue.Queue, p.queue.model
	var gate *command
	if after != nil {
		q, gate = q.After(after.Event), after.model
	}
	stuck := model.lastHeld() != nil || gate != nil && gate.state == held || model.context.murky && model.context.hasUnsetGate()
	if p.racy || p.blocking && stuck || slices.ContainsFunc(p.memory, func(m *memory) bool {
		return m.context.murky || !m.store.last.precedes(model, gate)
	}) {
		return outcome{}, fuzz.ErrSkip
	}
	e, err := p.do(q)
	return outcome{p, e}, err
}

// judge compares a command's outcome with the model, and updates the model.
func (w *world) judge(r fuzz.Result[outcome], after *event) error {
	p := r.Value.plan
	q := p.queue.model
	foreign := func(c *contextModel) bool { return c != nil && c != q.context }
	invalid := p.invalid || foreign(p.context) || slices.ContainsFunc(p.memory, func(m *memory) bool { return foreign(m.context) })
	var gate *command
	if after != nil {
		gate, invalid = after.model, invalid || foreign(after.context)
	}
	doomed := q.failed || gate != nil && gate.state == dropped
	lost := slices.ContainsFunc(p.memory, func(m *memory) bool { return m.store.lost })

	switch err := r.Err; {
	case err == nil && (r.Closed || invalid || doomed && !q.context.murky):
		return errors.New("it should have failed")
	case err == nil:
	case r.Closed && errors.Is(err, handle.ErrClosed), invalid && errors.Is(err, clx.ErrInvalid):
		return nil
	case (doomed || lost) && (errors.Is(err, errGate) || errors.Is(err, handle.ErrClosed)):
		return nil
	case r.Faulted && !r.Closed && !invalid && !doomed:
		// It may have been enqueued, in whole or in part, but it was not held.
		if len(p.memory) > 0 && p.read == nil {
			for i := range p.memory[0].cells {
				p.memory[0].cells[i].unknown = true
			}
		}
		c := &command{state: sent, queue: q}
		if q.lastHeld() == nil && (gate == nil || gate.state != held) {
			q.commands = append(q.commands, c)
			c.touch(p.memory)
		}
		return nil
	case r.Faulted || q.context.murky:
		return nil
	default:
		return err
	}

	c := &command{queue: q, apply: p.apply}
	if c.touch(p.memory); len(p.memory) > 0 && p.read == nil {
		c.writes = p.memory[0].store
	}
	c.enqueue(gate)
	if e := r.Value.event; e != nil {
		w.pool.Add(&event{e, c, q.context}, w.items[q.context])
	}
	if p.read != nil {
		p.read.context = q.context
		w.readings = append(w.readings, p.read)
	}
	if !p.blocking {
		return nil
	}
	q.finish()
	for _, m := range p.memory {
		if err := m.verify(p.queue.Queue); err != nil {
			return err
		}
	}
	if p.read != nil {
		return compare(p.read.got, p.read.want)
	}
	return nil
}

func (c *command) touch(memory []*memory) {
	for _, m := range memory {
		if last := m.store.last; last != c {
			c.previous, m.store.last = append(c.previous, last), c
		}
	}
}

// A span picks a range, which now and then is out of bounds.
type span struct{ Offset, N uint8 }

func (s span) in(length int) (offset, n int, invalid bool) {
	offset = int(s.Offset) % length
	if s.N == 0xFD {
		return offset, length - offset + 1, true
	}
	return offset, length - offset - (length-offset)*int(s.N)/0xFF, false
}

func values(seed uint32, n int) []uint32 {
	v := make([]uint32, n)
	for i := range v {
		v[i] = seed + uint32(i)*2654435761
	}
	return v
}

type target struct {
	Queue  fuzz.Ref[*queue]
	Buffer fuzz.Ref[*buffer]
	Span   span
	Async  bool
}

// start returns a plan for the range, and its cells.
func (t target) start() (p plan, offset, n int, cells []cell) {
	b := t.Buffer.Value
	p = plan{queue: t.Queue.Value, memory: []*memory{&b.memory}}
	if offset, n, p.invalid = t.Span.in(len(b.cells)); !p.invalid {
		cells = b.cells[offset:][:n]
	}
	return p, offset, n, cells
}

// either is a plan's do, for a command that has an asynchronous form.
func either(async bool, plain func(*clx.Queue) error, withEvent func(*clx.Queue) (*clx.Event, error)) func(*clx.Queue) (*clx.Event, error) {
	if async {
		return withEvent
	}
	return func(q *clx.Queue) (*clx.Event, error) { return nil, plain(q) }
}

type write struct {
	To   target
	Seed uint32
}

func (a write) plan() plan {
	p, offset, n, cells := a.To.start()
	b, src := a.To.Buffer.Value, values(a.Seed, n)
	p.blocking, p.apply = !a.To.Async, func() { copy(cells, cellsOf(src)) }
	p.do = either(a.To.Async, func(q *clx.Queue) error { return b.WriteAt(q, offset, src) },
		func(q *clx.Queue) (*clx.Event, error) { return b.WriteAsync(q, offset, src) })
	return p
}

type read struct{ From target }

func (a read) plan() plan {
	p, offset, n, cells := a.From.start()
	b, r := a.From.Buffer.Value, &reading{got: make([]uint32, n)}
	p.blocking, p.read, p.apply = !a.From.Async, r, func() { r.want = slices.Clone(cells) }
	p.do = either(a.From.Async, func(q *clx.Queue) error { return b.ReadAt(q, offset, r.got) },
		func(q *clx.Queue) (*clx.Event, error) { return b.ReadAsync(q, offset, r.got) })
	return p
}

type fill struct {
	To    target
	Value uint32
}

func (a fill) plan() plan {
	p, offset, n, cells := a.To.start()
	b, v := a.To.Buffer.Value, a.Value
	p.apply = func() { copy(cells, slices.Repeat([]cell{{value: v}}, n)) }
	p.do = either(a.To.Async, func(q *clx.Queue) error { return b.FillAt(q, offset, n, v) },
		func(q *clx.Queue) (*clx.Event, error) { return b.FillAsync(q, offset, n, v) })
	return p
}

type copyRange struct {
	To     target
	From   fuzz.Ref[*buffer]
	Offset uint8
}

func (a copyRange) plan() plan {
	p, offset, n, _ := a.To.start()
	dst, src := a.To.Buffer.Value, a.From.Value
	from := int(a.Offset) % len(src.cells)
	n = min(n, len(src.cells)-from)
	source, distance := src.cells[from:][:n], dst.base+offset-src.base-from
	p.invalid = offset+n > len(dst.cells) || dst.store == src.store && max(distance, -distance) < n
	if cells := dst.cells[offset:]; !p.invalid {
		p.apply = func() { copy(cells, source) }
	}
	p.memory = append(p.memory, &src.memory)
	p.do = either(a.To.Async, func(q *clx.Queue) error { return dst.CopyAt(q, offset, src.Buffer, from, n) },
		func(q *clx.Queue) (*clx.Event, error) { return dst.CopyAsync(q, offset, src.Buffer, from, n) })
	return p
}

type increment struct{ In target }

func (a increment) plan() plan {
	p, offset, n, cells := a.In.start()
	p.blocking = true
	p.apply = func() {
		for i := range cells {
			cells[i].value++
		}
	}
	p.do = either(false, func(q *clx.Queue) error {
		return a.In.Buffer.Value.MapAt(q, offset, n, clx.ReadWrite, func(s []uint32) error {
			for i := range s {
				s[i]++
			}
			return nil
		})
	}, nil)
	return p
}

type launch struct {
	X      target
	Y      fuzz.Ref[*buffer]
	Kernel fuzz.Ref[*kernel]
	A      uint8
}

func (a launch) plan() plan {
	p, offset, n, _ := a.X.start()
	x, y, k, factor := a.X.Buffer.Value, a.Y.Value, a.Kernel.Value, uint32(a.A)
	n = max(min(n, len(x.cells)-offset, len(y.cells)-offset), 0)
	p.memory, p.context = append(p.memory, &y.memory), k.context
	p.invalid, p.racy = false, x.store == y.store && x.base != y.base // the range has been cut to fit
	xs, ys, r := x.cells, y.cells, clx.Global(n).Offset(offset)
	p.apply = func() {
		for i := offset; i < offset+n; i++ {
			xs[i] = cell{xs[i].value*factor + ys[i].value, xs[i].unknown || ys[i].unknown}
		}
	}
	p.do = either(a.X.Async, func(q *clx.Queue) error { return q.Run(k.Kernel, r, x.Buffer, y.Buffer, factor) },
		func(q *clx.Queue) (*clx.Event, error) { return q.RunAsync(k.Kernel, r, x.Buffer, y.Buffer, factor) })
	return p
}

type mark struct{ Queue fuzz.Ref[*queue] }

func (a mark) plan() plan { return plan{queue: a.Queue.Value, do: (*clx.Queue).Mark} }

// A box picks a rectangle in a grid.
type box struct{ X, Y, Z span }

// in returns the box within a grid of the given size, and the indices of its cells.
func (b box) in(grid clx.Size) (at clx.Point, size clx.Size, indices []int, invalid bool) {
	var bad [3]bool
	at.X, size.Width, bad[0] = b.X.in(grid.Width)
	at.Y, size.Height, bad[1] = b.Y.in(grid.Height)
	at.Z, size.Depth, bad[2] = b.Z.in(cmp.Or(grid.Depth, 1))
	size = clx.Size{Width: max(size.Width, 1), Height: max(size.Height, 1), Depth: max(size.Depth, 1)}
	for i := range size.Width * size.Height * size.Depth {
		x, y, z := i%size.Width, i/size.Width%size.Height, i/size.Width/size.Height
		indices = append(indices, at.X+x+grid.Width*(at.Y+y+grid.Height*(at.Z+z)))
	}
	return at, size, indices, slices.Contains(bad[:], true)
}

// A boxCommand says what to do to a box in a buffer or an image.
type boxCommand struct {
	Queue fuzz.Ref[*queue]
	Box   box
	Kind  uint8
	Seed  uint32
}

func (a boxCommand) plan(m *memory, indices []int, write, read func(*clx.Queue, []uint32) error, fill func(*clx.Queue, uint32) error) plan {
	p, cells, data := plan{queue: a.Queue.Value, memory: []*memory{m}, blocking: true}, m.cells, values(a.Seed, len(indices))
	p.apply = func() {
		for i, at := range indices {
			cells[at] = cell{value: data[i]}
		}
	}
	switch a.Kind % 3 {
	case 0:
		p.do = either(false, func(q *clx.Queue) error { return write(q, data) }, nil)
	case 1:
		data, p.blocking = slices.Repeat(data[:1], len(data)), false
		p.do = either(false, func(q *clx.Queue) error { return fill(q, a.Seed) }, nil)
	default:
		r := &reading{got: data}
		p.read, p.do = r, either(false, func(q *clx.Queue) error { return read(q, data) }, nil)
		p.apply = func() {
			for _, at := range indices {
				r.want = append(r.want, cells[at])
			}
		}
	}
	return p
}

type bufferBox struct {
	Buffer        fuzz.Ref[*buffer]
	Do            boxCommand
	Width, Height uint8
}

func (a bufferBox) plan() plan {
	b, grid := a.Buffer.Value, clx.Size{Width: 1 + int(a.Width)%7, Height: 1 + int(a.Height)%5}
	grid.Depth = max(min(len(b.cells)/grid.Width/grid.Height, 6), 1)
	at, size, indices, _ := a.Do.Box.in(grid)
	layout := clx.Layout{Origin: at, Width: grid.Width, Height: grid.Height}
	p := a.Do.plan(&b.memory, indices,
		func(q *clx.Queue, s []uint32) error { return b.WriteRect(q, size, layout, s, clx.Layout{}) },
		func(q *clx.Queue, s []uint32) error { return b.ReadRect(q, size, layout, s, clx.Layout{}) },
		func(q *clx.Queue, v uint32) error { return b.FillRect(q, size, layout, v) })
	p.invalid = at.X+size.Width > grid.Width || at.Y+size.Height > grid.Height || slices.Max(indices) >= len(b.cells)
	return p
}

type copyBox struct {
	Queue    fuzz.Ref[*queue]
	To, From fuzz.Ref[*buffer]
	Box      box
	X, Y     uint8
}

func (a copyBox) plan() plan {
	dst, src, grid := a.To.Value, a.From.Value, clx.Size{Width: 6, Height: 4, Depth: 2}
	at, size, targets, _ := a.Box.in(grid)
	from := clx.Point{X: int(a.X) % (max(grid.Width-size.Width, 0) + 1), Y: int(a.Y) % (max(grid.Height-size.Height, 0) + 1)}
	shift := from.X + from.Y*grid.Width - targets[0]
	last := slices.Max(targets)
	p := plan{queue: a.Queue.Value, memory: []*memory{&dst.memory, &src.memory}}
	p.invalid = at.X+size.Width > grid.Width || at.Y+size.Height > grid.Height || last >= len(dst.cells) || last+shift >= len(src.cells)
	if dst.store == src.store {
		// Between different sub-buffers, clx refuses rectangles that merely interleave.
		distance := src.base + shift - dst.base
		p.invalid = p.invalid || slices.ContainsFunc(targets, func(i int) bool { return slices.Contains(targets, i+distance) }) ||
			dst.base != src.base && max(distance, -distance) <= last-targets[0]
	}
	layout := func(origin clx.Point) clx.Layout {
		return clx.Layout{Origin: origin, Width: grid.Width, Height: grid.Height}
	}
	p.do = either(false, func(q *clx.Queue) error { return dst.CopyRect(q, size, layout(at), src.Buffer, layout(from)) }, nil)
	to, source := dst.cells, src.cells
	p.apply = func() {
		for _, i := range targets {
			to[i] = source[i+shift]
		}
	}
	return p
}

type imageBox struct {
	Image fuzz.Ref[*picture]
	Do    boxCommand
}

func (a imageBox) plan() plan {
	m := a.Image.Value
	at, size, indices, invalid := a.Do.Box.in(m.Size())
	p := a.Do.plan(&m.memory, indices,
		func(q *clx.Queue, s []uint32) error { return m.WriteAt(q, at, size, s) },
		func(q *clx.Queue, s []uint32) error { return m.ReadAt(q, at, size, s) },
		func(q *clx.Queue, v uint32) error { return m.FillAt(q, at, size, v) })
	p.invalid = invalid
	return p
}

type imageCopy struct {
	Buffer  target
	Image   fuzz.Ref[*picture]
	Box     box
	ToImage bool
}

func (a imageCopy) plan() plan {
	p, offset, _, _ := a.Buffer.start()
	b, m := a.Buffer.Buffer.Value, a.Image.Value
	at, size, indices, invalid := a.Box.in(m.Size())
	packed, pixels, toImage, enqueue := b.cells[offset:], m.cells, a.ToImage, m.CopyToBuffer
	p.memory, p.invalid = append(p.memory, &m.memory), invalid || len(indices) > len(packed)
	if toImage {
		slices.Reverse(p.memory)
		enqueue = m.CopyFromBuffer
	}
	p.do = either(false, func(q *clx.Queue) error { return enqueue(q, at, size, b.Buffer, offset) }, nil)
	p.apply = func() {
		for i, at := range indices {
			if toImage {
				pixels[at] = packed[i]
			} else {
				packed[i] = pixels[at]
			}
		}
	}
	return p
}

func (r *reading) verify() error {
	if err := compare(r.got, r.want); err != nil && !r.context.murky {
		return fmt.Errorf("an asynchronous read: %w", err)
	}
	return nil
}
