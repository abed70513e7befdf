//go:build linux && cgo

package heap

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// The values of [Frame.Library] that are not shared libraries.
const (
	GoCode     = "Go"
	TestBinary = "test binary" // the binding's own C or C++
	Vendored   = "vendored"    // a library that is linked into the test binary
)

// A Frame is a place in the code. The zero Frame is an unknown place.
type Frame struct {
	Library  string
	Function string
	File     string // if it is known
	Line     int
}

// ThirdParty reports whether f is in a library.
func (f Frame) ThirdParty() bool {
	return f.Library != "" && f.Library != GoCode && f.Library != TestBinary
}

// InTest reports whether f is in a test file.
func (f Frame) InTest() bool { return f.Library == GoCode && strings.HasSuffix(f.File, "_test.go") }

// Position returns "file.go:line", without the folder.
func (f Frame) Position() string { return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line) }

func (f Frame) String() string {
	switch {
	case f == Frame{}:
		return "an unknown place"
	case f.Library == GoCode && f.File != "":
		return f.Function[strings.LastIndex(f.Function, "/")+1:] + " (" + f.Position() + ")"
	case f.File != "":
		return f.Function + " (" + f.Position() + ")"
	}
	return f.Function + " (" + f.Library + ")"
}

// A Stack is a thread's frames, innermost first. It leaves out those that work
// for their caller: the C and C++ runtimes, Go's standard library, cgo, purego
// and package handle.
type Stack struct {
	C, Go []Frame

	addresses []address // of the C frames, and then of all Go frames
}

// Frames returns the C frames and then the Go frames.
func (s Stack) Frames() []Frame { return slices.Concat(s.C, s.Go) }

// Top returns the innermost frame.
func (s Stack) Top() Frame {
	if len(s.C) > 0 {
		return s.C[0]
	}
	return s.Line()
}

// Line returns the innermost Go frame.
func (s Stack) Line() Frame {
	if len(s.Go) > 0 {
		return s.Go[0]
	}
	return Frame{}
}

// Entry returns the index of the C frame through which a library was entered, or -1.
func (s Stack) Entry() int {
	own := slices.IndexFunc(s.C, func(f Frame) bool { return !f.ThirdParty() })
	if own < 0 {
		own = len(s.C)
	}
	return own - 1
}

// EntryName returns the library function that the binding called, or else the innermost function.
func (s Stack) EntryName() string {
	if i := s.Entry(); i >= 0 {
		return s.C[i].Function
	}
	return s.Top().Function
}

// Offset returns where the ith C frame is in its file.
func (s Stack) Offset(i int) uint64 { return s.addresses[i].offset }

// SameCall reports whether both stacks are within one call of a library: none of
// the binding's code ran between them.
func (s Stack) SameCall(other Stack) bool {
	if len(s.Go) == 0 || len(other.Go) == 0 {
		return true // a thread of the library's own
	}
	return slices.Equal(s.addresses[s.Entry()+1:], other.addresses[other.Entry()+1:])
}

// Format joins frames with " < ", and names a library only where it changes.
func Format(frames []Frame) string {
	names := make([]string, len(frames))
	for i, f := range frames {
		names[i] = f.String()
		if i > 0 && f.File == "" && f.Library == frames[i-1].Library {
			names[i] = f.Function
		}
	}
	return strings.Join(names, " < ")
}

// Brief formats the frames that matter most: where C was and how it was
// entered, the first Go frames, and the test's.
func (s Stack) Brief() string {
	test := slices.IndexFunc(s.Go, Frame.InTest)
	var parts []string
	add := func(frames []Frame, keep func(i int) bool) {
		for i, f := range frames {
			if keep(i) {
				parts = append(parts, f.String())
			} else if keep(i - 1) {
				parts = append(parts, "...")
			}
		}
	}
	add(s.C, func(i int) bool { return i < 2 || i == len(s.C)-1 })
	add(s.Go[:max(test+1, min(len(s.Go), 3))], func(i int) bool { return i < 3 || i == test })
	return strings.Join(parts, " < ")
}
