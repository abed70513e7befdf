//go:build linux && cgo

package malloc_test

import (
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/rate"
)

func TestHundredFaults(t *testing.T) {
	if report := malloc.Sweep(t, array(99)); report.Count(malloc.CleanError) != 100 {
		t.Error(report)
	}
}

func BenchmarkSweep(b *testing.B) { rate.Measure(b, "TestHundredFaults") }
