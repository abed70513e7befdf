package clx

import (
	"context"
	"errors"
	"slices"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// A Queue runs commands on the device, one after the other. Commands on
// different queues may overlap, unless [Queue.After] orders them.
//
// If a command is lost, because an event that it waits for fails, so are the
// commands behind it. The queue then refuses new ones until [Queue.Finish] has
// reported the cause, so that nothing reads results that were never computed.
//
// Commands cannot pile up and fill the memory. A caller that gets about 32,000
// commands, or 250 large transfers, ahead of the device is made to wait for it,
// even by a method that only enqueues.
type Queue struct {
	object
	lane  *lane
	after []*Event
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
	return c.ownQueue(func() (cl.Object, error) { return cl.CreateQueue(c.raw, c.device.id, properties) })
}

func (c *Context) ownQueue(create func() (cl.Object, error)) (*Queue, error) {
	var l *lane
	sched := c.sched
	o, err := c.ownWith(func() (cl.Object, error) {
		raw, err := create()
		if err == nil {
			l = sched.addLane(raw)
		}
		return raw, err
	}, func(cl.Object) error { return sched.closeLane(l) }, handle.Name("clx.Queue"), handle.Parent(c.h))
	return &Queue{object: o, lane: l}, err
}

// Close waits for the queue's commands and releases it. Commands that depend on
// an unset user event outlive it: they run if that completes, and
// [UserEvent.Complete] then waits for them.
func (q *Queue) Close() error {
	q = orZero(q)
	// The release waits too, but is put off while a wait that was given up has the queue.
	err := q.h.Use(cl.Drain)
	if errors.Is(err, handle.ErrClosed) {
		return nil
	}
	return wrap("close", "queue", errors.Join(err, q.h.Close()))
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
	e, err := q.submit(async, nil, nil, cl.Marker)
	return made(e, "mark", "queue", err)
}

// Flush makes the device start on the commands enqueued so far.
func (q *Queue) Flush() error { return wrap("flush", "queue", orZero(q).h.Use(cl.Flush)) }

// Finish waits for the commands enqueued so far. It fails if any was lost.
func (q *Queue) Finish() error { return q.Wait(context.Background()) }

// Wait is [Queue.Finish], but gives up when ctx is done. The commands carry on.
func (q *Queue) Wait(ctx context.Context) error {
	q = orZero(q)
	return wrap("finish", "queue", q.borrow(func() error {
		var refused error
		if len(q.after) > 0 {
			_, refused = q.start(detached, &task{enqueue: cl.Marker}, nil)
		}
		sched := q.ctx.sched
		for t := sched.lastHeld(q.lane); t != nil; t = sched.lastHeld(q.lane) {
			if err := waitFor(ctx, t.settled); err != nil {
				return err
			}
			if t.err == nil {
				break
			}
		}
		var err error
		if ctx.Done() == nil {
			err = cl.Finish(q.raw)
		} else {
			err = q.lane.waiter.run(ctx, func() error { return q.h.Use(cl.Drain) })
		}
		if err != nil {
			return err
		}
		q.lane.backlog.clear()
		return errors.Join(refused, sched.takeFailure(q.lane))
	}))
}
