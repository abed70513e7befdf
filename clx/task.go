package clx

import (
	"cmp"
	"errors"

	"github.com/safehandle/safehandle/clx/internal/cl"
)

// A task is a command, or a user event. It is held until it settles, by being
// sent or by failing.
type task struct {
	sched    *scheduler
	lane     *lane // nil for a user event, or an adopted one
	position int64 // in the lane's backlog
	enqueue  step
	awaited  bool // its caller is waiting, and will report a failure

	// What the command uses as it runs, and the driver does not keep for it.
	host     []byte
	samplers []cl.Object

	held       bool
	settled    chan struct{} // closed when it is no longer held; nil if it never was
	blockers   int           // held tasks that it depends on
	dependents []*task
	after      []uintptr   // its wait list
	kept       []cl.Object // references that it needs while held
	charges    []*charge   // for the memory among those

	observed bool      // an open Event refers to it
	event    cl.Object // from when it is sent, for as long as it is observed
	err      error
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
	if len(t.host) > 0 || len(t.samplers) > 0 {
		l.reap()
		lent := &loan{position: t.position}
		defer func() {
			if err == nil {
				lent.event, err = t.event.Retain()
			}
			if err == nil {
				l.loans = append(l.loans, lent)
				return
			}
			err = errors.Join(err, cl.Drain(l.queue), lent.end()) // it may have been enqueued
		}()
		if err := lent.begin(t.host, t.samplers); err != nil {
			return err
		}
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
	t.enqueue, t.host, t.samplers = nil, nil, nil
	t.after, t.kept, t.charges, t.dependents = nil, nil, nil, nil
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
