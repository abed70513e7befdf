package fuzz

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/safehandle/safehandle/handle"
)

// TB is the part of *testing.T, *testing.B and *rapid.T that [NoLeaks] uses.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
	Cleanup(func())
}

// NoLeaks fails the test if, when it ends, a handle made since this call is
// unreleased or was left to the garbage collector, a release failed unseen, or
// a [Ledger] is not back at its start. Call it first, so that the test's other
// cleanups run before it checks. Handles are process-wide, so the test must not
// use t.Parallel. A later [handle.OnLeak] takes the reports away from it.
func NoLeaks(t TB, opts ...Option) {
	t.Helper()
	if err := refuseParallel(t); err != nil {
		t.Errorf("%v", err)
		return
	}
	check := Watch(opts...)
	t.Cleanup(func() {
		t.Helper()
		if err := check(); err != nil {
			t.Errorf("%v", err)
		}
	})
}

// Watch is [NoLeaks] without a test. Call check exactly once.
func Watch(opts ...Option) (check func() error) {
	c := configure(opts)
	if len(c.ledgers) > 0 {
		handle.Collect() // or what earlier tests forgot could vanish from a ledger meanwhile
	}
	w := startWatch(c, handle.TrackOrigins)
	return func() error {
		defer w.stop()
		return w.check(excuses{})
	}
}

// refuseParallel leans on Setenv, which package testing allows only in a test
// that is not parallel, and which makes a later t.Parallel panic.
func refuseParallel(t any) (err error) {
	if t, ok := t.(interface{ Setenv(key, value string) }); ok {
		defer func() {
			if recover() != nil {
				err = errors.New("fuzz: handles and faults are process-wide, so this test and its parents must not call t.Parallel")
			}
		}()
		t.Setenv(traceEnv, os.Getenv(traceEnv)) // any will do
	}
	return nil
}

// A watch notes what is held at its start, and hears the reporter until stop.
type watch struct {
	since   uint64 // handles with higher IDs are the watched ones
	ledgers []func() error
	stop    func()

	mu      sync.Mutex
	reports []handle.Leak
}

// excuses are the reports that a run has brought on itself.
type excuses struct {
	forgotten, releaseErrors bool
}

// A tracker is handle.TrackOrigins, or handle.TrackLive where nobody will read the stacks.
type tracker func() (restore func())

func startWatch(c *config, track tracker) *watch {
	w := new(watch)
	for _, l := range c.ledgers {
		w.ledgers = append(w.ledgers, l())
	}
	if old := handle.Live(); len(old) > 0 {
		w.since = old[len(old)-1].ID
	}
	untrack, unhear := track(), handle.OnLeak(w.hear)
	w.stop = func() { unhear(); untrack() }
	return w
}

func (w *watch) hear(l handle.Leak) {
	if l.Forgotten && l.ID <= w.since {
		slog.Warn("safehandle: leaked before this check began", "leak", l.String())
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reports = append(w.reports, l)
}

func (w *watch) heard() []handle.Leak {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.reports)
}

// releaseErrors counts the release errors that went to the reporter.
func (w *watch) releaseErrors() (n int) {
	for _, l := range w.heard() {
		if l.Err != nil {
			n++
		}
	}
	return n
}

func (w *watch) live() []handle.Leak {
	return slices.DeleteFunc(handle.Live(), func(l handle.Leak) bool { return l.ID <= w.since })
}

// settled is live, once other goroutines have had time to end their borrows of
// closed handles.
func (w *watch) settled() []handle.Leak {
	for pause := 50 * time.Microsecond; ; pause *= 2 {
		live := w.live()
		if pause > time.Second || !slices.ContainsFunc(live, func(l handle.Leak) bool { return l.Closed }) {
			return live
		}
		time.Sleep(pause)
	}
}

func (w *watch) check(excused excuses) error {
	e := &leakError{handles: w.settled()}
	for _, l := range w.heard() {
		// A child may be left for its parent to close, and whether the collector
		// gets there first is luck. If the parent leaked, that is reported.
		leaked := l.Forgotten && !excused.forgotten && l.Parent <= w.since
		if leaked || l.Err != nil && (!excused.releaseErrors || errors.Is(l.Err, handle.ErrPanicked)) {
			e.handles = append(e.handles, l)
		}
	}
	for _, check := range w.ledgers {
		if err := check(); err != nil {
			e.ledgers = append(e.ledgers, err)
		}
	}
	if e.count() == 0 {
		return nil
	}
	return e
}

type leakError struct {
	handles []handle.Leak
	ledgers []error
}

func (e *leakError) count() int      { return len(e.handles) + len(e.ledgers) }
func (e *leakError) Unwrap() []error { return e.ledgers }

func (e *leakError) Error() string {
	const shown = 5
	var lines []string
	for _, l := range e.handles[:min(shown, len(e.handles))] {
		l.Origin = callerFrames(l.Origin)
		lines = append(lines, "leak: "+l.String())
	}
	if more := len(e.handles) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more handles", more))
	}
	for _, err := range e.ledgers {
		lines = append(lines, "native ledger is not back at its start: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

// callerFrames cuts a stack where this package called the code under test.
func callerFrames(s handle.Stack) handle.Stack {
	_, self, _, _ := runtime.Caller(0)
	for i := range s {
		// The file, since an inlined generic function is named after its caller.
		frame, _ := runtime.CallersFrames(s[i : i+1]).Next()
		ours := path.Dir(frame.File) == path.Dir(self) && !strings.HasSuffix(frame.File, "_test.go")
		if ours || strings.HasPrefix(frame.Function, "testing.") {
			return s[:i]
		}
	}
	return s
}
