package cuda_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/safehandle/safehandle/examples/cuda"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

const deviceBytes = 1 << 20 // of testdata/working.c

// build compiles testdata/name.c into a shared library with $CC.
func build(t *testing.T, name string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lib"+name+".so")
	cc := strings.Fields(cmp.Or(os.Getenv("CC"), "cc"))
	args := append(cc[1:], "-shared", "-fPIC", "-o", path, filepath.Join("testdata", name+".c"))
	if out, err := exec.Command(cc[0], append(args, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cc[0], err, out)
	}
	return path
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// counter returns a ledger over one of the working driver's counters.
func counter(path, function string) fuzz.Ledger {
	var count func() int32
	purego.RegisterLibFunc(&count, must(purego.Dlopen(path, purego.RTLD_NOW)), function)
	return fuzz.Counter(function, func() int { return int(count()) })
}

// working loads a working driver, which the test must not leak on or misuse.
func working(t *testing.T) *cuda.Driver {
	path := build(t, "working")
	fuzz.NoLeaks(t, counter(path, "fake_live"), counter(path, "fake_misuses"))
	return must(cuda.LoadFile(path))
}

func newContext(t *testing.T, driver *cuda.Driver) *cuda.Context {
	ctx := must(driver.NewContext(0))
	t.Cleanup(func() {
		if err := ctx.Close(); err != nil {
			t.Error(err)
		}
	})
	return ctx
}

func wantText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got error %v\nwant      %s", err, want)
	}
}

// roundTrip uses every call of the wrapper, and reports every error.
func roundTrip(load func() (*cuda.Driver, error)) (err error) {
	driver, err := load()
	if err != nil {
		return err
	}
	var scope handle.Scope
	defer scope.End(&err)
	ctx, err := driver.NewContext(0)
	if err != nil {
		return err
	}
	scope.Add(ctx)
	memory, err := ctx.Alloc(4)
	if err != nil {
		return err
	}
	scope.Add(memory)
	if err := expect(memory, make([]byte, 4)); err != nil {
		return err
	}
	if err := memory.Write([]byte("data")); err != nil {
		return err
	}
	return expect(memory, []byte("data"))
}

func expect(memory *cuda.Memory, want []byte) error {
	got := bytes.Repeat([]byte{0xFF}, memory.Len())
	if err := memory.Read(got); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("read %q, want %q", got, want)
	}
	return nil
}

func TestNoDriver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "libcuda.so.1")
	if _, err := cuda.LoadFile(path); !errors.Is(err, cuda.ErrNoDriver) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want ErrNoDriver and the path", err)
	}
}

func TestDriverLacksAFunction(t *testing.T) {
	_, err := cuda.LoadFile(build(t, "stub", "-DcuMemFree_v2=other"))
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "cuMemFree_v2") {
		t.Errorf("got %v, want ErrUnsupported and the function's name", err)
	}
}

func TestStubErrorIsReadableThoughItsLookUpFails(t *testing.T) {
	_, err := cuda.LoadFile(build(t, "stub"))
	wantText(t, err, "cuda: cuInit: CUDA_ERROR_STUB_LIBRARY (34): the library is the toolkit's stub, not a driver")
	if !errors.Is(err, cuda.ErrNoDriver) {
		t.Errorf("%v does not match ErrNoDriver", err)
	}
}

func TestErrorHasCallCodeNameAndDescription(t *testing.T) {
	driver := working(t)
	_, err := driver.NewContext(1)
	wantText(t, err, "cuda: cuDeviceGet: CUDA_ERROR_INVALID_DEVICE (101): invalid device ordinal")
	if e, ok := errors.AsType[*cuda.Error](err); !ok || e.Code != cuda.InvalidDevice || errors.Is(err, cuda.ErrNoDriver) {
		t.Errorf("got %#v", err)
	}
	_, err = driver.NewContext(7)
	wantText(t, err, "cuda: cuDeviceGet: unknown error (12345): no description")

	disarm := must(fault.Arm(func(s fault.Site) bool { return s.Kind == fault.Diagnostic }))
	defer disarm()
	_, err = driver.NewContext(1)
	wantText(t, err, "cuda: cuDeviceGet: CUDA_ERROR_INVALID_DEVICE (101): there is no such device")
}

func TestBadArgumentsNeverReachTheDriver(t *testing.T) {
	driver := working(t)
	_, err := driver.NewContext(-1)
	wantText(t, err, "cuda: NewContext: there is no device -1")
	ctx := newContext(t, driver)
	_, err = ctx.Alloc(0)
	wantText(t, err, "cuda: Alloc: size 0 is not positive")
	if _, err := ctx.Alloc(deviceBytes + 1); !errors.Is(err, handle.ErrOverBudget) {
		t.Errorf("got %v, want ErrOverBudget", err)
	}
	memory := must(ctx.Alloc(4))
	defer memory.Close()
	wantText(t, memory.Write(make([]byte, 5)), "cuda: Write: the slice has 5 bytes and the device memory 4")
	wantText(t, memory.Read(nil), "cuda: Read: the slice has 0 bytes and the device memory 4")
}

func TestDeviceRunsOutOfMemory(t *testing.T) {
	driver := working(t)
	held := must(newContext(t, driver).Alloc(deviceBytes))
	defer held.Close()
	_, err := newContext(t, driver).Alloc(1)
	wantText(t, err, "cuda: cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY (2): out of memory")
}

func TestSweep(t *testing.T) {
	path := build(t, "working")
	load := func() (*cuda.Driver, error) { return cuda.LoadFile(path) }

	report := fuzz.Sweep(t, func() error { return roundTrip(load) },
		counter(path, "fake_live"), counter(path, "fake_misuses"), fuzz.StrictReleases())
	if missed := fuzz.Unreached("cu", report); len(missed) > 0 {
		t.Errorf("the scenario never reaches %v", missed)
	}
}

// TestSystemDriver sweeps the real driver where there is one. Set
// SAFEHANDLE_REQUIRE_CUDA=1 on a machine that should have one.
func TestSystemDriver(t *testing.T) {
	_, err := cuda.Load()
	if errors.Is(err, cuda.ErrNoDriver) && os.Getenv("SAFEHANDLE_REQUIRE_CUDA") == "" {
		t.Skip(err)
	}
	fuzz.Sweep(t, func() error { return roundTrip(cuda.Load) }, fuzz.StrictReleases())
}

// The other tests prove nothing about threads unless the driver objects.
func TestWorkingDriverRefusesAnotherThread(t *testing.T) {
	path := build(t, "working")
	ctx := newContext(t, must(cuda.LoadFile(path)))
	must(ctx.Alloc(1))
	check := counter(path, "fake_misuses")()

	var alloc func(*uint64, uintptr) cuda.Code
	purego.RegisterLibFunc(&alloc, must(purego.Dlopen(path, purego.RTLD_NOW)), "cuMemAlloc_v2")
	if code := alloc(new(uint64), 1); code != cuda.InvalidContext || check() == nil {
		t.Errorf("got code %d, want InvalidContext and a misuse", code)
	}
}

func TestGoroutinesShareContextsAndCloseInAnyOrder(t *testing.T) {
	driver := working(t)
	contexts := []*cuda.Context{newContext(t, driver), newContext(t, driver)}
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			ctx, data := contexts[g%2], bytes.Repeat([]byte{byte(g)}, 64)
			for i := range 100 {
				if g == 0 && i == 50 {
					if err := ctx.Close(); err != nil {
						t.Error(err)
					}
				}
				memory, err := ctx.Alloc(len(data))
				if err == nil {
					err = errors.Join(memory.Write(data), expect(memory, data), memory.Close())
				}
				if mayBeClosed := g%2 == 0; err != nil && (!mayBeClosed || !errors.Is(err, handle.ErrClosed)) {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestUseAfterClose(t *testing.T) {
	ctx := newContext(t, working(t))
	memory := must(ctx.Alloc(1))
	if err := errors.Join(ctx.Close(), memory.Close()); err != nil {
		t.Fatal(err)
	}
	_, allocErr := ctx.Alloc(1)
	for _, err := range []error{allocErr, memory.Write([]byte{1}), memory.Read([]byte{1})} {
		if !errors.Is(err, handle.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}

func TestBackstopFreesOnTheContextsThread(t *testing.T) {
	path := build(t, "working")
	checkLive, checkMisuses := counter(path, "fake_live")(), counter(path, "fake_misuses")()
	defer handle.TrackOrigins()() // Collect waits only for tracked handles
	var mu sync.Mutex
	var leaks []string
	defer handle.OnLeak(func(l handle.Leak) {
		mu.Lock()
		defer mu.Unlock()
		leaks = append(leaks, l.Name)
	})()

	// Ten times the device's memory fits only if forgotten blocks are freed.
	ctx := must(must(cuda.LoadFile(path)).NewContext(0))
	for range 20 {
		must(ctx.Alloc(deviceBytes / 2))
	}
	runtime.KeepAlive(ctx)
	handle.Collect()

	if err := errors.Join(checkLive(), checkMisuses()); err != nil {
		t.Error(err)
	}
	mu.Lock()
	defer mu.Unlock()
	all := strings.Join(leaks, "\n")
	if strings.Count(all, "CUDA memory") != 20 || strings.Count(all, "CUDA context") != 1 {
		t.Errorf("want reports of 20 blocks and a context, got:\n%s", all)
	}
}

func TestForgottenMemoryIsReclaimedWhenTheDriverRunsOutFirst(t *testing.T) {
	driver := must(cuda.LoadFile(build(t, "working", fmt.Sprint("-DRESERVED_BYTES=", deviceBytes/16))))
	defer handle.OnLeak(nil)()
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or luck could free it
	ctx := newContext(t, driver)
	for range 200 {
		if _, err := ctx.Alloc(deviceBytes / 64); err != nil {
			t.Fatal(err)
		}
	}
	_, err := ctx.Alloc(deviceBytes)
	wantText(t, err, "cuda: cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY (2): out of memory")
}

func TestNilAndZeroValuesActAsClosed(t *testing.T) {
	want := func(call string, err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", call, err, want)
		}
	}
	for _, driver := range []*cuda.Driver{nil, {}} {
		_, err := driver.NewContext(0)
		want("NewContext", err, handle.ErrClosed)
	}
	for _, ctx := range []*cuda.Context{nil, {}} {
		for size := range 2 {
			_, err := ctx.Alloc(size)
			want("Alloc", err, handle.ErrClosed)
		}
		want("Context.Close", ctx.Close(), nil)
	}
	for _, memory := range []*cuda.Memory{nil, {}} {
		for size := range 2 {
			want("Read", memory.Read(make([]byte, size)), handle.ErrClosed)
			want("Write", memory.Write(make([]byte, size)), handle.ErrClosed)
		}
		want("Memory.Close", memory.Close(), nil)
		if n := memory.Len(); n != 0 {
			t.Errorf("Len: got %d", n)
		}
	}
}
