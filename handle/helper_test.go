package handle_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/safehandle/safehandle/handle"
)

type owned = handle.Owned[string]

var errBoom = errors.New("boom")

func nop[T any](T) error { return nil }

// A journal records releases, and reports, in order.
type journal struct {
	t  *testing.T
	mu sync.Mutex

	released []string
	reports  []handle.Leak
}

func newJournal(t *testing.T) *journal {
	j := &journal{t: t}
	t.Cleanup(handle.OnLeak(func(l handle.Leak) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.reports = append(j.reports, l)
	}))
	return j
}

func (j *journal) release(name string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.released = append(j.released, name)
	return nil
}

func (j *journal) open(name string, parents ...handle.Handle) *owned {
	j.t.Helper()
	return j.openWith(name, func() error { return nil }, parents...)
}

// openWith makes a handle whose release is recorded and then does more.
func (j *journal) openWith(name string, more func() error, parents ...handle.Handle) *owned {
	j.t.Helper()
	release := func(name string) error { _ = j.release(name); return more() }
	if len(parents) == 0 {
		return handle.Own(name, release)
	}
	var opts []handle.Option
	for _, p := range parents {
		opts = append(opts, handle.Parent(p))
	}
	h, err := handle.Adopt(name, release, opts...)
	if err != nil {
		j.t.Fatal(err)
	}
	return h
}

func (j *journal) releases() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.released)
}

func (j *journal) leaks() []handle.Leak {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.reports)
}

func (j *journal) want(names ...string) {
	j.t.Helper()
	if got := j.releases(); !slices.Equal(got, names) {
		j.t.Fatalf("released %q, want %q", got, names)
	}
}

func (j *journal) awaitLeaks(n int) []handle.Leak {
	j.t.Helper()
	collectUntil(j.t, func() bool { return len(j.leaks()) >= n })
	return j.leaks()
}

func collectUntil(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the backstop did not run")
		}
		runtime.GC()
	}
}

// collectAwhile gives the backstop every chance to do something wrong.
func collectAwhile() {
	for range 4 {
		runtime.GC()
		time.Sleep(2 * time.Millisecond)
	}
}

// holdBorrow borrows h on another goroutine until end is called.
func holdBorrow(h *owned) (end func()) {
	in, out, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		_ = h.Use(func(string) error { close(in); <-out; return nil })
	}()
	<-in
	return func() { close(out); <-done }
}

func recovered(f func()) (p any) {
	defer func() { p = recover() }()
	f()
	return nil
}

// exits reports whether f calls runtime.Goexit.
func exits(f func()) bool {
	result := make(chan bool)
	go func() {
		exited := true
		defer func() { result <- exited }()
		f()
		exited = false
	}()
	return <-result
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func wantErr(t *testing.T, got error, wants ...error) {
	t.Helper()
	for _, want := range wants {
		if !errors.Is(got, want) {
			t.Fatalf("got error %v, want %v", got, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	wantErr(t, err, nil)
}
