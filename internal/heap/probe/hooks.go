//go:build go1.21 && cgo

package probe

import (
	"encoding/json"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"
)

// The variables through which cgosweep speaks to a test binary.
const (
	ReportEnv = "CGOSWEEP_REPORT" // the file for a Report
	TraceEnv  = "CGOSWEEP_TRACE"  // set if handles are to be traced
	RoundsEnv = "CGOSWEEP_ROUNDS" // how often an example is to run
	LingerEnv = "CGOSWEEP_LINGER" // set if goroutines get time to end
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

var (
	reportPath string
	goroutines int // before TestMain; 0 if End is not to wait for the others
)

// command calls the preloaded allocator: see preload.c.
func command(name string) { _ = os.Unsetenv("cgosweep:" + name) }

// Begin runs after the package's own init functions, and before TestMain.
func Begin() {
	reportPath = os.Getenv(ReportEnv)
	_ = os.Unsetenv(ReportEnv) // a test may run its own binary
	if os.Getenv(TraceEnv) != "" {
		TraceHandles()
	}
	if os.Getenv(LingerEnv) != "" {
		goroutines = runtime.NumGoroutine()
	}
	command("begin")
}

// Repeat does for examples what -test.count does for tests. The last one is the hook that calls End.
func Repeat(examples []testing.InternalExample) (repeated []testing.InternalExample) {
	rounds, _ := strconv.Atoi(os.Getenv(RoundsEnv))
	_ = os.Unsetenv(RoundsEnv) // a test may run its own binary
	if rounds < 2 {
		return examples
	}
	last := len(examples) - 1
	round := testing.InternalExample{Name: examples[last].Name, F: Round} // a wrapper would change the stacks
	for _, example := range examples[:last] {
		for i := 0; i < rounds; i++ {
			repeated = append(repeated, example, round)
		}
	}
	return append(repeated, examples[last])
}

// Round runs once for each of -test.count.
func Round() { command("round") }

// End runs after the last test.
func End() {
	if reportPath == "" {
		return
	}
	command("idle")
	// A goroutine may yet free what it was given. Package testing has one of its own for this example.
	for i := 0; i < 1000 && goroutines > 0 && runtime.NumGoroutine() > goroutines+1; i++ {
		time.Sleep(time.Millisecond)
	}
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
