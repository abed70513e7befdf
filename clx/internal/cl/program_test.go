package cl

import (
	"testing"

	"github.com/ebitengine/purego"
)

// fake replaces a driver function for the length of a test.
func fake(t *testing.T, f function, implementation any) {
	addr := f.addr
	f.addr = purego.NewCallback(implementation)
	t.Cleanup(func() { f.addr = addr })
}

// The specification allows this, but neither PoCL nor Oclgrind does it.
func TestFailedLinkThatReturnsAProgram(t *testing.T) {
	const program, linkFailure, text = 0x1234, -17, "undefined symbol\x00"
	var released []uintptr
	fake(t, linkProgram, func(_, _, _, _, _, _, _, _ uintptr, code *int32) uintptr {
		*code = linkFailure
		return program
	})
	fake(t, getBuildInfo, func(_, _, _, _ uintptr, value *[len(text)]byte, size *uintptr) uintptr {
		if value != nil {
			copy(value[:], text)
		} else {
			*size = uintptr(len(text))
		}
		return 0
	})
	fake(t, Program.release, func(id uintptr) uintptr {
		released = append(released, id)
		return 0
	})
	got, log, err := Link(Object{}, 0, "", nil)
	if got.ID != 0 || log != "undefined symbol" || !HasCode(err, linkFailure) || len(released) != 1 || released[0] != program {
		t.Errorf("got %v, %q, %v; released %v", got, log, err, released)
	}
}
