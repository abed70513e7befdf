package clx_test

import (
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/handle"
)

// A kit has one of everything.
type kit struct {
	c       *clx.Context
	q       *clx.Queue
	program *clx.Program
	unit    *clx.Unit
	kernel  *clx.Kernel
	buffer  *clx.Buffer[float32]
	image   *clx.Image[float32]
	sampler *clx.Sampler
	event   *clx.Event
	user    *clx.UserEvent
}

func newKit(c *clx.Context) kit {
	k := kit{c: c, q: must(c.NewQueue()), program: must(c.Build(kernelSource)), unit: must(c.Compile("void f(void) {}"))}
	k.kernel, k.buffer = must(k.program.Kernel("axpy")), must(clx.NewBuffer[float32](c, 4))
	k.image = must(clx.NewImage[float32](c, gray, clx.Size{Width: 2, Height: 2}, clx.ReadWrite))
	k.sampler, k.event, k.user = must(c.NewSampler(clx.Sampling{})), must(k.q.Mark()), must(c.NewUserEvent())
	return k
}

func (k kit) useAll() []error {
	data, size := make([]float32, 4), clx.Size{Width: 2, Height: 2}
	return []error{
		errOf(k.c.NewQueue()), errOf(k.c.Build(kernelSource)), errOf(k.c.Compile(kernelSource)),
		errOf(k.c.Link([]*clx.Unit{k.unit})), errOf(k.c.LoadBinary(nil)), errOf(k.c.NewUserEvent()),
		errOf(k.c.NewSampler(clx.Sampling{})), errOf(k.c.ImageFormats(2, clx.ReadOnly)),
		errOf(clx.NewBuffer[byte](k.c, 1)), errOf(clx.NewImage[float32](k.c, gray, size, clx.ReadOnly)),
		k.q.Finish(), k.q.Flush(), errOf(k.q.Mark()), k.q.After(k.event).Finish(),
		k.q.Run(k.kernel, clx.Global(4), 1, k.buffer, k.buffer, 4),
		errOf(k.program.Kernel("axpy")), errOf(k.program.Kernels()), errOf(k.program.Binary()),
		errOf(k.program.Log()), errOf(k.unit.Log()),
		k.buffer.Read(k.q, data), k.buffer.Write(k.q, data), k.buffer.Fill(k.q, 0), k.buffer.Copy(k.q, k.buffer),
		k.buffer.FillRect(k.q, size, clx.Layout{}, 0), k.buffer.CopyRect(k.q, size, clx.Layout{}, k.buffer, clx.Layout{}),
		k.buffer.Map(k.q, clx.ReadOnly, nil), errOf(k.buffer.Sub(0, 1)),
		k.image.Read(k.q, data), k.image.Fill(k.q, 0), k.image.CopyToBuffer(k.q, clx.Point{}, size, k.buffer, 0),
		k.event.Wait(context.Background()), errOf(k.event.Done()), errOf(k.event.Profile()), k.user.Complete(), k.user.Fail(nil),
		k.c.WithPointer(nil), k.q.WithPointer(nil), k.program.WithPointer(nil), k.kernel.WithPointer(nil), k.buffer.WithPointer(nil),
		k.image.WithPointer(nil), k.sampler.WithPointer(nil), k.event.WithPointer(nil),
		k.user.Wait(context.Background()), errOf(k.user.Done()), errOf(k.user.Profile()), k.user.WithPointer(nil),
	}
}

func TestClosedAndNilThingsGiveErrClosed(t *testing.T) {
	c, _ := open(t)
	closed := newKit(c)
	check(t, c.Close())
	for _, k := range []kit{closed, {}} {
		for _, err := range k.useAll() {
			wantErr(t, err, handle.ErrClosed)
		}
		for _, closer := range []io.Closer{k.c, k.q, k.program, k.unit, k.kernel, k.buffer, k.image, k.sampler, k.event, k.user} {
			check(t, closer.Close())
		}
	}
}

func TestObjectsOfAnotherContextAreRefused(t *testing.T) {
	c, _ := open(t)
	d, q := open(t)
	k := newKit(c)
	mine := must(clx.NewBuffer[float32](d, 4))
	for _, err := range []error{
		k.buffer.Fill(q, 0), k.image.Fill(q, 0), mine.Copy(q, k.buffer), mine.Fill(q.After(k.event), 0),
		q.Run(k.kernel, clx.Global(4), 1, mine, mine, 4), k.q.Run(k.kernel, clx.Global(4), 1, k.buffer, mine, 4),
		errOf(d.Link([]*clx.Unit{k.unit})),
	} {
		wantErr(t, err, clx.ErrInvalid, "another context")
	}
}

func TestAskingForTooMuchIsAnError(t *testing.T) {
	c, _ := open(t)
	d := c.Device()
	if limit := c.Budget().Limit(); limit <= 0 || limit >= d.GlobalMemory {
		t.Errorf("the default budget is %d of %d", limit, d.GlobalMemory)
	}
	wantErr(t, errOf(clx.NewBuffer[byte](c, int(d.MaxAllocation)+1)), handle.ErrOverBudget)
	wantErr(t, errOf(clx.NewBuffer[float64](c, math.MaxInt/4)), handle.ErrOverBudget)
	wantErr(t, errOf(clx.NewImage[byte](c, clx.Format{Order: clx.RGBA, Type: clx.Float32}, d.MaxImage3D, clx.ReadOnly)), handle.ErrOverBudget)

	c, _ = open(t, clx.Budget(handle.NewBudget(1000)))
	b := must(clx.NewBuffer[byte](c, 600))
	wantErr(t, errOf(clx.NewBuffer[byte](c, 600)), handle.ErrOverBudget)
	check(t, b.Close())
	must(clx.NewBuffer[byte](c, 1000))
}

func TestMemoryOfEnqueuedWorkCountsUntilItEnds(t *testing.T) {
	c, q := open(t, clx.Budget(handle.NewBudget(1000)))
	slow(c, q)
	b := must(clx.NewBuffer[byte](c, 600))
	filled := must(b.FillAsync(q, 0, 600, 1))
	check(t, b.Close())
	must(clx.NewBuffer[byte](c, 600))
	if !must(filled.Done()) {
		t.Error("the budget was given out twice")
	}
}

func TestMemoryOfHeldCommandsCountsUntilTheyEnd(t *testing.T) {
	c, q := open(t, clx.Budget(handle.NewBudget(1000)))
	gate, b := must(c.NewUserEvent()), must(clx.NewBuffer[byte](c, 600))
	check(t, errors.Join(must(b.Sub(0, 1)).Fill(q.After(gate.Event), 1), b.Fill(q, 2), b.Close()))
	for range 2 {
		wantErr(t, errOf(clx.NewBuffer[byte](c, 600)), handle.ErrOverBudget, "user event")
		check(t, must(clx.NewBuffer[byte](c, 400)).Close())
	}
	check(t, gate.Complete())
	must(clx.NewBuffer[byte](c, 1000))
}

func TestForgottenBuffersDoNotPileUp(t *testing.T) {
	c, _ := openForgetful(t, clx.Budget(handle.NewBudget(8<<10)))
	for range 64 {
		must(clx.NewBuffer[byte](c, 1<<10))
	}

	if simulated(c) {
		return // it shadows every byte, and is too slow for what follows
	}
	// Nor do they wait for a large budget to run out. The memory is never touched.
	c, _ = openForgetful(t, clx.Budget(handle.NewBudget(1<<40)))
	backing := make([]byte, 32<<20)
	for range 100 {
		must(clx.BufferFrom(c, backing, clx.HostBacked()))
	}
	if used := c.Budget().Used(); used > 2<<30 {
		t.Errorf("%d MiB of forgotten buffers", used>>20)
	}
}

func TestForgottenContextIsCollected(t *testing.T) {
	defer handle.OnLeak(nil)()
	defer handle.TrackOrigins()()
	balanced := clfuzz.Ledger()()
	func() {
		k := newKit(must(clx.Open(clx.Staging(1))))
		check(t, k.q.After(k.user.Event).Run(k.kernel, clx.Global(4), 1, k.buffer, k.buffer, 4))
		must(k.buffer.ReadAsync(k.q, 0, make([]float32, 4)))
	}()
	handle.Collect()
	if live := handle.Live(); len(live) > 0 {
		t.Errorf("still there: %v", live)
	}
	check(t, balanced())
}

func TestCloseWaitsForWorkInFlight(t *testing.T) {
	c, q := open(t)
	got := make([]int32, 4)
	slow(c, q)
	must(must(clx.BufferFrom(c, ramp(4))).ReadAsync(q, 0, got))
	check(t, c.Close())
	wantSlice(t, got, ramp(4)...)
}

func TestCloseWhileGoroutinesWork(t *testing.T) {
	c, q := open(t)
	k := kernel(c, "axpy")
	round := func() error {
		b, err := clx.NewBuffer[float32](c, 4)
		if err != nil {
			return err
		}
		defer b.Close()
		gate, err := c.NewUserEvent()
		if err != nil {
			return err
		}
		defer gate.Close()
		data := make([]float32, 4)
		return errors.Join(q.After(gate.Event).Run(k, clx.Global(4), 1, b, b, 4), gate.Complete(), b.Read(q, data))
	}
	var started, ended sync.WaitGroup
	for range 4 {
		started.Add(1)
		ended.Go(func() {
			for i := 0; ; i++ {
				if i == 50 {
					started.Done()
				}
				if err := round(); err != nil {
					if i < 50 || !errors.Is(err, handle.ErrClosed) {
						panic(err)
					}
					return
				}
			}
		})
	}
	started.Wait()
	check(t, c.Close())
	ended.Wait()
}
