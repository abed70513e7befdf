package clx

import (
	"errors"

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

// submit borrows what a command uses and enqueues it. The host memory, if any,
// is what the driver reads or writes as the command runs. Since enqueue may be
// called after submit has returned, it must refer only to raw objects.
func (q *Queue) submit(m mode, uses []use, host []byte, enqueue func(cl.Order) error) (e *Event, err error) {
	if m == blocking {
		return nil, q.perform(uses, enqueue)
	}
	q = orZero(q)
	err = q.borrowWith(uses, func() (err error) {
		if m == detached {
			if err := q.lane.throttle(commandBytes + len(host)); err != nil {
				return err
			}
			if host == nil && q.isClear() {
				return enqueue(cl.Order{Queue: q.raw})
			}
		}
		e, err = q.start(m, &task{enqueue: enqueue, host: host}, uses)
		return err
	})
	return e, err
}

// perform is submit for a blocking command. It does not keep enqueue, which can
// therefore stay on the caller's stack.
func (q *Queue) perform(uses []use, enqueue func(cl.Order) error) error {
	q = orZero(q)
	return q.borrowWith(uses, func() error {
		if err := q.awaitTurn(); err != nil {
			return err
		}
		defer q.ctx.sched.reap(q.lane) // earlier commands have ended too
		q.lane.backlog.Store(0)
		return enqueue(cl.Order{Queue: q.raw, Blocking: true})
	})
}

// borrowWith runs f while q and the objects that a command uses are borrowed.
func (q *Queue) borrowWith(uses []use, f func() error) error {
	return q.h.Use(func(cl.Object) error { return q.ctx.borrowAll(uses, f) })
}

// isClear reports whether a command can go straight to the driver.
func (q *Queue) isClear() bool { return len(q.after) == 0 && !q.lane.blocked.Load() }

// start schedules t, and makes its event if the mode calls for one.
func (q *Queue) start(m mode, t *task, uses []use) (*Event, error) {
	t.lane = q.lane
	mappings.noteTransfer(t, q.ctx.sched)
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
	t := &task{lane: q.lane, enqueue: cl.Marker, awaited: true}
	if err := q.schedule(t, nil); err != nil || t.settled == nil {
		return err
	}
	<-t.settled
	return t.err
}
