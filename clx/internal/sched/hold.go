package sched

import (
	"context"
	"errors"
	"slices"

	"github.com/safehandle/safehandle/internal/cl"
)

// A holding is what a command needs only while it is held.
type holding struct {
	work       Work
	uses       []Use
	step       Step
	blockers   int // the held commands that it depends on
	dependents []*Command

	// Each waiter makes its own channel, and takes it back if it gives up. One that
	// was made in a synctest bubble must not be left for the backstop to close.
	waiters map[chan struct{}]bool
}

// NewUserEvent returns an event that is held until Set. It must be set, and then released.
func (s *Scheduler) NewUserEvent() *Command {
	return &Command{s: s, holding: new(holding), refs: 1}
}

// hold keeps c, and all that it refers to, until the blockers have been sent.
func (c *Command) hold(w *Work, uses []Use, step Step, blockers []*Command) error {
	for _, u := range uses {
		err := c.keep(u.Object)
		if err == nil && u.Memory != nil && u.Memory.Store != u.Object {
			err = c.keep(u.Memory.Store) // a step may name it, and a sub-buffer does not keep that name valid
		}
		if err != nil {
			return c.end(err)
		}
	}
	h := &holding{work: *w, uses: slices.Clone(uses), step: step, blockers: len(blockers)}
	h.work.After = slices.Clone(w.After)
	for _, a := range w.After {
		a.refs++
	}
	for _, b := range blockers {
		b.holding.dependents = append(b.holding.dependents, c)
	}
	countHeld(uses, 1)
	c.state, c.holding, c.lane.held = held, h, append(c.lane.held, c)
	return nil
}

// Set ends the holding of c, and reports whether it was held. It completes a user
// event if cause is nil, and otherwise drops c. Then it sends or drops all that
// depended on c, and returns the errors of sending.
func (c *Command) Set(cause error) (wasHeld bool, err error) {
	c.s.mu.Lock()
	if wasHeld = c.state == held; wasHeld {
		err = c.cascade(cause)
	}
	c.s.mu.Unlock()
	return wasHeld, errors.Join(err, c.s.endClosedLanes())
}

func (c *Command) cascade(cause error) (errs error) {
	c.state, c.err = ready, cause
	for todo := []*Command{c}; len(todo) > 0; todo = todo[1:] {
		next := todo[0]
		dependents := next.holding.dependents
		errs = errors.Join(errs, next.settle(next == c))
		for _, d := range dependents {
			if d.state != held {
				continue
			}
			d.err = next.err
			if d.holding.blockers--; d.holding.blockers == 0 || d.err != nil {
				d.state, todo = ready, append(todo, d)
			}
		}
	}
	return errs
}

// settle sends a command that is ready, or drops it if it has an error. chosen
// says that Set was called for this command, and not for one that it depends on.
func (c *Command) settle(chosen bool) (err error) {
	h, l := c.holding, c.lane
	if c.err == nil && l != nil {
		err = l.send(c, &h.work, h.uses, h.step)
	} else {
		c.err = c.end(c.err)
	}
	// Whoever gave a wait list knows that the command may not run, and can ask.
	expected := chosen || c.watcher == Caller || slices.ContainsFunc(h.work.After, func(a *Command) bool { return a.err != nil })
	if c.err != nil && !expected {
		noteLosses(h.uses, c.err)
	}
	c.report()
	countHeld(h.uses, -1)
	for _, a := range h.work.After {
		err = errors.Join(err, a.unref())
	}
	for waiter := range h.waiters {
		close(waiter)
	}
	if c.holding = nil; l != nil {
		l.trim()
	}
	return err
}

// trim forgets the commands that are no longer held. Those that were sent are at
// the front. Those that were dropped are at the back, since all behind them were dropped too.
func (l *Lane) trim() {
	for len(l.held) > 0 && l.held[0].state != held {
		l.held[0], l.held = nil, l.held[1:]
	}
	for n := len(l.held); n > 0 && l.held[n-1].state != held; n-- {
		l.held[n-1], l.held = nil, l.held[:n-1]
	}
}

// AwaitSent returns when c is no longer held, or ctx is done. It needs no reference to c.
func (c *Command) AwaitSent(ctx context.Context) error {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if c.state != held {
		return nil
	}
	h, settled := c.holding, make(chan struct{})
	if h.waiters == nil {
		h.waiters = map[chan struct{}]bool{}
	}
	h.waiters[settled] = true
	c.s.mu.Unlock()
	var err error
	select {
	case <-settled:
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.s.mu.Lock()
	delete(h.waiters, settled)
	return err
}

// Event returns the driver's event for a command that is not held. It is zero for
// a user event, and for a command that was dropped, which also gives an error.
func (c *Command) Event() (cl.Object, error) {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if c.event.ID == 0 {
		return c.event, c.err
	}
	return c.event, nil
}
