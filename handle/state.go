package handle

import (
	"errors"
	"sync/atomic"
	"weak"
)

// A handle's whole life is in one word:
//
//	bits  0-39  references: borrows in flight, plus unreleased children
//	bit     40  closed: no new reference may be taken
//	bit     41  linked: a child, a waiter or a reader of a list may point at it
//	bits 42-63  generation: which Owned this state belongs to
//
// References are taken only while closed is clear, and closed is set only once
// in a generation. So the word becomes "closed, no references" exactly once,
// and whoever makes it so runs the release. That is the whole protocol.
//
// The other two fields exist for speed. If Close finds a state idle and
// unlinked, nobody else has it, so after a clean release it is used again under
// the next generation. To the old Owned, a state of another generation is closed.
const (
	refMask   = 1<<40 - 1
	closedBit = 1 << 40
	linkedBit = 1 << 41
	genUnit   = 1 << 42
	genMask   = 1<<64 - genUnit
)

// A state is the part of a handle that the backstop needs after the Owned has
// been collected. It must hold no strong pointer to an Owned or a guard, or they
// would never be collected.
type state struct {
	word    atomic.Uint64
	payload payload

	// Set before the state is shared.
	plain   bool // made by Own with origins off, so the rest of these are empty
	parents []edge
	inline  [1]edge // room for the usual one parent
	weights []holding
	name    string
	thread  *worker             // where the release runs, for a Bound
	guard   weak.Pointer[guard] // nil once forgotten; set if tracked, weighted or a child
	origin  *origin             // set if tracked

	// Set by whoever sets the closed bit, while it holds a reference.
	closer    *state // the ancestor whose Close closed this state, if any
	forgotten bool   // closed by the backstop

	claimed atomic.Bool // its own Close or Detach was called after something else closed it

	children list // its lock guards the rest, too
	errs     []error
	released bool
	waiters  []waiter
}

// A payload is a value and its release function, with the type erased.
type payload interface {
	free() error
	clear()
	describe() (valueType string, release uintptr)
}

// acquire takes a reference and sets flags, unless the handle is closed.
// Passing closedBit is how a handle is closed.
func (s *state) acquire(gen, flags uint64) bool {
	for {
		w := s.word.Load()
		if w&(genMask|closedBit) != gen {
			return false
		}
		if s.word.CompareAndSwap(w, (w|flags)+1) {
			return true
		}
	}
}

// drop gives a reference back, and reports whether the caller must release.
func (s *state) drop() bool {
	return s.word.Add(^uint64(0))&(closedBit|refMask) == closedBit
}

// closeIdle closes a handle that has no references and exactly these flags.
// If it succeeds, the caller must release.
func (s *state) closeIdle(gen, flags uint64) bool {
	return s.word.CompareAndSwap(gen|flags, gen|flags|closedBit)
}

// renew opens a released state under the next generation, unless it is linked
// or the generations are used up.
func (s *state) renew(gen uint64) bool {
	return gen != genMask && s.word.CompareAndSwap(gen|closedBit, gen+genUnit)
}

// reset makes a finished and renewed state like new, but keeps its capacity.
func (s *state) reset() {
	s.weights = s.weights[:0]
	s.name, s.thread, s.origin, s.released = "", nil, nil, false
}

// link stops the state from being renewed, unless that has happened already.
func (s *state) link(gen uint64) bool {
	for {
		w := s.word.Load()
		if w&genMask != gen {
			return false
		}
		if s.word.CompareAndSwap(w, w|linkedBit) {
			return true
		}
	}
}

// gen and closed ignore renewal, so the caller must know that s cannot be
// renewed.
func (s *state) gen() uint64  { return s.word.Load() & genMask }
func (s *state) closed() bool { return s.word.Load()&closedBit != 0 }

// finish records that the value is gone, and wakes those who wait for that. The
// caller must then drop the reference that s holds on each parent.
func (s *state) finish(err error) {
	s.untrack()
	s.payload.clear()
	if s.forgotten {
		forgottenReleases.Add(1)
	}
	s.refund()
	for i := range s.parents {
		s.parents[i].unlink()
	}
	if c := s.closer; c != nil && err != nil {
		c.children.mu.Lock()
		c.errs = append(c.errs, err)
		c.children.mu.Unlock()
	}

	s.children.mu.Lock()
	if err != nil {
		s.errs = append(s.errs, err)
	}
	s.released = true
	s.wake()
	s.children.mu.Unlock()
}

// join is errors.Join, except that a lone error stays comparable with ==.
func join(errs []error) error {
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}
