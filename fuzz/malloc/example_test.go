//go:build linux && cgo

package malloc_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/faulty"
)

// A worker finds its scenario by running a test again, so these examples belong
// in the body of a test function and cannot run here.
var t *testing.T

func ExampleSweep() {
	malloc.Sweep(t, func() error {
		sum, err := faulty.SumTo(10) // any code that reaches C
		if err == nil && sum != 55 {
			return fmt.Errorf("%w: the sum is %d", malloc.ErrWrongResult, sum)
		}
		return err
	})
}

func ExampleRunSweep() {
	report, err := malloc.RunSweep(t, faulty.BadFreeArray, malloc.Onward())
	for _, run := range report.Runs {
		if run.Outcome == malloc.Death {
			fmt.Println(run.Fault, run.Site.Library, run.Site.Function, run.Replay)
		}
	}
	if err != nil {
		t.Error(err)
	}
}

func ExampleNoStaleBytes() {
	type sample struct {
		Unit  byte
		Value float64
	}
	malloc.NoStaleBytes(t, func(dir string) error {
		samples := malloc.Dirty([]sample{{'m', 1e80}})
		return faulty.WriteMemory(filepath.Join(dir, "samples"), samples)
	})
}
