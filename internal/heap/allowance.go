//go:build linux && cgo

package heap

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	overtime  = time.Minute           // the most that a busy machine adds to a limit
	glance    = 10 * time.Millisecond // between looks at a worker that is past its limit
	clockTick = 10 * time.Millisecond // the unit of /proc
)

// An allowance is a time limit that a busy machine cannot use up. Past its end, a
// worker has hung only if it has computed for that long, or has nothing to compute.
type allowance struct {
	record Record
	end    time.Time
	cpu    time.Duration // the worker's CPU time by which it has had its share
	idle   int           // looks in a row at which every thread slept
}

func (s *Server) allow(limit time.Duration) *allowance {
	_, cpu := readStat(fmt.Sprintf("/proc/%d/stat", s.Record.pid()))
	return &allowance{record: s.Record, end: time.Now().Add(limit), cpu: cpu + limit}
}

func (a *allowance) isSpent() bool {
	if late := time.Since(a.end); late < 0 || late > overtime {
		return late > 0
	}
	process := fmt.Sprintf("/proc/%d", a.record.pid())
	_, cpu := readStat(process + "/stat")
	threads, _ := filepath.Glob(process + "/task/*/stat") // the pattern is valid
	// With no threads, it is the server that has yet to fork, or to pass on the status.
	if a.idle++; len(threads) == 0 || slices.ContainsFunc(threads, isAwake) {
		a.idle = 0
	}
	// Threads are not all read at one instant, and one may just have woken another.
	return cpu >= a.cpu || a.idle >= 20
}

func isAwake(stat string) bool {
	state, _ := readStat(stat)
	return state != "S"
}

// readStat returns the state and CPU time of a process or thread, or zeros if it has gone.
func readStat(path string) (state string, cpu time.Duration) {
	text, _ := os.ReadFile(path)
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])) // after its name
	if len(fields) < 13 {
		return "", 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return fields[0], time.Duration(user+system) * clockTick
}
