package fuzz

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/replay"
)

// TB is the part of *testing.T, *testing.B and *rapid.T that [NoLeaks] uses.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
	Cleanup(func())
}

// NoLeaks fails the test if, when it ends, a handle made since this call is
// unreleased or was left to the garbage collector or to its parent (see
// [AllowCascade]), a release failed unseen, or a [Ledger] is not back at its
// start. Call it first, so that the test's other cleanups run before it checks.
// Handles are process-wide, so the test must not use t.Parallel. A later
// [handle.OnLeak] takes the collector's reports away from it.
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
			if t, ok := t.(interface{ Name() string }); ok {
				err = fmt.Errorf("%w\nreplay: %s", err, replay.Command("", "", t.Name()))
			}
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
	since        uint64 // handles with higher IDs are the watched ones
	allowCascade bool
	ledgers      []func() error
	cascaded     func() []handle.Leak
	stop         func()

	mu      sync.Mutex
	reports []handle.Leak
}

// excuses are the reports that a run has brought on itself.
type excuses struct {
	forgottenUpTo uint64 // handles up to this ID may have been forgotten on purpose
	releaseErrors bool
}

// A tracker is handle.TrackOrigins, or handle.TrackLive where nobody will read the stacks.
type tracker func() (restore func())

func startWatch(c *config, track tracker) *watch {
	w := &watch{allowCascade: c.allowCascade}
	for _, l := range c.ledgers {
		w.ledgers = append(w.ledgers, l())
	}
	w.since, w.cascaded = newestHandle(), handle.TrackCascades()
	untrack, unhear := track(), handle.OnLeak(w.hear)
	w.stop = func() { unhear(); untrack(); w.cascaded() }
	return w
}

// newestHandle returns the highest ID among the live handles, or 0.
func newestHandle() uint64 {
	if live := handle.Live(); len(live) > 0 {
		return live[len(live)-1].ID
	}
	return 0
}

// nextHandle returns an ID above those of all handles so far, released or not.
// A watch must be running.
func nextHandle() uint64 {
	probe := handle.Own(0, func(int) error { return nil })
	defer probe.Close()
	return newestHandle()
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

// check returns a *leakError, or nil.
func (w *watch) check(excused excuses) error {
	e := new(leakError)
	add := func(l handle.Leak) {
		what := strings.TrimSuffix(l.String(), "\n"+l.Origin.String()) // the finding prints the stack
		e.leaks = append(e.leaks, &Finding{What: "leak: " + what, Stack: l.Origin})
	}
	for _, l := range w.settled() {
		add(l)
	}
	for _, l := range append(w.heard(), w.cascaded()...) {
		// Whether the collector or its parent gets to a child first is luck. If
		// the parent leaked, that is reported.
		leftToParent := w.allowCascade && (l.Cascaded || l.Parent > w.since)
		leaked := (l.Forgotten || l.Cascaded) && l.ID > max(w.since, excused.forgottenUpTo) && !leftToParent
		if leaked || l.Err != nil && (!excused.releaseErrors || errors.Is(l.Err, handle.ErrPanicked)) {
			add(l)
		}
	}
	for _, check := range w.ledgers {
		switch err := check(); {
		case err == nil:
		case errors.Is(err, ErrBlind), len(findings(err)) > 0:
			e.leaks = append(e.leaks, unjoin(err)...)
		default:
			e.leaks = append(e.leaks, fmt.Errorf("native ledger is not back at its start: %w", err))
		}
	}
	if len(e.leaks) == 0 {
		return nil
	}
	return e
}

// unjoin undoes errors.Join, but not fmt.Errorf, which has text of its own.
func unjoin(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		return joined.Unwrap()
	}
	return []error{err}
}

type leakError struct{ leaks []error }

func (e *leakError) Unwrap() []error { return e.leaks }

// Error gives each distinct message once, since a loop leaks many alike.
func (e *leakError) Error() string {
	const shown = 8
	var lines []string
	for i, l := range e.leaks {
		if len(lines) == shown {
			lines = append(lines, fmt.Sprintf("and %d more", len(e.leaks)-i))
			break
		}
		if text := l.Error(); !slices.Contains(lines, text) {
			lines = append(lines, text)
		}
	}
	return strings.Join(lines, "\n")
}

// tentative reports whether err is nothing but leaks that may be one-time set-up.
func tentative(err error) bool {
	switch err := err.(type) { //nolint:errorlint // this is the walk of the tree
	case *Finding:
		return err.Tentative
	case interface{ Unwrap() error }:
		return tentative(err.Unwrap())
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(e error) bool { return !tentative(e) })
	}
	return false
}
