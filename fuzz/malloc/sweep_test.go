//go:build linux && cgo

package malloc_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/faulty"
)

func TestMain(m *testing.M) {
	// These tests count runs, so they need every one.
	if os.Getenv("SAFEHANDLE_MALLOC_TEST") == "" {
		if err := os.Unsetenv("SAFEHANDLE_SHARD"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func array(n int) func() error { return func() error { return faulty.SoundArray(n) } }

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v\nwant one with %q", err, part)
		}
	}
}

func TestSoundCodePasses(t *testing.T) {
	for _, test := range []struct {
		name        string
		scenario    func() error
		allocations int
	}{
		{"array", array(5), 6},
		{"every allocator", faulty.SoundEveryAllocator, 10},
		{"C++ operators", faulty.SoundOperators, 3},
		{"cache that replaces its entry", faulty.SoundCache, 1},
		{"on a C thread", faulty.SoundOnThread, 3},
		{"on new Go threads", onNewThreads, 3},
		{"after a recovered nil dereference", afterRecovery, 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := malloc.Sweep(t, test.scenario, malloc.Onward())
			if report.Allocations != test.allocations || report.Count(malloc.CleanError) != 2*test.allocations {
				t.Errorf("got %v\nwant %d allocations, and two clean errors for each", report, test.allocations)
			}
		})
	}
}

// onNewThreads makes the Go runtime start threads, for which it calls malloc.
func onNewThreads() (err error) {
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			runtime.LockOSThread() // so the thread ends with the goroutine
			if i == 0 {
				err = faulty.SoundArray(2)
			}
		})
	}
	wg.Wait()
	return err
}

var nowhere *int

func afterRecovery() (err error) {
	defer func() {
		if recover() != nil {
			err = faulty.SoundArray(2)
		}
	}()
	return fmt.Errorf("read %d", *nowhere)
}

func sum() error {
	got, err := faulty.SumTo(10)
	if err == nil && got != 55 {
		return fmt.Errorf("%w: sum is %d", malloc.ErrWrongResult, got)
	}
	return err
}

func TestFaultyWrappersAreCaught(t *testing.T) {
	const c, goCode = malloc.TestBinary, malloc.GoCode
	const either = "|" // the sanitizer words a bad free in its own way
	for _, test := range []struct {
		name     string
		scenario func() error
		call     int
		outcome  malloc.Outcome
		library  string
		says     string
	}{
		{"leak in a half-filled array", faulty.LeakyArray, 3, malloc.Leak, c, "100 bytes in 1 block from leaky_array"},
		{"bad free in a half-filled array", faulty.BadFreeArray, 2, malloc.Death, c, "death in bad_free_array"},
		{"block lost to realloc", faulty.LeakyRealloc, 2, malloc.Leak, c, "10 bytes in 1 block from leaky_realloc"},
		{"leak through libc", faulty.LeakyFopen, 2, malloc.Leak, c, "leak of memory from leaky_fopen"},
		{"double free", faulty.DoubleFree, 2, malloc.Death, c, "double free of a block of 5000|attempting double-free"},
		{"free for a pool's block", faulty.InteriorFree, 2, malloc.Death, c, "death in interior_free"},
		{"delete for new[]", faulty.MismatchedDelete, 2, malloc.Death, c, "delete of a block from new[]"},
		{"free for new", faulty.MismatchedFree, 2, malloc.Death, c, "free of a block from new"},
		{"unchecked NULL", faulty.UncheckedNull, 1, malloc.Death, c, "death in unchecked_null"},
		{"uncaught bad_alloc", faulty.UncaughtBadAlloc, 1, malloc.Death, c, "death in uncaught_bad_alloc"},
		{"null function pointer", faulty.NullCallback, 1, malloc.Death, c, "death in null_callback"},
		{"exit with status 0", faulty.Exits, 1, malloc.Death, c, "death in exits"},
		{"hang in C", faulty.Spins, 1, malloc.Hang, c, "hang in spins"},
		{"hang in Go", faulty.WaitsInGo, 1, malloc.Hang, goCode, "hang in faulty.WaitsInGo (faulty.go:"},
		{"unchecked nil in Go", faulty.UncheckedInGo, 1, malloc.Death, goCode, "death in faulty.UncheckedInGo (faulty.go:"},
		{"forgotten handle", faulty.ForgetsHandle, 1, malloc.Leak, "", "faulty.ForgetsHandle"},
		{"wrong result", sum, 1, malloc.WrongResult, "", "sum is 0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			report, err := malloc.RunSweep(t, test.scenario)
			if err == nil || len(report.Runs) < test.call {
				t.Fatalf("not caught: %v, %v", report, err)
			}
			t.Logf("caught in %v: %v", report.Elapsed, err)
			run := report.Runs[test.call-1]
			if !run.Failed || !run.Reached || run.Outcome != test.outcome || run.Site.Library != test.library {
				t.Errorf("call %d: got %v in %v, failed %t; want %v in %q", test.call, run.Outcome, run.Site, run.Failed, test.outcome, test.library)
			}
			says := func(part string) bool { return strings.Contains(err.Error(), part) }
			if !slices.ContainsFunc(strings.Split(test.says, either), says) {
				t.Errorf("the error does not say %q", test.says)
			}
			if !strings.HasSuffix(run.Line.File, "/faulty/faulty.go") {
				t.Errorf("the line is %v, want one in the wrapper", run.Line)
			}
			wantError(t, err, "\n"+filepath.Base(run.Line.File)+":", "replay: SAFEHANDLE_MALLOC_FAULT=")
		})
	}
}

// A stopped process stands in for one that a busy machine gives no core.
func TestRunThatIsKeptWaitingHasNotHung(t *testing.T) {
	t.Parallel()
	report := malloc.Sweep(t, func() error {
		err := faulty.SoundCache()
		if err != nil { // the shell ends with the worker
			if err := exec.Command("sh", "-c", "while sleep 3; do kill -CONT $PPID; done").Start(); err != nil {
				t.Error(err)
			} else if err := syscall.Kill(os.Getpid(), syscall.SIGSTOP); err != nil {
				t.Error(err)
			}
		}
		return err
	}, malloc.Timeout(time.Second))
	if report.Count(malloc.CleanError) != 1 {
		t.Errorf("want one clean error: %v", report)
	}
}

func TestOnwardFindsErrorPathsThatAllocate(t *testing.T) {
	report, err := malloc.RunSweep(t, faulty.UncheckedInErrorPath, malloc.Onward())
	wantError(t, err, "(call 1+): death in unchecked_in_error_path", "SAFEHANDLE_MALLOC_FAULT='1+' ")
	if report.Count(malloc.CleanError) != 1 {
		t.Errorf("a single failure should be clean: %v", report)
	}
}

// thirdParty builds the shared library, unless this is a worker and its test has.
func thirdParty(t *testing.T) string {
	const env = "SAFEHANDLE_TEST_LIBRARY"
	if os.Getenv(env) == "" {
		t.Setenv(env, sharedLibrary(t, "thirdparty", "-s", "-pthread"))
	}
	return os.Getenv(env)
}

// sharedLibrary builds testdata/NAME.c, and returns the path of libNAME.so.
func sharedLibrary(t *testing.T, name string, flags ...string) string {
	path := filepath.Join(t.TempDir(), "lib"+name+".so")
	args := append([]string{"-shared", "-fPIC", "-o", path, "testdata/" + name + ".c"}, flags...)
	if out, err := exec.Command("gcc", args...).CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	return path
}

func TestThirdPartyTroubleIsListedApart(t *testing.T) {
	path := thirdParty(t)
	for function, want := range map[string]string{
		"lib_crashes_twice":         "(libthirdparty.so) under lib_crashes_twice: 2 runs (call 1, 2)",
		"lib_asserts":               "death in lib_asserts (libthirdparty.so): 1 run",
		"lib_exits":                 "death in lib_exits (libthirdparty.so): 1 run",
		"lib_crashes_on_its_thread": "death in lib_thread (libthirdparty.so): 1 run",
		"lib_hangs":                 "hang in lib_hangs (libthirdparty.so): 1 run",
		"lib_leaks":                 "leak of memory from lib_leaks (libthirdparty.so): 1 run (call 2)",
	} {
		t.Run(function, func(t *testing.T) {
			var opts []malloc.Option
			if function == "lib_leaks" {
				opts = append(opts, malloc.TolerateLibraryLeaks())
			}
			if function == "lib_hangs" {
				opts = append(opts, malloc.Timeout(2*time.Second))
			}
			report := malloc.Sweep(t, func() error { return faulty.CallLibrary(path, function) }, opts...)
			if _, apart, _ := strings.Cut(report.String(), "\n"); !strings.Contains(apart, want) {
				t.Errorf("the report does not list %q", want)
			}
		})
	}
	t.Run("a steady leak is listed once", func(t *testing.T) {
		report := malloc.Sweep(t, func() error {
			return errors.Join(faulty.CallLibrary(path, "lib_always_leaks"), faulty.SoundArray(2))
		}, malloc.TolerateLibraryLeaks())
		if report.Count(malloc.CleanError) != 4 || !strings.Contains(report.String(), "with no fault: leak of memory from lib_always_leaks") {
			t.Error("want the leak in the run with no fault alone")
		}
	})
	t.Run("Strict", func(t *testing.T) {
		_, err := malloc.RunSweep(t, func() error { return faulty.CallLibrary(path, "lib_asserts") }, malloc.Strict())
		wantError(t, err, "death in lib_asserts")
	})
	t.Run("own leak beside the library's", func(t *testing.T) {
		_, err := malloc.RunSweep(t, func() error {
			if err := faulty.CallLibrary(path, "lib_leaks"); err != nil {
				return errors.Join(err, faulty.AlwaysLeaks())
			}
			return nil
		}, malloc.TolerateLibraryLeaks())
		wantError(t, err, "2 runs (call 1, 2): leak of memory from always_leaks")
	})
}

func TestForgottenLibraryObjectFails(t *testing.T) {
	path := thirdParty(t)
	t.Run("on an error path", func(t *testing.T) {
		_, err := malloc.RunSweep(t, func() error {
			if err := faulty.CallLibrary(path, "lib_open"); err != nil {
				return err
			}
			if err := faulty.SoundArray(0); err != nil {
				return err
			}
			return faulty.CallLibrary(path, "lib_close")
		})
		wantError(t, err, "1 run (call 2): leak of memory from lib_open", "TolerateLibraryLeaks")
	})
	t.Run("always", func(t *testing.T) {
		_, err := malloc.RunSweep(t, func() error { return faulty.CallLibrary(path, "lib_open") })
		wantError(t, err, "with no fault", "leak of memory from lib_open")
	})
}

func TestCheckRunsWithoutFaults(t *testing.T) {
	var total int
	report, err := malloc.RunSweep(t, func() (err error) {
		total, err = faulty.SumTo(10)
		return err
	}, malloc.Onward(), malloc.Check(func(error) error {
		if want, _ := faulty.SumTo(10); total != want {
			return fmt.Errorf("got %d, want %d", total, want)
		}
		return nil
	}))
	wantError(t, err, "got 0, want 55")
	if report.Count(malloc.WrongResult) != 2 {
		t.Error(report)
	}
}

func TestErrorfInAWorkerIsAWrongResult(t *testing.T) {
	_, err := malloc.RunSweep(t, func() error {
		if got, _ := faulty.SumTo(10); got != 55 {
			t.Errorf("the sum is %d", got)
		}
		return nil
	})
	wantError(t, err, "wrong result", "the sum is 0")
}

func TestLedgerLeakFailsUnlessTolerated(t *testing.T) {
	open := 0
	scenario := func() error {
		open++
		if err := faulty.SoundArray(1); err != nil {
			return err
		}
		open--
		return nil
	}
	report, err := malloc.RunSweep(t, scenario,
		malloc.Ledgers(fuzz.Counter("sessions", func() int { return open })),
		malloc.Tolerate(func(run malloc.Run) bool { return run.Fault.Call == 1 }))
	wantError(t, err, "1 run (call 2): leak of a handle or of a ledger's resource", "sessions")
	if report.Count(malloc.Leak) != 2 || !strings.Contains(report.String(), "tolerated:") {
		t.Error(report)
	}
}

func TestSweepThatCannotBeDoneIsAnError(t *testing.T) {
	for _, test := range []struct {
		name, says string
		scenario   func() error
	}{
		{"no allocation", "nothing to fail", func() error { return nil }},
		{"always fails", "no fault: broken", func() error { return errors.New("broken") }},
		{"always leaks", "leak of memory from always_leaks", faulty.AlwaysLeaks},
		{"always panics", "panic: broken", func() error { panic("broken") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := malloc.RunSweep(t, test.scenario)
			wantError(t, err, "malloc: sweep "+t.Name(), test.says)
		})
	}
	t.Run("second sweep", func(t *testing.T) {
		malloc.Sweep(t, array(1))
		_, err := malloc.RunSweep(t, array(2))
		wantError(t, err, "t.Run")
	})
	t.Run("worker takes another path", func(t *testing.T) {
		if os.Getenv("SAFEHANDLE_TEST_SEEN") != "" {
			return
		}
		t.Setenv("SAFEHANDLE_TEST_SEEN", "1")
		_, err := malloc.RunSweep(t, array(1))
		wantError(t, err, "must reach the same call")
	})
	for _, setting := range []string{"SAFEHANDLE_SHARD=3/2", "SAFEHANDLE_MALLOC_FAULT=3", "SAFEHANDLE_MALLOC_FAULT=x"} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			_, err := malloc.RunSweep(t, array(1))
			wantError(t, err, name)
		})
	}
}

func TestSweepInTestAndInItsSubtest(t *testing.T) {
	malloc.Sweep(t, array(1))
	t.Run("a name with (.*) and 'quotes'", func(t *testing.T) {
		t.Chdir(t.TempDir())
		if report := malloc.Sweep(t, array(3)); report.Allocations != 4 {
			t.Error(report)
		}
	})
}

func TestShardsCoverEachFaultOnce(t *testing.T) {
	var calls []int
	for _, shard := range []string{"1", "2", "3"} {
		t.Run(shard, func(t *testing.T) {
			t.Setenv("SAFEHANDLE_SHARD", shard+"/3")
			report := malloc.Sweep(t, array(5))
			if len(report.Runs) != 2 {
				t.Error(report)
			}
			for _, run := range report.Runs {
				calls = append(calls, run.Fault.Call)
			}
		})
	}
	if slices.Sort(calls); !slices.Equal(calls, []int{1, 2, 3, 4, 5, 6}) {
		t.Errorf("the shards ran %v", calls)
	}
}

func TestWorkersLeaveNoFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	_, err := malloc.RunSweep(t, func() error {
		if _, err := os.MkdirTemp("", ""); err != nil {
			return err
		}
		return faulty.UncheckedNull()
	})
	wantError(t, err, "death")
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
