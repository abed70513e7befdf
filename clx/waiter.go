package clx

import (
	"context"
	"sync"
)

func waitFor(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A waiter runs the waits for one event or queue, which the driver cannot
// interrupt, on another goroutine. A wait that is given up keeps an OS thread in
// the driver, so they take turns, and there is a limit for the whole process.
type waiter struct {
	once sync.Once
	turn chan struct{}
}

var waitingThreads = make(chan struct{}, 1024)

// run returns the result of wait, or gives up when ctx is done.
func (w *waiter) run(ctx context.Context, wait func() error) error {
	w.once.Do(func() { w.turn = make(chan struct{}, 1) })
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var err error
	done := make(chan struct{})
	go func() {
		waitingThreads <- struct{}{}
		err = wait()
		<-waitingThreads
		<-w.turn
		close(done)
	}()
	if cancelled := waitFor(ctx, done); cancelled != nil {
		return cancelled
	}
	return err
}
