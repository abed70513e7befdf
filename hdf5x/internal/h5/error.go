package h5

// #include "shim.h"
import "C"

import (
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"syscall"

	"github.com/safehandle/safehandle/handle/fault"
)

// ErrExternalLink reports that a path leads through an external link.
// libhdf5 is never left to follow one, because it would open any file.
var ErrExternalLink = errors.New("the path leads into another file, which must be opened itself to be changed")

// An Error is the failure of a native call.
type Error struct {
	Call  string // the C function
	Cause string // in libhdf5's words
	Err   error  // what kind of failure it is, if known
}

func (e *Error) Error() string { return e.Call + ": " + e.Cause }
func (e *Error) Unwrap() error { return e.Err }

var ewalk = fault.Declare("H5Ewalk2", fault.Diagnostic)

// systemError matches how libhdf5 reports a failed system call, amid
// addresses and times that help nobody.
var systemError = regexp.MustCompile(`(?s)^([^:,]*).*errno = (\d+), error message`)

// failure describes the call that has just failed on this thread.
func failure(name string, injected error) error {
	external := C.sh_refused_external != 0
	C.sh_refused_external = 0
	C.sh_save_error()
	innermost := &C.sh_error
	innermost.saved = 0
	lookUp := ewalk.Point()
	known := lookUp == nil && innermost.text[0] != 0
	switch {
	case injected != nil:
		return &Error{name, injected.Error(), injected}
	case external:
		return ErrExternalLink
	case !known:
		return &Error{name, "failed, and libhdf5 does not say why", lookUp}
	}
	e := &Error{Call: name, Cause: C.GoString(&innermost.text[0])}
	if innermost.not_found != 0 {
		e.Err = fs.ErrNotExist
		if e.Cause == "message type not found" { // the table of links, in an object that has none
			e.Cause = "the path leads through something that is not a group: " + e.Cause
		}
	} else if innermost.not_hdf5 != 0 {
		e.Cause = "not an HDF5 file: " + e.Cause
	} else if innermost.exists != 0 {
		e.Err = fs.ErrExist
	} else if m := systemError.FindStringSubmatch(e.Cause); m != nil {
		errno, _ := strconv.Atoi(m[2]) // digits
		e.Err = syscall.Errno(errno)
		e.Cause = m[1] + ": " + e.Err.Error()
	}
	return e
}
