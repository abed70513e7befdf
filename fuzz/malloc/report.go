//go:build linux && cgo

package malloc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Error is a check that failed, or that could not be done.
type Error struct {
	Op   string // "sweep" or "compare"
	Test string
	Err  error
}

func (e *Error) Error() string { return "malloc: " + e.Op + " " + e.Test + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// An Outcome is what became of a run. When several apply, a run has the greatest.
type Outcome int

const (
	Success     Outcome = iota // the scenario returned nil
	CleanError                 // it returned an error and left nothing behind
	Leak                       // C memory, a handle or a ledger's resource was left
	WrongResult                // see [ErrWrongResult] and [Check]; t.Error in a worker counts too
	Hang                       // the worker outlived its time limit
	Death                      // the worker crashed, aborted, panicked or exited
)

var outcomeNames = [...]string{"success", "clean error", "leak", "wrong result", "hang", "death"}

func (o Outcome) String() string {
	if o < Success || o > Death {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return outcomeNames[o]
}

// A Fault selects the allocator calls that fail. The zero Fault selects none.
type Fault struct {
	Call   int  // counted from 1
	Onward bool // every later call fails too
}

// String returns "17" for call 17 alone, and "17+" for it and all later ones.
func (f Fault) String() string {
	if f.Onward {
		return strconv.Itoa(f.Call) + "+"
	}
	return strconv.Itoa(f.Call)
}

// The values of [Site.Library] that are not shared libraries.
const (
	GoCode     = "Go"
	TestBinary = "test binary" // C or C++ that is linked into it
)

// A Site is a place in the code. The C and C++ runtime libraries are never
// one: their caller is. The zero Site is an unknown place.
type Site struct {
	Library  string // a shared library's file name, GoCode or TestBinary
	Function string // for a function with no exported name, an offset such as "+0x1f20"
}

// ThirdParty reports whether s is in a shared library.
func (s Site) ThirdParty() bool {
	return s.Library != "" && s.Library != GoCode && s.Library != TestBinary
}

func (s Site) String() string {
	if s == (Site{}) {
		return "an unknown place"
	}
	return s.Function + " (" + s.Library + ")"
}

// Blocks is the C memory that one place allocated during a run and nothing freed.
type Blocks struct {
	Origin    Site
	Count     int
	Bytes     int64
	FirstCall int // the number of the allocator call that made the oldest
}

func (b Blocks) own() bool { return !b.Origin.ThirdParty() }

// A Run is one worker process with one fault.
type Run struct {
	Fault      Fault
	Reached    bool   // false if the run made too few calls, as one with threads may
	FaultStack []Site // the callers of the allocation that failed, innermost first

	Outcome Outcome
	Failed  bool   // the outcome fails the sweep
	Site    Site   // where it died or hung, or who allocated what leaked
	Stack   []Site // of a death or hang, as far as the first Go frame
	Detail  string // the signal, the exit status or what a check said

	Err    string   // the scenario's error
	Held   string   // what the handle and ledger checks said
	Blocks []Blocks // the C memory left, unless the run with no fault leaves as much
	Output string   // the end of what the worker printed, unless it succeeded or failed cleanly
	Replay string   // a shell command that repeats this run alone
}

// headline says what happened and where. Runs are grouped by it.
func (r Run) headline() string {
	switch {
	case r.Outcome == Leak && r.Held != "":
		return "leak of a handle or of a ledger's resource"
	case r.Outcome == Leak:
		return "leak of memory from " + r.Site.String()
	case r.Outcome < Hang:
		return r.Outcome.String()
	}
	line := r.Outcome.String() + " in " + r.Site.String()
	// An offset means little without the nearest caller that has a name.
	i := slices.IndexFunc(r.Stack, func(s Site) bool { return !strings.HasPrefix(s.Function, "+") })
	if i > 0 && r.Stack[i].Library != GoCode && r.Stack[i].ThirdParty() == r.Site.ThirdParty() {
		line += " under " + r.Stack[i].Function
	}
	return line
}

// describe returns all that is known of the run, for a person to read.
func (r Run) describe() string {
	var b strings.Builder
	b.WriteString(r.headline())
	field := func(name, value string) {
		if value = strings.TrimSpace(value); value != "" {
			fmt.Fprintf(&b, "\n    %s: %s", name, strings.ReplaceAll(value, "\n", "\n        "))
		}
	}
	field("cause", r.Detail)
	field("stack", formatStack(r.Stack))
	field("call "+r.Fault.String()+" failed in", formatStack(r.FaultStack))
	field("scenario returned", r.Err)
	for _, blocks := range r.Blocks {
		field("not freed", fmt.Sprintf("%d bytes in %s from %v, starting with call %d",
			blocks.Bytes, plural(blocks.Count, "block"), blocks.Origin, blocks.FirstCall))
	}
	if r.Failed && r.Outcome == Leak && r.Site.ThirdParty() {
		field("hint", "free what the library gave you; if it leaks on its own, pass malloc.TolerateLibraryLeaks()")
	}
	output, _, _ := strings.Cut(r.Output, ownFrames)
	lines := strings.SplitAfterN(output, "\n", outputLines+1)
	field("output", strings.Join(lines[:min(len(lines), outputLines)], ""))
	field("replay", r.Replay)
	return b.String()
}

// ownFrames starts the part of a traceback that is below the scenario.
const ownFrames = "\ngithub.com/safehandle/safehandle/fuzz/malloc."

// outputLines is enough for a cause and the top of a traceback.
const outputLines = 30

func formatStack(stack []Site) string {
	var names []string
	for i, s := range stack {
		switch {
		case s.Library == GoCode: // only the runtime's bridge to C
		case i > 0 && s.Library == stack[i-1].Library:
			names = append(names, s.Function)
		default:
			names = append(names, s.String())
		}
	}
	return strings.Join(names, " < ")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// A Report is the result of a sweep.
type Report struct {
	Allocations int   // the allocator calls in the run with no fault
	Clean       Run   // that run
	Runs        []Run // in order; only this shard's
	Elapsed     time.Duration
}

// Count returns the number of runs with the outcome.
func (r Report) Count(o Outcome) (n int) {
	for _, run := range r.Runs {
		if run.Outcome == o {
			n++
		}
	}
	return n
}

// String returns the totals, and the troubles that do not fail the sweep,
// grouped by site. A report of one run, such as a replay's, describes it in full.
func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s, %s in %v:", plural(r.Allocations, "allocation"), plural(len(r.Runs), "run"), r.Elapsed.Round(time.Millisecond))
	separator := " "
	for o := Success; o <= Death; o++ {
		fmt.Fprintf(&b, "%s%v %d", separator, o, r.Count(o))
		separator = ", "
	}
	if missed := r.groups(func(run Run) bool { return !run.Reached }); len(missed) > 0 {
		fmt.Fprintf(&b, "\nnot reached, because the number of calls varies: %s", faultList(slices.Concat(missed...)))
	}
	if r.Clean.Outcome != Success {
		fmt.Fprintf(&b, "\nwith no fault: %s", r.Clean.describe())
	}
	list := func(title string, match func(Run) bool) {
		for i, group := range r.groups(match) {
			if i == 0 {
				b.WriteString("\n" + title)
			}
			fmt.Fprintf(&b, "\n  %s: %s\n      %s", group[0].headline(), faultList(group), group[0].Replay)
		}
	}
	list("in third-party libraries:", func(run Run) bool { return !run.Failed && run.Site.ThirdParty() })
	list("tolerated:", func(run Run) bool { return !run.Failed && !run.Site.ThirdParty() && run.Outcome > CleanError })
	if len(r.Runs) == 1 && !r.Runs[0].Failed {
		b.WriteString("\n" + r.Runs[0].describe())
	}
	return b.String()
}

// failure describes the failed runs, the first at each site in full.
func (r Report) failure() error {
	var errs []error
	for _, group := range r.groups(func(run Run) bool { return run.Failed }) {
		errs = append(errs, fmt.Errorf("%s: %s", faultList(group), group[0].describe()))
	}
	return errors.Join(errs...)
}

// groups returns the matching runs by headline, the gravest and then the commonest first.
func (r Report) groups(match func(Run) bool) (groups [][]Run) {
	index := map[string]int{}
	for _, run := range r.Runs {
		if !match(run) {
			continue
		}
		headline := run.headline()
		if _, seen := index[headline]; !seen {
			index[headline] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[headline]] = append(groups[index[headline]], run)
	}
	slices.SortStableFunc(groups, func(a, b []Run) int {
		return cmp.Or(cmp.Compare(b[0].Outcome, a[0].Outcome), cmp.Compare(len(b), len(a)))
	})
	return groups
}

func faultList(runs []Run) string {
	const shown = 8
	var faults []string
	for _, run := range runs[:min(len(runs), shown)] {
		faults = append(faults, run.Fault.String())
	}
	if len(runs) > shown {
		faults = append(faults, "...")
	}
	return plural(len(runs), "run") + " (call " + strings.Join(faults, ", ") + ")"
}
