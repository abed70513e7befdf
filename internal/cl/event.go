package cl

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/safehandle/safehandle/handle/fault"
)

var (
	waitForEvents     = declare("clWaitForEvents", 2, fault.Call)
	getEventProfiling = declare("clGetEventProfilingInfo", 5, fault.Call)
)

// patience is how many times an event is polled, in about 20 µs, before a thread sleeps
// on it. Going to sleep and being woken takes half of a short command's time. It is
// a count because the clock stands still in a synctest bubble.
const patience = 250

// maxSleepers limits the threads that sleep in the driver. Further waiters poll.
const maxSleepers = 32

var sleepers atomic.Int32

// EndsSoon reports whether an event's command ends while it is briefly polled.
func EndsSoon(event Object) bool {
	for range patience {
		// With one core, the driver's threads need this very one.
		if ended, err := Status(event); ended || err != nil || runtime.NumCPU() == 1 {
			return ended
		}
	}
	return false
}

// Await returns the outcome of an event's command when it has ended. It passes no fault point.
func Await(event Object) error {
	EndsSoon(event)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if sleepers.Add(1) <= maxSleepers {
			// The status names the cause of a failure, and PoCL reports it nowhere else.
			_ = waitForEvents.quietly().with(1).array(event.ID).status()
		}
		sleepers.Add(-1)
		if ended, err := Status(event); ended || err != nil {
			return err
		}
		time.Sleep(pause)
	}
}

// Wait makes what a command wrote visible to the host. Call it when Await has returned.
func Wait(event Object) error { return waitForEvents.with(1).array(event.ID).status() }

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
