//go:build linux && cgo

package malloc

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// run forks a worker and says what became of it. The error is for a worker
// that never got as far as arming the fault. usual is what is left allocated
// even with no fault, and so says nothing about this one.
func (s *server) run(f Fault, poison byte, limit time.Duration, usual []Blocks) (Run, error) {
	end, err := s.fork(f, poison, limit)
	if err != nil {
		return Run{}, err
	}
	run := Run{Fault: f, Reached: s.record.reached(), FaultStack: s.record.failedStack()}
	res, survived := s.record.result()
	switch {
	case res.WarmUp != "":
		return run, fmt.Errorf("the scenario fails with no fault: %s", res.WarmUp)
	case survived:
		res.Blocks = slices.DeleteFunc(res.Blocks, func(b Blocks) bool {
			return slices.ContainsFunc(usual, func(u Blocks) bool { return b.Origin == u.Origin && b.Bytes <= u.Bytes })
		})
		run.judge(res)
		if run.Outcome > CleanError {
			run.Output = s.readOutput()
		}
		return run, nil
	}

	run.Output = s.readOutput()
	if end.hung {
		run.Outcome, run.Stack = Hang, end.hangStack
		run.Detail = fmt.Sprintf("still running after %v", limit.Round(time.Millisecond))
	} else {
		run.Outcome, run.Stack = Death, s.record.lastStack()
		run.Detail = fmt.Sprintf("exit status %d", end.status.ExitStatus())
		if signal := s.record.takeSignal(); signal != 0 {
			run.Detail = "signal: " + signal.String()
		} else if end.status.Signaled() {
			run.Detail = "signal: " + end.status.Signal().String()
		}
	}
	if !s.record.armed() {
		return run, fmt.Errorf("a worker ended before any fault was armed (%s); it must reach the same call as the test, and the scenario must work:\n%s",
			run.Detail, run.Output)
	}
	run.locate()
	return run, nil
}

// judge sets the outcome of a worker that survived, to the worst that applies.
func (r *Run) judge(res result) {
	r.Err, r.Held, r.Blocks = res.Err, res.Held, res.Blocks
	slices.SortFunc(r.Blocks, func(a, b Blocks) int { return cmp.Compare(a.FirstCall, b.FirstCall) })
	switch {
	case res.Wrong != "":
		r.Outcome, r.Detail = WrongResult, res.Wrong
	case res.Held != "":
		r.Outcome, r.Detail = Leak, res.Held
	case len(r.Blocks) > 0:
		blamed := r.Blocks[max(0, slices.IndexFunc(r.Blocks, Blocks.own))]
		r.Outcome, r.Site = Leak, blamed.Origin
	case res.Err != "":
		r.Outcome = CleanError
	}
}

// locate sets the site of a death or a hang.
func (r *Run) locate() {
	if len(r.Stack) > 0 {
		r.Site = r.Stack[0]
	}
	// A panic is Go's death even if a library survived a signal earlier.
	if panicked := goPanic.FindStringSubmatch(r.Output); panicked != nil && !goSignal.MatchString(r.Output) {
		r.Detail, r.Site, r.Stack = panicked[1], Site{}, nil
	}
	// The C unwinder cannot see past Go's first frame, but Go's traceback can.
	if r.Site.Library == GoCode || r.Site == (Site{}) {
		if function := goFunction(r.Output, r.Outcome == Hang); function != "" {
			r.Site = Site{Library: GoCode, Function: function}
		}
	}
}

var (
	// A library may print "fatal error" too, but then either no traceback
	// follows, or one that starts with the signal that it raised.
	goPanic  = regexp.MustCompile(`(?m)^((?:panic|fatal error): .*)(?s:.*)^goroutine `)
	goSignal = regexp.MustCompile(`(?m)^SIG[A-Z]+: `)
	// cgoStub matches the prefix of the C function through which Go calls C.name.
	cgoStub = regexp.MustCompile(`^_cgo_[0-9a-f]+_C2?func_`)
	// goFrame matches a line of a traceback that names a function.
	goFrame = regexp.MustCompile(`(?m)^(\S+)\(.*\)$`)
	// goPlumbing matches the functions that are on top of a stack whoever is at fault.
	goPlumbing = regexp.MustCompile(`^(panic$|(runtime|testing|sync|time|syscall|internal)[./])|\._(cgo_|C2?func_)`)
)

// goFunction finds in a traceback the innermost function that is not the
// runtime's: of the scenario's goroutine for a hang, else of the first.
func goFunction(output string, hung bool) string {
	_, traceback, _ := strings.Cut(output, "\ngoroutine ")
	for goroutine := range strings.SplitSeq(traceback, "\ngoroutine ") {
		if hung && !strings.Contains(goroutine, ownFrames) {
			continue
		}
		for _, frame := range goFrame.FindAllStringSubmatch(goroutine, -1) {
			if !goPlumbing.MatchString(frame[1]) {
				return frame[1]
			}
		}
	}
	return ""
}
