package clfuzz_test

import (
	"fmt"
	"slices"
)

// The model of a sequence is plain Go, and refers to no clx value.

// A cell is one element of memory. A failed call leaves the cells that it would
// have written unknown.
type cell struct {
	value   uint32
	unknown bool
}

// A store is the memory of an image, or of a buffer and its sub-buffers.
type store struct {
	cells []cell
	last  *command // the newest command that touches it
	lost  bool     // a command that was to write it has been dropped, so a later one may fail
}

func cellsOf(values []uint32) []cell {
	cells := make([]cell, len(values))
	for i, v := range values {
		cells[i].value = v
	}
	return cells
}

func compare(got []uint32, want []cell) error {
	for i, c := range want {
		if !c.unknown && got[i] != c.value {
			return fmt.Errorf("element %d of %d is %d, want %d", i, len(got), got[i], c.value)
		}
	}
	return nil
}

type contextModel struct {
	gates []*command // the user events
	murky bool       // a fault has left the fate of held commands unknown
}

func (c *contextModel) hasUnsetGate() bool {
	return slices.ContainsFunc(c.gates, func(g *command) bool { return g.state == held })
}

type queueModel struct {
	context  *contextModel
	commands []*command // those not known to have ended
	failed   bool       // it has lost a command since Finish
}

func (q *queueModel) lastHeld() *command {
	for _, c := range slices.Backward(q.commands) {
		if c.state == held {
			return c
		}
	}
	return nil
}

// finish notes that all the queue's sent commands have ended.
func (q *queueModel) finish() {
	for _, c := range q.commands {
		if c.state == sent {
			c.state = ended
		}
	}
	q.commands = slices.DeleteFunc(q.commands, func(c *command) bool { return c.state != held })
}

type state int

const (
	held state = iota
	sent
	ended
	dropped
)

// A command is an enqueued command, or a user event.
type command struct {
	state      state
	queue      *queueModel
	apply      func() // its effect on the model, once it is sent
	writes     *store
	previous   []*command
	blockers   int
	dependents []*command
}

// enqueue puts c on its queue, behind the event after, which may be nil.
func (c *command) enqueue(after *command) {
	for _, b := range []*command{after, c.queue.lastHeld()} {
		if b != nil && b.state == held {
			b.dependents = append(b.dependents, c)
			c.blockers++
		}
	}
	if c.queue.commands = append(c.queue.commands, c); c.blockers == 0 {
		c.send()
	}
}

func (c *command) send() {
	if c.state = sent; c.apply != nil {
		c.apply()
	}
	for _, d := range c.dependents {
		if d.blockers--; d.blockers == 0 && d.state == held {
			d.send()
		}
	}
}

func (c *command) drop() {
	if c.state != held {
		return
	}
	if c.state = dropped; c.queue != nil {
		c.queue.failed = true
	}
	if c.writes != nil {
		c.writes.lost = true
	}
	for _, d := range c.dependents {
		d.drop()
	}
}

// precedes reports whether c is sure to be over before a command on q that waits for after.
func (c *command) precedes(q *queueModel, after *command) bool {
	switch {
	case c == nil || c.state == ended:
		return true
	case c.state == dropped: // it ordered nothing, so look to those that it followed
		return !slices.ContainsFunc(c.previous, func(p *command) bool { return !p.precedes(q, after) })
	}
	return c.queue == q || c == after
}
