package main

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

// These are the wrappers that Go programs usually write in place of a handle.
// Each does only what its case needs, so each is as fast as its idiom allows.

// A finalized resource is released once, by Close or by the collector.
type finalized struct {
	value   int
	release func(int) error
	closed  atomic.Bool
}

func newFinalized(value int, release func(int) error) *finalized {
	f := &finalized{value: value, release: release}
	runtime.SetFinalizer(f, (*finalized).Close)
	return f
}

func (f *finalized) Close() error {
	if f.closed.Swap(true) {
		return nil
	}
	runtime.SetFinalizer(f, nil)
	return f.release(f.value)
}

// A cleaned resource is a finalized one that uses runtime.AddCleanup.
type cleaned struct {
	value   int
	release func(int) error
	closed  atomic.Bool
	cleanup runtime.Cleanup
}

func newCleaned(value int, release func(int) error) *cleaned {
	c := &cleaned{value: value, release: release}
	c.cleanup = runtime.AddCleanup(c, func(value int) { check(release(value)) }, value)
	return c
}

func (c *cleaned) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.cleanup.Stop()
	return c.release(c.value)
}

// A locked resource cannot be closed while it is in use.
type locked struct {
	mu     sync.RWMutex
	value  int
	closed bool
}

func (l *locked) use(f func(int) error) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.closed {
		return os.ErrClosed
	}
	return f(l.value)
}

// A family is a parent that closes its children, as sql.DB does.
type family struct {
	mu       sync.Mutex
	children map[*finalized]struct{}
}

func newFamily() *family { return &family{children: map[*finalized]struct{}{}} }

func (f *family) add(child *finalized) *finalized {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.children[child] = struct{}{}
	return child
}

func (f *family) closeChild(child *finalized) error {
	f.mu.Lock()
	delete(f.children, child)
	f.mu.Unlock()
	return child.Close()
}

func (f *family) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for child := range f.children {
		err = errors.Join(err, child.Close())
	}
	return err
}

// A lockedThread runs functions on one OS thread.
type lockedThread struct {
	calls   chan func() error
	results chan error
}

func newLockedThread() lockedThread {
	t := lockedThread{make(chan func() error), make(chan error)}
	go func() {
		runtime.LockOSThread()
		for f := range t.calls {
			t.results <- f()
		}
	}()
	return t
}

func (t lockedThread) do(f func() error) error {
	t.calls <- f
	return <-t.results
}

func (t lockedThread) stop() { close(t.calls) }
