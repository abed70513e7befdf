package clx

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/cl"
)

// A lane is the scheduler's state for one queue.
type lane struct {
	queue   cl.Object
	sched   *scheduler
	held    []*task     // oldest first
	loans   []*loan     // in flight, oldest first
	failure error       // why a command was lost, until Finish reports it
	blocked atomic.Bool // there is a held task or a failure; read without the lock
	closing bool        // its Queue has been released, and nobody has begun to end it
	backlog backlog
	waiter  waiter

	life  sync.RWMutex // held by strangers to the queue while they use it
	ended atomic.Bool
}

// mark returns an event for the commands that the driver has been given so far,
// or none if the lane has ended. The caller need not have borrowed the queue.
func (l *lane) mark() (cl.Object, error) {
	l.life.RLock()
	defer l.life.RUnlock()
	if l.hasEnded() {
		return cl.Object{}, nil
	}
	return cl.MarkQuietly(l.queue)
}

func (l *lane) hasEnded() bool { return l.ended.Load() }

// end releases the queue, which has been drained.
func (l *lane) end() error {
	l.life.Lock()
	defer l.life.Unlock()
	l.ended.Store(true)
	return l.queue.Release()
}

// A loan keeps host memory pinned, and samplers alive, until its command has
// ended. PoCL reads a sampler when the kernel starts, but does not retain it.
type loan struct {
	event    cl.Object
	position int64 // in the backlog
	pin      runtime.Pinner
	samplers []cl.Object
}

func (n *loan) begin(host []byte, samplers []cl.Object) error {
	if len(host) > 0 {
		n.pin.Pin(&host[0])
	}
	for _, s := range samplers {
		kept, err := s.Retain()
		if err != nil {
			return err
		}
		n.samplers = append(n.samplers, kept)
	}
	return nil
}

func (n *loan) end() error {
	n.pin.Unpin()
	err := n.event.ReleaseQuietly()
	for _, s := range n.samplers {
		err = errors.Join(err, s.ReleaseQuietly())
	}
	return err
}

// trim forgets the tasks that are no longer held. Those that were sent are at
// the front. One that failed takes all behind it along, so those are at the back.
func (l *lane) trim() {
	for len(l.held) > 0 && !l.held[0].held {
		l.held[0], l.held = nil, l.held[1:]
	}
	for n := len(l.held); n > 0 && !l.held[n-1].held; n-- {
		l.held[n-1], l.held = nil, l.held[:n-1]
	}
}

func (l *lane) update() { l.blocked.Store(len(l.held) > 0 || l.failure != nil) }

func (l *lane) reap() {
	for len(l.loans) > 0 {
		ended, err := cl.Status(l.loans[0].event)
		if !ended {
			break
		}
		l.failure = cmp.Or(l.failure, err, l.endLoan())
	}
	l.update()
}

func (l *lane) endLoan() error {
	oldest := l.loans[0]
	if l.loans[0] = nil; len(l.loans) == 1 {
		l.loans = l.loans[:0] // keep the array for the next
	} else {
		l.loans = l.loans[1:]
	}
	l.backlog.pass(oldest.position)
	return oldest.end()
}
