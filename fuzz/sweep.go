package fuzz

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/replay"
	"github.com/safehandle/safehandle/internal/shard"
)

// A Report sums up a sweep.
type Report struct {
	Points int          // the fault points in one clean run
	Runs   int          // the runs with faults: two for each point in this shard
	Leaks  int          // those found in the run that failed
	Sites  []fault.Site // those that any run reached, error paths included

	partial bool // a shard or a replay
}

func (r Report) String() string {
	return fmt.Sprintf("%d points, %d runs, %d leaks", r.Points, r.Runs, r.Leaks)
}

// Sweep runs scenario once for every way that one fault point can fail.
//
// It first runs the scenario three times with no fault, and the last two runs
// must reach the same points. Then it makes two runs for each point: one in which
// only that point fails, and one in which every later point fails too. The test
// fails at the first run that panics, leaks as in [NoLeaks], or returns nil
// although an acquire or a call failed. The message has a command that replays
// that run.
//
// The scenario must start afresh each time, and return its errors instead of
// calling t.Fatal. Faults are process-wide, so t.Parallel is refused.
func Sweep(t *testing.T, scenario func() error, opts ...Option) Report {
	t.Helper()
	if err := refuseParallel(t); err != nil {
		t.Fatal(err)
	}
	s := &sweep{config: configure(opts), scenario: scenario, test: t.Name()}
	returned := false
	defer func() {
		if !returned {
			t.Error(s.failure(errors.New("the scenario stopped the test; have it return its errors")))
		}
	}()
	err := s.run()
	returned = true
	if errors.Is(err, errNoSuchPoint) {
		failUnlessReplayed(t, err)
		return s.report
	}
	if replayed.Store(t.Name()); err != nil {
		t.Error(err)
	}
	return s.report
}

var errNoSuchPoint = errors.New("names none of this sweep's points")

// RunSweep is [Sweep] without a test.
func RunSweep(scenario func() error, opts ...Option) (Report, error) {
	s := &sweep{config: configure(opts), scenario: scenario}
	err := s.run()
	return s.report, err
}

// Unreached returns the declared sites whose names start with prefix and that
// none of the sweeps reached. A wrapper's tests use it to prove that they sweep
// all of its native calls. A shard or a replay runs only part of a sweep, so for
// those it returns nil.
func Unreached(prefix string, reports ...Report) []fault.Site {
	if slices.ContainsFunc(reports, func(r Report) bool { return r.partial }) {
		return nil
	}
	return slices.DeleteFunc(fault.Declared(), func(s fault.Site) bool {
		return !strings.HasPrefix(s.Name, prefix) ||
			slices.ContainsFunc(reports, func(r Report) bool { return slices.Contains(r.Sites, s) })
	})
}

// A target says which points of a run fail. The zero target fails none.
type target struct {
	name       string
	occurrence int  // from 1
	onward     bool // every later point fails too
}

// String gives the form that SAFEHANDLE_FAULT takes: "name#2", or "name#2+".
func (t target) String() string {
	s := fmt.Sprintf("%s#%d", t.name, t.occurrence)
	if t.onward {
		s += "+"
	}
	return s
}

type sweep struct {
	*config
	scenario func() error
	test     string // empty outside a test
	current  target
	reached  map[fault.Site]bool
	report   Report
}

func (s *sweep) run() error {
	share, err := shard.Current()
	if err != nil {
		return fmt.Errorf("fuzz: %w", err)
	}
	s.reached = make(map[fault.Site]bool)
	points, err := s.survey()
	if err != nil {
		return s.failure(err)
	}
	s.report.Points = len(points)

	only := os.Getenv(faultEnv)
	s.report.partial = only != "" || !share.Whole()
	occurrences := make(map[string]int)
	for i, p := range points {
		occurrences[p.Name]++
		for _, onward := range []bool{false, true} {
			s.current = target{p.Name, occurrences[p.Name], onward}
			if only != s.current.String() && (only != "" || !share.Has(i)) {
				continue
			}
			s.report.Runs++
			_, err := s.try(true)
			if tentative(err) {
				_, err = s.try(true)
			}
			if err != nil {
				return s.failure(err)
			}
		}
	}
	if only != "" && s.report.Runs == 0 {
		return fmt.Errorf("fuzz: %s=%s %w", faultEnv, only, errNoSuchPoint)
	}
	return nil
}

// survey returns the points of a clean run.
func (s *sweep) survey() ([]fault.Site, error) {
	// The first run may fill caches, and so may differ and hold on to things.
	var runs [3][]fault.Site
	for i := range runs {
		var err error
		if runs[i], err = s.try(i > 0); err != nil && (i == len(runs)-1 || !tentative(err)) {
			return nil, err
		}
	}
	a, b := runs[1], runs[2]
	if !slices.Equal(a, b) {
		same := 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		next := func(run []fault.Site) string {
			if same == len(run) {
				return "the end"
			}
			return run[same].Name
		}
		return nil, fmt.Errorf("the scenario is not repeatable: after %d points, one clean run came to %s and the next to %s", same, next(a), next(b))
	}
	if len(a) == 0 {
		return nil, errors.New("the scenario passes no fault point, so there is nothing to sweep; make its handles with handle.New, or add a fault.Point")
	}
	return a, nil
}

// try runs the scenario against s.current, and returns the points it passed.
func (s *sweep) try(checkLeaks bool) (passed []fault.Site, err error) {
	if s.current != (target{}) {
		trace("fuzz: failing %s", s.current)
	}
	t, err := startTrial(s.config, handle.TrackOrigins)
	if err != nil {
		return nil, err
	}
	defer t.end(&err)

	seen := 0
	choose := func(site fault.Site) bool {
		passed = append(passed, site)
		if !s.reached[site] {
			s.reached[site] = true
			s.report.Sites = append(s.report.Sites, site)
		}
		if site.Name == s.current.name {
			if seen++; seen == s.current.occurrence {
				return true
			}
		}
		return s.current.onward && seen >= s.current.occurrence
	}
	var o outcome
	err = catch(func() error { o = t.attempt(choose, s.scenario); return nil })
	switch {
	case err != nil:
	case s.current == target{}:
		err = o.err
	case len(o.failed) == 0:
		err = errors.New("the scenario is not repeatable: this run did not reach that point; does a failed run leave something behind?")
		err = errors.Join(err, o.err)
	default:
		err = t.swallowed(o, false)
	}
	// The ledgers are checked even in the warm-up, since they may hold markers.
	if leaks := t.leaks(0); checkLeaks {
		err = errors.Join(err, leaks)
	}
	return passed, err
}

func (s *sweep) failure(err error) error {
	if leaks, ok := errors.AsType[*leakError](err); ok {
		s.report.Leaks = len(leaks.leaks)
	}
	line := cmp.Or(leadingLine(err), definedAt(s.scenario))
	if s.current == (target{}) {
		return fmt.Errorf("%sfuzz: with no fault injected:\n%w\nreplay: %s", line, err, replay.Command("", "", s.test))
	}
	how := "once"
	if s.current.onward {
		how = "and every point after it"
	}
	return fmt.Errorf("%sfuzz: after failing %s (occurrence %d) %s:\n%w\nreplay: %s",
		line, s.current.name, s.current.occurrence, how, err, replay.Command(faultEnv, s.current.String(), s.test))
}
