package clx

import (
	"context"
	"errors"
	"time"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// An Event stands for an enqueued command. Closing it, or dropping it, does not
// affect the command.
type Event struct {
	h      *handle.Owned[*task]
	ctx    *Context
	waiter waiter
}

// newEvent makes the Event of t. It takes the reference out of adopted, unless that is nil.
func (c *Context) newEvent(t *task, adopted *cl.Object) (*Event, error) {
	h, err := handle.New(func() (*task, error) {
		t.sched, t.observed = c.sched, true
		if adopted != nil {
			t.event, *adopted = *adopted, cl.Object{}
		}
		return t, nil
	}, unobserve, handle.Parent(c.h), handle.Name("clx.Event"))
	return &Event{h: h, ctx: c}, err
}

// Close releases the event.
func (e *Event) Close() error { return wrap("close", "event", orZero(e).h.Close()) }

// Wait waits until the command has ended, and returns its error. It gives up
// when ctx is done; the command then carries on, and may still use its memory.
func (e *Event) Wait(ctx context.Context) error {
	return wrap("wait for", "event", orZero(e).wait(ctx))
}

func (e *Event) wait(ctx context.Context) error {
	if ctx.Done() == nil {
		_, err := e.whenSent(ctx, cl.Wait)
		return err
	}
	if ended, err := e.whenSent(ctx, cl.PollBriefly); ended || err != nil {
		return err
	}
	return e.waiter.run(ctx, func() error {
		_, err := e.whenSent(ctx, cl.WaitQuietly)
		return err
	})
}

// A probe is lent a command's driver event, and reports whether it saw the command end.
type probe func(event cl.Object) (ended bool, err error)

// whenSent is ifSent, but first waits while the command is held.
func (e *Event) whenSent(ctx context.Context, f probe) (ended bool, err error) {
	for {
		held, ended, err := e.ifSent(f)
		if held == nil {
			return ended, err
		}
		// Nothing is borrowed here, so closing an unset user event ends the wait.
		if err := waitFor(ctx, held); err != nil {
			return false, err
		}
	}
}

// ifSent returns a channel to wait on if the command is held, or else what f does.
// A user event or a dropped command has no driver event, and counts as ended.
func (e *Event) ifSent(f probe) (held <-chan struct{}, ended bool, err error) {
	ended = true
	err = e.h.Use(func(t *task) (err error) {
		var event cl.Object
		if held, event, err = t.sched.state(t); event.ID == 0 {
			return err
		}
		if ended, err = f(event); ended && t.lane != nil {
			t.lane.backlog.pass(t.position)
			t.sched.reap(t.lane)
		}
		return err
	})
	return held, ended && held == nil, err
}

// Done reports, without waiting, whether the command has ended, and its error.
func (e *Event) Done() (bool, error) {
	_, ended, err := orZero(e).ifSent(cl.Poll)
	return ended, wrap("poll", "event", err)
}

// A Profile holds the times of a command, on the device's own clock.
type Profile struct {
	Queued, Submitted, Started, Ended time.Duration
}

// Duration returns how long the command ran.
func (p Profile) Duration() time.Duration { return p.Ended - p.Started }

// Profile waits until the command has ended and returns its times. Its queue
// must have been made with [Profiling].
func (e *Event) Profile() (Profile, error) {
	var p Profile
	timed := false
	_, err := orZero(e).whenSent(context.Background(), func(event cl.Object) (bool, error) {
		if ended, err := cl.Wait(event); err != nil {
			return ended, err
		}
		q := cl.QueryProfile(event)
		p = Profile{
			Queued:    cl.Value[time.Duration](q, cl.PROFILING_COMMAND_QUEUED),
			Submitted: cl.Value[time.Duration](q, cl.PROFILING_COMMAND_SUBMIT),
			Started:   cl.Value[time.Duration](q, cl.PROFILING_COMMAND_START),
			Ended:     cl.Value[time.Duration](q, cl.PROFILING_COMMAND_END),
		}
		timed = true
		return true, q.Err
	})
	if err == nil && !timed {
		err = invalid("a user event has no times")
	}
	return p, wrap("profile", "event", err)
}

// A UserEvent is an event that the program completes or fails. Closing it while
// it is unset fails it with [handle.ErrClosed].
type UserEvent struct{ *Event }

// NewUserEvent makes an unset user event.
func (c *Context) NewUserEvent() (*UserEvent, error) {
	e, err := orZero(c).newEvent(&task{held: true, settled: make(chan struct{})}, nil)
	return made(&UserEvent{e}, "create", "user event", err)
}

// Close releases the event.
func (u *UserEvent) Close() error { return orZero(u).Event.Close() }

// Complete lets the commands that wait for u start. It returns the errors of
// enqueuing them.
func (u *UserEvent) Complete() error { return wrap("complete", "user event", u.set(nil)) }

// Fail drops the commands that wait for u. Their events, and Finish on their
// queues, return an error that matches cause.
func (u *UserEvent) Fail(cause error) error {
	if cause == nil {
		cause = errors.New("a user event failed")
	}
	return wrap("fail", "user event", u.set(cause))
}

func (u *UserEvent) set(cause error) error {
	e := orZero(orZero(u).Event)
	return e.h.Use(func(t *task) error {
		if t.lane != nil {
			return invalid("it is not a user event")
		}
		wasUnset, err := e.ctx.sched.set(t, cause)
		if !wasUnset {
			return invalid("it is already set")
		}
		return err
	})
}
