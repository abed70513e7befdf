package clx

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// A scheduler keeps user events away from the driver, which handles them badly:
// PoCL hangs behind one that has failed or is never set, and reports success for
// the commands that it then drops; Oclgrind spins in clFlush.
//
// A command that depends on an unset user event is held here, along with those
// behind it on its queue, and is sent or dropped when the event is set. So all
// that the driver has been given will end by itself, and any wait for it returns.
//
// A scheduler refers to no handle, and nothing calls package handle under its lock.
type scheduler struct {
	mu    sync.Mutex
	lanes []*lane
}

// A lane is the scheduler's state for one queue.
type lane struct {
	queue     cl.Object
	held      []*task     // oldest first
	transfers []*transfer // in flight, oldest first
	failure   error       // why a command was lost, until Finish reports it
	blocked   atomic.Bool // there is a held task or a failure; read without the lock
	waiter    waiter
}

// A transfer keeps host memory pinned until its command has ended.
type transfer struct {
	event cl.Object
	pin   runtime.Pinner
}

// A task is a command, or a user event. It is held until it settles, by being
// sent or by failing.
type task struct {
	lane    *lane // nil for a user event, or an adopted one
	enqueue func(cl.Order) error
	host    []byte // memory that the command uses after enqueue returns
	awaited bool   // its caller is waiting, and will report a failure

	held       bool
	settled    chan struct{} // closed when it is no longer held; nil if it never was
	blockers   int           // held tasks that it depends on
	dependents []*task
	after      []uintptr   // its wait list
	kept       []cl.Object // references that it needs while held

	observed bool      // an open Event refers to it
	event    cl.Object // from when it is sent, for as long as it is observed
	err      error
}

func (s *scheduler) addLane(queue cl.Object) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &lane{queue: queue}
	s.lanes = append(s.lanes, l)
	return l
}

// removeLane drops a queue's held commands, waits for the others, and releases it.
func (s *scheduler) removeLane(l *lane) error {
	var err error
	s.mu.Lock()
	if len(l.held) > 0 {
		err = settle(l.held[0], fmt.Errorf("queue: %w", handle.ErrClosed))
	}
	s.mu.Unlock()
	err = errors.Join(err, cl.Drain(l.queue))

	s.mu.Lock()
	s.lanes = slices.DeleteFunc(s.lanes, func(m *lane) bool { return m == l })
	for len(l.transfers) > 0 {
		err = errors.Join(err, l.endTransfer())
	}
	s.mu.Unlock()
	return errors.Join(err, l.queue.Release())
}

// drain waits for all that has been sent to the driver.
func (s *scheduler) drain() (err error) {
	var drains []func() error
	s.mu.Lock()
	for _, l := range s.lanes {
		drains = append(drains, cl.DrainLater(l.queue))
	}
	s.mu.Unlock()
	for _, drain := range drains {
		err = errors.Join(err, drain())
	}
	return err
}

// add sends t, or holds it. The caller has borrowed the objects that it uses,
// and the events of the tasks that it comes after.
func (s *scheduler) add(t *task, after []*task, uses []use) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := t.lane
	if l.failure != nil {
		return fmt.Errorf("an earlier command failed, and Finish has yet to report it: %w", l.failure)
	}
	var blockers []*task
	var needed []cl.Object
	for _, a := range after {
		err := a.err
		if a.held {
			blockers = append(blockers, a)
		} else if a.event.ID != 0 {
			_, err = cl.Poll(a.event)
			needed, t.after = append(needed, a.event), append(t.after, a.event.ID)
		}
		if err != nil {
			return fmt.Errorf("an event in the wait list failed: %w", err)
		}
	}
	if len(l.held) > 0 {
		blockers = append(blockers, l.held[len(l.held)-1])
	}
	if len(blockers) == 0 {
		t.err = t.send()
		return errors.Join(t.err, t.tidy())
	}

	for _, u := range uses {
		needed = append(needed, u.raw)
	}
	for _, o := range needed {
		if err := t.keep(o); err != nil {
			return errors.Join(err, t.tidy())
		}
	}
	t.held, t.settled, t.blockers = true, make(chan struct{}), len(blockers)
	for _, b := range blockers {
		b.dependents = append(b.dependents, t)
	}
	l.held = append(l.held, t)
	l.update()
	return nil
}

func (t *task) keep(o cl.Object) error {
	kept, err := o.Retain()
	if err == nil {
		t.kept = append(t.kept, kept)
	}
	return err
}

// send gives t to the driver.
func (t *task) send() (err error) {
	l := t.lane
	if len(t.host) > 0 {
		l.reap()
		tr := new(transfer)
		tr.pin.Pin(&t.host[0])
		defer func() {
			if err == nil {
				tr.event, err = t.event.Retain()
			}
			if err == nil {
				l.transfers = append(l.transfers, tr)
				return
			}
			err = errors.Join(err, cl.Drain(l.queue)) // it may have been enqueued
			tr.pin.Unpin()
		}()
	}
	if err := t.enqueue(cl.Order{Queue: l.queue, After: t.after, Event: &t.event}); err != nil {
		return err
	}
	// Without a flush, polling the event or waiting for it on another queue may never end.
	return cl.Flush(l.queue)
}

// tidy lets go of what a task that is not held has no more use for.
func (t *task) tidy() error {
	if !t.observed || t.err != nil {
		t.kept, t.event = append(t.kept, t.event), cl.Object{}
	}
	err := cl.ReleaseAll(t.kept)
	t.enqueue, t.host, t.after, t.kept, t.dependents = nil, nil, nil, nil, nil
	return err
}

// settle ends the holding of first, which fails if cause is not nil, and then
// sends or drops what depended on it. It returns the driver's errors.
func settle(first *task, cause error) (errs error) {
	first.held, first.err = false, cause
	for ready := []*task{first}; len(ready) > 0; ready = ready[1:] {
		t := ready[0]
		if t.lane != nil && t.err == nil {
			t.err = t.send()
			errs = errors.Join(errs, t.err)
		}
		for _, d := range t.dependents {
			if !d.held {
				continue
			}
			d.err = t.err
			if d.err == nil && t.event.ID != 0 && d.lane != t.lane {
				d.after, d.err = append(d.after, t.event.ID), d.keep(t.event)
				errs = errors.Join(errs, d.err)
			}
			if d.blockers--; d.blockers == 0 || d.err != nil {
				d.held = false
				ready = append(ready, d)
			}
		}
		errs = errors.Join(errs, t.tidy())
		if l := t.lane; l != nil {
			if !t.awaited {
				l.failure = cmp.Or(l.failure, t.err)
			}
			l.trim()
			l.update()
		}
		close(t.settled)
	}
	return errs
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

// set settles t if it is held, and reports whether it was.
func (s *scheduler) set(t *task, cause error) (wasHeld bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !t.held {
		return false, nil
	}
	return true, settle(t, cause)
}

// unobserve is the release of t's Event.
func (s *scheduler) unobserve(t *task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.observed = false
	if t.held && t.lane == nil {
		return settle(t, fmt.Errorf("unset user event: %w", handle.ErrClosed))
	}
	event := t.event
	t.event = cl.Object{}
	return event.Release()
}

// state returns a channel to wait on if t is held, or else its outcome so far.
func (s *scheduler) state(t *task) (held <-chan struct{}, event cl.Object, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.held {
		return t.settled, cl.Object{}, nil
	}
	return nil, t.event, t.err
}

// lastHeld returns the newest of a lane's held tasks, or nil.
func (s *scheduler) lastHeld(l *lane) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(l.held) == 0 {
		return nil
	}
	return l.held[len(l.held)-1]
}

// reap unpins the memory of a lane's transfers that have ended.
func (s *scheduler) reap(l *lane) {
	if l != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		l.reap()
	}
}

// takeFailure returns and forgets the reason that a lane lost a command.
func (s *scheduler) takeFailure(l *lane) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.reap()
	err := l.failure
	l.failure = nil
	l.update()
	return err
}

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
