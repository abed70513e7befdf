package clx

import (
	"cmp"
	"context"
	"slices"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A mode says how a command is enqueued.
type mode int

const (
	blocking mode = iota // return when it has ended
	detached             // return at once, with no event
	async                // return at once, with an event
)

// A step enqueues one of the driver's commands. It may be called after the method
// that made it has returned, so it must refer only to raw objects.
type step = sched.Step

// inTurn makes steps one: the first has the wait list, and the last the event.
func inTurn(steps []step) step {
	last := steps[len(steps)-1]
	if len(steps) == 1 {
		return last
	}
	before := slices.Clone(steps[:len(steps)-1]) // so that the usual one step needs no slice on the heap
	return func(o cl.Order) error {
		for _, enqueue := range before {
			if err := enqueue(cl.Order{Queue: o.Queue, After: o.After, Event: o.First}); err != nil {
				return err
			}
			o.After, o.First = nil, nil
		}
		return last(o)
	}
}

// submit carries out a command that consists of the given steps.
func (q *Queue) submit(m mode, w sched.Work, uses []use, steps ...step) (*Event, error) {
	all := inTurn(steps)
	w.Steps = len(steps)
	return orZero(q).command(m, &w, uses, all, func() step { return all })
}

// mark submits a command that does nothing.
func (q *Queue) mark(m mode, uses ...use) (*Event, error) {
	return q.submit(m, sched.Work{}, uses, cl.Marker)
}

// command borrows what a command uses, and hands it to the scheduler. For now
// and keep, see [sched.Lane.Submit].
func (q *Queue) command(m mode, w *sched.Work, uses []use, now step, keep func() step) (e *Event, err error) {
	schedule := func() (*sched.Command, error) { return q.schedule(context.Background(), w, uses, now, keep) }
	err = q.ctx.borrowAll(q, uses, func() (err error) {
		switch m {
		case detached:
			_, err = schedule()
		case blocking:
			w.Watcher = sched.Caller
			err = await(schedule())
		case async:
			w.Watcher = sched.AnyEvent
			if e, err = q.ctx.newEvent(schedule, (*sched.Command).Release); e.command != nil {
				e.untimed = !q.timed
				mappings.noteTransfer(e.command, w.Host)
			}
		}
		return err
	})
	return e, err
}

// schedule submits a command with q's wait list. The caller has borrowed q and the uses.
func (q *Queue) schedule(ctx context.Context, w *sched.Work, uses []use, now step, keep func() step) (c *sched.Command, err error) {
	raw := slices.Grow(make([]sched.Use, 0, 6), len(uses))[:len(uses)]
	for i := range uses {
		raw[i].Object, raw[i].Span = uses[i].raw, uses[i].span
	}
	if len(q.after) == 0 {
		return q.lane.Submit(ctx, w, raw, now, keep)
	}
	err = q.withWaitList(func(after []*sched.Command) error {
		w := *w
		w.After = after
		c, err = q.lane.Submit(ctx, &w, raw, now, keep)
		return err
	})
	return c, err
}

// withWaitList lends q's wait list to f, which must not wait for it: closing a
// user event that is borrowed would not fail it.
func (q *Queue) withWaitList(f func([]*sched.Command) error) error {
	if len(q.after) == 0 {
		return f(nil)
	}
	handles := make([]*handle.Owned[*sched.Command], len(q.after))
	for i, e := range q.after {
		if e = orZero(e); e.h != nil && e.ctx != q.ctx {
			return invalid("an event in the wait list belongs to another context")
		}
		handles[i] = e.h
	}
	return handle.UseAll(handles, f)
}

// await waits for a command that has just been submitted, and releases it.
func await(c *sched.Command, err error) error {
	if err != nil {
		return err
	}
	return cmp.Or(c.Wait(context.Background()), c.Release())
}
