package clx

import (
	"context"
	"errors"
	"slices"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Queue runs commands on the device, one after the other. Commands on
// different queues may overlap, unless [Queue.After] orders them.
//
// If an event that a command waits for fails, the command is dropped, and so are
// the later ones in the queue. The queue then refuses new commands until
// [Queue.Finish] has reported the cause, so that nothing reads results that were
// never computed.
//
// On a shared queue, another goroutine's Finish may get that error. So if a command
// was dropped only because it was queued behind another, the memory that it should
// have written is marked. The next command that reads that memory fails. That one
// failure clears the mark, and so does overwriting all of the marked memory.
//
// Commands cannot pile up and fill the memory. A caller that gets about 32,000
// commands, or 250 large transfers, ahead of the device is made to wait for it,
// even by a method that only enqueues.
type Queue struct {
	object
	lane  *sched.Lane
	after []*Event
	timed bool
}

// A QueueOption is an option for [Context.NewQueue].
type QueueOption func(*queueConfig)

type queueConfig struct{ properties uintptr }

// Profiling makes the queue time its commands, for [Event.Profile].
func Profiling() QueueOption {
	return func(cfg *queueConfig) { cfg.properties |= cl.QUEUE_PROFILING_ENABLE }
}

// NewQueue makes a queue.
func (c *Context) NewQueue(opts ...QueueOption) (*Queue, error) {
	q, err := orZero(c).newQueue(configure(opts).properties)
	return made(q, "create", "queue", err)
}

func (c *Context) newQueue(properties uintptr) (*Queue, error) {
	if c.sched != nil && c.sched.Record != nil {
		properties |= cl.QUEUE_PROFILING_ENABLE
	}
	return c.ownQueue(properties, func() (cl.Object, error) { return cl.CreateQueue(c.raw, c.device.id, properties) })
}

func (c *Context) ownQueue(properties uintptr, create func() (cl.Object, error)) (*Queue, error) {
	var l *sched.Lane
	o, err := c.ownWith(func() (cl.Object, error) {
		raw, err := create()
		if err == nil {
			l = c.sched.Open(raw)
		}
		return raw, err
	}, func(cl.Object) error { return l.Close() }, handle.Name("clx.Queue"), handle.Parent(c.h))
	return &Queue{object: o, lane: l, timed: properties&cl.QUEUE_PROFILING_ENABLE != 0}, err
}

// Close waits for the queue's commands and releases it. It does not wait for those
// that depend on an unset user event. They still run if the event completes, and
// [UserEvent.Complete] then waits for them.
func (q *Queue) Close() error {
	if q == nil || q.h == nil {
		return nil
	}
	// The release waits too, but it may be left to another goroutine.
	return wrap("close", "queue", errors.Join(q.h.Close(), q.lane.Drain()))
}

// After returns a view of q that gives a wait list to every command: the
// command starts only when the events have completed. The view is the same
// queue, so it needs no Close of its own.
func (q *Queue) After(events ...*Event) *Queue {
	view := *orZero(q)
	view.after = slices.Concat(view.after, events)
	return &view
}

// Mark returns an event that completes when all earlier commands have.
func (q *Queue) Mark() (*Event, error) {
	e, err := q.mark(async)
	return made(e, "mark", "queue", err)
}

// Flush makes the device start on the commands enqueued so far.
func (q *Queue) Flush() error {
	return wrap("flush", "queue", orZero(q).h.Use(func(raw cl.Object) error { return cl.Flush(cl.Order{Queue: raw}) }))
}

// Finish waits for the commands enqueued so far. It fails if any was dropped.
func (q *Queue) Finish() error { return q.Wait(context.Background()) }

// Wait is [Queue.Finish], but gives up when ctx is done. The commands carry on.
func (q *Queue) Wait(ctx context.Context) error {
	q = orZero(q)
	return wrap("finish", "queue", q.borrow(func() error {
		var refused error
		if len(q.after) > 0 {
			_, refused = q.schedule(ctx, &sched.Work{}, nil, cl.Marker, func() step { return cl.Marker })
		}
		return errors.Join(refused, q.lane.Finish(ctx))
	}))
}
