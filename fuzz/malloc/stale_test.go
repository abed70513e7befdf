//go:build linux && cgo

package malloc_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/faulty"
)

func writeSample(from faulty.Padding) func(string) error {
	return func(dir string) error { return faulty.WriteSample(filepath.Join(dir, "sample"), from) }
}

func TestClearedPaddingPasses(t *testing.T) {
	malloc.NoStaleBytes(t, writeSample(faulty.Cleared))
}

func TestPaddingInAFileIsCaught(t *testing.T) {
	type sample struct {
		unit  byte
		value float64
	}
	fromGo := func(dir string) error {
		return faulty.WriteMemory(filepath.Join(dir, "sample"), malloc.Dirty([]sample{{'m', 1e80}}))
	}
	inlined := func(dir string) error {
		faulty.WriteInlined(filepath.Join(dir, "sample"))
		return nil
	}
	onAnotherThread := func(dir string) error {
		done := make(chan error)
		go func() { done <- writeSample(faulty.Stack)(dir) }()
		return <-done
	}
	for name, write := range map[string]func(string) error{
		"heap":                   writeSample(faulty.Heap),
		"realloc":                writeSample(faulty.Realloc),
		"stack":                  writeSample(faulty.Stack),
		"top of the stack":       inlined,
		"another thread's stack": onAnotherThread,
		"Go":                     fromGo,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := malloc.FindStaleBytes(t, func(dir string) error {
				runtime.GC() // the scheduler runs on the C stack
				return write(dir)
			})
			wantError(t, err, "sample: 7 bytes differ, the first at offset 1")
			if want := []malloc.Difference{{File: "sample", Offset: 1, Bytes: 7, Poison: 7}}; !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestPaddingOnALibrarysStackIsCaught(t *testing.T) {
	library := thirdParty(t)
	got, err := malloc.FindStaleBytes(t, func(dir string) error {
		return errors.Join(os.Chdir(dir), faulty.CallLibrary(library, "lib_calls_write_padding"))
	})
	if want := []malloc.Difference{{File: "samples", Offset: 1, Bytes: 256 * 7, Poison: 256 * 7}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestFreedMemoryInAFileIsCaught(t *testing.T) {
	got, err := malloc.FindStaleBytes(t, writeSample(faulty.Freed))
	if len(got) == 0 {
		wantError(t, err, "heap-use-after-free") // the sanitizer got there first
	} else if got[0].Poison != 16 || err == nil {
		t.Errorf("got %v, %v; want 16 bytes of poison", got, err)
	}
}

func TestComparisonThatCannotPassIsAnError(t *testing.T) {
	pid := strconv.Itoa(os.Getpid())
	for says, write := range map[string]func(string) error{
		"nothing to compare": func(string) error { return nil },
		"disk full":          func(string) error { return errors.New("disk full") },
		"and the other":      func(dir string) error { return os.WriteFile(filepath.Join(dir, pid), nil, 0o600) },
		"time stamps":        func(dir string) error { return os.WriteFile(filepath.Join(dir, "f"), []byte(pid), 0o600) },
		"bytes differ": func(dir string) error { // in length alone
			return os.WriteFile(filepath.Join(dir, "f"), make([]byte, os.Getpid()%9973), 0o600)
		},
	} {
		t.Run(says, func(t *testing.T) {
			_, err := malloc.FindStaleBytes(t, write)
			wantError(t, errors.Unwrap(err), says)
		})
	}
}

func TestDirtyFillsAllPaddingAndNothingElse(t *testing.T) {
	type inner struct {
		wide   uint16
		narrow uint8
	}
	type outer struct {
		tag   uint8
		inner [2]inner
		last  uint32
	}
	values := []outer{{1, [2]inner{{0x0202, 3}, {0x0404, 5}}, 0x06060606}}
	malloc.Dirty(&values[0])
	path := filepath.Join(t.TempDir(), "memory")
	if err := faulty.WriteMemory(path, values); err != nil {
		t.Fatal(err)
	}
	const p = 0xA5
	want := []byte{1, p, 2, 2, 3, p, 4, 4, 5, p, p, p, 6, 6, 6, 6}
	if got, err := os.ReadFile(path); err != nil || !slices.Equal(got, want) {
		t.Errorf("got % x, %v; want % x", got, err, want)
	}
}
