package fuzz_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

var (
	freeSite   = fault.Declare("test.free", fault.Release)
	textSite   = fault.Declare("test.text", fault.Diagnostic)
	unusedSite = fault.Declare("test.unused", fault.Call)
)

func open(opts ...handle.Option) (*handle.Owned[int], error) {
	return handle.New(func() (int, error) { return 1, nil }, func(int) error { return freeSite.Point() }, opts...)
}

// tidy passes handle.New, work, work and test.free.
func tidy() error {
	h, err := open()
	if err != nil {
		_ = textSite.Point()
		return err
	}
	defer h.Close()
	return errors.Join(fault.Point("work"), fault.Point("work"))
}

func wantText(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("want an error with %q, got: %v", want, err)
		}
	}
}

func whole(t *testing.T) { t.Setenv("SAFEHANDLE_SHARD", "") }

func TestSweepFailsEachPointOnceAndOnward(t *testing.T) {
	whole(t)
	var runs []string
	report := fuzz.Sweep(t, func() error {
		errs := []error{fault.Point("a"), fault.Point("b"), fault.Point("a")}
		run := ""
		for _, err := range errs {
			run += map[bool]string{true: ".", false: "x"}[err == nil]
		}
		runs = append(runs, run)
		return errors.Join(errs...)
	})
	want := []string{"...", "...", "...", "x..", "xxx", ".x.", ".xx", "..x", "..x"}
	if !slices.Equal(runs, want) || report.String() != "3 points, 6 runs, 0 leaks" {
		t.Fatalf("%v: %q, want %q", report, runs, want)
	}
}

func TestSweepAcceptsADeferredCloseAndAnIgnoredDiagnostic(t *testing.T) {
	whole(t)
	report := fuzz.Sweep(t, tidy)
	if got := fuzz.Unreached("test.", report); !slices.Equal(got, []fault.Site{unusedSite}) {
		t.Errorf("Unreached = %v", got)
	}
	_, err := fuzz.RunSweep(tidy, fuzz.StrictReleases())
	wantText(t, err, "swallowed error: the release test.free")
}

func TestTolerate(t *testing.T) {
	whole(t)
	retries := func() error {
		if fault.Point("flaky") == nil {
			return nil
		}
		return fault.Point("flaky")
	}
	_, err := fuzz.RunSweep(retries)
	wantText(t, err, "swallowed error", `fuzz.Tolerate("flaky")`)
	fuzz.Sweep(t, retries, fuzz.Tolerate("flaky"))
}

//handlecheck:ignore the planted leak
func leaksOnSecondOpen() error {
	a, err := open(handle.Name("first"))
	if err != nil {
		return err
	}
	b, err := open()
	if err != nil {
		return err
	}
	return errors.Join(b.Close(), a.Close())
}

func TestSweepNamesThePointTheOriginAndTheReplay(t *testing.T) {
	whole(t)
	report, err := fuzz.RunSweep(leaksOnSecondOpen)
	wantText(t, err, "failing handle.New (occurrence 2) once", "first (handle of int)", "leaksOnSecondOpen", "SAFEHANDLE_FAULT='handle.New#2'")
	if report.Leaks != 1 || len(handle.Live()) != 0 {
		t.Errorf("%v, with %d handles left over", report, len(handle.Live()))
	}

	t.Setenv("SAFEHANDLE_FAULT", "handle.New#2+")
	if report, err = fuzz.RunSweep(leaksOnSecondOpen); err == nil || report.Runs != 1 {
		t.Errorf("replay: %v, %v", report, err)
	}
	t.Setenv("SAFEHANDLE_FAULT", "typo#1")
	_, err = fuzz.RunSweep(leaksOnSecondOpen)
	wantText(t, err, "names none")
}

func TestSweepRefusesWhatItCannotTest(t *testing.T) {
	whole(t)
	calls, broken := 0, false
	for want, scenario := range map[string]func() error{
		"no fault point":    func() error { return nil },
		"no fault injected": func() error { return errors.New("always") },
		"one clean run came to": func() error {
			calls++
			return fault.Point(fmt.Sprint("call", calls))
		},
		"did not reach": func() error {
			if broken {
				return nil
			}
			err := fault.Point("once")
			broken = err != nil
			return err
		},
		"already armed": func() error { _, err := fuzz.RunSweep(tidy); return err },
		"panic: oops": func() error {
			if fault.Point("p") != nil {
				panic("oops")
			}
			return nil
		},
	} {
		_, err := fuzz.RunSweep(scenario)
		wantText(t, err, want)
	}
	if fault.Armed() {
		t.Error("faults were left armed")
	}
}

func TestShardsCoverEachPointOnce(t *testing.T) {
	failed := map[int]int{}
	scenario := func() error {
		for i := range 7 {
			if err := fault.Point("step"); err != nil {
				failed[i]++
				return err
			}
		}
		return nil
	}
	for _, shard := range []string{"1/3", "2/3", "3/3"} {
		t.Setenv("SAFEHANDLE_SHARD", shard)
		if r := fuzz.Sweep(t, scenario); r.Runs > 6 {
			t.Errorf("shard %s: %v", shard, r)
		}
	}
	for i := range 7 {
		if failed[i] != 2 {
			t.Errorf("point %d failed in %d runs", i, failed[i])
		}
	}
	for _, bad := range []string{"0/3", "4/3", "1/0", "1", "a/b"} {
		t.Setenv("SAFEHANDLE_SHARD", bad)
		_, err := fuzz.RunSweep(scenario)
		wantText(t, err, "want i/n")
	}
}

func TestReplayPassesOverTheOtherSweepsOfATest(t *testing.T) {
	t.Setenv("SAFEHANDLE_FAULT", "work#2")
	other := fuzz.Sweep(t, countToOne)
	if meant := fuzz.Sweep(t, tidy); other.Runs != 0 || meant.Runs != 1 || fuzz.Unreached("", meant) != nil {
		t.Fatalf("%v and %v", other, meant)
	}
}

func TestEveryKindOfFailureLeadsWithItsLine(t *testing.T) {
	whole(t)
	var line string
	for replay, scenario := range map[string]func() error{
		"SAFEHANDLE_FAULT='swallowed#1'": func() error {
			line = nextLine()
			_ = fault.Point("swallowed")
			return nil
		},
		"SAFEHANDLE_FAULT='panics#1'": func() error {
			if fault.Point("panics") != nil {
				line = nextLine()
				panic("oops")
			}
			return nil
		},
	} {
		_, err := fuzz.RunSweep(scenario)
		wantFinding(t, err, line, replay)
	}
	line = nextLine()
	_, err := fuzz.RunSweep(func() error { return errors.New("always") })
	wantFinding(t, err, line, "")
}

func TestCacheThatFollowsTheEpochIsSwept(t *testing.T) {
	whole(t)
	var epoch uint64
	var sent, held int
	set := func(v int, forgetsFailure bool) error {
		if now := fault.Epoch(); now != epoch {
			epoch, sent = now, 0
		}
		if sent == v {
			return nil
		}
		err := fault.Point("set")
		if err == nil {
			sent, held = v, v
		} else if forgetsFailure {
			sent = v
		}
		return err
	}
	for _, bug := range []bool{false, true} {
		report, err := fuzz.RunSweep(func() error {
			held = 0
			first := set(7, bug)
			if set(7, bug) == nil && held != 7 {
				panic("a stale argument")
			}
			return first
		})
		if report.Points != 1 || (err != nil) != bug {
			t.Errorf("with the bug %v: %v, %v", bug, report, err)
		}
	}
}
