package cl

import (
	"errors"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	enqueueMarker = declare("clEnqueueMarkerWithWaitList", 4, fault.Call)
	flush         = declare("clFlush", 1, fault.Call)
	finish        = declare("clFinish", 1, fault.Call)
)

// An Order holds what all enqueued commands have in common.
type Order struct {
	Queue    Object
	After    []uintptr // events to wait for
	Event    *Object   // if not nil, receives the command's event
	Blocking bool      // for transfers
}

func (o Order) start(f function, words ...uintptr) *call { return f.with(o.Queue.ID).word(words...) }

// enqueue calls a function that ends in a wait list and an event.
func (c *call) enqueue(o Order) error {
	c.list(o.After)
	if o.Event == nil {
		return c.word(0).status()
	}
	id, err := c.out(BytesOf(&c.result)).statusAndResult()
	if err == nil {
		*o.Event = Event.Own(id)
	}
	return err
}

// Marker enqueues a command that does nothing.
func Marker(o Order) error { return o.start(enqueueMarker).enqueue(o) }

// Flush sends a queue's commands to the device.
func Flush(queue Object) error { return flush.with(queue.ID).status() }

// Finish waits for a queue's commands.
func Finish(queue Object) error { return finish.with(queue.ID).status() }

// Drain is Finish for when memory is about to be taken from the queue's
// commands: no injected fault keeps it from waiting.
func Drain(queue Object) error { return finish.quietly().with(queue.ID).status() }

// MarkQuietly returns the event of a new marker, which other queues may wait for.
// The caller releases it, even after an error.
func MarkQuietly(queue Object) (marker Object, err error) {
	o := Order{Queue: queue, Event: &marker}
	if err := o.start(enqueueMarker.quietly()).enqueue(o); err != nil {
		return marker, err
	}
	return marker, flush.quietly().with(queue.ID).status()
}

// DrainLater retains the queue, and returns a function that drains and releases it.
func DrainLater(queue Object) func() error {
	kept, err := queue.Retain()
	return func() error {
		if err != nil {
			return err
		}
		return errors.Join(Drain(kept), kept.ReleaseQuietly())
	}
}
