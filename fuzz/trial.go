package fuzz

import (
	"errors"
	"fmt"
	"runtime"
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
	failed []injection           // in this attempt
	faults int                   // in the whole trial
	first  handle.Stack          // of the trial's first fault
}

// An injection is a point that was failed.
type injection struct {
	fault.Site
	stack handle.Stack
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
	defer t.answerForCascades()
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
	stack := callers()
	t.failed = append(t.failed, injection{s, stack})
	if t.faults++; t.faults == 1 {
		t.first = stack
	}
	return true
}

// An outcome is how an attempt went.
type outcome struct {
	err      error
	failed   []injection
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
			const format = "swallowed error: the %s %s failed, but nil was returned (if that is right, add fuzz.Tolerate(%q))"
			return &Finding{What: fmt.Sprintf(format, s.Kind, s.Name, s.Name), Stack: s.stack}
		}
	}
	return nil
}

// leaks checks the watch at the end of the trial.
func (t *trial) leaks(forgottenUpTo uint64) error {
	err := t.check(excuses{forgottenUpTo: forgottenUpTo, releaseErrors: t.faults > 0})
	for _, f := range findings(err) {
		f.fault = t.first
	}
	return err
}

// catch turns a panic in f into an error.
func catch(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = panicked(p)
		}
	}()
	return f()
}

var errPanic = errors.New("panic")

// panicked describes a panic, from the deferred call that recovered it.
func panicked(value any) error {
	return &Finding{What: fmt.Sprint("panic: ", value), Stack: callers(), cause: errPanic}
}

// collect is handle.Collect on one processor. On more, a forced collection
// spins while its helpers wait for cores that the other fuzz workers occupy,
// and takes ten times as long.
func collect() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	handle.Collect()
}
