package sched

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/safehandle/safehandle/internal/cl"
)

type state int

const (
	held  state = iota // or, for a user event, unset
	ready              // about to be sent or dropped, before the lock is next released
	sent
	ended
)

// A Command is one that is held or that has a driver event, or else a user event.
// A command that nobody watches, and that needs nothing kept for it, has none.
type Command struct {
	s       *Scheduler
	lane    *Lane // nil for a user event or an adopted one
	name    string
	bytes   int // for the Record
	watcher Watcher
	state   state
	err     error
	holding *holding // while it is held

	event cl.Object // zero if it was never sent
	first cl.Object // the event of the first of several steps, if they are recorded
	refs  int       // who needs event: the watcher, the lane, and held commands that come after

	// What it uses as it runs, and the driver does not keep for it.
	pin  runtime.Pinner
	kept []cl.Object

	position int64                  // in its lane, once it is sent
	previous *Command               // the one before it in its lane's flight
	watch    sync.Mutex             // held by whoever is waiting for it to end. It comes before the scheduler's lock
	poll     sync.Mutex             // callers take turns to ask the driver about it, since on Rusticl that can block a thread
	wakers   map[*sync.Mutex]func() // of the waiters that may give up, for whom one goroutine waits
}

func (l *Lane) newCommand(w *Work) *Command {
	return &Command{s: l.s, lane: l, name: w.Name, bytes: w.Bytes, watcher: w.Watcher, state: ready}
}

// Adopt takes over the event of a command that other code has sent. The result must be released.
func (s *Scheduler) Adopt(event cl.Object) *Command {
	return &Command{s: s, state: sent, event: event, refs: 1}
}

// forWatcher returns c with a reference, or nil if nobody wants it.
func (c *Command) forWatcher() *Command {
	if c.watcher == Nobody {
		return nil
	}
	c.refs++
	return c
}

// Release says that the watcher is done with c. The command carries on.
func (c *Command) Release() error {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	return c.unref()
}

func (c *Command) unref() (err error) {
	if c.refs--; c.refs == 0 {
		err, c.event = c.event.ReleaseQuietly(), cl.Object{}
	}
	return err
}

// keep retains o until c has ended.
func (c *Command) keep(o cl.Object) error {
	kept, err := o.Retain()
	if err == nil {
		c.kept = append(c.kept, kept)
	}
	return err
}

// failure returns an error if nothing may come after c. PoCL would hang.
func (c *Command) failure() error {
	err := c.err
	if c.state == sent {
		_, err = cl.Status(c.event)
	}
	if err != nil {
		return fmt.Errorf("an event in the wait list failed: %w", err)
	}
	return nil
}

// end notes that the driver has no more use for c, or never had, and returns its outcome.
func (c *Command) end(err error) error {
	c.pin.Unpin()
	for _, o := range append(c.kept, c.first) {
		if failed := o.ReleaseQuietly(); failed != nil {
			err = errors.Join(err, failed)
		}
	}
	c.state, c.err, c.kept, c.first = ended, err, nil, cl.Object{}
	return err
}

// report makes c's lane refuse commands if c has failed, unless its caller is told.
func (c *Command) report() {
	if c.lane != nil && c.watcher != Caller {
		c.lane.failure = cmp.Or(c.lane.failure, c.err)
	}
}
