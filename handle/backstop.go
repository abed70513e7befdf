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

// collecting keeps one caller's look at the weak pointers out of another's
// collection, which would take that look for a use and spare the handles.
var collecting sync.RWMutex

// findForgotten runs a collection and returns the forgotten states in l, newest
// first. It asks their weak pointers, since the cleanups come later.
func findForgotten(l *list) (forgotten []*state) {
	collecting.RLock()
	runtime.GC()
	collecting.RUnlock()

	collecting.Lock()
	defer collecting.Unlock()
	l.each(func(s *state) {
		if s.guard.Value() == nil {
			forgotten = append(forgotten, s)
		}
	})
	return forgotten
}

// reclaim releases the forgotten states in l.
func reclaim(l *list) {
	forgotten := findForgotten(l)
	for _, s := range forgotten {
		s.reap()
	}
	ctx, cancel := context.WithTimeout(context.Background(), reclaimPatience)
	defer cancel()
	for _, s := range forgotten {
		_ = s.wait(ctx) // the reporter has the errors
	}
}

// Collect runs a garbage collection, and returns when the forgotten handles
// have been released and reported. It is meant for tests, and sees only handles
// that were made with origins on: call [TrackOrigins] first. Unlike the backstop
// it works while faults are armed, and in a fixed order.
func Collect() { reclaim(&live) }
