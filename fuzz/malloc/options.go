//go:build linux && cgo

package malloc

import (
	"errors"
	"slices"
	"time"

	"github.com/safehandle/safehandle/fuzz"
)

// An Option adjusts a sweep.
type Option func(*config)

type config struct {
	watched   []fuzz.Option
	checks    []func(error) error
	tolerated []func(Run) bool
	timeout   time.Duration
	onward    bool
	strict    bool
	failFatal bool
	leaky     bool // shared libraries may leak
}

// Ledgers makes a run leak if one of these ledgers does not return to its
// start. Handles, cgo.Handles and the C heap are always watched.
func Ledgers(ledgers ...fuzz.Ledger) Option {
	return func(c *config) {
		for _, l := range ledgers {
			c.watched = append(c.watched, l)
		}
	}
}

// AllowCascade is [fuzz.AllowCascade]: it excuses a child handle that is left for its parent to close.
func AllowCascade() Option {
	return func(c *config) { c.watched = append(c.watched, fuzz.AllowCascade()) }
}

// FailFatal also fails the allocations of C.malloc, C.CString and C.CBytes. Each
// then ends the process, so this is for code that promises not to use them.
func FailFatal() Option {
	return func(c *config) { c.failFatal = true }
}

// Check runs check in the worker after the scenario, with allocation working
// again. It receives the scenario's error. An error from it is a [WrongResult].
func Check(check func(scenarioErr error) error) Option {
	return func(c *config) { c.checks = append(c.checks, check) }
}

// Tolerate excuses each run for which known returns true. The run is still
// reported, but does not fail the sweep. It is for the known faults of a library
// that you do not own.
func Tolerate(known func(Run) bool) Option {
	return func(c *config) { c.tolerated = append(c.tolerated, known) }
}

// TolerateLibraryLeaks excuses leaked memory that a shared library allocated. It
// is for libraries that leak on their own when memory runs out, as libhdf5 and
// PoCL do. If you forget to free one of such a library's objects, only [Ledgers]
// will then find it.
func TolerateLibraryLeaks() Option {
	return func(c *config) { c.leaky = true }
}

// Strict makes a death or hang in a shared library fail the sweep too. Use it
// when the library is your own, or is known to survive failed allocations.
func Strict() Option {
	return func(c *config) { c.strict = true }
}

// Timeout sets how long a faulted worker may live before it is a [Hang]. The
// default is 5 seconds plus ten times what the worker without faults took.
func Timeout(d time.Duration) Option {
	return func(c *config) { c.timeout = d }
}

// Onward adds a second run for each call, in which every later call fails too,
// as when memory stays exhausted. It finds error paths that themselves allocate.
func Onward() Option {
	return func(c *config) { c.onward = true }
}

func (c *config) verify(scenarioErr error) (err error) {
	if errors.Is(scenarioErr, ErrWrongResult) {
		return scenarioErr
	}
	for _, check := range c.checks {
		err = errors.Join(err, check(scenarioErr))
	}
	return err
}

// fails reports whether a run fails the sweep. A death in an unknown place is
// blamed on the code under test.
func (c *config) fails(run Run) bool {
	excused := !c.strict && run.Misuse == ""
	if run.Outcome == Leak {
		excused = c.leaky
	}
	if run.Outcome <= CleanError || run.Site.ThirdParty() && excused {
		return false
	}
	return !slices.ContainsFunc(c.tolerated, func(known func(Run) bool) bool { return known(run) })
}
