package clx

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/cl"
)

// A lane is the scheduler's state for one queue.
type lane struct {
	queue     cl.Object
	held      []*task     // oldest first
	transfers []*transfer // in flight, oldest first
	failure   error       // why a command was lost, until Finish reports it
	blocked   atomic.Bool // there is a held task or a failure; read without the lock
	closing   bool        // its Queue has been released, and nobody has begun to end it
	waiter    waiter
}

// A transfer keeps host memory pinned until its command has ended.
type transfer struct {
	event cl.Object
	pin   runtime.Pinner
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
	for len(l.transfers) > 0 {
		ended, err := cl.Poll(l.transfers[0].event)
		if !ended {
			break
		}
		l.failure = cmp.Or(l.failure, err, l.endTransfer())
	}
	l.update()
}

func (l *lane) endTransfer() error {
	tr := l.transfers[0]
	l.transfers[0] = nil
	l.transfers = l.transfers[1:]
	tr.pin.Unpin()
	return tr.event.ReleaseQuietly()
}
