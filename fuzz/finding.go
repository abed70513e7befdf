package fuzz

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/handle"
)

// A Finding is an error with the Go stack that caused it. Its message starts
// with the line to look at. A [Ledger] returns one for each thing that leaked,
// joined by [errors.Join].
type Finding struct {
	What  string       // such as "leak: HDF5 dataspace"
	Stack handle.Stack // where it was made or done, if that is known

	// Tentative marks a leak that may be a cache or one-time set-up. A sweep or a
	// Machine repeats the run, and fails only if the second leaks too.
	Tentative bool

	fault  handle.Stack // where the run's first fault was injected
	frames []frame      // in place of Stack, for one from another process
	cause  error
}

func (f *Finding) Unwrap() error { return f.cause }

func (f *Finding) Error() string {
	var b strings.Builder
	b.WriteString(f.line() + f.What)
	for _, fr := range f.calls() {
		fmt.Fprintf(&b, "\n\t%s\n\t\t%s:%d", fr.function, fr.file, fr.line)
	}
	return b.String()
}

func (f *Finding) calls() []frame {
	if f.frames != nil {
		return f.frames
	}
	return underTest(framesOf(f.Stack))
}

// line returns "file.go:12: " for the line that a maintainer would edit, or "".
func (f *Finding) line() string {
	calls := f.calls()
	if len(calls) == 0 {
		return ""
	}
	// After a fault, blame the innermost function that is in both the stack of the
	// leak and that of the fault. It held the resource when the call failed.
	for i, failing := len(calls)-1, underTest(framesOf(f.fault)); i >= 0 && len(failing) > 0; i-- {
		other := failing[len(failing)-1]
		if failing = failing[:len(failing)-1]; calls[i].function != other.function {
			break
		}
		if calls[i] != other {
			return calls[i].position()
		}
	}
	return calls[max(0, slices.IndexFunc(calls, func(fr frame) bool { return !fr.inLibrary() }))].position()
}

// findings returns those in the tree of err.
func findings(err error) (all []*Finding) {
	switch err := err.(type) { //nolint:errorlint // this is the walk of the tree
	case *Finding:
		return []*Finding{err}
	case interface{ Unwrap() error }:
		return findings(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, e := range err.Unwrap() {
			all = append(all, findings(e)...)
		}
	}
	return all
}

// leadingLine returns the line of the first finding in err that has one.
func leadingLine(err error) string {
	for _, f := range findings(err) {
		if line := f.line(); line != "" {
			return line
		}
	}
	if e, ok := errors.AsType[*stepError](err); ok {
		return e.line
	}
	return ""
}

// A stepError has the line of the operation that failed. It is shown if no
// finding has a stack.
type stepError struct {
	line string
	error
}

func (e *stepError) Unwrap() error { return e.error }

// definedAt returns the line where the function f starts, for a failure with no stack.
func definedAt(f any) string {
	pc := reflect.ValueOf(f).Pointer()
	file, line := runtime.FuncForPC(pc).FileLine(pc)
	if !strings.HasSuffix(file, ".go") { // a method value's wrapper
		return ""
	}
	return frame{file: file, line: line}.position()
}

type frame struct {
	function, file string
	line           int
}

var (
	startDir, _ = os.Getwd() // a test may change it

	// A frame's package is judged by its file, since an inlined generic function is
	// named after its caller.
	ownDir = func() string {
		_, file, _, _ := runtime.Caller(0)
		return path.Dir(file)
	}()
	moduleDir  = path.Dir(ownDir)
	modulePath = path.Dir(reflect.TypeFor[frame]().PkgPath())
)

// callers returns the stack from the caller of the function that calls it.
func callers() handle.Stack {
	var pcs [64]uintptr
	return slices.Clone(pcs[:runtime.Callers(3, pcs[:])])
}

func framesOf(s handle.Stack) (all []frame) {
	frames := runtime.CallersFrames(s)
	for more := len(s) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		all = append(all, frame{f.Function, f.File, f.Line})
	}
	return all
}

// underTest returns the innermost frames that belong to the code under test. It
// leaves out those of the runtime and of package handle.
func underTest(frames []frame) (kept []frame) {
	for _, f := range frames {
		switch {
		case strings.HasPrefix(f.function, "testing."), f.in(ownDir) && len(kept) > 0:
			return kept
		case f.in(ownDir), f.in(moduleDir + "/handle"), f.in(moduleDir + "/handle/fault"):
		case f.function == "", f.function == "panic", strings.HasPrefix(f.function, "runtime."):
		default:
			kept = append(kept, f)
		}
	}
	return kept
}

func (f frame) in(dir string) bool { return path.Dir(f.file) == dir && !f.inTest() }

func (f frame) inTest() bool { return strings.HasSuffix(f.file, "_test.go") }

// inLibrary reports whether f is in hdf5x or clx, or in the code through which
// they call C.
func (f frame) inLibrary() bool {
	return path.Base(f.file) == "_cgo_gotypes.go" || !f.inTest() && slices.ContainsFunc(
		[]string{modulePath + "/hdf5x", modulePath + "/clx", "github.com/ebitengine/purego", "reflect."},
		func(prefix string) bool { return strings.HasPrefix(f.function, prefix) })
}

func (f frame) position() string {
	file := f.file
	if rel, err := filepath.Rel(startDir, file); err == nil && filepath.IsLocal(rel) {
		file = rel
	}
	return fmt.Sprintf("%s:%d: ", file, f.line)
}
