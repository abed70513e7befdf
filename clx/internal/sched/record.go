package sched

import (
	"cmp"
	"time"

	"github.com/safehandle/safehandle/internal/cl"
)

// A Record says when a command ran, on the device's clock.
type Record struct {
	Name           string
	Lane           int // counted from 0, in order of opening
	Bytes          int
	Started, Ended time.Duration
}

// record reports a command that has ended, unless its queue keeps no times.
func (c *Command) record() {
	if c.s.Record == nil || c.name == "" {
		return
	}
	first, last := cl.QueryProfile(cmp.Or(c.first, c.event)).Quietly(), cl.QueryProfile(c.event).Quietly()
	started, ended := cl.Value[time.Duration](first, cl.PROFILING_COMMAND_START), cl.Value[time.Duration](last, cl.PROFILING_COMMAND_END)
	if first.Err == nil && last.Err == nil {
		c.s.Record(Record{c.name, c.lane.number, c.bytes, started, ended})
	}
}
