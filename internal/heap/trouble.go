//go:build linux && cgo

package heap

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Kind is a way for a run to go wrong, other than by a leak.
type Kind string

// From UncheckedNull on, these are the binding's faults, even if the crash is in
// a library.
const (
	Hang  Kind = "hang"
	Crash Kind = "crash" // or an abort or exit
	Panic Kind = "panic"

	UncheckedNull  Kind = "unchecked NULL" // a crash on the result of the call that failed
	UseAfterFree   Kind = "use after free"
	DoubleFree     Kind = "double free"
	WrongFree      Kind = "mismatched free"
	WriteAfterFree Kind = "write after free"
	Overflow       Kind = "write past the end"
	Underflow      Kind = "write before the start"
)

// A Trouble is how a worker died or hung.
type Trouble struct {
	Kind             Kind
	Detail           string
	Stack            Stack // where it happened; of a bad write, where it was noticed, if at a free
	Allocated, Freed Stack // the history of a block that was misused

	internal bool
}

// Misuse reports whether the trouble is the binding's fault, even if it showed in
// a library.
func (t *Trouble) Misuse() bool {
	return t.Kind != Hang && t.Kind != Crash && t.Kind != Panic && !t.internal
}

// within reports whether a block was misused entirely within the library call
// whose allocation failed. The binding cannot be at fault then, since none of its
// code ran.
func (t *Trouble) within(failed Stack) bool {
	inside := func(s Stack) bool { return s.Top().ThirdParty() && len(s.Go) > 0 && s.SameCall(failed) }
	return inside(failed) && inside(t.Freed) && (t.Kind == DoubleFree && inside(t.Stack) || t.Kind == WriteAfterFree && inside(t.Allocated))
}

// Site returns the innermost frame of the trouble.
func (t *Trouble) Site() Frame { return cmp.Or(t.Stack.Top(), t.Freed.Top(), t.Allocated.Top()) }

// Cause returns the stack to look at first. failed is the allocation that was failed, if any.
func (t *Trouble) Cause(failed Stack) Stack {
	first := map[Kind]Stack{UncheckedNull: failed, WriteAfterFree: t.Freed, Overflow: t.Allocated, Underflow: t.Allocated}[t.Kind]
	for _, s := range []Stack{first, t.Stack, t.Freed, t.Allocated} {
		if len(s.Go) > 0 {
			return s
		}
	}
	return failed
}

// A Run is what became of one worker.
type Run struct {
	Armed      bool // it came as far as counting calls
	Finished   bool // and to its end
	Calls      int  // that could have been failed
	FatalCalls int  // of C.malloc and its like, which the plan spared
	Faults     int  // how often the plan's fault struck
	Failed     Stack

	Result     []byte // what it gave to Finish
	ExitStatus int
	Trouble    *Trouble // nil if it finished and did not crash afterwards
	Output     string   // the end of what it printed
	Elapsed    time.Duration
}

// Run runs a worker to its end, or to the time limit, and says whose fault any
// trouble was. If it had none, [Server.Record] is that worker's.
func (s *Server) Run(plan Plan, limit time.Duration) (Run, error) {
	run, err := s.once(plan, limit)
	if t := run.Trouble; err == nil && t != nil && t.Kind == Crash && t.Site().ThirdParty() && run.Faults > 0 && !t.Stack.SameCall(run.Failed) {
		err = s.examineArguments(t, plan, limit)
	}
	return run, err
}

// examineArguments finds out whether a library crashed because it was given a
// freed block, or NULL where a run without the fault gives it a block.
func (s *Server) examineArguments(t *Trouble, plan Plan, limit time.Duration) error {
	entry := t.Stack.Entry()
	plan.watch = t.Stack.addresses[entry]
	again, err := s.once(plan, limit)
	if err != nil || again.Trouble == nil || again.Trouble.Site() != t.Site() {
		return err
	}
	function, faulted := t.Stack.C[entry].Function, s.Record.arguments()
	// A function with few arguments leaves old values in the other registers. But
	// what is read from a freed block is poison, never NULL.
	nullAccess := s.Record.nullAccess()
	if faulted.freed != 0 && !nullAccess {
		t.Kind, t.Detail = UseAfterFree, fmt.Sprintf("%s was given a freed block (%s)", function, t.Detail)
		t.Allocated, t.Freed = s.Record.history(s.symbols)
		return nil
	}
	if faulted.null == 0 {
		return nil
	}
	// A function that only error paths call has no usual arguments.
	atOnce := entry == 0 && nullAccess && faulted.null&1 != 0
	plan.spare = true
	if _, err := s.once(plan, limit); err != nil {
		return err
	}
	if usual := s.Record.arguments(); faulted.null&usual.live != 0 || usual.calls == 0 && atOnce {
		t.Kind, t.Detail = UncheckedNull, fmt.Sprintf("%s was given NULL (%s)", function, t.Detail)
	}
	return nil
}

func (s *Server) once(plan Plan, limit time.Duration) (Run, error) {
	began := time.Now()
	end, err := s.fork(plan, limit)
	if err != nil {
		return Run{}, err
	}
	elapsed := time.Since(began)
	run := s.Record.outcome(s.symbols)
	run.ExitStatus, run.Output, run.Elapsed = end.status.ExitStatus(), s.readOutput(), elapsed
	if run.Trouble = s.Record.misuse(s.symbols); run.Trouble == nil {
		run.Trouble = s.trouble(run, end, limit)
	} else {
		run.Trouble.internal = run.Trouble.within(run.Failed)
	}
	return run, s.Record.Err()
}

// otherCheckers matches what glibc and the address sanitizer say of the blocks
// that we do not follow.
var otherCheckers = map[Kind]*regexp.Regexp{
	DoubleFree:   regexp.MustCompile(`(?m)^(free\(\): double free.*|double free or corruption.*)|AddressSanitizer: attempting double-free`),
	UseAfterFree: regexp.MustCompile(`AddressSanitizer: heap-use-after-free`),
	Overflow:     regexp.MustCompile(`AddressSanitizer: heap-buffer-overflow`),
}

func (s *Server) trouble(run Run, end ending, limit time.Duration) *Trouble {
	// Go's runtime exits with status 2 after a crash, and package testing with 0 or 1.
	if run.Finished && !end.hung && end.status.Exited() && end.status.ExitStatus() != 2 {
		return nil
	}
	t := &Trouble{Kind: Crash, Stack: s.Record.lastStack(s.symbols)}
	goroutines := goroutinesIn(run.Output, s.symbols)
	signal, panicked := s.Record.takeSignal(), panicIn(run.Output)
	switch {
	case end.hung:
		t.Kind, t.Stack, t.Detail = Hang, end.hangStack, fmt.Sprintf("still running after %v", limit.Round(time.Millisecond))
		// Of all the goroutines, those of tests are what the run waits for.
		goroutines = slices.DeleteFunc(goroutines, func(g []Frame) bool { return !slices.ContainsFunc(g, Frame.InTest) })
		if i := slices.IndexFunc(goroutines, func(g []Frame) bool { return !g[0].InTest() }); i >= 0 {
			goroutines = goroutines[i:]
		}
	case panicked != "": // Go's death, even if a library survived a signal earlier
		t.Kind, t.Stack, t.Detail = Panic, Stack{}, panicked
	case signal != 0:
		t.Detail = "signal: " + signal.String()
	case end.status.Signaled():
		t.Detail = "signal: " + end.status.Signal().String()
	default:
		t.Detail = fmt.Sprintf("exit status %d", end.status.ExitStatus())
	}
	if len(t.Stack.Go) == 0 && !t.Stack.Top().ThirdParty() && len(goroutines) > 0 {
		t.Stack.Go = goroutines[0]
	}

	for kind, pattern := range otherCheckers {
		if text := pattern.FindString(run.Output); text != "" && t.Kind == Crash {
			t.Kind, t.Detail = kind, text
		}
	}
	inOwnC := t.Kind == Crash && signal != 0 && s.Record.nullAccess() && !t.Site().ThirdParty()
	inGo := t.Kind == Panic && strings.Contains(t.Detail, "nil pointer dereference")
	if run.Faults > 0 && (inOwnC || inGo) {
		t.Kind = UncheckedNull
	}
	return t
}
