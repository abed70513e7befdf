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
// A caller that enqueues thousands of commands without an event, and never
// waits, is made to wait now and then, so that they cannot fill the memory.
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
	o, err := c.ownWith("clx.Queue", func() (cl.Object, error) {
		raw, err := create()
		if err == nil {
			l = sched.addLane(raw)
		}
		return raw, err
	}, func(cl.Object) error { return sched.closeLane(l) }, handle.Option{})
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
			refused = q.schedule(&task{lane: q.lane, enqueue: cl.Marker}, nil)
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
		q.lane.backlog.Store(0)
		return errors.Join(refused, sched.takeFailure(q.lane))
	}))
}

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
