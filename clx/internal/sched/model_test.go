package sched_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/handle"
)

// The order of these steps shows in their result.
const source = `kernel __attribute__((reqd_work_group_size(1, 1, 1))) void advance(global uint *x, uint by) { x[0] = x[0] * 31 + by; }`

var errGate = errors.New("the user event failed")

// A world is what the workers share: the queues, and user events that other goroutines set.
type world struct {
	c      *clx.Context
	kernel *clx.Kernel
	queues [3]atomic.Pointer[clx.Queue]
	gates  [2]atomic.Pointer[gate]

	setters                   sync.WaitGroup
	checked, refused, stopped atomic.Int64
}

// A gate is a user event whose fate is chosen beforehand, so that the model knows it.
type gate struct {
	*clx.UserEvent
	opens bool
}

// A worker runs a sequence of commands on a buffer of its own. The model is the
// value that they give when run one after the other. Others' failures may cost it
// any command, but then it must get an error before it reads a value.
type worker struct {
	*world
	rand  *rand.Rand
	q     *clx.Queue // with the wait list that keeps it behind its commands on earlier queues
	moves []*clx.Event
	b     *clx.Buffer[uint32]
	want  uint32
}

type wrongValue struct{ error }

func (w *worker) compare(got uint32) error {
	for _, e := range w.moves { // commands that wait for one of these are lost with it
		if err := e.Wait(context.Background()); err != nil {
			return err
		}
	}
	if w.checked.Add(1); got != w.want {
		return wrongValue{fmt.Errorf("read %d with no error, want %d", got, w.want)}
	}
	return nil
}

func (w *worker) newGate() (*gate, error) {
	u, err := w.c.NewUserEvent()
	if err != nil {
		return nil, err
	}
	fate, delay := w.rand.IntN(16), w.rand.IntN(200)
	w.setters.Go(func() {
		for range delay {
			runtime.Gosched()
		}
		// The errors are those of the commands that are let go, which report them too.
		switch fate {
		case 0:
			_ = u.Fail(errGate)
		case 1:
			_ = u.Close()
		default:
			_ = u.Complete()
		}
	})
	return &gate{u, fate > 1}, nil
}

func (w *worker) step() error {
	v, one := w.rand.Uint32(), make([]uint32, 1)
	switch op := w.rand.IntN(40); {
	case op < 12:
		w.want = w.want*31 + v
		return w.q.Run(w.kernel, clx.Global(1), w.b, v)
	case op < 18: // behind its own gate, or another's
		slot := &w.gates[v%2]
		if op < 16 || slot.Load() == nil {
			g, err := w.newGate()
			if err != nil {
				return err
			}
			slot.Store(g)
		}
		g := slot.Load()
		if g.opens {
			w.want = w.want*31 + v
		}
		return w.q.After(g.Event).Run(w.kernel, clx.Global(1), w.b, v)
	case op < 24:
		if err := w.b.ReadAt(w.q, 0, one); err != nil {
			return err
		}
		return w.compare(one[0])
	case op < 26:
		e, err := w.b.ReadAsync(w.q, 0, one)
		if err != nil {
			return err
		}
		defer e.Close()
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if err := e.Wait(ctx); err != nil {
			return err
		}
		return w.compare(one[0])
	case op < 29:
		return w.b.MapAt(w.q, 0, 1, clx.ReadWrite, func(s []uint32) error {
			err := w.compare(s[0])
			s[0], w.want = s[0]^v, w.want^v
			return err
		})
	case op < 30:
		w.want = v
		e, err := w.b.WriteAsync(w.q, 0, []uint32{v})
		return errors.Join(err, e.Close())
	case op < 31:
		w.want = v
		return w.b.FillAt(w.q, 0, 1, v)
	case op < 34: // take the report of a failure from whoever it is meant for
		_ = w.queues[v%3].Load().Finish()
		return nil
	case op < 37: // move to another queue
		e, err := w.q.Mark()
		if err == nil {
			w.q, w.moves = w.queues[v%3].Load().After(e), append(w.moves, e)
		}
		return err
	case op < 39: // move to another buffer, and close the old one with its commands pending
		old := w.b
		defer old.Close()
		if err := w.newBuffer(); err != nil {
			return err
		}
		return w.b.CopyAt(w.q, 0, old, 0, 1)
	case v%4 == 0: // close a queue under the others' feet
		q, err := w.c.NewQueue()
		if err != nil {
			return err
		}
		return w.queues[v%3].Swap(q).Close()
	}
	return nil
}

func (w *worker) newBuffer() (err error) {
	n := 1
	if w.rand.IntN(8) == 0 && w.c.Device().Platform.Name != "Oclgrind" {
		n = 1<<18 + 1 // from the pool
	}
	w.b, err = clx.NewBuffer[uint32](w.c, n)
	return err
}

// restart follows an error.
func (w *worker) restart() error {
	w.q, w.moves, w.want = w.queues[w.rand.IntN(3)].Load(), nil, 0
	_ = w.q.Finish() // it may have been closed, or have failed
	return errors.Join(w.b.Close(), w.newBuffer())
}

func (w *worker) run(steps int) error {
	defer w.stopped.Add(1)
	err := w.restart()
	for i := 0; i < steps && err == nil; i++ {
		if err = w.step(); errors.Is(err, errGate) || errors.Is(err, handle.ErrClosed) {
			if _, wrong := errors.AsType[wrongValue](err); !wrong {
				w.refused.Add(1)
				err = w.restart()
			}
		}
	}
	return err
}

func TestGoroutinesSeeASequentialModel(t *testing.T) {
	fuzz.NoLeaks(t, clfuzz.Ledger(), fuzz.AllowCascade())
	for seed := range uint64(2) {
		w := &world{c: must(clx.Open())}
		w.kernel = must(must(w.c.Build(source)).Kernel("advance"))
		for i := range w.queues {
			w.queues[i].Store(must(w.c.NewQueue()))
		}
		errs := make([]error, 8)
		var workers sync.WaitGroup
		for i := range errs {
			workers.Go(func() { errs[i] = (&worker{world: w, rand: rand.New(rand.NewPCG(seed, uint64(i)))}).run(2000) })
		}
		if seed%2 == 1 { // close the context in mid-flight
			for w.checked.Load() < 1000 && w.stopped.Load() == 0 {
				runtime.Gosched()
			}
			if err := w.c.Close(); err != nil {
				t.Error(err)
			}
		}
		workers.Wait()
		w.setters.Wait()
		errs = slices.DeleteFunc(errs, func(err error) bool { return seed%2 == 1 && errors.Is(err, handle.ErrClosed) })
		if err := errors.Join(append(errs, w.c.Close())...); err != nil {
			t.Fatal(err)
		}
		t.Logf("%d values checked, %d sequences ended by an error", w.checked.Load(), w.refused.Load())
		if w.checked.Load() < 500 || w.refused.Load() == 0 {
			t.Error("too little was exercised")
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
