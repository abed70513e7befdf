package clx

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

var (
	// ErrNoDriver means that there is no OpenCL loader, or no platform. Its
	// text says what to install.
	ErrNoDriver = cl.ErrNoDriver

	// ErrNoDevice means that no device is the one asked for.
	ErrNoDevice = errors.New("no such device")

	// ErrInvalid means that an argument was refused before the driver saw it.
	ErrInvalid = errors.New("invalid argument")

	// ErrMapped means that the memory is in use by a [Buffer.Map] callback.
	ErrMapped = sched.ErrMapped
)

// A Code is an OpenCL error code.
type Code int32

// String returns the code's name and number, as in "CL_INVALID_VALUE (-30)".
func (c Code) String() string { return fmt.Sprintf("%s (%d)", cl.CodeName(int32(c)), int32(c)) }

// An Error is the type of the errors that this package makes.
//
// Besides the errors above, it may match [handle.ErrClosed],
// [handle.ErrOverBudget], or [errors.ErrUnsupported] for a function or feature
// that the driver lacks.
type Error struct {
	Op      string // such as "write"
	Subject string // such as "buffer", or a kernel's name
	Call    string // the OpenCL function that failed, if one did
	Code    Code   // and what it returned
	Log     string // the compiler's messages, after a failed build; the error's text has the first errors
	Err     error
}

func (e *Error) Error() string {
	text := "clx: " + e.Op + " " + e.Subject + ": " + e.Err.Error()
	if e.Log != "" {
		text += "\n" + shorten(e.Log)
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// wrap returns err as an *Error, or nil.
func wrap(op, subject string, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{Op: op, Subject: subject, Err: err}
	if call, ok := errors.AsType[*cl.Error](err); ok {
		e.Call, e.Code = call.Call, Code(call.Code)
	}
	if build, ok := errors.AsType[*buildError](err); ok {
		e.Log = build.log
	}
	return e
}

// A buildError carries the compiler's log up to wrap.
type buildError struct {
	error
	log string
}

func (e *buildError) Unwrap() error { return e.error }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
