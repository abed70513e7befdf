package cl

import (
	"cmp"
	"runtime"
	"time"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	waitForEvents     = declare("clWaitForEvents", 2, fault.Call)
	getEventProfiling = declare("clGetEventProfilingInfo", 5, fault.Call)
)

// patience is how long an event is polled before a thread sleeps on it. Going to
// sleep and being woken takes a third of a short command's time.
const patience = 20 * time.Microsecond

// Wait waits for an event's command, and reports whether it has ended and with what error.
func Wait(event Object) (ended bool, err error) { return wait(waitForEvents, event) }

// WaitQuietly is Wait on a worker goroutine.
func WaitQuietly(event Object) (ended bool, err error) { return wait(waitForEvents.quietly(), event) }

func wait(f function, event Object) (ended bool, failure error) {
	ended, failure = spin(event, patience)
	err := f.with(1).array(event.ID).status()
	if !ended {
		ended, failure = Status(event)
	}
	// The event's status names the cause, and PoCL reports it nowhere else.
	return ended, cmp.Or(failure, err)
}

// Poll is Wait if the command has ended, and otherwise returns at once.
func Poll(event Object) (ended bool, err error) { return poll(event, 0) }

// PollBriefly is Poll, but gives a short command the time to end.
func PollBriefly(event Object) (ended bool, err error) { return poll(event, patience) }

func poll(event Object, limit time.Duration) (ended bool, err error) {
	if ended, err = spin(event, limit); ended && err == nil {
		err = waitForEvents.quietly().with(1).array(event.ID).status()
	}
	return ended, err
}

// spin repeats Status for up to limit, unless the driver's threads need this very core.
func spin(event Object, limit time.Duration) (ended bool, err error) {
	for began := time.Now(); ; {
		if ended, err = Status(event); ended || err != nil || runtime.NumCPU() == 1 || time.Since(began) >= limit {
			return ended, err
		}
	}
}

// Status reports whether an event's command has ended, and with what error. It is
// no synchronization point: other queues may not yet see what the command wrote.
func Status(event Object) (ended bool, err error) {
	c := Event.info.quietly().with(event.ID, EVENT_COMMAND_EXECUTION_STATUS, 4)
	result, err := c.out(BytesOf(&c.result)).word(0).statusAndResult()
	if err != nil {
		return false, err
	}
	status := Elements[int32](BytesOf(&result))[0]
	if status < 0 {
		return true, &Error{Call: "enqueued command", Code: status}
	}
	return status == COMPLETE, nil
}

// QueryProfile starts reading an event's time stamps.
func QueryProfile(event Object) *Query { return query(getEventProfiling, event.ID) }
