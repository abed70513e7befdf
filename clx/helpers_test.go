package clx_test

import (
	_ "embed"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cltest"
)

//go:embed testdata/kernels.cl
var kernelSource string

var watched *testing.T

// open returns a context and a queue for a test that must leak nothing.
func open(t *testing.T, opts ...clx.ContextOption) (*clx.Context, *clx.Queue) {
	t.Helper()
	if watched != t {
		watched = t
		fuzz.NoLeaks(t, cltest.Ledger(), fuzz.AllowCascade())
	}
	c := must(clx.Open(opts...))
	t.Cleanup(func() { check(t, c.Close()) })
	return c, must(c.NewQueue())
}

// openForgetful is open for a test that leaves things to the collector.
func openForgetful(t *testing.T, opts ...clx.ContextOption) (*clx.Context, *clx.Queue) {
	t.Helper()
	t.Cleanup(handle.OnLeak(nil))
	t.Cleanup(handle.TrackOrigins())
	balanced := clfuzz.Ledger()()
	c := must(clx.Open(opts...))
	t.Cleanup(func() { check(t, errors.Join(c.Close(), balanced())) })
	return c, must(c.NewQueue())
}

func kernel(c *clx.Context, name string) *clx.Kernel {
	var opt clx.BuildOption
	if name != "compound" {
		opt = clx.Define("BUILTIN_TYPES", 1) // which halves the time to build
	}
	program := must(c.Build(kernelSource, opt))
	defer program.Close()
	return must(program.Kernel(name))
}

// slow enqueues a command that takes about a tenth of a second.
func slow(c *clx.Context, q *clx.Queue) *clx.Event {
	items, rounds := 1, 100_000_000
	switch {
	case simulated(c):
		rounds = 50_000
	case onDriver(c, "rusticl"): // it cuts every loop short
		items, rounds = 8192, 60_000
	}
	x := must(clx.NewBuffer[uint32](c, 1))
	defer x.Close()
	return must(q.RunAsync(kernel(c, "spin"), clx.Global(items), x, rounds))
}

// stall keeps every core of the device busy until release is called. Only PoCL
// and Intel's driver can; on the others it is slow.
func stall(t *testing.T, c *clx.Context, q *clx.Queue) (running *clx.Event, release func()) {
	if !onDriver(c, "Portable") && !onDriver(c, "Intel(R) OpenCL") {
		return slow(c, q), func() {}
	}
	flags := make([]int32, 4096)
	b := must(clx.BufferFrom(c, flags, clx.HostBacked()))
	defer b.Close()
	running = must(q.RunAsync(kernel(c, "stall"), clx.Global(c.Device().ComputeUnits).Local(1), b))
	release = func() { atomic.StoreInt32(&flags[0], 1) }
	t.Cleanup(release)
	watchdog := time.AfterFunc(20*time.Second, release) // so that a wrong wait fails, and does not hang
	t.Cleanup(func() { watchdog.Stop() })
	return running, release
}

func onDriver(c *clx.Context, name string) bool {
	return strings.HasPrefix(c.Device().Platform.Name, name)
}

// answersWhileBusy reports whether the driver tells of a running command at once. Oclgrind
// runs it first, and Rusticl 22 waits for it.
func answersWhileBusy(c *clx.Context) bool { return !simulated(c) && !onDriver(c, "rusticl") }

// keepsTimes reports whether the driver measures how long commands take.
func keepsTimes(c *clx.Context) bool {
	return !onDriver(c, "rusticl") || !strings.HasPrefix(c.Device().DriverVersion, "22.")
}

func hasDoubles(c *clx.Context) bool { return c.Device().HasExtension("cl_khr_fp64") }

// simulated reports whether the device is Oclgrind, which runs commands when they are flushed.
func simulated(c *clx.Context) bool { return onDriver(c, "Oclgrind") }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantErr requires an *Error that matches target and contains the texts.
func wantErr(t *testing.T, err, target error, texts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*clx.Error](err); !ok || target != nil && !errors.Is(err, target) {
		t.Errorf("got %v, want a *clx.Error that matches %v", err, target)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q lacks %q", err, text)
		}
	}
}

func wantSlice[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %d elements %v, want %d elements %v", len(got), got[:min(len(got), 64)], len(want), want[:min(len(want), 64)])
	}
}

func read[T any](q *clx.Queue, b *clx.Buffer[T]) []T {
	data := make([]T, b.Len())
	return must(data, b.Read(q, data))
}

func ramp(n int) []int32 {
	data := make([]int32, n)
	for i := range data {
		data[i] = int32(i)
	}
	return data
}

// eventually collects garbage until done reports true.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

// inChild runs the test again in a fresh process with more environment, and
// reports whether this is that process.
func inChild(t *testing.T, env ...string) bool {
	t.Helper()
	if os.Getenv("SAFEHANDLE_TEST_CHILD") != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=2m")
	cmd.Env = slices.Concat(os.Environ(), env, []string{"SAFEHANDLE_TEST_CHILD=1"})
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}
