//go:build linux && cgo

package cgosweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/internal/heap"
)

// Tests are not written to survive a fault: they stop without closing what they
// opened, or go on with a nil. This file tells such failures apart from the
// binding's bugs.

// A call is a place from which a test calls the binding. Stacks that no test
// started, such as a finalizer's, share the zero call.
type call uint64

func callOf(s heap.Stack) call {
	if len(testFrames(s)) == 0 {
		return 0
	}
	return call(hash(testFrames(s), called(s).Function)) // a line may have several calls
}

// called returns the frame of the function that the test called.
func called(s heap.Stack) heap.Frame {
	if frames := bindingFrames(s); len(frames) > 0 {
		return frames[len(frames)-1]
	}
	return heap.Frame{}
}

// bindingFrames returns the Go frames within the innermost test frame, and testFrames the rest.
func bindingFrames(s heap.Stack) []heap.Frame {
	if i := slices.IndexFunc(s.Go, heap.Frame.InTest); i >= 0 {
		return s.Go[:i]
	}
	return s.Go
}

func testFrames(s heap.Stack) []heap.Frame { return s.Go[len(bindingFrames(s)):] }

// isBindings reports whether leaked memory was the binding's to free. Once a
// fault has failed the test, the binding answers only for what the failed call
// allocated or would have freed. abandoned says that the test left an object
// open, which may own the memory.
func (t *test) isBindings(h holding, f fault, o outcome, abandoned bool) bool {
	if f.nth == 0 || o.passed() {
		return true
	}
	faulted := callOf(o.Failed)
	if freed, ok := t.frees[h.ID]; ok && freed.call == faulted {
		return true
	}
	// In a test's loop, the same stack is an earlier call.
	earlier := f.nth > 1 && slices.ContainsFunc(testFrames(o.Failed), t.sources.inLoop)
	return callOf(h.stack) == faulted && !earlier && !abandoned
}

// logLine matches the start of what t.Error and its kin print.
var logLine = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: `)

// isTestsOwn reports whether a crash or hang was the test's own doing, and not
// the binding's.
func (t *test) isTestsOwn(o outcome) bool {
	trouble := o.Trouble
	inGo := len(trouble.Stack.C) == 0
	switch {
	case trouble.Misuse() && trouble.Kind != heap.UncheckedNull:
		return false
	case inGo && trouble.Stack.Line().InTest():
		return true
	case inGo && trouble.Kind == heap.Crash:
		return o.ExitStatus == 0 || o.ExitStatus == 1 // os.Exit or log.Fatal
	case trouble.Kind == heap.Panic && strings.HasPrefix(trouble.Detail, "panic: ") && !strings.Contains(trouble.Detail, "runtime error"):
		return true // the binding's way to report an error
	case trouble.Kind == heap.Hang || callOf(trouble.Stack) == callOf(o.Failed):
		return false
	}
	// The trouble is in a later call. Did the test go on after an error?
	test := testFrames(o.Failed)
	if len(test) == 0 {
		return false
	}
	complained := slices.ContainsFunc(logLine.FindAllString(o.Output, -1), func(line string) bool { return !strings.Contains(t.clean.Output, line) })
	return t.sources.discardsError(test[0]) || inGo && (complained || t.sources.failsWithNil(called(o.Failed)))
}

func (t *test) reportTrouble(f fault, o outcome) {
	if f.nth == 0 || !t.isTestsOwn(o) {
		t.findings.add(t.troubleFinding(f, o))
	}
}

func (t *test) troubleFinding(f fault, o outcome) Finding {
	trouble := o.Trouble
	finding := t.newFinding(string(trouble.Kind), trouble.Cause(o.Failed), f, o)
	finding.Message = trouble.Detail
	finding.addStack("at", trouble.Stack)
	finding.addStack("allocated", trouble.Allocated)
	finding.addStack("freed", trouble.Freed)
	finding.addStack("failed", o.Failed)

	top := o.Failed.Top()
	switch {
	case f.nth == 0 && t.isTestsOwn(o):
		finding.Kind, finding.Message = "cannot sweep", fmt.Sprintf("%s does not come to its end when run alone with no fault (%s)", t.name, trouble.Detail)
		finding.cause = t.ImportPath + t.name
	case f.nth > 0 && trouble.Site().ThirdParty() && !trouble.Misuse():
		finding.blameLibrary(trouble.Site().Function, t.Strict)
	case trouble.Kind == heap.UncheckedNull && top.File != "" && !top.ThirdParty() && trouble.Stack.Line() == o.Failed.Line():
		finding.cause = top.String() // the binding's C missed the check, whichever Go line called it
	case trouble.Kind == heap.Crash && trouble.Site().File != "":
		finding.cause = trouble.Site().String()
	}
	return finding
}
