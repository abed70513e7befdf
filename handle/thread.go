package handle

import "context"

// A Thread is one locked OS thread, for libraries whose objects belong to the
// thread that made them, such as CUDA and OpenGL contexts. [NewOn] makes
// handles that are created, used and released there, by the backstop too.
//
// A Thread runs one function at a time, and may be used from any number of
// goroutines. Calls nest: on the thread itself they run at once. If a function
// panics or calls runtime.Goexit, as t.Fatal does, that continues in the caller.
// After a Goexit, what the function referred to stays reachable until the Thread
// is closed. Two Threads that call each other can deadlock, as two mutexes can.
//
// The thread is outside any bubble of testing/synctest, so the functions that
// it runs must not use a bubble's channels or timers.
type Thread struct {
	owned *Owned[*worker]
}

// NewThread starts a Thread.
func NewThread() *Thread {
	return &Thread{Own(startWorker(), (*worker).stop)}
}

func (t *Thread) handle() *Owned[*worker] {
	if t == nil {
		return nil
	}
	return t.owned
}

func (t *Thread) owner() owner { return t.handle() }

// Do runs f on the thread, and returns its error or [ErrClosed].
func (t *Thread) Do(f func() error) error {
	return t.handle().Use(func(w *worker) error { return w.do(w.uses, f) })
}

// Close closes the handles made on t. The OS thread exits after their releases.
func (t *Thread) Close() error { return t.handle().Close() }

// Wait is [Owned.Wait]: it returns once all that was made on t is released.
func (t *Thread) Wait(ctx context.Context) error { return t.handle().Wait(ctx) }

// A Bound is an [Owned] whose value is only ever touched on one [Thread].
//
// It is a separate type so that Owned.Use stays free of allocations: a callback
// that may be sent to another goroutine has to be on the heap.
type Bound[T any] struct {
	owned  *Owned[T]
	worker *worker
}

// NewOn is [New] for a value that belongs to t. The handle is a child of t.
// Both create and release run on t, and the caller waits for its turn there.
func NewOn[T any](t *Thread, create func() (T, error), release func(T) error, opts ...Option) (*Bound[T], error) {
	mustRelease(release)
	return Get(t.handle(), func(w *worker) (*Bound[T], error) {
		h, err := New(
			func() (v T, err error) {
				err = w.do(w.uses, func() (err error) { v, err = create(); return err })
				return v, err
			},
			func(v T) error { return w.do(w.releases, func() error { return release(v) }) },
			append([]Option{Parent(t), {thread: w}}, opts...)...)
		if err != nil {
			return nil, err
		}
		return &Bound[T]{h, w}, nil
	})
}

func (b *Bound[T]) handle() *Owned[T] {
	if b == nil {
		return nil
	}
	return b.owned
}

func (b *Bound[T]) owner() owner { return b.handle() }

// Use is [Owned.Use], with f run on the handle's thread.
func (b *Bound[T]) Use(f func(T) error) error {
	return b.handle().Use(func(v T) error {
		return b.worker.do(b.worker.uses, func() error { return f(v) })
	})
}

// Close is [Owned.Close], with the release run on the handle's thread.
func (b *Bound[T]) Close() error { return b.handle().Close() }

// Wait is [Owned.Wait].
func (b *Bound[T]) Wait(ctx context.Context) error { return b.handle().Wait(ctx) }

// Detach is [Owned.Detach].
func (b *Bound[T]) Detach() (T, error) { return b.handle().Detach() }
