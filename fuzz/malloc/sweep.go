//go:build linux && cgo

package malloc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/safehandle/safehandle/internal/heap"
	"github.com/safehandle/safehandle/internal/replay"
	"github.com/safehandle/safehandle/internal/shard"
)

// replayEnv selects a single fault, written as [Fault.String] does.
const replayEnv = "SAFEHANDLE_MALLOC_FAULT"

// cleanLimit bounds a worker without faults, which may have cold caches to fill.
const cleanLimit = 2 * time.Minute

// ErrWrongResult is for a scenario to return, wrapped or not, when a call
// claimed success and gave the wrong answer. Any other error is a [CleanError].
var ErrWrongResult = errors.New("wrong result")

// Sweep fails each C allocation of scenario in turn, logs the report, and fails
// the test if the code under test mishandled one. It is [RunSweep] for tests.
func Sweep(t *testing.T, scenario func() error, opts ...Option) Report {
	t.Helper()
	report, err := RunSweep(t, scenario, opts...)
	if len(report.Runs) > 0 {
		t.Log(report)
	}
	if err != nil {
		t.Error(err)
	}
	return report
}

// RunSweep counts the C allocations that scenario makes, then fails each in a
// worker process of its own. The error describes the runs that have
// [Run.Failed] set, or says why the sweep could not be done.
//
// RunSweep does not fail t or log to it. A worker runs t again from the start,
// as far as this call, so a test or subtest holds at most one sweep.
func RunSweep(t testing.TB, scenario func() error, opts ...Option) (Report, error) {
	s := sweep{t: t}
	for _, opt := range opts {
		opt(&s.config)
	}
	proceed, err := enter(t, func() { attempt(t, scenario, &s.config) })
	if proceed {
		err = s.run()
	}
	if err != nil {
		err = &Error{Op: "sweep", Test: t.Name(), Err: err}
	}
	return s.report, err
}

type sweep struct {
	config
	t      testing.TB
	report Report
}

func (s *sweep) run() error {
	start := time.Now()
	if err := s.count(); err != nil {
		return err
	}
	s.timeout = cmp.Or(s.timeout, 5*time.Second+10*time.Since(start))
	faults, err := s.faults()
	if err != nil {
		return err
	}

	runs := make([]Run, len(faults))
	var taken atomic.Int64
	lanes, ctx := errgroup.WithContext(context.Background())
	// Two for each core, since a worker spends a third of its life waiting.
	for range min(2*runtime.GOMAXPROCS(0), len(faults)) {
		lanes.Go(func() error {
			return withServer(s.t, nil, func(srv *heap.Server) (err error) {
				for i := taken.Add(1) - 1; i < int64(len(faults)) && err == nil && ctx.Err() == nil; i = taken.Add(1) - 1 {
					runs[i], err = s.try(srv, faults[i], s.timeout)
				}
				return err
			})
		})
	}
	if err := lanes.Wait(); err != nil {
		return err
	}
	s.report.Runs, s.report.Elapsed = runs, time.Since(start)
	return s.report.failure()
}

// count runs the scenario with no fault, to learn how many calls there are to fail.
func (s *sweep) count() error {
	return withServer(s.t, nil, func(srv *heap.Server) error {
		run, err := s.try(srv, Fault{}, max(s.timeout, cleanLimit))
		s.report.Clean, s.report.Allocations = run, run.calls
		switch {
		case err != nil:
			return err
		case run.Failed || run.Err != "" || run.Outcome == Death || run.Outcome == Hang:
			return run.noFaultError()
		case run.calls+run.fatalCalls == 0:
			return errors.New("the scenario calls no C allocator once it is warm, so there is nothing to fail")
		}
		return nil
	})
}

// faults lists the faults that this process is to try.
func (s *sweep) faults() ([]Fault, error) {
	if value := os.Getenv(replayEnv); value != "" {
		number, onward := strings.CutSuffix(value, "+")
		call, err := strconv.Atoi(number)
		if err != nil || call < 1 || call > s.report.Allocations {
			return nil, fmt.Errorf("%s=%q: want N or N+, with N from 1 to %d", replayEnv, value, s.report.Allocations)
		}
		return []Fault{{Call: call, Onward: onward}}, nil
	}
	share, err := shard.Current()
	if err != nil {
		return nil, err
	}
	var faults []Fault
	for i := range s.report.Allocations {
		if !share.Has(i) {
			continue
		}
		faults = append(faults, Fault{Call: i + 1})
		if s.onward {
			faults = append(faults, Fault{Call: i + 1, Onward: true})
		}
	}
	return faults, nil
}

func (s *sweep) try(srv *heap.Server, f Fault, limit time.Duration) (Run, error) {
	run, err := runWorker(srv, heap.Plan{Call: f.Call, Onward: f.Onward, FailFatal: s.failFatal}, limit, s.report.Clean.Blocks)
	if err != nil {
		return run, err
	}
	run.Replay = replayCommand(s.t, f)
	run.Failed = s.fails(run)
	return run, nil
}

// replayCommand needs -v, because a death in a library does not fail the test.
func replayCommand(t testing.TB, f Fault) string {
	command := replay.Command(replayEnv, f.String(), t.Name()) + " -v"
	if f.Call == 0 {
		_, command, _ = strings.Cut(command, " ")
	}
	if testing.Short() {
		command += " -short"
	}
	return command
}
