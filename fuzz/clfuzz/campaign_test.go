package clfuzz_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/handle"
)

func TestOpenCL(t *testing.T) { campaign().Test(t) }
func FuzzOpenCL(f *testing.F) { campaign().Fuzz(f) }

func campaign() fuzz.Machine[*world] {
	binary() // now, while no fault is armed
	alignment()
	return fuzz.Machine[*world]{
		New: newWorld, Check: (*world).collect, End: (*world).end, Options: []fuzz.Option{clfuzz.Ledger()},
		Ops: []fuzz.Operation[*world]{
			creating(1, "open context", (*world).openContext),
			creating(2, "new queue", (*world).newQueue),
			creating(3, "new buffer", (*world).newBuffer),
			creating(4, "sub-buffer", (*world).subBuffer),
			creating(5, "new image", (*world).newImage),
			creating(6, "new program", (*world).newProgram),
			creating(7, "new kernel", (*world).newKernel),
			creating(8, "new user event", (*world).newGate),
			fuzz.Op(9, "set user event", setGate, checkSetGate),
			fuzz.Op(10, "wait", waitForEvent, checkWait),
			fuzz.Op(11, "finish", finish, checkFinish),
			plain[write](12, "write"), plain[read](13, "read"), plain[fill](14, "fill"), plain[copyRange](15, "copy"),
			plain[increment](16, "map and increment"), plain[launch](17, "launch"), plain[bufferBox](18, "rectangle"),
			plain[imageBox](19, "image region"), plain[imageCopy](20, "copy between image and buffer"),
			waiting[mark](21, "mark after"), waiting[write](22, "write after"), waiting[read](23, "read after"),
			waiting[launch](24, "launch after"), plain[copyBox](25, "copy rectangle"),
		},
	}
}

// A world is the state of one sequence.
type world struct {
	pool     *fuzz.Pool
	items    map[*contextModel]*fuzz.Item
	watched  []watched
	readings []*reading
}

// watched is a queue or a user event, whose release ends or drops commands.
type watched struct {
	item    *fuzz.Item
	matters func() bool
	release func()
}

// The values in the pool, each with its model.
type (
	device struct {
		*clx.Context
		model *contextModel
	}
	queue struct {
		*clx.Queue
		model *queueModel
	}
	buffer struct {
		*clx.Buffer[uint32]
		memory
	}
	picture struct {
		*clx.Image[uint32]
		memory
	}
	program struct {
		*clx.Program
		context *contextModel
	}
	kernel struct {
		*clx.Kernel
		context *contextModel
	}
	event struct {
		*clx.Event
		model   *command
		context *contextModel
	}
)

type memory struct {
	context *contextModel
	store   *store
	base    int
	cells   []cell // its part of the store's
	readAll func(*clx.Queue, []uint32) error
}

func newMemory(c *contextModel, data []uint32, readAll func(*clx.Queue, []uint32) error) memory {
	s := &store{cells: cellsOf(data)}
	return memory{c, s, 0, s.cells, readAll}
}

func (m *memory) verify(q *clx.Queue) error {
	got := make([]uint32, len(m.cells))
	err := m.readAll(q, got)
	if m.store.lost && (errors.Is(err, errGate) || errors.Is(err, handle.ErrClosed)) { // a loss is reported once
		err = m.readAll(q, got)
	}
	if err != nil {
		return err
	}
	return compare(got, m.cells)
}

// newWorld starts with enough for most operations to apply.
func newWorld(pool *fuzz.Pool) (*world, error) {
	w := &world{pool: pool, items: map[*contextModel]*fuzz.Item{}}
	c, err := clx.Open()
	if err != nil {
		return nil, err
	}
	in := w.addContext(c)
	p, err := c.LoadBinary(binary())
	if err != nil {
		return nil, err
	}
	from := fuzz.Ref[*program]{Value: &program{p, in.Value.model}}
	from.Item = pool.Add(from.Value, in.Item)
	return w, errors.Join(
		w.newKernel(kernelArgs{from}), w.newQueue(inContext{in}), w.newGate(inContext{in}),
		w.newBuffer(bufferArgs{In: in, N: 99, Seed: 1}), w.newImage(imageArgs{In: in, Width: 3, Height: 2, Seed: 2}))
}

// collect follows the engine's closes. Where the model depends on whether a
// forgotten value has been released, it settles that with a collection.
func (w *world) collect() error {
	w.watched = slices.DeleteFunc(w.watched, func(x watched) bool {
		if x.item.Open() {
			if !x.item.Forgotten() || !x.matters() {
				return false
			}
			handle.Collect()
		}
		x.release()
		return true
	})
	return nil
}

func (w *world) end() error {
	for _, r := range w.readings {
		if w.items[r.context].Forgotten() {
			handle.Collect() // its release waits for the reads
			break
		}
	}
	for _, r := range w.readings {
		if err := r.verify(); err != nil {
			return err
		}
	}
	return nil
}

func creating[A any](code byte, name string, create func(*world, A) error) fuzz.Operation[*world] {
	return fuzz.Op(code, name, func(w *world, a A) (fuzz.None, error) { return fuzz.None{}, create(w, a) }, nil)
}

type contextArgs struct{ Staged bool }

func (w *world) openContext(a contextArgs) error {
	var opt clx.ContextOption
	if a.Staged {
		opt = clx.Staging(64)
	}
	c, err := clx.Open(opt)
	if err == nil {
		w.addContext(c)
	}
	return err
}

func (w *world) addContext(c *clx.Context) fuzz.Ref[*device] {
	d := &device{c, new(contextModel)}
	w.items[d.model] = w.pool.Add(d)
	return fuzz.Ref[*device]{Item: w.items[d.model], Value: d}
}

type inContext struct{ In fuzz.Ref[*device] }

func (w *world) newQueue(a inContext) error {
	q, err := a.In.Value.NewQueue()
	if err == nil {
		m := &queueModel{context: a.In.Value.model}
		w.watched = append(w.watched, watched{w.pool.Add(&queue{q, m}, a.In.Item), func() bool { return false }, m.finish})
	}
	return err
}

type bufferArgs struct {
	In       fuzz.Ref[*device]
	N, Place uint8
	Large    bool // several pieces, if transfers are staged
	Seed     uint32
}

func (w *world) newBuffer(a bufferArgs) (err error) {
	n := 1 + int(a.N)
	if a.Large {
		n *= 12
	}
	var b *clx.Buffer[uint32]
	data, places := values(a.Seed, n), []clx.BufferOption{nil, clx.Pinned(), clx.HostBacked()}
	if a.Seed%4 == 0 {
		clear(data)
		b, err = clx.NewBuffer[uint32](a.In.Value.Context, n, places[a.Place%2])
	} else {
		b, err = clx.BufferFrom(a.In.Value.Context, data, places[a.Place%3])
	}
	if err == nil {
		w.pool.Add(&buffer{b, newMemory(a.In.Value.model, data, b.Read)}, a.In.Item)
	}
	return err
}

type subArgs struct {
	Of   fuzz.Ref[*buffer]
	Span span
}

func (w *world) subBuffer(a subArgs) error {
	parent := a.Of.Value
	offset, n, invalid := a.Span.in(len(parent.cells))
	if invalid || n == 0 {
		return fuzz.ErrSkip
	}
	offset -= offset % (alignment() / 4)
	b, err := parent.Sub(offset, n)
	if err == nil {
		w.pool.Add(&buffer{b, memory{parent.context, parent.store, parent.base + offset, parent.cells[offset:][:n], b.Read}}, a.Of.Item)
	}
	return err
}

type imageArgs struct {
	In                   fuzz.Ref[*device]
	Width, Height, Depth uint8
	Seed                 uint32
}

func (w *world) newImage(a imageArgs) (err error) {
	size := clx.Size{Width: 1 + int(a.Width)%9, Height: 1 + int(a.Height)%9, Depth: []int{0, 2, 5}[a.Depth%3]}
	var m *clx.Image[uint32]
	data := values(a.Seed, size.Width*size.Height*max(size.Depth, 1))
	if a.Seed%4 == 0 {
		clear(data)
		m, err = clx.NewImage[uint32](a.In.Value.Context, pixelFormat, size, clx.ReadWrite)
	} else {
		m, err = clx.ImageFrom(a.In.Value.Context, pixelFormat, size, clx.ReadWrite, data)
	}
	if err == nil {
		w.pool.Add(&picture{m, newMemory(a.In.Value.model, data, m.Read)}, a.In.Item)
	}
	return err
}

// Programs come from a binary: a build takes as long as twenty sequences, and the sweeps cover it.
func (w *world) newProgram(a inContext) error {
	p, err := a.In.Value.LoadBinary(binary())
	if err == nil {
		w.pool.Add(&program{p, a.In.Value.model}, a.In.Item)
	}
	return err
}

type kernelArgs struct{ From fuzz.Ref[*program] }

func (w *world) newKernel(a kernelArgs) error {
	k, err := a.From.Value.Kernel("blend")
	if c := a.From.Value.context; err == nil {
		w.pool.Add(&kernel{k, c}, w.items[c])
	}
	return err
}

func (w *world) newGate(a inContext) error {
	u, err := a.In.Value.NewUserEvent()
	if c, g := a.In.Value.model, new(command); err == nil {
		c.gates = append(c.gates, g)
		w.watched = append(w.watched, watched{w.pool.Add(&event{u.Event, g, c}, a.In.Item), func() bool { return g.state == held }, g.drop})
	}
	return err
}

var errGate = errors.New("the user event failed")

type setArgs struct {
	Event fuzz.Ref[*event]
	Fail  bool
}

func setGate(_ *world, a setArgs) (fuzz.None, error) {
	u := &clx.UserEvent{Event: a.Event.Value.Event}
	if a.Fail {
		return fuzz.None{}, u.Fail(errGate)
	}
	return fuzz.None{}, u.Complete()
}

func checkSetGate(_ *world, a setArgs, r fuzz.Result[fuzz.None]) error {
	e := a.Event.Value
	switch {
	case r.Closed:
	case e.model.queue != nil || e.model.state != held:
		if !errors.Is(r.Err, clx.ErrInvalid) {
			return fmt.Errorf("it is not an unset user event, but got %v", r.Err) //nolint:errorlint // it may be nil
		}
		return nil
	case a.Fail:
		e.model.drop()
	default:
		e.context.murky = e.context.murky || r.Faulted
		e.model.send()
	}
	return r.Verify()
}

type waitArgs struct {
	Event       fuzz.Ref[*event]
	Cancellable bool
}

// waitContext is done already where the model says that the wait would never end.
func waitContext(stuck, cancellable bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(background)
	if stuck {
		cancel()
	} else if !cancellable {
		return background, cancel
	}
	return ctx, cancel
}

func waitForEvent(_ *world, a waitArgs) (fuzz.None, error) {
	e := a.Event.Value
	if e.context.murky {
		return fuzz.None{}, fuzz.ErrSkip
	}
	ctx, cancel := waitContext(e.model.state == held, a.Cancellable)
	defer cancel()
	return fuzz.None{}, e.Wait(ctx)
}

func checkWait(_ *world, a waitArgs, r fuzz.Result[fuzz.None]) error {
	c := a.Event.Value.model
	if r.Err == nil && c.state == sent {
		c.state = ended
	}
	return verifyWait(r, c.state == held, c.state == dropped)
}

func verifyWait(r fuzz.Result[fuzz.None], stuck, lost bool) error {
	switch {
	case r.Closed || r.Faulted && r.Err != nil || !stuck && !lost:
		return r.Verify()
	case stuck && errors.Is(r.Err, context.Canceled), !stuck && (errors.Is(r.Err, errGate) || errors.Is(r.Err, handle.ErrClosed)):
		return nil
	}
	return fmt.Errorf("got %v, with held: %t and lost: %t", r.Err, stuck, lost) //nolint:errorlint // it may be nil
}

type finishArgs struct {
	Queue       fuzz.Ref[*queue]
	Cancellable bool
}

func finish(_ *world, a finishArgs) (fuzz.None, error) {
	q := a.Queue.Value
	if q.model.context.murky {
		return fuzz.None{}, fuzz.ErrSkip
	}
	ctx, cancel := waitContext(q.model.lastHeld() != nil, a.Cancellable)
	defer cancel()
	return fuzz.None{}, q.Wait(ctx)
}

func checkFinish(_ *world, a finishArgs, r fuzz.Result[fuzz.None]) error {
	q := a.Queue.Value.model
	stuck, lost := q.lastHeld() != nil, q.failed
	if !stuck && !r.Faulted {
		q.finish()
		q.failed = false
	}
	return verifyWait(r, stuck, lost)
}
