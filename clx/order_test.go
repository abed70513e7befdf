package clx_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
)

func TestReadNeverOvertakesCommandsThatAreBeingLetGo(t *testing.T) {
	c, q := open(t)
	k, x, y := kernel(c, "axpy"), must(clx.BufferFrom(c, []float32{1})), must(clx.NewBuffer[float32](c, 1))
	others := make([]*clx.Queue, 8)
	for i := range others {
		others[i] = must(c.NewQueue())
	}
	for round := range 1500 {
		gate, completed := must(c.NewUserEvent()), make(chan error)
		check(t, q.After(gate.Event).Run(k, clx.Global(1), 1, x, y, 1))
		for _, other := range others {
			check(t, must(other.After(gate.Event).Mark()).Close())
		}
		check(t, q.Run(k, clx.Global(1), 1, x, y, 1))
		go func() { completed <- gate.Complete() }()
		for range round % 50 {
			runtime.Gosched()
		}
		if got := read(q, y)[0]; got != float32(2*round+2) {
			t.Fatalf("round %d read %v", round, got)
		}
		check(t, errors.Join(<-completed, gate.Close()))
	}
}

func TestLossIsReportedEvenIfAnotherGoroutineTookTheFinish(t *testing.T) {
	c, q := open(t)
	k, ones, size := kernel(c, "axpy"), must(clx.BufferFrom(c, []float32{1, 1})), clx.Size{Width: 2, Height: 1}
	image := must(clx.NewImage[float32](c, gray, size, clx.ReadWrite))
	mine, theirs, got := must(clx.NewBuffer[float32](c, 2)), must(clx.NewBuffer[float32](c, 2)), make([]float32, 2)
	lose := func(enqueue func() error) {
		t.Helper()
		gate := must(c.NewUserEvent())
		check(t, errors.Join(theirs.Fill(q.After(gate.Event), 5), enqueue(), gate.Fail(errCause)))
		wantErr(t, q.Finish(), errCause)
		wantSlice(t, read(q, theirs), 0, 0) // its caller gave the wait list, and so knows
	}
	launch := func() error { return q.Run(k, clx.Global(2), 1, ones, mine, 2) }
	for _, use := range []func() error{
		func() error { return mine.Read(q, got) },
		func() error { return mine.ReadAt(must(c.NewQueue()), 1, got[:1]) },
		func() error { return mine.Map(q, clx.ReadOnly, nil) },
		func() error { return theirs.Copy(q, must(mine.Sub(0, 2))) },
		launch,
	} {
		lose(launch)
		wantSlice(t, read(q, ones), 1, 1)
		wantErr(t, use(), errCause, "never ran")
		wantSlice(t, read(q, mine), 0, 0)
	}

	lose(launch)
	check(t, mine.FillAt(q, 0, 1, 3))
	wantErr(t, mine.Read(q, got), errCause)
	lose(launch)
	check(t, mine.Fill(q, 3))
	wantSlice(t, read(q, mine), 3, 3)
	lose(func() error { return image.Fill(q, 1) })
	wantErr(t, image.Read(q, got), errCause)
}

func TestWaitingGoroutinesHoldNoThreads(t *testing.T) {
	c, q := open(t)
	waiters := 10_000
	if simulated(c) {
		waiters = 300
	}
	b, queues := must(clx.BufferFrom(c, []int32{7})), make([]*clx.Queue, 200)
	if onDriver(c, "rusticl") { // each of its queues is a thread
		queues = queues[:40]
	}
	for i := range queues {
		queues[i] = must(c.NewQueue())
	}
	threads := pprof.Lookup("threadcreate").Count()
	running, release := stall(t, c, q)
	waits := []func(int) error{
		func(int) error { return b.Read(q, make([]int32, 1)) },
		func(int) error { return q.Finish() },
		func(int) error { return running.Wait(context.Background()) },
		func(int) error { return running.Wait(t.Context()) },
		func(i int) error { return queues[i%len(queues)].After(running).Finish() },
	}
	var started, ended sync.WaitGroup
	for i := range waiters {
		started.Add(1)
		ended.Go(func() {
			started.Done()
			if err := waits[i%len(waits)](i / len(waits)); err != nil || !must(running.Done()) {
				t.Errorf("a wait ended early, with %v", err)
			}
		})
	}
	started.Wait()
	// A wrong wait takes its threads only as the goroutines get to run.
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for began, calm := time.Now(), 0; calm < 10 && time.Since(began) < 5*time.Second; time.Sleep(10 * time.Millisecond) {
		if metrics.Read(runnable); runnable[0].Value.Uint64() < 10 {
			calm++
		}
	}
	release()
	ended.Wait()
	if more := pprof.Lookup("threadcreate").Count() - threads; more > 64+runtime.GOMAXPROCS(0) {
		t.Errorf("%d waiters took %d threads", waiters, more)
	}
}

func TestEveryCloseWaitsForWorkInFlight(t *testing.T) {
	for _, closeQueue := range []bool{false, true} {
		c, q := open(t)
		b, got, closer := must(clx.BufferFrom(c, ramp(4))), make([]int32, 4), c.Close
		if closeQueue {
			closer = q.Close
		}
		slow(c, q)
		must(b.ReadAsync(q, 0, got))
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				if err := closer(); err != nil {
					t.Error(err)
				}
				wantSlice(t, got, ramp(4)...)
			})
		}
		wg.Wait()
	}
}

func TestBlockingWriteHasEndedForEveryQueue(t *testing.T) {
	c, q := open(t)
	other, b, one := must(c.NewQueue()), must(clx.NewBuffer[int32](c, 1)), clx.Size{Width: 1, Height: 1}
	m := must(clx.NewImage[float32](c, gray, one, clx.ReadWrite))
	slow(c, q)
	check(t, b.Write(q, []int32{1}))
	wantSlice(t, read(other, b), 1)
	slow(c, q)
	check(t, b.WriteRect(q, one, clx.Layout{}, []int32{2}, clx.Layout{}))
	wantSlice(t, read(other, b), 2)
	slow(c, q)
	check(t, m.Write(q, []float32{3}))
	wantSlice(t, pixels(other, m, 1), 3)
	running := slow(c, q)
	if check(t, errors.Join(q.Flush(), q.Finish())); !must(running.Done()) {
		t.Error("Finish returned early after a Flush")
	}
}

func TestHeldCopyOfASubBufferOutlivesItsParent(t *testing.T) {
	c, q := open(t)
	step, gate := c.Device().Alignment/4, must(c.NewUserEvent())
	whole, dst := must(clx.BufferFrom(c, ramp(step+4))), must(clx.NewBuffer[int32](c, 4))
	check(t, dst.CopyRect(q.After(gate.Event), clx.Size{Width: 2, Height: 2}, clx.Layout{}, must(whole.Sub(step, 4)), clx.Layout{}))
	check(t, errors.Join(whole.Close(), gate.Complete()))
	wantSlice(t, read(q, dst), ramp(step + 4)[step:]...)
}

func TestStagedTransferIsOneCommand(t *testing.T) {
	c, q := open(t, clx.Staging(16<<10))
	b := must(clx.NewBuffer[int32](c, 16<<10))
	var wg sync.WaitGroup
	for g := range int32(3) {
		wg.Go(func() {
			for range 30 {
				err := b.Fill(q, -g)
				if g > 0 {
					err = b.Write(q, slices.Repeat([]int32{g}, b.Len()))
				}
				if got := read(q, b); err != nil || slices.Min(got) != slices.Max(got) {
					t.Errorf("read values from %d to %d, with %v", slices.Min(got), slices.Max(got), err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestWaitsWorkInSynctestBubbles(t *testing.T) {
	c, q := open(t)
	b := must(clx.NewBuffer[int32](c, 1))
	outside := must(c.NewUserEvent())
	for range 2 {
		running := slow(c, q)
		synctest.Test(t, func(t *testing.T) {
			// The clock stands still while the device works.
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			check(t, errors.Join(running.Wait(ctx), q.Wait(ctx)))

			// It moves while all wait for a user event.
			gate := must(c.NewUserEvent())
			time.AfterFunc(time.Second, func() { check(t, gate.Complete()) })
			check(t, b.Fill(q.After(gate.Event), 7))
			wantSlice(t, read(q, b), 7)
			wantErr(t, outside.Wait(ctx), context.DeadlineExceeded)
			must(c.NewUserEvent()) // for the context to close, outside
		})
	}
	running, release := stall(t, c, q)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := running.Wait(ctx); answersWhileBusy(c) {
			wantErr(t, err, context.Canceled)
		}
		release()
	})
	check(t, outside.Close())
	wantErr(t, outside.Wait(t.Context()), handle.ErrClosed)
}

func TestOneEventIsAwaitedInsideAndOutsideABubble(t *testing.T) {
	c, q := open(t)
	running, release := stall(t, c, q)
	var outside sync.WaitGroup
	outside.Go(func() {
		time.Sleep(50 * time.Millisecond) // so that the bubble waits first
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		if err := running.Wait(ctx); err != nil {
			wantErr(t, err, context.DeadlineExceeded)
		}
		release()
	})
	synctest.Test(t, func(t *testing.T) { check(t, running.Wait(t.Context())) })
	outside.Wait()
}
