package sched

import (
	"cmp"
	"context"
	"sync"

	"github.com/safehandle/safehandle/internal/cl"
)

// Wait returns c's outcome when it has ended, or gives up when ctx is done.
func (c *Command) Wait(ctx context.Context) error {
	if err := c.AwaitSent(ctx); err != nil {
		return err
	}
	if err := c.awaitUntil(ctx); err != nil {
		return err
	}
	// Now c changes no more. A status alone is no synchronization point.
	if c.err != nil || c.event.ID == 0 {
		return c.err
	}
	c.poll.Lock()
	defer c.poll.Unlock()
	return cl.Wait(c.event)
}

// Done reports, without waiting for the device, whether c has ended, and its outcome.
func (c *Command) Done() (bool, error) {
	c.s.mu.Lock()
	state, event := c.state, c.event
	c.s.mu.Unlock()
	if state == held {
		return false, nil
	}
	if state == sent {
		c.poll.Lock()
		done, err := cl.Status(event)
		c.poll.Unlock()
		if !done {
			return false, err
		}
		c.Await()
	}
	return true, c.err
}

// Await returns when a command that is not held has ended. It needs no reference to c.
//
// A lane's commands end in order, so it first waits for the one before. Thus only
// the oldest has a thread asleep in the driver, and all other waiters are parked
// on a mutex. Unlike a channel, that can be shared with a synctest bubble.
func (c *Command) Await() {
	c.watch.Lock()
	defer c.watch.Unlock()
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if c.state != sent || c.refs == 0 {
		return
	}
	if c.lane == nil {
		c.refs++ // in place of the lane's
	}
	previous := c.previous
	c.s.mu.Unlock()
	if previous != nil {
		previous.Await()
	}
	err := cl.Await(c.event)
	c.s.mu.Lock()
	c.retire(err)
}

// awaitUntil is Await, but gives up when ctx is done. The caller has a reference to c.
func (c *Command) awaitUntil(ctx context.Context) error {
	if ctx.Done() == nil || c.event.ID == 0 || c.endsSoon() {
		c.Await()
		return nil
	}
	// A mutex serves as the signal, since waiters may be in different synctest bubbles.
	var signal sync.Mutex
	signal.Lock()
	wake := sync.OnceFunc(signal.Unlock)
	defer context.AfterFunc(ctx, wake)()

	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if c.state == sent {
		if c.wakers == nil {
			c.wakers = map[*sync.Mutex]func(){}
			go c.Await()
		}
		c.wakers[&signal] = wake
		c.s.mu.Unlock()
		signal.Lock()
		c.s.mu.Lock()
		delete(c.wakers, &signal)
	}
	if c.state == sent {
		return ctx.Err()
	}
	return nil
}

func (c *Command) endsSoon() bool {
	c.poll.Lock()
	defer c.poll.Unlock()
	return cl.EndsSoon(c.event)
}

// reap retires the commands that have ended and that nobody is waiting for.
func (l *Lane) reap() {
	for len(l.flight) > 0 {
		c := l.flight[0]
		done, err := cl.Status(c.event)
		if !done || !c.watch.TryLock() {
			return
		}
		c.retire(err)
		c.watch.Unlock()
	}
}

// retire ends c, which is the oldest in its lane's flight. The caller holds both locks.
func (c *Command) retire(outcome error) {
	if l := c.lane; l != nil {
		if l.flight[0] = nil; len(l.flight) == 1 {
			l.flight = l.flight[:0] // keep the array for the next
		} else {
			l.flight = l.flight[1:]
			l.flight[0].previous = nil
		}
		if l.ended = max(l.ended, c.position); outcome == nil {
			c.record()
		}
	}
	c.err = cmp.Or(c.end(outcome), c.unref())
	c.report()
	for _, wake := range c.wakers {
		wake()
	}
}
