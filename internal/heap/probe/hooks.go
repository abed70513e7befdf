//go:build go1.21 && cgo

package probe

import (
	"encoding/json"
	"os"
	"runtime"
)

// The variables through which cgosweep speaks to a test binary.
const (
	ReportEnv = "CGOSWEEP_REPORT" // the file for a Report
	TraceEnv  = "CGOSWEEP_TRACE"  // set if handles are to be traced
)

// A Report is what Go has to add to the allocator's record.
type Report struct {
	Live, Made int // cgo.Handles
	Origins    []Origin
}

// An Origin is a stack that made handles which are still live.
type Origin struct {
	Count  int
	Frames []Frame
}

// A Frame is a place in Go code.
type Frame struct {
	Function, File string
	Line           int
}

var reportPath string

// command calls the preloaded allocator: see preload.c.
func command(name string) { _ = os.Unsetenv("cgosweep:" + name) }

// Begin runs after the package's own init functions, and before TestMain.
func Begin() {
	reportPath = os.Getenv(ReportEnv)
	_ = os.Unsetenv(ReportEnv) // a test may run its own binary
	if os.Getenv(TraceEnv) != "" {
		TraceHandles()
	}
	command("begin")
}

// Round runs once for each of -test.count.
func Round() { command("round") }

// End runs after the last test.
func End() {
	if reportPath == "" {
		return
	}
	command("idle")
	Settle()
	var report Report
	if report.Live, report.Made = Handles(); report.Live > 0 {
		for callers, count := range HandleOrigins() {
			origin, callers := Origin{Count: count}, callers
			frames := runtime.CallersFrames(callers[:])
			for f, _ := frames.Next(); f.Function != ""; f, _ = frames.Next() {
				origin.Frames = append(origin.Frames, Frame{f.Function, f.File, f.Line})
			}
			report.Origins = append(report.Origins, origin)
		}
	}
	data, err := json.Marshal(report)
	if err == nil {
		err = os.WriteFile(reportPath, data, 0o600)
	}
	if err != nil {
		panic(err)
	}
	command("end")
}
