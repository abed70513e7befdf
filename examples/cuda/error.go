package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/handle"
)

// ErrNoDriver matches the errors of a machine that cannot run CUDA: it has no
// driver, only the toolkit's stub of one, or no GPU.
var ErrNoDriver = errors.New("no usable NVIDIA driver")

// A Code is a CUresult.
type Code int32

// The codes that have a name here even when the driver cannot give one.
const (
	Success        Code = 0
	InvalidValue   Code = 1
	OutOfMemory    Code = 2
	NotInitialized Code = 3
	StubLibrary    Code = 34
	NoDevice       Code = 100
	InvalidDevice  Code = 101
	InvalidContext Code = 201
)

var known = map[Code]struct{ name, description string }{
	InvalidValue:   {"CUDA_ERROR_INVALID_VALUE", "an argument is out of range"},
	OutOfMemory:    {"CUDA_ERROR_OUT_OF_MEMORY", "not enough memory"},
	NotInitialized: {"CUDA_ERROR_NOT_INITIALIZED", "the driver has not been initialised"},
	StubLibrary:    {"CUDA_ERROR_STUB_LIBRARY", "the library is the toolkit's stub, not a driver"},
	NoDevice:       {"CUDA_ERROR_NO_DEVICE", "there is no CUDA device"},
	InvalidDevice:  {"CUDA_ERROR_INVALID_DEVICE", "there is no such device"},
	InvalidContext: {"CUDA_ERROR_INVALID_CONTEXT", "this thread has no valid context"},
}

// An Error is a driver call that failed, or a request that was refused before one.
type Error struct {
	Op          string // the driver's function, or the method that refused
	Code        Code   // Success if the driver was not asked
	Name        string // such as "CUDA_ERROR_OUT_OF_MEMORY"
	Description string
	Err         error // any other cause
}

func (d *Driver) newError(op string, code Code) error {
	return &Error{
		Op:          op,
		Code:        code,
		Name:        cmp.Or(lookUp(errorNameSite, d.cuGetErrorName, code), known[code].name, "unknown error"),
		Description: cmp.Or(lookUp(errorStringSite, d.cuGetErrorString, code), known[code].description, "no description"),
	}
}

func (e *Error) Error() string {
	text := "cuda: " + e.Op
	if e.Code != Success {
		text += fmt.Sprintf(": %s (%d): %s", e.Name, e.Code, e.Description)
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// Is makes the codes of a machine with no usable driver match [ErrNoDriver].
// OutOfMemory matches [handle.ErrExhausted], so that forgotten memory is freed.
func (e *Error) Is(target error) bool {
	return target == ErrNoDriver && (e.Code == StubLibrary || e.Code == NoDevice) ||
		target == handle.ErrExhausted && e.Code == OutOfMemory
}
