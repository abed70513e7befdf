package h5

// #include "shim.h"
import "C"

import (
	"errors"
	"io/fs"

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

// ErrWrite is matched when libhdf5 has failed to write, or refused to.
var ErrWrite = errors.New("libhdf5 could not write")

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
	switch major, minor := innermost.major, innermost.minor; {
	case major == C.H5E_VFL_g:
		if cause := driverError.Swap(nil); cause != nil {
			e.Cause, e.Err = (*cause).Error(), *cause
		}
	case minor == C.H5E_NOTFOUND_g:
		e.Err = fs.ErrNotExist
		if major == C.H5E_OHDR_g { // the table of links, in an object that has none
			e.Cause = "the path leads through something that is not a group: " + e.Cause
		}
	case minor == C.H5E_NOTHDF5_g:
		e.Cause = "not an HDF5 file: " + e.Cause
	case minor == C.H5E_EXISTS_g, minor == C.H5E_ALREADYEXISTS_g:
		e.Err = fs.ErrExist
	case minor == C.H5E_WRITEERROR_g:
		e.Err = ErrWrite
	}
	return e
}
