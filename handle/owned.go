package handle

import (
	"context"
	"errors"
	"runtime"
)

var (
	// ErrClosed is returned by a use of a handle that is closed, detached,
	// nil or zero.
	ErrClosed = errors.New("handle: closed")

	// ErrBusy is returned by Detach while the handle is borrowed or has
	// children.
	ErrBusy = errors.New("handle: borrowed or has children")
)

// An Owned holds a value that must be released exactly once.
//
// Its methods may be called from any number of goroutines. Borrows are shared:
// an Owned keeps its value alive, but does not lock it. A nil or zero Owned
// acts as closed. An Owned must not be copied.
type Owned[T any] struct {
	_     noCopy
	cell  *cell[T]
	gen   uint64
	guard *guard // touched only on behalf of the Close that closed the handle
}

// A Handle is any *[Owned], *[Bound] or *[Thread], or a type that embeds one.
type Handle interface {
	// Close closes the handle and its children.
	Close() error

	owner() owner
}

// An owner is an *Owned of any type, perhaps nil or zero.
type owner interface {
	// identity returns a nil state for a nil or zero handle.
	identity() (s *state, gen uint64)
}

func (h *Owned[T]) owner() owner { return h }

func (h *Owned[T]) identity() (*state, uint64) {
	if h == nil || h.cell == nil {
		return nil, 0
	}
	return &h.cell.state, h.gen
}

// noCopy makes go vet report copies of the struct that holds it.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Use lends the value to f, and returns f's error or [ErrClosed]. The value is
// not released until f ends, and must not be kept after that.
func (h *Owned[T]) Use(f func(T) error) error {
	if !h.borrow() {
		return ErrClosed
	}
	defer h.unborrow()
	return f(h.cell.value)
}

// Get is [Owned.Use] for a function that has a result.
func Get[T, R any](h *Owned[T], f func(T) (R, error)) (R, error) {
	if !h.borrow() {
		var zero R
		return zero, ErrClosed
	}
	defer h.unborrow()
	return f(h.cell.value)
}

func (h *Owned[T]) borrow() bool {
	return h != nil && h.cell != nil && h.cell.acquire(h.gen, 0)
}

func (h *Owned[T]) unborrow() {
	h.cell.unborrow()
	runtime.KeepAlive(h)
}

// Close refuses new borrows, closes the children, newest first, and releases the
// value. It never waits. A value that is still borrowed is released when its last
// borrow ends. If another goroutine or the backstop is already releasing a child,
// Close leaves the child to it. In both cases the parent is released afterwards,
// by that goroutine.
//
// Close returns the joined errors of the releases that it ran. The errors of
// releases that run later go to [Owned.Wait] and to the reporter (see [OnLeak]).
// Closing a closed handle returns nil.
func (h *Owned[T]) Close() error {
	if h == nil || h.cell == nil {
		return nil
	}
	c := h.cell
	if idle := c.closeIdle(h.gen, 0); !idle || !c.plain {
		return h.closeGraph(idle)
	}

	// A short cut for a state that is on no list and has no children.
	returned := false
	defer func() {
		if !returned {
			h.finishPlain(errInterrupted)
		}
	}()
	err := c.release(c.value)
	returned = true
	if err != nil || !c.renew(h.gen) {
		h.finishPlain(err)
		return err
	}
	c.clear()
	g := h.guard
	h.guard = nil
	g.reuse()
	return nil
}

// finishPlain ends Close's short cut when the state cannot be reused. It keeps
// err for Wait.
func (h *Owned[T]) finishPlain(err error) {
	h.cell.finish(err)
	h.retire(false)
}

// closeGraph is Close for any handle, with or without parents and children. idle
// says that the caller has already closed the state with closeIdle.
func (h *Owned[T]) closeGraph(idle bool) error {
	s, gen := &h.cell.state, h.gen
	var t teardown
	switch {
	case idle:
		t.run(s)
		renewed := t.failed == nil && s.renew(gen)
		if renewed {
			s.reset()
		}
		h.retire(renewed)
	case s.acquire(gen, closedBit):
		t.refs = closeTree(s, false)
		t.run(nil)
		// A release that is still to come needs the guard to keep the parents alive.
		if s.isReleased() {
			h.retire(false)
		}
	default:
		s.claim(gen)
	}
	return t.err()
}

// retire gives up the guard. If a closed handle still pointed at the guard, the
// collector could not notice when the guard's next handle is forgotten.
func (h *Owned[T]) retire(renewed bool) {
	g := h.guard
	h.guard = nil
	g.recycle(renewed)
}

// Wait blocks until the value has been released or detached, or ctx is done. It
// returns the error of the release, joined with those of the descendants that
// this handle's Close closed. It does not close the handle. For a nil or zero
// handle there is nothing to wait for, and it returns nil.
//
// Do not call Wait inside a borrow of the handle or of a descendant. That borrow
// delays the release, so Wait would block until ctx is done.
func (h *Owned[T]) Wait(ctx context.Context) error {
	s, gen := h.identity()
	if s == nil || !s.link(gen) {
		return nil // only a clean release is followed by a new generation
	}
	defer runtime.KeepAlive(h)
	return s.wait(ctx)
}

// Detach closes the handle without releasing the value, and returns the value,
// which the caller now owns. Its weight returns to the [Budget], and it no longer
// keeps its parents alive. Detach returns [ErrBusy] while the handle is borrowed
// or has children.
func (h *Owned[T]) Detach() (T, error) {
	var zero T
	s, gen := h.identity()
	if s == nil || !s.link(gen) {
		return zero, ErrClosed
	}
	if !s.closeIdle(gen, linkedBit) {
		if s.closed() {
			s.claim(gen)
			return zero, ErrClosed
		}
		return zero, ErrBusy
	}
	v := h.cell.value
	t := teardown{unattended: true}
	t.finish(s, nil)
	t.run(nil)
	h.retire(false)
	return v, nil
}
