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

// NoLeaks checks for leaks when the test ends. The test fails if it made a handle
// that is still unreleased, or that only the garbage collector or a parent closed
// (see [AllowCascade]). It also fails if a release failed and no caller got the
// error, or if a [Ledger] has changed.
//
// Call NoLeaks first, so that the test's other cleanups run before it checks.
// Handles are process-wide, so the test must not use t.Parallel. If the test
// later calls [handle.OnLeak], that reporter hears of forgotten handles and
// NoLeaks does not.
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

// refuseParallel calls Setenv to find out whether t is parallel. Package testing
// panics if it is, and also if t.Parallel is called later.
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
