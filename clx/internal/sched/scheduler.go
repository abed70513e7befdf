// Package sched decides when the commands of one OpenCL context go to the driver.
//
// Drivers handle user events badly: PoCL hangs behind one that has failed or is
// never set, and reports success for the commands that it then drops. So user
// events exist only here. A command that depends on an unset one is held, along
// with those behind it on its queue, and is sent or dropped when the event is set.
//
// The terms:
//
//   - A command is sent when it is given to the driver, held while it waits here to be
//     sent, and dropped if it never will be.
//   - A [Lane] is the state of one queue. Its flight is the list of sent commands that
//     have an event, and are not yet known to have ended.
//   - A marker is a command that does nothing. Its event tells when the earlier ones have ended.
//
// The invariants:
//
//  1. One lock guards all the state of a context, and every command reaches the
//     driver through Lane.enqueue, under that lock. So a queue's commands are sent in
//     the order in which they were submitted, whether or not they were held.
//  2. No command is sent as a blocking one, and none waits for the host. So the
//     lock is not held for long, and every wait for a sent command returns.
//  3. A command has ended when its own event says so. Nothing else is trusted:
//     Intel's blocking write and Rusticl's clFinish both return early.
//  4. When a command is dropped, so are those behind it, and their queue refuses new
//     ones until Finish has reported why. [Memory] remembers what they were to write.
//
// The package refers to no handle and runs no user's code.
package sched

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Scheduler holds the state of one context. The zero value is ready for use.
type Scheduler struct {
	// Record, if set before any use, is given the times of each named command.
	// It is called under the lock.
	Record func(Record)

	mu       sync.Mutex
	lanes    []*Lane
	opened   int // how many lanes there have been
	mappings []*Span
}

// A Step enqueues a command with the driver, and does not wait for it. It is
// called under the lock, perhaps after Submit has returned.
type Step func(cl.Order) error

// A Watcher says who will ask how a command ended.
type Watcher int

const (
	Nobody   Watcher = iota
	AnyEvent         // whoever has its event, if they care to
	Caller           // the caller, who waits for it, so that a failure needs no other report
)

// Work describes a command.
type Work struct {
	Name    string // for the Record, or empty
	Bytes   int    // how many it moves, for the Record
	Watcher Watcher
	After   []*Command // its wait list
	Host    []byte     // what the driver reads or writes as it runs
	Steps   int        // how many of the driver's commands it takes, if more than one
	Maps    *Span      // what it maps. The caller must follow with Scheduler.Unmapped

	finishes bool // it is accepted even if the lane has failed
	quiet    bool // it passes no fault point, because timing decides whether it is sent
}

// Submit sends a command or holds it. If it has a Watcher, the result is not nil
// and must be released. Submit first waits, until ctx is done, if the device is
// far behind.
//
// The objects that the command uses, and those in its wait list, must stay open
// until Submit returns. The step is not kept, and so can be on the caller's stack:
// if the command is held, keep is asked for one that lasts.
func (l *Lane) Submit(ctx context.Context, w *Work, uses []Use, step Step, keep func() Step) (*Command, error) {
	s := l.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := l.admit(ctx); err != nil {
		return nil, err
	}
	return l.add(w, uses, step, keep)
}

func (l *Lane) add(w *Work, uses []Use, step Step, keep func() Step) (*Command, error) {
	loss := takeLosses(uses)
	if l.failure != nil && !w.finishes {
		return nil, fmt.Errorf("an earlier command failed, and Finish has yet to report it: %w", l.failure)
	}
	if loss != nil {
		return nil, loss
	}
	var blockers []*Command
	for _, a := range w.After {
		if err := a.failure(); err != nil {
			return nil, err
		}
		if a.state == held {
			blockers = append(blockers, a)
		}
	}
	if n := len(l.held); n > 0 {
		blockers = append(blockers, l.held[n-1])
	}
	if blockers == nil {
		c, err := l.sendNow(w, uses, step)
		if err == nil {
			forgetLosses(uses)
		}
		return c, err
	}
	c := l.newCommand(w)
	if err := c.hold(w, uses, keep(), blockers); err != nil {
		return nil, err
	}
	return c.forWatcher(), nil
}

// Insert sends a command ahead of those that are held, even if the lane has failed.
func (l *Lane) Insert(w *Work, uses []Use, step Step) (*Command, error) {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	return l.sendNow(w, uses, step)
}

// eachLane calls f, without the lock, for the lanes that pick chooses under it.
func (s *Scheduler) eachLane(pick func(*Lane) bool, f func(*Lane) error) (err error) {
	s.mu.Lock()
	lanes := slices.DeleteFunc(slices.Clone(s.lanes), func(l *Lane) bool { return !pick(l) })
	s.mu.Unlock()
	for _, l := range lanes {
		err = errors.Join(err, f(l))
	}
	return err
}

// Drain waits for all the commands that have been sent.
func (s *Scheduler) Drain() error { return s.eachLane(func(*Lane) bool { return true }, (*Lane).Drain) }

// Reap lets go of what the commands that have ended were using, and starts the others.
func (s *Scheduler) Reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		_ = cl.Flush(cl.Order{Queue: l.queue, Quiet: true}) // if it fails, they only end later
		l.reap()
	}
}

// Lanes returns how many lanes are open.
func (s *Scheduler) Lanes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lanes)
}
