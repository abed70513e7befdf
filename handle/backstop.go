package handle

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/safehandle/safehandle/handle/fault"
)

const (
	// maxReapers is enough that a few stuck releases delay no others, and few
	// enough that a burst of slow C calls cannot exhaust the OS threads.
	maxReapers = 64

	// reclaimPatience bounds the wait for releases that other goroutines have
	// started, since the one who waits may be inside one of them.
	reclaimPatience = 5 * time.Second
)

// backstop releases forgotten handles away from the runtime's cleanup
// goroutines, where one slow release would stall the whole program's cleanups.
var backstop reapQueue

type reapQueue struct {
	mu      sync.Mutex
	states  []*state
	reapers int
}

func (q *reapQueue) add(s *state) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.states = append(q.states, s)
	if q.reapers < maxReapers {
		q.reapers++
		go q.reapNext()
	}
}

// reapNext handles one state and leaves the next to a new goroutine, so that a
// release which calls runtime.Goexit strands nothing.
func (q *reapQueue) reapNext() {
	q.mu.Lock()
	if len(q.states) == 0 {
		q.states = nil
		q.reapers--
		q.mu.Unlock()
		return
	}
	s := q.states[0]
	q.states[0] = nil
	q.states = q.states[1:]
	q.mu.Unlock()

	defer func() { go q.reapNext() }()
	fault.WhileUnarmed(s.reap)
}

// reap closes a state whose Owned is gone. So are those of its open
// descendants, which would have kept it alive.
func (s *state) reap() {
	if s.acquire(s.gen(), closedBit) {
		t := teardown{refs: closeTree(s, true), unattended: true, catch: true}
		t.run(nil)
	}
}

// reclaim runs a collection and releases the forgotten ones among states, from
// last to first. It asks their weak pointers, since the cleanups come later.
func reclaim(states []*state) {
	runtime.GC()
	var forgotten []*state
	for len(states) > 0 {
		if s := pop(&states); s.guard.Value() == nil {
			forgotten = append(forgotten, s)
			s.reap()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), reclaimPatience)
	defer cancel()
	for _, s := range forgotten {
		_ = s.wait(ctx) // the reporter has the errors
	}
}

// Collect runs a garbage collection, and returns when the forgotten handles
// that [Live] lists have been released and reported. Unlike the backstop it
// works while faults are armed, and in a fixed order. It is meant for tests.
func Collect() {
	reclaim(liveStates())
}
