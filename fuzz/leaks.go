package fuzz

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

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
