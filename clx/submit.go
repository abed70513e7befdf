package clx

import (
	"errors"
	"slices"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// A mode says how a command is enqueued.
type mode int

const (
	blocking mode = iota // return when it has ended
	detached             // return at once, with no event
	async                // return at once, with an event
)

// A step enqueues one of the driver's commands.
type step func(cl.Order) error

// inTurn makes steps one: the first has the wait list, and the last the event.
func inTurn(steps []step) step {
	last := steps[len(steps)-1]
	if len(steps) == 1 {
		return last
	}
	before := slices.Clone(steps[:len(steps)-1]) // so that the usual one step needs no slice on the heap
	return func(o cl.Order) error {
		for _, enqueue := range before {
			if err := enqueue(cl.Order{Queue: o.Queue, After: o.After}); err != nil {
				return err
			}
			o.After = nil
		}
		return last(o)
	}
}

// submit borrows what a command uses and enqueues its steps. The host memory, if
// any, is what the driver reads or writes as the command runs. Since the steps
// may be called after submit has returned, they must refer only to raw objects.
func (q *Queue) submit(m mode, uses []use, host []byte, steps ...step) (e *Event, err error) {
	enqueue := inTurn(steps)
	if m == blocking {
		return nil, q.perform(uses, enqueue)
	}
	q = orZero(q)
	err = q.ctx.borrowAll(q, uses, func() error {
		position, err := q.lane.backlog.admit(q.raw, len(steps), len(host))
		if err != nil {
			return err
		}
		if m == detached && host == nil && q.isClear() {
			return enqueue(cl.Order{Queue: q.raw})
		}
		e, err = q.start(m, &task{position: position, enqueue: enqueue, host: host}, uses)
		return err
	})
	return e, err
}

// perform is submit for a blocking command. It does not keep enqueue, which can
// therefore stay on the caller's stack.
func (q *Queue) perform(uses []use, enqueue step) error {
	q = orZero(q)
	return q.ctx.borrowAll(q, uses, func() error {
		if err := q.awaitTurn(); err != nil {
			return err
		}
		defer q.ctx.sched.reap(q.lane) // earlier commands have ended too
		q.lane.backlog.clear()
		return enqueue(cl.Order{Queue: q.raw, Blocking: true})
	})
}

// isClear reports whether a command can go straight to the driver.
func (q *Queue) isClear() bool { return len(q.after) == 0 && !q.lane.blocked.Load() }

// start schedules t, and makes its event if the mode calls for one.
func (q *Queue) start(m mode, t *task, uses []use) (*Event, error) {
	t.sched, t.lane = q.ctx.sched, q.lane
	mappings.noteTransfer(t)
	if m != async {
		return nil, q.schedule(t, uses)
	}
	e, err := q.ctx.newEvent(t, nil)
	if err != nil {
		return nil, err
	}
	if err := q.schedule(t, uses); err != nil {
		return nil, errors.Join(err, e.h.Close())
	}
	return e, nil
}

// schedule hands t to the scheduler, with q's wait list.
func (q *Queue) schedule(t *task, uses []use) error {
	if len(q.after) == 0 {
		return q.ctx.sched.add(t, nil, uses)
	}
	handles := make([]*handle.Owned[*task], len(q.after))
	for i, e := range q.after {
		if e = orZero(e); e.h != nil && e.ctx != q.ctx {
			return invalid("an event in the wait list belongs to another context")
		}
		handles[i] = e.h
	}
	return handle.UseAll(handles, func(after []*task) error { return q.ctx.sched.add(t, after, uses) })
}

// awaitTurn returns when a command given straight to the driver will run after
// q's wait list and all its earlier commands. It borrows no event as it waits,
// so closing one can end the wait.
func (q *Queue) awaitTurn() error {
	if q.isClear() {
		return nil
	}
	t := &task{enqueue: cl.Marker, awaited: true}
	if _, err := q.start(detached, t, nil); err != nil || t.settled == nil {
		return err
	}
	<-t.settled
	return t.err
}
