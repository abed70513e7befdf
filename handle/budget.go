package handle

import (
	"errors"
	"fmt"
	"sync/atomic"
)

// ErrOverBudget matches the error from a constructor whose [Weight] does not fit.
var ErrOverBudget = errors.New("handle: over budget")

// ErrExhausted is for a create function to wrap when its library has run out of
// memory, or of whatever else handles hold. That can happen before a [Budget] is
// used up, since other code uses the library too. [New] then releases forgotten
// handles, and calls create again if there were any.
var ErrExhausted = errors.New("handle: resource exhausted")

// maxRetries limits the calls after ErrExhausted. They could otherwise go on for
// as long as other goroutines keep forgetting unrelated handles.
const maxRetries = 16

// forgottenReleases counts the forgotten handles that have been released.
var forgottenReleases atomic.Uint64

// makeRoom releases forgotten handles, and reports whether forgottenReleases has
// grown from *count, which it updates.
func (s *state) makeRoom(count *uint64) bool {
	if len(s.weights) == 0 {
		collectGarbage()
	}
	for i := range s.weights {
		reclaim(&s.weights[i].budget.holders)
	}
	settle()
	before := *count
	*count = forgottenReleases.Load()
	return *count != before
}

// maxDetours limits the extra collections in reserve. They find weighted handles
// that only the values of other forgotten handles refer to.
const maxDetours = 3

// A Budget limits the native memory, or any other quantity, that handles hold.
//
// To the collector each handle is only a few bytes, so it is in no hurry to find
// the forgotten ones. Before a Budget refuses, it runs a collection and releases
// them, on the goroutine that asked.
//
// A Budget may be used from any number of goroutines.
type Budget struct {
	limit int64

	holders   list // its lock guards the rest, too
	used      int64
	reclaimed uint64 // how many forgotten holders have been released
}

type weight struct {
	budget *Budget
	bytes  int64
}

// A holding is a reserved weight, on its budget's list once the value exists.
type holding struct {
	node
	weight
}

// NewBudget returns a Budget that allows bytes in all.
func NewBudget(bytes int64) *Budget {
	return &Budget{limit: bytes}
}

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 {
	if b == nil {
		return 0
	}
	return b.limit
}

// Used returns the weight of the handles that are not yet released.
func (b *Budget) Used() int64 {
	if b == nil {
		return 0
	}
	b.holders.mu.Lock()
	defer b.holders.mu.Unlock()
	return b.used
}

func (b *Budget) reserve(bytes int64) error {
	if bytes < 0 {
		return fmt.Errorf("handle: negative weight %d", bytes)
	}
	ok, reclaimed := b.take(bytes)
	for detours := 0; !ok && bytes <= b.limit; {
		before, othersBefore := reclaimed, reaped.Load()
		reclaim(&b.holders)
		// If holders were freed and there is still no room, other goroutines
		// may have taken it, and have forgotten their handles since.
		if ok, reclaimed = b.take(bytes); ok || reclaimed != before {
			continue
		}
		// A forgotten handle with no weight may be what owns or refers to a holder.
		settle()
		ok, reclaimed = b.take(bytes)
		if detours++; detours > maxDetours || reaped.Load() == othersBefore {
			break
		}
	}
	if !ok {
		return fmt.Errorf("%w: %d bytes wanted, %d of %d in use", ErrOverBudget, bytes, b.Used(), b.limit)
	}
	return nil
}

func (b *Budget) take(bytes int64) (ok bool, reclaimed uint64) {
	b.holders.mu.Lock()
	if ok = bytes <= b.limit-b.used; ok {
		b.used += bytes
	}
	reclaimed = b.reclaimed
	b.holders.mu.Unlock()
	return ok, reclaimed
}

func (h *holding) enroll(s *state) {
	l := &h.budget.holders
	l.mu.Lock()
	l.push(&h.node, s)
	l.mu.Unlock()
}

func (s *state) refund() {
	for i := range s.weights {
		h := &s.weights[i]
		b := h.budget
		b.holders.mu.Lock()
		b.used -= h.bytes
		if h.state != nil {
			b.holders.remove(&h.node)
		}
		if s.forgotten {
			b.reclaimed++
		}
		b.holders.mu.Unlock()
		h.budget = nil
	}
}
