//go:build linux && cgo

package cgosweep

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/safehandle/safehandle/internal/heap"
	"github.com/safehandle/safehandle/internal/replay"
)

// A Report is the result of a sweep.
type Report struct {
	Findings []Finding `json:"findings"`
	Library  []Finding `json:"library"` // what libraries did wrong on their own
	Packages []Summary `json:"packages"`

	// What the time limit left undone.
	TestsLeft  int `json:"testsLeft"`
	FaultsLeft int `json:"faultsLeft"`

	Seconds float64 `json:"seconds"` // since the build
}

// A Summary is what was done with one package.
type Summary struct {
	Package string   `json:"package"`
	Error   string   `json:"error,omitempty"`   // why it could not be swept
	Skipped string   `json:"skipped,omitempty"` // why it had no need
	Tests   int      `json:"tests"`
	Sites   int      `json:"sites"`
	Faults  int      `json:"faults"` // runs in which an allocation failed
	Notes   []string `json:"notes,omitempty"`
}

// A Finding is one cause of trouble, with one run that shows it.
type Finding struct {
	Kind     string  `json:"kind"`
	File     string  `json:"file"` // from the current folder, if it is below that
	Line     int     `json:"line"`
	Function string  `json:"function"`
	Source   string  `json:"source"` // the text of the line
	Message  string  `json:"message"`
	Package  string  `json:"package"`
	Test     string  `json:"test"`
	Stacks   []Stack `json:"stacks"`
	Replay   string  `json:"replay"`
	Known    bool    `json:"known"` // it is in the baseline
	Output   string  `json:"-"`     // what the test printed

	cause   string // findings of one kind and cause are merged
	faulted bool
	library bool
}

// A Stack is one of those that explain a finding.
type Stack struct {
	Role   string   `json:"role"`
	Frames []string `json:"frames"` // innermost first
	Brief  string   `json:"-"`
}

// newFinding starts a finding that leads with the Go line of a stack. A thread
// that C started has no Go line. Then it leads with the line of the failed
// allocation, or else with a C line.
func (t *test) newFinding(kind string, at heap.Stack, f fault, o outcome) Finding {
	line := cmp.Or(at.Line(), o.Failed.Line(), at.Top())
	args := []string{"cgosweep", "-run", t.pattern, "-fault", cmp.Or(f.name, NoFault)}
	if t.Short {
		args = append(args, "-short")
	}
	if t.Strict {
		args = append(args, "-strict")
	}
	args = append(t.withTags(args...), t.ImportPath)
	for i, a := range args {
		args[i] = replay.Quote(a)
	}
	return Finding{
		Kind: kind, File: relative(cmp.Or(line.File, t.Dir)), Line: line.Line, Function: line.Function, Source: t.sources.text(line),
		Package: t.ImportPath, Test: t.name, Replay: strings.Join(args, " "), Output: hookLine.ReplaceAllString(o.Output, ""),
		cause: line.File + line.Position(), faulted: f.nth > 0,
	}
}

var hookLine = regexp.MustCompile(`(?m)^--- \w+: (` + roundTest + "|" + roundFuzz + "|" + endExample + `) .*\n`)

var workingDir, _ = os.Getwd()

func relative(path string) string {
	if rel, err := filepath.Rel(workingDir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

func (f *Finding) addStack(role string, s heap.Stack) {
	s.C = slices.Clone(s.C)
	for i := range s.C {
		s.C[i].Function = demangled(s.C[i].Function)
	}
	stack := Stack{Role: role, Brief: s.Brief()}
	for _, frame := range s.Frames() {
		stack.Frames = append(stack.Frames, frame.String())
	}
	if len(stack.Frames) > 0 {
		f.Stacks = append(f.Stacks, stack)
	}
}

// demangled returns the name that a function has in C++ or Rust, without its types.
func demangled(symbol string) string {
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams)
}

// blameLibrary makes f the fault of a library's function.
func (f *Finding) blameLibrary(function string, strict bool) { f.cause, f.library = function, !strict }

// findings holds the first finding of each kind and cause.
type findings struct {
	mu    sync.Mutex
	found map[[2]string]Finding
}

func (f Finding) key() [2]string { return [2]string{f.Kind, f.cause} }

func (s *findings) has(f Finding) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.found[f.key()]
	return ok
}

func (s *findings) add(f Finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.found == nil {
		s.found = map[[2]string]Finding{}
	}
	// Several Go lines may lead to one cause. Always choose the same one, since a
	// baseline records it.
	if known, ok := s.found[f.key()]; !ok || byPosition(f, known) < 0 {
		s.found[f.key()] = f
	}
}

func byPosition(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.cause, b.cause))
}

func (s *findings) sorted() (own, library []Finding) {
	own, library = []Finding{}, []Finding{} // not null in JSON
	for _, f := range slices.SortedFunc(maps.Values(s.found), byPosition) {
		if f.library {
			library = append(library, f)
		} else {
			own = append(own, f)
		}
	}
	return own, library
}
