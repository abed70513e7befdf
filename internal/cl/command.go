package cl

import (
	"errors"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	enqueueMarker = declare("clEnqueueMarkerWithWaitList", 4, fault.Call)
	flush         = declare("clFlush", 1, fault.Call)
	finish        = declareQuiet("clFinish", 1)
)

// An Order holds what all enqueued commands have in common.
type Order struct {
	Queue Object
	After []uintptr // events to wait for
	Event *Object   // if not nil, receives the command's event
	First *Object   // if not nil, and the command has several steps, receives the event of the first
	Quiet bool      // it passes no fault point
}

func (o Order) start(f function, words ...uintptr) *call {
	return function{f.symbol, o.Quiet}.with(o.Queue.ID).word(words...)
}

// enqueue calls a function that ends in a wait list and an event.
func (c *call) enqueue(o Order) error {
	c.list(o.After)
	if o.Event == nil {
		return c.word(0).status()
	}
	releases := c.site.Kind == fault.Release // an injected fault does not keep it from the driver
	id, err := c.out(BytesOf(&c.result)).statusAndResult()
	if err == nil || releases && id != 0 {
		*o.Event = Event.Own(id)
	}
	return err
}

// Marker enqueues a command that does nothing.
func Marker(o Order) error { return o.start(enqueueMarker).enqueue(o) }

// Flush sends a queue's commands to the device.
func Flush(o Order) error { return o.start(flush).status() }

// Drain waits for a queue's commands, after a failure that has left no event to
// wait for. No injected fault keeps it from waiting.
func Drain(queue Object) error {
	marker, err := MarkQuietly(queue)
	if err != nil {
		err = finish.with(queue.ID).status() // second best, since Rusticl's can return early
	} else {
		err = Await(marker)
	}
	return errors.Join(err, marker.ReleaseQuietly())
}

// MarkQuietly returns the event of a new marker, which other queues may wait for.
// The caller releases it, even after an error.
func MarkQuietly(queue Object) (marker Object, err error) {
	o := Order{Queue: queue, Event: &marker, Quiet: true}
	if err := Marker(o); err != nil {
		return marker, err
	}
	return marker, Flush(o)
}
