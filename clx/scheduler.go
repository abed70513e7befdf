package clx

import (
	"errors"
	"fmt"
	"slices"
	"sync"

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

func (s *scheduler) addLane(queue cl.Object) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &lane{queue: queue, sched: s}
	s.lanes = append(s.lanes, l)
	return l
}

// closeLane is the release of a queue. It waits for the commands that have been
// sent. If others are held, the lane stays until they have settled.
func (s *scheduler) closeLane(l *lane) error {
	err := cl.Drain(l.queue)
	return errors.Join(err, s.change(func() error {
		l.closing = true
		l.reap()
		return nil
	}))
}

// change runs f under the lock, and then ends the closed lanes that hold nothing.
func (s *scheduler) change(f func() error) error {
	var ended []*lane
	s.mu.Lock()
	err := f()
	for _, l := range s.lanes {
		if l.closing && len(l.held) == 0 {
			l.closing, ended = false, append(ended, l)
		}
	}
	s.mu.Unlock()
	for _, l := range ended {
		err = errors.Join(err, cl.Drain(l.queue))
		s.mu.Lock()
		s.lanes = slices.DeleteFunc(s.lanes, func(m *lane) bool { return m == l })
		for len(l.loans) > 0 {
			err = errors.Join(err, l.endLoan())
		}
		s.mu.Unlock()
		err = errors.Join(err, l.end())
	}
	return err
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

// stranded returns how much memory is closed, but kept by held commands.
func (s *scheduler) stranded() (bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := map[*charge]bool{}
	for _, l := range s.lanes {
		for _, t := range l.held {
			for _, c := range t.charges {
				if c.released.Load() && !seen[c] {
					bytes, seen[c] = bytes+c.bytes, true
				}
			}
		}
	}
	return bytes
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
			_, err = cl.Status(a.event)
			needed, t.after = append(needed, a.event), append(t.after, a.event.ID)
		}
		if err != nil {
			return fmt.Errorf("an event in the wait list failed: %w", err)
		}
	}
	if len(l.held) > 0 {
		blockers = append(blockers, l.held[len(l.held)-1])
	}
	for _, u := range uses {
		if u.raw.Class == cl.Sampler {
			t.samplers = append(t.samplers, u.raw)
		}
	}
	if len(blockers) == 0 {
		t.err = t.send()
		return errors.Join(t.err, t.tidy())
	}

	for _, u := range uses {
		needed = append(needed, u.raw)
		if u.charge != nil {
			t.charges = append(t.charges, u.charge)
		}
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

// set settles t if it is held, and reports whether it was.
func (s *scheduler) set(t *task, cause error) (wasHeld bool, err error) {
	err = s.change(func() error {
		if wasHeld = t.held; !wasHeld {
			return nil
		}
		return settle(t, cause)
	})
	return wasHeld, err
}

var errUnset = fmt.Errorf("unset user event: %w", handle.ErrClosed)

// unobserve is the release of t's Event.
func unobserve(t *task) error {
	s := t.sched
	s.mu.Lock()
	event, unset := t.event, t.held && t.lane == nil
	t.event, t.observed = cl.Object{}, false
	s.mu.Unlock()
	if unset {
		_, err := s.set(t, errUnset)
		return err
	}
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

// reap ends the loans of a lane's commands that have ended.
func (s *scheduler) reap(l *lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.reap()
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
