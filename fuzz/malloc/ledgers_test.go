//go:build linux && cgo

package malloc_test

import (
	"errors"
	"runtime"
	"runtime/cgo"
	"strings"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/faulty"
)

// runMachine runs a sequence in which one step calls suspect, among sound ones.
func runMachine(suspect func() error) error {
	op := func(code byte, name string, f func() error) fuzz.Operation[int] {
		return fuzz.Op(code, name, func(int, fuzz.None) (fuzz.None, error) { return fuzz.None{}, f() }, nil)
	}
	machine := fuzz.Machine[int]{
		New: func(*fuzz.Pool) (int, error) { return 0, nil },
		Ops: []fuzz.Operation[int]{op(1, "Sound", faulty.SoundEveryAllocator), op(2, "Suspect", suspect)},

		Options: []fuzz.Option{malloc.Heap(), malloc.Handles()},
	}
	return machine.Run([]byte{0xFF, 0x81, 2, ^byte(2), 0, 0, 0, 0, 1, 0, 0, 0})
}

func TestMachineWatchesTheHeapAndCgoHandles(t *testing.T) {
	for _, test := range []struct {
		line, says string
		suspect    func() error
		sanitizers bool // the sanitizer would end the test
	}{
		{"first string", "leak: 6 bytes in 1 C block from C.CString", faulty.LeaksTwoStrings, true},
		{"steady handle", "leak: 1 cgo.Handle", faulty.AlwaysLeaksCgoHandle, false},
		{"byte past the end", "write past the end of a block of 5 bytes", func() error { return faulty.WritesAt(5, 5) }, true},
		{"byte past the end", "write before the start of a block of 5 bytes", func() error { return faulty.WritesAt(5, -1) }, true},
		{"long overrun", "write past the end of a block of 4000 bytes", faulty.OverrunsIntoItsNeighbour, true},
		{"realloc", "write to a freed block", faulty.WritesAfterRealloc, true},
	} {
		if sanitized && test.sanitizers {
			continue
		}
		t.Run(test.line, func(t *testing.T) {
			err := runMachine(test.suspect)
			var failure *fuzz.Failure
			if !errors.As(err, &failure) || len(failure.Steps) != 1 || !strings.HasPrefix(failure.Steps[0], "Suspect") {
				t.Fatalf("want the one step, got %v", err)
			}
			wantError(t, err, blamed(t, test.line)+test.says)
		})
	}
}

func TestMachinePassesCachesAndFinalizers(t *testing.T) {
	var kept cgo.Handle
	for name, suspect := range map[string]func() error{
		"cache":           faulty.SoundCache,
		"C thread":        faulty.SoundOnThread,
		"new Go threads":  onNewThreads,
		"finalizer":       faulty.SoundFinalizer,
		"one-time handle": sync.OnceValue(func() error { kept = cgo.NewHandle(1); return nil }),
		"handle with a cleanup": func() error {
			runtime.AddCleanup(new([64]byte), cgo.Handle.Delete, cgo.NewHandle(1))
			return nil
		},
	} {
		if err := runMachine(suspect); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	kept.Delete()
}

func TestHeapCountsExactlyUnderConcurrency(t *testing.T) {
	if sanitized {
		t.Skip("the sanitizer would report the leak")
	}
	check := malloc.Heap()()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for n := range 200 {
				if err := errors.Join(faulty.SoundArray(100), faulty.SoundOperators()); err != nil {
					t.Error(err)
				}
				if n == i {
					_ = faulty.AlwaysLeaks() // it fails only under a fault
				}
			}
		})
	}
	wg.Wait()
	if err := check(); err == nil || strings.Count(err.Error(), "leak: ") != 1 || !strings.Contains(err.Error(), "56 bytes in 8 C blocks") {
		t.Errorf("want the eight leaked blocks alone, got %v", err)
	}
}

// A block has a guard in front, so libc's own free would crash on it.
func TestBlocksMayBeFreedByOtherRoutes(t *testing.T) {
	if sanitized {
		t.Skip("the sanitizer has its own guards")
	}
	for name, suspect := range map[string]func() error{"fork": faulty.SoundInForkedChild, "purego": faulty.SoundThroughPurego} {
		if err := runMachine(suspect); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
