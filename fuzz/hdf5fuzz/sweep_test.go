package hdf5fuzz_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
)

// A scenario sets up once, and returns the function to sweep.
type scenario func(t *testing.T) func() error

var scenarios = make(map[string]scenario)

func addScenarios(more map[string]scenario) { maps.Copy(scenarios, more) }

func TestSweepsReachEveryNativeCall(t *testing.T) {
	var reports []fuzz.Report
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			reports = append(reports, fuzz.Sweep(t, scenarios[name](t), hdf5fuzz.Ledger(), descriptors, fuzz.StrictReleases()))
		})
	}
	if len(reports) < len(scenarios) {
		return // some failed, or were left out by -run
	}
	for _, site := range fuzz.Unreached("H5", reports...) {
		t.Errorf("no sweep reaches %s", site.Name)
	}
}
