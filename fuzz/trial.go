package fuzz

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

// A trial is one run of the code under test, with faults armed and leaks
// watched. Sweeps and sequences share it.
type trial struct {
	*config
	*watch
	disarm func()

	mu     sync.Mutex
	choose func(fault.Site) bool // nil outside attempt
	failed []fault.Site          // in this attempt
	faults int                   // in the whole trial
}

func startTrial(c *config, track tracker) (*trial, error) {
	t := &trial{config: c}
	var err error
	if t.disarm, err = fault.Arm(t.fails); err != nil {
		return nil, err
	}
	defer func() {
		if t.watch == nil { // a ledger panicked
			t.disarm()
		}
	}()
	t.watch = startWatch(c, track)
	return t, nil
}

// end must follow startTrial. After a failure it collects what leaked, so that
// the next trial starts clean.
func (t *trial) end(failure *error) {
	defer t.disarm()
	defer t.stop()
	if *failure != nil && len(t.live()) > 0 {
		collect()
	}
}

func (t *trial) fails(s fault.Site) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.choose == nil || !t.choose(s) {
		return false
	}
	t.failed = append(t.failed, s)
	t.faults++
	return true
}

// An outcome is how an attempt went.
type outcome struct {
	err      error
	failed   []fault.Site
	reported bool // a release error went to the reporter, so was not lost
}

// attempt runs f, failing the points that choose picks.
func (t *trial) attempt(choose func(fault.Site) bool, f func() error) (o outcome) {
	before := t.releaseErrors()
	t.mu.Lock()
	t.choose, t.failed = choose, nil
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		t.choose, o.failed = nil, t.failed
		t.mu.Unlock()
		o.reported = len(o.failed) > 0 && t.releaseErrors() > before
	}()
	o.err = f()
	return o
}

// swallowed returns an error if the attempt hid a failure from its caller.
func (t *trial) swallowed(o outcome, releasesToo bool) error {
	if o.err != nil {
		return nil
	}
	for _, s := range o.failed {
		mustSurface := s.Kind == fault.Acquire || s.Kind == fault.Call ||
			s.Kind == fault.Release && (releasesToo || t.strictReleases) && !o.reported
		if mustSurface && !slices.Contains(t.tolerated, s.Name) {
			return fmt.Errorf("swallowed error: the %s %s failed, but nil was returned (if that is right, add fuzz.Tolerate(%q))", s.Kind, s.Name, s.Name)
		}
	}
	return nil
}

// catch turns a panic in f into an error.
func catch(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &panicError{p, debug.Stack()}
		}
	}()
	return f()
}

type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v\n%s", e.value, e.stack) }

// collect is handle.Collect on one processor. On more, a forced collection
// spins while its helpers wait for cores that the other fuzz workers occupy,
// and takes ten times as long.
func collect() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	handle.Collect()
}
