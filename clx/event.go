package clx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// An Event stands for an enqueued command. Closing it, or dropping it, does not
// affect the command.
type Event struct {
	h       *handle.Owned[*sched.Command]
	command *sched.Command // h's value
	ctx     *Context
	user    bool
	untimed bool // its queue lacks Profiling, though some drivers give times anyway
}

func (c *Context) newEvent(create func() (*sched.Command, error), release func(*sched.Command) error) (_ *Event, err error) {
	e := &Event{ctx: c}
	e.h, err = handle.New(func() (_ *sched.Command, err error) {
		e.command, err = create()
		return e.command, err
	}, release, handle.Parent(c.h), handle.Name("clx.Event"))
	return e, err
}

// Close releases the event.
func (e *Event) Close() error { return wrap("close", "event", orZero(e).h.Close()) }

// Wait waits until the command has ended, and returns its error. It gives up
// when ctx is done; the command then carries on, and may still use its memory.
func (e *Event) Wait(ctx context.Context) error {
	return wrap("wait for", "event", orZero(e).whenSent(ctx, func(c *sched.Command) error { return c.Wait(ctx) }))
}

// whenSent waits until the command no longer depends on an unset user event, and then
// lends it to f. It borrows nothing while it waits, so closing that event ends the wait.
func (e *Event) whenSent(ctx context.Context, f func(*sched.Command) error) error {
	if err := e.h.Use(func(*sched.Command) error { return nil }); err != nil {
		return err
	}
	if err := e.command.AwaitSent(ctx); err != nil {
		return err
	}
	return e.h.Use(f)
}

// withDriverEvent is whenSent for the driver's event.
func (e *Event) withDriverEvent(f func(cl.Object) error) error {
	return e.whenSent(context.Background(), func(c *sched.Command) error {
		event, err := c.Event()
		if event.ID == 0 {
			return cmp.Or(err, invalid("a user event has no cl_event, and no times"))
		}
		return f(event)
	})
}

// Done reports, without waiting, whether the command has ended, and its error.
func (e *Event) Done() (bool, error) {
	ended := true
	err := orZero(e).h.Use(func(c *sched.Command) (err error) {
		ended, err = c.Done()
		return err
	})
	return ended, wrap("poll", "event", err)
}

// A Profile holds the times of a command, on the device's own clock.
type Profile struct {
	Queued, Submitted, Started, Ended time.Duration
}

// Duration returns how long the command ran.
func (p Profile) Duration() time.Duration { return p.Ended - p.Started }

// Profile waits until the command has ended and returns its times. Its queue
// must have been made with [Profiling]. If the driver does not measure times, as
// Rusticl 22 does not, it gives [errors.ErrUnsupported].
func (e *Event) Profile() (Profile, error) {
	var p Profile
	err := orZero(e).withDriverEvent(func(event cl.Object) error {
		if err := e.command.Wait(context.Background()); err != nil {
			return err
		}
		q := cl.QueryProfile(event)
		p = Profile{
			Queued:    cl.Value[time.Duration](q, cl.PROFILING_COMMAND_QUEUED),
			Submitted: cl.Value[time.Duration](q, cl.PROFILING_COMMAND_SUBMIT),
			Started:   cl.Value[time.Duration](q, cl.PROFILING_COMMAND_START),
			Ended:     cl.Value[time.Duration](q, cl.PROFILING_COMMAND_END),
		}
		if e.untimed {
			p, q.Err = Profile{}, &cl.Error{Call: "clGetEventProfilingInfo", Code: cl.PROFILING_INFO_NOT_AVAILABLE}
		}
		if cl.HasCode(q.Err, cl.PROFILING_INFO_NOT_AVAILABLE) {
			return fmt.Errorf("its queue was made without clx.Profiling(): %w", q.Err)
		}
		if madeUp(p.Started, p.Ended) {
			p, q.Err = Profile{}, errNoTimes(e.ctx.device)
		}
		return q.Err
	})
	return p, wrap("profile", "event", err)
}

// madeUp recognizes the constants that Rusticl 22 gives as the times of every command.
func madeUp(started, ended time.Duration) bool { return started == 2 && ended == 3 }

func errNoTimes(d Device) error {
	return fmt.Errorf("%v does not time its commands: %w", d, errors.ErrUnsupported)
}

// A UserEvent is an event that the program completes or fails. Closing it while
// it is unset fails it with [handle.ErrClosed].
type UserEvent struct{ *Event }

// NewUserEvent makes an unset user event.
func (c *Context) NewUserEvent() (*UserEvent, error) {
	e, err := orZero(c).newEvent(func() (*sched.Command, error) { return c.sched.NewUserEvent(), nil }, releaseUserEvent)
	e.user = true
	return made(&UserEvent{e}, "create", "user event", err)
}

var errUnset = fmt.Errorf("unset user event: %w", handle.ErrClosed)

func releaseUserEvent(c *sched.Command) error {
	_, err := c.Set(errUnset)
	return errors.Join(err, c.Release())
}

// These would be promoted from Event, but a promoted method panics on a nil *UserEvent.

// Close releases the event.
func (u *UserEvent) Close() error { return orZero(u).Event.Close() }

// Wait waits until the event is set, or ctx is done. It returns the cause if the event failed.
func (u *UserEvent) Wait(ctx context.Context) error { return orZero(u).Event.Wait(ctx) }

// Done reports, without waiting, whether the event is set, and the cause if it failed.
func (u *UserEvent) Done() (bool, error) { return orZero(u).Event.Done() }

// Profile always fails, since a user event has no times.
func (u *UserEvent) Profile() (Profile, error) { return orZero(u).Event.Profile() }

// WithPointer always fails, since the driver never sees a user event.
func (u *UserEvent) WithPointer(f func(unsafe.Pointer) error) error {
	return orZero(u).Event.WithPointer(f)
}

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
	return e.h.Use(func(c *sched.Command) error {
		if !e.user {
			return invalid("it is not a user event")
		}
		wasUnset, err := c.Set(cause)
		if !wasUnset {
			return invalid("it is already set")
		}
		return err
	})
}
