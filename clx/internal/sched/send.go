package sched

import (
	"context"
	"errors"
	"slices"

	"github.com/safehandle/safehandle/internal/cl"
)

// A command's position in its lane is the cost of all that have been sent, up to
// and including it. The cost estimates the memory that it takes until it has run.
const (
	commandBytes = 1 << 10 // about what a driver keeps for an enqueued command
	maxBacklog   = 32 << 20
	maxHostCost  = maxBacklog / 256 // so that a pipeline of large transfers is not held up
)

// admit waits, without the lock, if the lane has too many commands to run. PoCL
// would accept any number.
func (l *Lane) admit(ctx context.Context) error {
	if l.sent-l.ended < maxBacklog {
		return nil
	}
	newest, err := (&place{lane: l, position: l.sent}).command()
	if newest == nil {
		return err
	}
	newest.refs++
	l.s.mu.Unlock()
	err = newest.awaitUntil(ctx)
	l.s.mu.Lock()
	return errors.Join(err, newest.unref())
}

// isSampler picks what PoCL reads when a kernel starts, but does not retain.
func isSampler(u Use) bool { return u.Object.Class == cl.Sampler }

// sendNow sends a command that was never held.
func (l *Lane) sendNow(w *Work, uses []Use, step Step) (*Command, error) {
	if w.Watcher == Nobody && len(w.Host) == 0 && l.s.Record == nil && !slices.ContainsFunc(uses, isSampler) {
		return nil, l.enqueue(nil, w, uses, step)
	}
	c := l.newCommand(w)
	for _, u := range uses {
		if isSampler(u) {
			if err := c.keep(u.Object); err != nil {
				return nil, c.end(err)
			}
		}
	}
	if err := l.send(c, w, uses, step); err != nil {
		return nil, err
	}
	return c.forWatcher(), nil
}

// send enqueues c with an event, and adds it to the flight. If that fails, c has ended.
func (l *Lane) send(c *Command, w *Work, uses []Use, step Step) error {
	l.reap()
	if len(w.Host) > 0 {
		c.pin.Pin(&w.Host[0])
	}
	before := l.sent
	err := l.enqueue(c, w, uses, step)
	if err == nil {
		// Without a flush, polling the event or waiting for it on another queue may never end.
		err = cl.Flush(cl.Order{Queue: l.queue, Quiet: w.quiet})
	}
	if err != nil {
		if l.sent != before && (len(w.Host) > 0 || len(c.kept) > 0) { // some of it may be running
			err = errors.Join(err, cl.Drain(l.queue))
		}
		err, c.event = errors.Join(err, c.event.ReleaseQuietly()), cl.Object{}
		return c.end(err)
	}
	c.state, c.position, c.previous = sent, l.sent, l.newest()
	c.refs++
	l.flight = append(l.flight, c)
	return nil
}

// enqueue is the one way to the driver. It asks for an event unless c is nil.
func (l *Lane) enqueue(c *Command, w *Work, uses []Use, step Step) error {
	if err := l.s.checkMappings(uses, w.Maps); err != nil {
		return err
	}
	after, err := l.prepare(uses, w.Maps != nil, slices.Clip(w.After))
	if err != nil {
		return err
	}
	o := cl.Order{Queue: l.queue, Quiet: w.quiet}
	for _, a := range after {
		if err := a.failure(); err != nil {
			return err
		}
		if a.event.ID != 0 && a.lane != l {
			o.After = append(o.After, a.event.ID)
		}
	}
	if c != nil {
		if o.Event = &c.event; l.s.Record != nil {
			o.First = &c.first
		}
	}
	if w.Maps != nil {
		l.s.mappings = append(l.s.mappings, w.Maps)
	}
	err = step(o)
	l.sent += int64(max(w.Steps, 1)*commandBytes + min(len(w.Host), maxHostCost))
	l.noteUses(uses, err == nil)
	return err
}
