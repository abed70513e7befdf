package gate_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/handle/gate"
)

var (
	newSite   = fault.Declare("lib_new", fault.Acquire)
	countSite = fault.Declare("lib_count", fault.Call)
	freeSite  = fault.Declare("lib_free", fault.Release)
)

func TestEveryFormIsAFaultPoint(t *testing.T) {
	lib, live := gate.Gate[int]{Failure: 12}, 0
	scenario := func() (err error) {
		h, err := handle.New(
			func() (*int, error) { return gate.NonZero(&lib, newSite, func() *int { live++; return &live }) },
			func(*int) error { return lib.Do(freeSite, func() { live-- }) })
		if err != nil {
			return err
		}
		_, err = gate.Out(&lib, countSite, func(*int) int { return 0 })
		if e, ok := errors.AsType[*gate.StatusError[int]](err); err != nil && (!ok || e.Status != 12 || !errors.Is(err, fault.ErrInjected)) {
			t.Errorf("an injected fault gave %v", err)
		}
		return errors.Join(err, h.Close())
	}
	report := fuzz.Sweep(t, scenario, fuzz.Counter("objects", func() int { return live }), fuzz.StrictReleases())
	if missed := fuzz.Unreached("lib_", report); len(missed) > 0 {
		t.Errorf("never reached %v", missed)
	}
}

func TestFailedCallGivesNoJunk(t *testing.T) {
	lib := gate.Gate[int]{Failure: -12, OK: func(status int) bool { return status >= 0 }, Error: func(string, int) error { return nil }}
	for status, want := range map[int]string{1: "7 <nil>", 0: "7 <nil>", -1: "0 lib_count: status -1"} {
		n, err := gate.Out(&lib, countSite, func(out *int) int { *out = 7; return status })
		if got := fmt.Sprint(n, " ", err); got != want {
			t.Errorf("status %d gave %s, want %s", status, got, want)
		}
	}
	if _, err := gate.NonZero(&lib, newSite, func() *int { return nil }); fmt.Sprint(err) != "lib_new: status -12" {
		t.Errorf("NULL gave %v", err)
	}
}

func TestErrorIsReadBeforeAnotherCallIsMade(t *testing.T) {
	last := 0
	lib := gate.Gate[int]{Error: func(string, int) error { runtime.Gosched(); return fmt.Errorf("%d", last) }}
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for range 200 {
				if err := lib.Call(countSite, func() int { last = g; return 1 }); err.Error() != fmt.Sprint(g) {
					t.Errorf("goroutine %d got the error of %v", g, err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestPanicLeavesTheGateOpen(t *testing.T) {
	var lib gate.Gate[int]
	func() {
		defer func() { _ = recover() }()
		_ = lib.Do(freeSite, func() { panic("callback") })
	}()
	if err := lib.Call(countSite, func() int { return 0 }); err != nil {
		t.Error(err)
	}
}

func Example() {
	lib := gate.Gate[int32]{Failure: 12}
	libCount := func(out *uint64) int32 { *out = 3; return 0 } // stands for C.lib_count

	fmt.Println(gate.Out(&lib, countSite, libCount))
	// Output: 3 <nil>
}
