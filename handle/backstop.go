package handle

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/safehandle/safehandle/handle/fault"
)

const (
	// maxReapers is enough that a few stuck releases delay no others, and few
	// enough that a burst of slow C calls cannot exhaust the OS threads.
	maxReapers = 64

	// reclaimPatience limits the wait for releases that the backstop has started.
	// Without it, a release that asks a budget for room would wait for itself.
	reclaimPatience = 5 * time.Second

	// settlePatience limits the wait for all of the program's cleanups. It is short,
	// because most of them have nothing to do with the caller.
	settlePatience = 100 * time.Millisecond
)

// backstop releases forgotten handles away from the runtime's cleanup
// goroutines, where one slow release would stall the whole program's cleanups.
var backstop reapQueue

// queued and reaped count the states that all the queues have taken and finished.
var queued, reaped atomic.Uint64

type reapQueue struct {
	mu      sync.Mutex
	states  []*state
	reapers int
}

func (q *reapQueue) add(s *state) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queued.Add(1)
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

	defer func() { reaped.Add(1); go q.reapNext() }()
	fault.WhileUnarmed(s.reap)
}

// reap closes a state whose Owned is gone. Its open descendants are forgotten
// too, since a reachable one would have kept it alive.
func (s *state) reap() {
	if s.acquire(s.gen(), closedBit) {
		t := teardown{refs: closeTree(s, true), unattended: true, catch: true}
		t.run(nil)
	}
}

// collecting stops one goroutine from reading the weak pointers while another
// runs a collection. Reading one then would keep a forgotten handle alive for
// that collection.
var collecting sync.RWMutex

func collectGarbage() {
	collecting.RLock()
	defer collecting.RUnlock()
	runtime.GC()
}

// findForgotten runs a collection and returns the forgotten states in l, newest
// first. It asks their weak pointers, since the cleanups come later.
func findForgotten(l *list) (forgotten []*state) {
	collectGarbage()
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
	if forgotten = slices.DeleteFunc(forgotten, (*state).isReleased); len(forgotten) == 0 {
		return
	}
	unbubbled(func() {
		ctx, cancel := context.WithTimeout(context.Background(), reclaimPatience)
		defer cancel()
		for _, s := range forgotten {
			_ = s.wait(ctx) // the reporter has the errors
		}
	})
}

// settle gives the backstop a moment to catch up with the last collection.
func settle() {
	if !fault.Armed() { // or it is paused
		unbubbled(awaitBackstop)
	}
}

func awaitBackstop() {
	cleanups := []metrics.Sample{{Name: "/gc/cleanups/executed:cleanups"}, {Name: "/gc/cleanups/queued:cleanups"}}
	for deadline := time.Now().Add(settlePatience); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
		metrics.Read(cleanups)
		if cleanups[0].Value.Uint64() >= cleanups[1].Value.Uint64() && reaped.Load() == queued.Load() {
			return
		}
	}
}

// Collect runs a garbage collection, and releases and reports the forgotten
// handles. It is meant for tests.
//
// Collect itself releases the handles that [Live] lists, in a fixed order, even
// while a test injects faults. It leaves other handles to the backstop, and waits
// up to 100 ms for that.
func Collect() {
	reclaim(&live)
	settle()
}
