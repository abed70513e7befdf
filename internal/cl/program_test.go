package cl

import (
	"errors"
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

// So is this: -cl-kernel-arg-info is an option of the compiler.
func TestLinkerThatRefusesCompilerOptions(t *testing.T) {
	const program, own = 0x1234, "-cl-no-signed-zeros\x00"
	fake(t, linkProgram, func(_, _, _ uintptr, options *[len(own)]byte, _, _, _, _ uintptr, code *int32) uintptr {
		if string(options[:]) != own {
			*code = INVALID_LINKER_OPTIONS
			return 0
		}
		return program
	})
	fake(t, Program.release, func(uintptr) uintptr { return 0 })
	got, _, err := Link(Object{}, 0, own[:len(own)-1], nil)
	if err = errors.Join(err, got.Release()); err != nil || got.ID != program {
		t.Errorf("got %v, %v", got, err)
	}
}
