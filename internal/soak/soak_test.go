//go:build linux

package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

const (
	tunables = "GLIBC_TUNABLES"

	goroutines = 8
	phases     = 10

	// Growth counts from the end of these, when the libraries have filled their caches.
	warmPhases = 2
	warmPhase  = 3 * time.Second // at least

	// Resident memory moves with the number of threads that Go has started, and
	// with the pages that the allocators' live blocks happen to lie on.
	residentSlack  = 4 << 20
	allocatedSlack = 512 << 10
)

// TestMain starts again with the allocator's settings, which glibc reads only then.
// Settings that the caller gave stay, and an empty variable means glibc's defaults.
func TestMain(m *testing.M) {
	if _, given := os.LookupEnv(tunables); !given {
		self, err := os.Executable()
		if err = errors.Join(err, os.Setenv(tunables, plainAllocator)); err == nil {
			err = syscall.Exec(self, os.Args, os.Environ())
		}
		log.Fatal(err)
	}
	m.Run()
}

type counts struct{ jobs, failed, forgotten, signals atomic.Int64 }

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SAFEHANDLE_SOAK"), "2s"))
	if err != nil {
		t.Fatal(err)
	}
	var n counts
	defer handle.TrackOrigins()()
	defer handle.OnLeak(func(l handle.Leak) {
		if l.Err != nil && !errors.Is(l.Err, fault.ErrInjected) {
			t.Error(l)
		}
		if l.Forgotten {
			n.forgotten.Add(1)
		}
	})()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGHUP)
	defer signal.Stop(signals)

	var early, last usage
	for phase := range phases {
		checkHDF5, checkOpenCL := hdf5fuzz.Ledger()(), clfuzz.Ledger()()
		phaseLength := length / phases
		if phase < warmPhases {
			phaseLength = max(phaseLength, warmPhase)
		}
		runPhase(t, phaseLength, uint64(phase), signals, &n)
		for range 3 {
			handle.Collect()
		}
		if err := errors.Join(checkHDF5(), checkOpenCL()); err != nil || len(handle.Live()) > 0 || t.Failed() {
			t.Fatalf("phase %d: ledgers: %v; live handles: %v", phase, err, handle.Live())
		}
		last = measure(t)
		t.Logf("phase %d: %v; so far %d jobs, %d failed by faults, %d handles forgotten, %d signals",
			phase, last, n.jobs.Load(), n.failed.Load(), n.forgotten.Load(), n.signals.Load())
		if phase == warmPhases-1 {
			early = last
		}
	}
	limit := usage{early.resident + residentSlack, early.allocated + allocatedSlack, early.descriptors}
	if os.Getenv(tunables) != plainAllocator {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			t.Fatal(err)
		}
		limit.allocated += len(threads) * threadCacheBytes
		limit.resident += len(threads) * threadCacheBlocks * os.Getpagesize()
	}
	if last.resident > limit.resident || last.allocated > limit.allocated || last.descriptors > limit.descriptors {
		t.Errorf("grew from %v to %v; the limit is %v", early, last, limit)
	}
	if n.failed.Load() == 0 || n.failed.Load() == n.jobs.Load() || n.forgotten.Load() == 0 || n.signals.Load() == 0 {
		t.Error("the soak lacked successes, faults, forgotten handles or signals")
	}
}

func runPhase(t *testing.T, length time.Duration, seed uint64, signals <-chan os.Signal, n *counts) {
	d, err := openDevice()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var wg sync.WaitGroup
	for i := range uint64(goroutines) {
		w := worker{d, t.TempDir(), rand.New(rand.NewPCG(seed, i))}
		wg.Go(func() {
			for ctx.Err() == nil {
				n.jobs.Add(1)
				if err := w.job(ctx); errors.Is(err, fault.ErrInjected) {
					n.failed.Add(1)
				} else if err != nil {
					t.Error(err)
					cancel()
				}
			}
		})
	}
	wg.Go(func() { injectFaults(ctx, t, seed) })
	wg.Go(func() { sendSignals(ctx, t, signals, n) })
	wg.Wait()
	if err := d.Close(); err != nil {
		t.Error(err)
	}
}

// injectFaults leaves gaps, since the backstop runs only in those.
func injectFaults(ctx context.Context, t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, goroutines))
	for ctx.Err() == nil {
		disarm, err := fault.Arm(func(fault.Site) bool { return random.IntN(100) == 0 })
		if err != nil {
			t.Error(err)
			return
		}
		time.Sleep(50 * time.Millisecond)
		disarm()
		time.Sleep(50 * time.Millisecond)
	}
}

func sendSignals(ctx context.Context, t *testing.T, signals <-chan os.Signal, n *counts) {
	for i := 0; ctx.Err() == nil; i++ {
		sent := []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP}[i%2]
		if err := syscall.Kill(os.Getpid(), sent); err != nil {
			t.Error(err)
		}
		select {
		case <-signals:
			n.signals.Add(1)
		case <-time.After(time.Minute):
			t.Errorf("%v was lost", sent)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

type usage struct{ resident, allocated, descriptors int }

func (u usage) String() string {
	return fmt.Sprintf("%d KiB resident, %d KiB allocated, %d descriptors", u.resident>>10, u.allocated>>10, u.descriptors)
}

func measure(t *testing.T) usage {
	debug.FreeOSMemory()
	cHeap := trimCHeap()
	descriptors, listErr := os.ReadDir("/proc/self/fd")
	statm, readErr := os.ReadFile("/proc/self/statm")
	var size, pages int
	_, scanErr := fmt.Sscan(string(statm), &size, &pages)
	if err := errors.Join(listErr, readErr, scanErr); err != nil {
		t.Fatal(err)
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return usage{pages * os.Getpagesize(), cHeap + int(m.HeapAlloc), len(descriptors)}
}
