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

	"github.com/safehandle/safehandle/internal/heap"
)

// An Error is a check that failed, or that could not be done.
type Error struct {
	Op   string // "sweep" or "compare"
	Test string
	Err  error
}

// Error starts each finding on a line of its own, so that editors find the position.
func (e *Error) Error() string { return "malloc: " + e.Op + " " + e.Test + ":\n" + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// An Outcome is what became of a run. When several apply, a run has the greatest.
type Outcome int

const (
	Success     Outcome = iota // the scenario returned nil
	CleanError                 // it returned an error or called t.Fatal, and left nothing behind
	Leak                       // C memory, a handle or a ledger's resource was left
	WrongResult                // see [ErrWrongResult] and [Check]; t.Error in a worker counts too
	Hang                       // the worker outlived its time limit
	Death                      // the worker crashed, aborted, panicked or exited, or misused a block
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
	GoCode     = heap.GoCode
	TestBinary = heap.TestBinary // C or C++ that is linked into it
)

// A Site is a place in the code. It is never in the C and C++ runtimes or in Go's
// standard library: for those, the Site is their caller. The zero Site is an
// unknown place.
type Site struct {
	Library  string // a shared library's file name, GoCode or TestBinary
	Function string // for a function with no known name, an offset such as "+0x1f20"
	File     string // of Go code
	Line     int
}

// ThirdParty reports whether s is in a shared library.
func (s Site) ThirdParty() bool { return heap.Frame(s).ThirdParty() }

func (s Site) String() string { return heap.Frame(s).String() }

// lead returns "file.go:12: ", or "" if s has no line.
func (s Site) lead() string {
	if s.File == "" {
		return ""
	}
	return heap.Frame(s).Position() + ": "
}

// Blocks is the C memory that one place allocated during a run and nothing freed.
type Blocks struct {
	Origin    Site   // the C function
	Line      Site   // the Go line that led to it, unless it ran on a thread of its own
	Stack     []Site // of the oldest block
	Count     int
	Bytes     int64
	FirstCall int // the number of the allocator call that made the oldest; 0 for C.CString and its like
}

func (b Blocks) own() bool { return !b.Origin.ThirdParty() }

func (b Blocks) sameSource(other Blocks) bool {
	return b.Origin == other.Origin && b.Line == other.Line
}

// A Run is one worker process with one fault.
type Run struct {
	Fault      Fault
	Reached    bool   // false if the run made too few calls, as one with threads may
	FaultStack []Site // the callers of the allocation that failed, innermost first

	Outcome Outcome
	Failed  bool   // the outcome fails the sweep
	Site    Site   // where it died or hung, or who allocated what leaked
	Line    Site   // the Go line to look at first
	Stack   []Site // of a death or hang: C frames, then Go frames
	Detail  string // the signal, the exit status or what a check said

	// Misuse names a death that fails the sweep wherever Site is: "double free",
	// "mismatched free", "write after free", "write past the end", "write before the
	// start", "use after free" or "unchecked NULL". Allocated and Freed are the
	// history of the block.
	Misuse           string
	Allocated, Freed []Site

	Err    string   // the scenario's error
	Held   string   // what the handle and ledger checks said
	Blocks []Blocks // the C memory left, unless the run with no fault leaves as much
	Output string   // the end of what the worker printed, unless it succeeded or returned a clean error
	Replay string   // a shell command that repeats this run alone

	calls, fatalCalls int // the allocator calls that could be failed, and those that were spared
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
	if r.Misuse != "" {
		line += ": " + r.Misuse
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
	field("block allocated in", formatStack(r.Allocated))
	field("block freed in", formatStack(r.Freed))
	field("call "+r.Fault.String()+" failed in", formatStack(r.FaultStack))
	field("scenario returned", r.Err)
	ofLibraries := 0
	for _, blocks := range r.Blocks {
		if !blocks.own() {
			if ofLibraries++; ofLibraries > libraryBlocks {
				continue
			}
		}
		field("not freed", fmt.Sprintf("%s%d bytes in %s from %s",
			blocks.Line.lead(), blocks.Bytes, plural(blocks.Count, "block"), formatStack(blocks.Stack)))
	}
	if ofLibraries > libraryBlocks {
		field("not freed", fmt.Sprintf("blocks from %s in shared libraries", plural(ofLibraries-libraryBlocks, "more place")))
	}
	if r.Failed && r.Outcome == Leak && r.Site.ThirdParty() {
		field("hint", "free what the library gave you; if it leaks on its own, pass malloc.TolerateLibraryLeaks()")
	}
	output, _, _ := strings.Cut(r.Output, "\ngoroutine ") // the stacks above say what a traceback would
	lines := strings.SplitAfterN(output, "\n", outputLines+1)
	field("output", strings.Join(lines[:min(len(lines), outputLines)], ""))
	field("replay", r.Replay)
	return b.String()
}

func (r Run) noFaultError() error {
	return fmt.Errorf("%sthe scenario fails with no fault: %s", r.Line.lead(), r.describe())
}

// ownPackage starts the names of the functions that are below a scenario.
const ownPackage = "github.com/safehandle/safehandle/fuzz/malloc."

// So much is enough for a cause. A library's object may have hundreds of parts.
const outputLines, libraryBlocks = 30, 3

func formatStack(stack []Site) string {
	frames := make([]heap.Frame, len(stack))
	for i, s := range stack {
		frames[i] = heap.Frame(s)
	}
	return heap.Format(frames)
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
		errs = append(errs, fmt.Errorf("%s%s: %s", group[0].Line.lead(), faultList(group), group[0].describe()))
	}
	return errors.Join(errs...)
}

// groups returns the matching runs by headline and, if they failed, by Go line.
// The gravest come first, and then the commonest.
func (r Report) groups(match func(Run) bool) (groups [][]Run) {
	index := map[string]int{}
	for _, run := range r.Runs {
		if !match(run) {
			continue
		}
		headline := run.headline()
		if run.Failed {
			headline = run.Line.lead() + headline
		}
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
