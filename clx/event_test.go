package clx_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

var errCause = errors.New("the cause")

func TestWaitListsOrderQueues(t *testing.T) {
	c, first := open(t)
	second, a, b := must(c.NewQueue()), must(clx.NewBuffer[int32](c, 4)), must(clx.NewBuffer[int32](c, 4))
	slow(c, first)
	written := must(a.WriteAsync(first, 0, ramp(4)))
	copied := must(b.CopyAsync(second.After(written), 0, a, 0, 4))
	check(t, written.Close())
	wantSlice(t, read(must(c.NewQueue()).After(copied), b), ramp(4)...)
}

func TestUserEventHoldsCommandsBack(t *testing.T) {
	c, q := open(t)
	other, k, gate := must(c.NewQueue()), kernel(c, "axpy"), must(c.NewUserEvent())
	x, y, got := must(clx.NewBuffer[float32](c, 4)), must(clx.NewBuffer[float32](c, 4)), make([]float32, 4)
	must(x.WriteAsync(q.After(gate.Event), 0, []float32{1, 2, 3, 4}))
	check(t, q.Run(k, clx.Global(4), 1, x, y, 4))
	ran := must(q.RunAsync(k, clx.Global(4), 10, x, y, 4))
	done := must(y.ReadAsync(other.After(ran), 0, got))
	wantSlice(t, read(must(c.NewQueue()), y), 0, 0, 0, 0)
	if must(done.Done()) || must(gate.Done()) {
		t.Error("done before the gate opened")
	}
	check(t, errors.Join(k.Close(), x.Close(), y.Close(), ran.Close(), gate.Complete(), done.Wait(t.Context())))
	wantSlice(t, got, 11, 22, 33, 44)
	wantErr(t, gate.Fail(nil), clx.ErrInvalid, "already set")
}

func TestBlockingCallWaitsForAUserEvent(t *testing.T) {
	c, q := open(t)
	b, gate := must(clx.NewBuffer[int32](c, 2)), must(c.NewUserEvent())
	check(t, b.Fill(q.After(gate.Event), 7))
	completed := make(chan error)
	time.AfterFunc(10*time.Millisecond, func() { completed <- gate.Complete() })
	wantSlice(t, read(q, b), 7, 7)
	check(t, <-completed)
}

func TestFailedEventFailsATransferAndUnpinsItsMemory(t *testing.T) {
	c, q := open(t)
	b, gate := must(clx.BufferFrom(c, ramp(1024))), must(c.NewUserEvent())
	src := make([]int32, 1024)
	alive := weak.Make(&src[0])
	e := must(b.WriteAsync(q.After(gate.Event), 0, src))
	behind := must(b.FillAsync(q, 0, 1, -1))
	check(t, gate.Fail(errCause))
	wantErr(t, e.Wait(t.Context()), errCause)
	wantErr(t, behind.Wait(context.Background()), errCause)
	eventually(t, "the slice is collected", func() bool { return alive.Value() == nil })

	wantErr(t, b.Read(q, ramp(1024)), errCause, "earlier command")
	wantErr(t, q.Finish(), errCause)
	wantErr(t, b.Fill(q.After(gate.Event), 0), errCause) // where PoCL would hang
	wantErr(t, b.Write(q.After(e), ramp(1024)), errCause)
	wantErr(t, q.After(e).Finish(), errCause)
	check(t, q.Finish())
	wantSlice(t, read(q, b), ramp(1024)...)
}

func TestClosingFailsWhatWaitsForAnUnsetEvent(t *testing.T) {
	for name, closer := range map[string]func(*clx.Context, *clx.UserEvent) error{
		"context": func(c *clx.Context, _ *clx.UserEvent) error { return c.Close() },
		"event":   func(_ *clx.Context, u *clx.UserEvent) error { return u.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := open(t)
			gate := must(c.NewUserEvent())
			q, b := must(c.NewQueue()), must(clx.NewBuffer[int32](c, 1))
			e := must(b.FillAsync(q.After(gate.Event), 0, 1, 1))
			errs := make(chan error)
			go func() { errs <- b.Read(q.After(e), ramp(1)) }()
			go func() { errs <- e.Wait(context.Background()) }()
			go func() { errs <- gate.Wait(context.Background()) }()
			go func() { errs <- q.Finish() }()
			time.Sleep(10 * time.Millisecond)
			check(t, closer(c, gate))
			for range 4 {
				wantErr(t, <-errs, handle.ErrClosed)
			}
		})
	}
}

func TestHeldCommandsOutliveTheirQueue(t *testing.T) {
	c, q := openForgetful(t)
	b, gate, got := must(clx.BufferFrom(c, ramp(4))), must(c.NewUserEvent()), make([]int32, 4)
	filled := must(b.FillAsync(q.After(gate.Event), 0, 1, 9))
	e := must(b.ReadAsync(must(c.NewQueue()).After(filled), 0, got))
	check(t, q.Close())
	handle.Collect() // takes the other queue
	check(t, errors.Join(gate.Complete(), e.Wait(t.Context())))
	wantSlice(t, got, 9, 1, 2, 3)
}

func TestWaitsGiveUpWithTheirContext(t *testing.T) {
	c, q := open(t)
	giveUp := func(wait func(context.Context) error) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Microsecond)
		defer cancel()
		wantErr(t, wait(ctx), context.DeadlineExceeded)
	}
	running, release := stall(t, c, q)
	if answersWhileBusy(c) {
		threads := pprof.Lookup("threadcreate").Count()
		for range 20 {
			giveUp(running.Wait)
			giveUp(q.Wait)
		}
		if more := pprof.Lookup("threadcreate").Count() - threads; more > 10 {
			t.Errorf("abandoned waits took %d threads", more)
		}
	}
	gate := must(c.NewUserEvent())
	held := must(q.After(gate.Event).Mark())
	giveUp(held.Wait)
	giveUp(q.Wait)
	release()
	check(t, errors.Join(gate.Complete(), running.Wait(t.Context()), held.Wait(t.Context()), q.Wait(t.Context())))
}

func TestQueueCloseWaitsAfterAWaitWasGivenUp(t *testing.T) {
	c, q := open(t)
	b, got := must(clx.BufferFrom(c, []int32{7})), make([]int32, 1)
	slow(c, q)
	must(b.ReadAsync(q, 0, got))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := q.Wait(ctx); err != nil {
		wantErr(t, err, context.DeadlineExceeded)
	}
	check(t, q.Close())
	wantSlice(t, got, 7)
}

func TestCommandsCannotPileUpBehindASlowOne(t *testing.T) {
	c, q := open(t)
	if simulated(c) {
		return // it runs each command as it is enqueued
	}
	odd := must(clx.NewBuffer[[3]float32](c, 6000))
	layers := must(clx.NewImageArray[float32](c, gray, clx.Size{Width: 1, Height: 1, Depth: 64}, clx.ReadWrite))
	for name, enqueue := range map[string]func() error{ // each keeps 64 KiB or more until it has run
		"Fill":       func() error { return odd.Fill(q, [3]float32{1, 2, 3}) },
		"FillAsync":  func() error { return must(odd.FillAsync(q, 0, 6000, [3]float32{1, 2, 3})).Close() },
		"WriteAsync": func() error { return must(odd.WriteAsync(q, 0, make([][3]float32, 6000))).Close() },
		"Image.Fill": func() error { return layers.Fill(q, 1) },
	} {
		running := slow(c, q)
		for range 600 {
			check(t, enqueue())
		}
		if !must(running.Done()) {
			t.Errorf("%s: all were enqueued at once", name)
		}
		check(t, q.Finish())
	}
}

func TestCallerThatKeepsUpIsNotMadeToWait(t *testing.T) {
	c, q := open(t)
	if !answersWhileBusy(c) {
		return
	}
	large := make([]byte, 1<<20)
	b := must(clx.BufferFrom(c, large))
	for range 200 {
		check(t, must(b.WriteAsync(q, 0, large)).Wait(t.Context()))
	}
	running, release := stall(t, c, q)
	defer release()
	for range 100 {
		must(b.WriteAsync(q, 0, large))
	}
	if must(running.Done()) {
		t.Error("a write waited for the queue")
	}
}

func TestWaitForASetUserEventIgnoresTheContext(t *testing.T) {
	c, _ := open(t)
	gate := must(c.NewUserEvent())
	check(t, gate.Complete())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, gate.Wait(ctx))
}

func TestSliceStaysPinnedWhenItsEventIsGone(t *testing.T) {
	c, q := openForgetful(t)
	b := must(clx.BufferFrom(c, ramp(1024)))
	dst, atCollection := new([1024]int32), make(chan [1024]int32, 1)
	runtime.SetFinalizer(dst, func(dst *[1024]int32) { atCollection <- *dst })
	_, release := stall(t, c, q)
	check(t, must(b.ReadAsync(q, 0, dst[:])).Close())
	must(b.WriteAsync(q, 0, slices.Repeat([]int32{7}, 1024)))
	handle.Collect()
	for range 100 {
		runtime.KeepAlive(ramp(1024)) // would take the place of a collected slice
	}
	release()
	check(t, q.Finish())
	wantSlice(t, read(q, b), slices.Repeat([]int32{7}, 1024)...)
	eventually(t, "the slice is collected", func() bool { return len(atCollection) > 0 })
	if got := <-atCollection; !slices.Equal(got[:], ramp(1024)) {
		t.Error("the slice was collected before the driver had filled it")
	}
}

func TestManyFillsLeaveNoEvents(t *testing.T) {
	c, q := open(t)
	b := must(clx.NewBuffer[int32](c, 4))
	references := func() (n int) { // an event counts on its queue
		for _, count := range must(cl.TakeCensus()).References {
			n += count
		}
		return n
	}
	handles, before := len(handle.Live()), references()
	fills := int32(100_000)
	if simulated(c) {
		fills = 1000
	}
	for i := range fills {
		check(t, b.Fill(q, i))
	}
	if n := len(handle.Live()); n != handles {
		t.Errorf("%d handles, from %d", n, handles)
	}
	wantSlice(t, read(q, b), fills-1, fills-1, fills-1, fills-1)
	eventually(t, "the driver has no events", func() bool { return references() <= before })
}

func TestProfiling(t *testing.T) {
	c, plain := open(t)
	began := time.Now()
	p, err := slow(c, must(c.NewQueue(clx.Profiling()))).Profile()
	if !keepsTimes(c) {
		wantErr(t, err, errors.ErrUnsupported, "does not time")
	} else if check(t, err); p.Queued > p.Started || p.Duration() < time.Millisecond || p.Duration() > time.Since(began) {
		t.Errorf("got %+v", p)
	}
	wantErr(t, errOf(must(plain.Mark()).Profile()), nil, "PROFILING_INFO_NOT_AVAILABLE", "clx.Profiling()")
}
