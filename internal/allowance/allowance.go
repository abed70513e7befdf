// Package allowance tells a process that has hung from one that a busy machine
// keeps waiting.
package allowance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Interval is how often to call [Allowance.IsSpent] once the end has passed.
const Interval = 10 * time.Millisecond

const (
	overtime  = time.Minute           // the most that a busy machine adds to a limit
	clockTick = 10 * time.Millisecond // the unit of /proc
	idleLooks = 20                    // threads are read one by one, and one may just have woken another
)

// An Allowance is a time limit that a busy machine cannot use up. After End, a
// process has hung only if it has computed for the whole limit, or if all of its
// threads sleep. That takes Linux's /proc; elsewhere End alone decides.
type Allowance struct {
	End time.Time

	pid  func() int
	cpu  time.Duration // the CPU time at which the process has had its share
	idle int           // looks in a row at which every thread slept
}

// Start begins an allowance for a process. pid returns 0 until that has started.
func Start(pid func() int, limit time.Duration) *Allowance {
	_, cpu := readStat(fmt.Sprintf("/proc/%d/stat", pid()))
	return &Allowance{End: time.Now().Add(limit), pid: pid, cpu: cpu + limit}
}

// IsSpent reports whether the process has hung.
func (a *Allowance) IsSpent() bool {
	if late := time.Since(a.End); late < 0 || late > overtime || runtime.GOOS != "linux" {
		return late > 0
	}
	process := fmt.Sprintf("/proc/%d", a.pid())
	_, cpu := readStat(process + "/stat")
	threads, _ := filepath.Glob(process + "/task/*/stat") // the pattern is valid
	// With no threads, the process has yet to start, or its status is on the way.
	if a.idle++; len(threads) == 0 || slices.ContainsFunc(threads, isAwake) {
		a.idle = 0
	}
	return cpu >= a.cpu || a.idle >= idleLooks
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
