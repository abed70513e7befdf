//go:build linux && cgo

package malloc_test

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/faulty"
	"github.com/safehandle/safehandle/handle"
)

// blamed returns "file.go:N: " for the line of package faulty that is marked with the name.
func blamed(t *testing.T, name string) string {
	t.Helper()
	for _, file := range []string{"misuse.go", "sqlite.go", "guards.go"} {
		source, err := os.ReadFile("internal/faulty/" + file)
		if err != nil {
			t.Fatal(err)
		}
		if before, _, found := strings.Cut(string(source), "// blame: "+name+"\n"); found {
			return fmt.Sprintf("%s:%d: ", file, strings.Count(before, "\n")+1)
		}
	}
	t.Fatalf("no line is marked %q", name)
	return ""
}

// sanitized is true under -asan, which finds bad writes itself and words them its own way.
var sanitized = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-asan", Value: "true"})
}()

func TestCorrectCStringPasses(t *testing.T) {
	t.Run("alone", func(t *testing.T) { malloc.Sweep(t, faulty.SoundCString) })
	t.Run("beside other allocations", func(t *testing.T) {
		report := malloc.Sweep(t, func() error { return errors.Join(faulty.SoundCString(), faulty.SoundArray(1)) }, malloc.Onward())
		if report.Allocations != 2 || report.Count(malloc.CleanError) != 4 {
			t.Error(report)
		}
	})
	t.Run("unless FailFatal", func(t *testing.T) {
		_, err := malloc.RunSweep(t, faulty.SoundCString, malloc.FailFatal())
		wantError(t, err, "death in faulty.SoundCString")
	})
}

func TestLeaksHaveTheirGoLines(t *testing.T) {
	t.Run("two strings", func(t *testing.T) {
		_, err := malloc.RunSweep(t, faulty.LeaksTwoStrings)
		wantError(t, err, blamed(t, "first string")+"6 bytes in 1 block from C.CString", blamed(t, "second string")+"7 bytes", "replay: go test")
	})
	t.Run("after a callback moves the stack", func(t *testing.T) {
		_, err := malloc.RunSweep(t, func() error {
			done := make(chan error)
			go func() { done <- faulty.LeaksAfterCallback() }() // a new goroutine has a small stack
			return <-done
		})
		wantError(t, err, "\n"+blamed(t, "callback"))
	})
	t.Run("cgo.Handle", func(t *testing.T) {
		_, err := malloc.RunSweep(t, faulty.LeaksCgoHandle)
		wantError(t, err, blamed(t, "handle")+"leak: 1 cgo.Handle")
	})
}

func TestMisuseFailsWhereverItLands(t *testing.T) {
	library := faulty.Library(thirdParty(t))
	for _, test := range []struct {
		scenario     func() error
		misuse, line string
	}{
		{library.PassesNull, "unchecked NULL", "NULL"},
		{library.PassesNullInC, "unchecked NULL", "NULL in C"},
		{library.PassesNullOnErrorPath, "unchecked NULL", "NULL on the error path"},
		{library.DestroysTwice, "use after free", "second destructor"},
		{library.FreesTwice, "double free", "second free"},
		{library.WritesAfterFree, "write after free", "early free"},
		{library.WritesPastTheEnd, "write past the end", "short block"},
	} {
		t.Run(test.line, func(t *testing.T) {
			report, err := malloc.RunSweep(t, test.scenario, malloc.TolerateLibraryLeaks())
			if err == nil || len(report.Runs) == 0 {
				t.Fatalf("not caught: %v, %v", report, err)
			}
			t.Log(err)
			if run := report.Runs[len(report.Runs)-1]; !sanitized && (run.Misuse != test.misuse || !run.Site.ThirdParty()) {
				t.Errorf("got %q in %v, want %q in the library", run.Misuse, run.Site, test.misuse)
			}
			if !sanitized {
				wantError(t, err, "\n"+blamed(t, test.line))
			}
		})
	}
}

func TestSQLiteStatementFinalizedTwiceFails(t *testing.T) {
	t.Run("once", func(t *testing.T) {
		t.Setenv("SAFEHANDLE_SHARD", "1/8")
		malloc.Sweep(t, func() error { return faulty.SQLiteStatement(false) })
	})
	t.Run("twice", func(t *testing.T) {
		_, err := malloc.RunSweep(t, func() error { return faulty.SQLiteStatement(true) })
		wantError(t, err, "\n"+blamed(t, "second finalize")+"1 run", "libsqlite3")
		t.Log(err)
	})
}

func TestLibrarysOwnNullIsNotTheBindings(t *testing.T) {
	report := malloc.Sweep(t, faulty.Library(thirdParty(t)).SoundOnCarelessLibrary)
	if report.Count(malloc.Death) != 1 || !strings.Contains(report.String(), "death in lib_add") {
		t.Errorf("want the library's death listed apart: %v", report)
	}
}

func TestDoubleFreeWithinOneLibraryCallIsTheLibrarys(t *testing.T) {
	if sanitized {
		t.Skip("the sanitizer does not say where the first free was")
	}
	report := malloc.Sweep(t, faulty.Library(thirdParty(t)).SoundOnSelfHarmingLibrary)
	if report.Count(malloc.Death) != 1 || !strings.Contains(report.String(), "death in lib_tidy_twice") {
		t.Errorf("want the library's death listed apart: %v", report)
	}
}

func TestSecondFreeFromGoHasItsLine(t *testing.T) {
	_, err := malloc.RunSweep(t, faulty.CallsFreeTwice)
	if wantError(t, err, "double free"); !sanitized {
		wantError(t, err, "\n"+blamed(t, "second C.free"), "block freed in: ")
	}
}

func TestBadWriteFailsWithNoFault(t *testing.T) {
	if sanitized {
		t.Skip("the sanitizer stops the warm-up")
	}
	for _, size := range []int{1, 24, 4096, 1 << 20} {
		for _, offset := range []int{-64, -1, size, size + 63} {
			t.Run(fmt.Sprint(size, " at ", offset), func(t *testing.T) {
				_, err := malloc.RunSweep(t, func() error { return faulty.WritesAt(size, offset) })
				wantError(t, err, "\n"+blamed(t, "byte past the end"), fmt.Sprintf("block of %d bytes, at offset %d", size, offset))
			})
		}
		t.Run(fmt.Sprint(size, "-1 is fine"), func(t *testing.T) {
			malloc.Sweep(t, func() error { return faulty.WritesAt(size, size-1) })
		})
	}
	t.Run("after realloc", func(t *testing.T) {
		_, err := malloc.RunSweep(t, faulty.WritesAfterRealloc)
		wantError(t, err, "\n"+blamed(t, "realloc"), "write to a freed block")
	})
}

func TestFatalOnTheScenariosErrorIsClean(t *testing.T) {
	fatal := func(t *testing.T, scenario func() error) func() error {
		return func() error {
			if err := scenario(); err != nil {
				t.Fatal(err)
			}
			return nil
		}
	}
	t.Run("sound", func(t *testing.T) {
		if report := malloc.Sweep(t, fatal(t, array(2))); report.Count(malloc.CleanError) != 3 {
			t.Error(report)
		}
	})
	t.Run("a leak still shows", func(t *testing.T) {
		_, err := malloc.RunSweep(t, fatal(t, faulty.LeakyArray))
		wantError(t, err, "leak of memory from leaky_array")
	})
	t.Run("in a check it is a wrong result", func(t *testing.T) {
		_, err := malloc.RunSweep(t, array(0), malloc.Check(func(err error) error { return fatal(t, func() error { return err })() }))
		wantError(t, err, "wrong result", "out of memory")
	})
	t.Run("with no fault it is an error", func(t *testing.T) {
		_, err := malloc.RunSweep(t, fatal(t, func() error { return errors.New("broken") }))
		wantError(t, err, "fails with no fault", "broken")
	})
}

func TestDeepBoundLibraryMayFreeItsCallersBlock(t *testing.T) {
	if sanitized {
		t.Skip("the sanitizer refuses RTLD_DEEPBIND")
	}
	path := thirdParty(t)
	for _, bound := range []string{"at once", "lazily", "by a constructor"} {
		t.Run(bound, func(t *testing.T) {
			if bound == "by a constructor" && !strings.Contains(os.Getenv("LD_PRELOAD"), "libopener") {
				t.Setenv("LD_PRELOAD", sharedLibrary(t, "opener", "-ldl")) // for the workers
			}
			library, err := faulty.OpenDeepBound(path, bound == "lazily")
			if err != nil {
				t.Fatal(err)
			}
			if report := malloc.Sweep(t, library.Sound, malloc.Strict()); report.Count(malloc.CleanError) != 1 {
				t.Errorf("want the library's realloc to fail once: %v", report)
			}
			if err := runMachine(library.Sound); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestStacksLeaveOutPackageHandle(t *testing.T) {
	_, err := malloc.RunSweep(t, func() error {
		h := handle.Own(0, func(int) error { return nil })
		defer h.Close()
		return h.Use(func(int) error { return faulty.LeaksTwoStrings() })
	})
	if wantError(t, err, "(blame_test.go:"); strings.Contains(err.Error(), "< handle.") {
		t.Error(err)
	}
}
