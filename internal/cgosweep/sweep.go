//go:build linux && cgo

package cgosweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/safehandle/safehandle/internal/shard"
)

// A Config says what to sweep.
type Config struct {
	Patterns  []string
	Run, Tags string // as for go test
	Short     bool

	Fault     string // fail only the sites with this name, or none for NoFault
	Strict    bool   // a library's own troubles are findings too
	Shard     shard.Shard
	Parallel  int
	Timeout   time.Duration // for one test with no fault
	TimeLimit time.Duration // for all that follows the build; 0 for none

	Progress func(Progress) // its calls do not overlap
}

// NoFault is the value of [Config.Fault] that fails no allocation.
const NoFault = "none"

// Progress is how far one stage of a sweep has come.
type Progress struct {
	Stage       string
	Done, Total int
	Left        time.Duration // an estimate, or 0
}

type sweep struct {
	Config
	temp    string
	library string // the allocator, to preload

	findings findings
	sources  sources
	mu       sync.Mutex // for the packages' sites and summaries, and progress
}

// Run sweeps the packages that c names, from the current folder. A package that
// cannot be swept has an Error in the report; the others are swept all the same.
func Run(ctx context.Context, c Config) (report *Report, err error) {
	if _, err := narrow(c.Run, ""); err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	s := &sweep{Config: c}
	if s.temp, err = os.MkdirTemp("", "cgosweep"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.temp)) }()
	packages, err := s.build(ctx)
	if err != nil {
		return nil, err
	}

	began, limited := time.Now(), ctx
	if s.TimeLimit > 0 {
		var cancel func()
		limited, cancel = context.WithTimeout(ctx, s.TimeLimit)
		defer cancel()
	}
	var surveys, faults []job
	for _, p := range packages {
		for _, t := range p.tests {
			surveys = append(surveys, job{time.Second, t.survey})
		}
	}
	report = &Report{}
	if report.TestsLeft, err = s.runAll(limited, "running tests", surveys); err != nil {
		return nil, err
	}
	if report.TestsLeft == 0 {
		for _, p := range packages {
			p.reportPossibleLeaks()
		}
	}
	if faults, err = s.faultJobs(packages); err != nil && report.TestsLeft == 0 {
		return nil, err
	}
	if report.FaultsLeft, err = s.runAll(limited, "failing allocations", faults); err != nil {
		return nil, err
	}

	report.Findings, report.Library = s.findings.sorted()
	if s.Fault != "" && s.Fault != NoFault {
		report.Findings = slices.DeleteFunc(report.Findings, func(f Finding) bool { return !f.faulted })
	}
	report.Seconds = time.Since(began).Seconds()
	for _, p := range packages {
		report.Packages = append(report.Packages, p.summary())
	}
	return report, ctx.Err()
}

// A job is one test to survey or one fault to try.
type job struct {
	cost time.Duration // relative to other jobs
	run  func(context.Context) error
}

// runAll runs jobs in order, several at once, and returns how many the end of ctx left undone.
func (s *sweep) runAll(ctx context.Context, stage string, jobs []job) (left int, err error) {
	var total, spent time.Duration
	for _, j := range jobs {
		total += j.cost
	}
	began, progress := time.Now(), Progress{Stage: stage, Total: len(jobs)}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(s.Parallel)
	for _, j := range jobs {
		group.Go(func() error {
			if running.Err() != nil {
				return nil
			}
			if err := j.run(running); err != nil {
				return err
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			spent += j.cost
			progress.Done++
			progress.Left = time.Duration(float64(time.Since(began)) * float64(total-spent) / float64(spent))
			s.Progress(progress)
			return nil
		})
	}
	if err := group.Wait(); ctx.Err() == nil {
		return 0, err
	}
	return len(jobs) - progress.Done, nil
}
