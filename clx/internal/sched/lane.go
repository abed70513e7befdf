package sched

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Lane is the scheduler's state for one in-order queue.
type Lane struct {
	s      *Scheduler
	queue  cl.Object
	number int

	held        []*Command  // oldest first
	flight      []*Command  // sent, and not yet seen to end; oldest first
	sent, ended int64       // the positions of the newest command, and of one known to have ended
	failure     error       // why a command was lost, until Finish reports it
	reserved    *sync.Mutex // locked while the lane is reserved; see Reserve
	closing     bool        // it is to end as soon as it holds nothing

	life sync.RWMutex // held by MarkUnlocked, which cannot take the scheduler's lock
	gone atomic.Bool  // the queue has been released
}

// Open takes over a queue.
func (s *Scheduler) Open(queue cl.Object) *Lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &Lane{s: s, queue: queue, number: s.opened}
	s.lanes, s.opened = append(s.lanes, l), s.opened+1
	return l
}

func (l *Lane) newest() *Command {
	if len(l.flight) == 0 {
		return nil
	}
	return l.flight[len(l.flight)-1]
}

// mark sends a command that ends when all that have been sent so far have.
func (l *Lane) mark() (*Command, error) {
	w := Work{Watcher: Caller, quiet: true}
	c := l.newCommand(&w)
	if err := l.send(c, &w, nil, cl.Marker); err != nil {
		return nil, err
	}
	return c, nil
}

func keepMarker() Step { return cl.Marker }

// Finish waits for the commands submitted so far, and returns the reason if any
// was lost. After that the lane takes commands again.
func (l *Lane) Finish(ctx context.Context) error {
	l.s.mu.Lock()
	lost := l.failure // another Finish may take it meanwhile
	l.s.mu.Unlock()
	for dropped := true; dropped; { // a dropped marker has waited for nothing, so send another
		c, err := l.Submit(ctx, &Work{Watcher: Caller, finishes: true}, nil, cl.Marker, keepMarker)
		if err != nil {
			return err
		}
		if err := c.AwaitSent(ctx); err != nil {
			return errors.Join(err, c.Release())
		}
		if dropped = c.event.ID == 0; dropped {
			lost = cmp.Or(lost, c.err)
		} else {
			err = c.Wait(ctx)
		}
		if err := cmp.Or(err, c.Release()); err != nil {
			return err
		}
	}
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	lost, l.failure = cmp.Or(lost, l.failure), nil
	return lost
}

// Drain waits for the commands that do not depend on an unset user event. No
// injected fault keeps it from waiting, and the lane may have been closed.
func (l *Lane) Drain() error {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.awaitReservations()
	if l.gone.Load() {
		return nil
	}
	c, err := l.mark()
	if err != nil { // the driver is out of memory, but the commands may still be running
		err = errors.Join(err, cl.Drain(l.queue))
		l.ended = l.sent
		return err
	}
	l.s.mu.Unlock()
	c.Await()
	l.s.mu.Lock()
	return c.err
}

// Close drains the lane and releases its queue. If commands are held, the queue
// stays until they have been sent or dropped.
func (l *Lane) Close() (err error) {
	l.s.mu.Lock()
	holds := len(l.held) > 0
	l.closing = holds
	l.s.mu.Unlock()
	if holds {
		return l.Drain()
	}
	return l.end()
}

func (s *Scheduler) endClosedLanes() error {
	return s.eachLane(func(l *Lane) bool {
		due := l.closing && len(l.held) == 0
		l.closing = l.closing && !due
		return due
	}, (*Lane).end)
}

func (l *Lane) end() error {
	err := l.Drain()
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := l.newest(); c != nil; c = l.newest() { // others may have sent markers meanwhile
		s.mu.Unlock()
		c.Await()
		s.mu.Lock()
	}
	l.ended, s.lanes = l.sent, slices.DeleteFunc(s.lanes, func(m *Lane) bool { return m == l })
	l.life.Lock()
	defer l.life.Unlock()
	l.gone.Store(true)
	return errors.Join(err, l.queue.Release())
}

// Gone reports whether the lane's queue has been released.
func (l *Lane) Gone() bool { return l.gone.Load() }

// SharesContext reports whether the events of m mean anything to l.
func (l *Lane) SharesContext(m *Lane) bool { return l.s == m.s }

// MarkUnlocked returns an event for the commands that have been sent, or none if
// the lane is gone. It is for a Step, which may be one of another scheduler. The
// caller releases the event, even after an error.
func (l *Lane) MarkUnlocked() (cl.Object, error) {
	l.life.RLock()
	defer l.life.RUnlock()
	if l.Gone() {
		return cl.Object{}, nil
	}
	return cl.MarkQuietly(l.queue)
}
