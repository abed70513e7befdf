// Package gate makes a wrapper's calls into its C library.
//
// A [Gate] does what every native call needs: it takes the library's lock, stays
// on one OS thread until the error has been read, lets a test make the call fail
// (see package fault), and turns a status into an error. Each call is then one
// line:
//
//	var lib = gate.Gate[C.int]{Failure: C.DB_NOMEM}
//	var openSite = fault.Declare("db_open", fault.Acquire)
//
//	db, err := gate.Out(&lib, openSite, func(out **C.db) C.int { return C.db_open(path, out) })
//
// It needs no cgo itself, and serves purego as well.
package gate

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/handle/fault"
)

// A Gate makes the calls of a library whose functions return a status S. The zero
// Gate makes one call at a time, and treats a status of zero as success. Set its
// fields before the first call, and do not copy it.
//
// The functions that a Gate runs must only call the library. They must not use
// package handle, nor this Gate unless it is Concurrent.
type Gate[S comparable] struct {
	// OK reports whether a status means success. If it is nil, only zero does.
	OK func(S) bool

	// Failure is the status of a call that a test makes fail, and of a
	// constructor that returns NULL. Choose the library's "out of memory".
	Failure S

	// Error describes a failed call. It runs straight after the call, on the same
	// thread and under the lock, so it may ask the library for its last error. If it
	// is nil, or returns nil, the error is a *[StatusError].
	Error func(call string, status S) error

	// Concurrent says that the library is thread-safe, so needs no lock.
	Concurrent bool

	mu sync.Mutex
}

// A StatusError is a failed call of a [Gate] with no Error function.
type StatusError[S any] struct {
	Call   string
	Status S
}

func (e *StatusError[S]) Error() string { return fmt.Sprintf("%s: status %v", e.Call, e.Status) }

// Call makes a call that returns only a status.
//
// If a test injects a fault at site, Call returns the error for the Failure
// status, which also matches [fault.ErrInjected]. It then calls native only if
// site is a release.
func (g *Gate[S]) Call(site fault.Site, native func() S) error {
	return g.pass(site, func() (S, bool) {
		status := native()
		if g.OK != nil {
			return status, g.OK(status)
		}
		return status, status == *new(S)
	})
}

// Do makes a call that returns nothing, as most functions that free do. Only a
// test can make it fail.
func (g *Gate[S]) Do(site fault.Site, native func()) error {
	return g.pass(site, func() (S, bool) { native(); return g.Failure, true })
}

// Out makes a call that returns a status and sets an out-parameter. What a
// failed call leaves there may be junk, so Out then returns zero.
func Out[T any, S comparable](g *Gate[S], site fault.Site, native func(out *T) S) (T, error) {
	var out T
	if err := g.Call(site, func() S { return native(&out) }); err != nil {
		return *new(T), err
	}
	return out, nil
}

// NonZero makes a call that returns an object, or NULL if it fails.
func NonZero[T, S comparable](g *Gate[S], site fault.Site, native func() T) (T, error) {
	var made, null T
	if err := g.pass(site, func() (S, bool) { made = native(); return g.Failure, made != null }); err != nil {
		return null, err
	}
	return made, nil
}

func (g *Gate[S]) pass(site fault.Site, native func() (status S, ok bool)) error {
	if !g.Concurrent {
		g.mu.Lock()
		defer g.mu.Unlock()
	}
	if g.Error != nil { // a library's last error often belongs to the thread
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	injected := site.Point()
	if injected == nil {
		if status, ok := native(); !ok {
			return g.describe(site.Name, status)
		}
		return nil
	}
	if site.Kind == fault.Release {
		native()
	}
	return fmt.Errorf("%w: %w", g.describe(site.Name, g.Failure), injected)
}

func (g *Gate[S]) describe(call string, status S) error {
	if g.Error != nil {
		if err := g.Error(call, status); err != nil {
			return err
		}
	}
	return &StatusError[S]{call, status}
}
