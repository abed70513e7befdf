//go:build linux && cgo

// Package rate times sweeps for benchmarks.
package rate

import (
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
)

// target is in faults a second, on two cores.
const target = 100

// Measure reports the faults a second of the sweep that the named test holds,
// and that as a multiple of the target.
func Measure(b *testing.B, test string) {
	runs := 0
	for b.Loop() {
		// The scenario runs only in workers, and they find it in the test.
		report, _ := malloc.RunSweep(&renamed{b, test}, nil)
		if len(report.Runs) == 0 {
			b.Fatalf("the sweep cannot be done: run %s to see why", test)
		}
		runs += len(report.Runs)
	}
	perSecond := float64(runs) / b.Elapsed().Seconds()
	b.ReportMetric(perSecond, "faults/s")
	b.ReportMetric(perSecond/target, "x-target")
}

type renamed struct {
	testing.TB
	name string
}

func (r *renamed) Name() string { return r.name }
