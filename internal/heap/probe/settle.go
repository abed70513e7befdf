//go:build go1.21 && cgo

package probe

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// Settle collects garbage until that starts no more finalizers or cleanups, and
// waits for those that it did start.
func Settle() {
	// A sync.Pool holds its values through two collections.
	const quietCycles = 2
	deadline := time.Now().Add(5 * time.Second) // a finalizer may block, or set itself again
	queued, _ := finalizers()
	for quiet, cycle := 0, 0; quiet < quietCycles && cycle < 100; cycle++ {
		runtime.GC()
		before := queued
		for {
			var executed uint64
			if queued, executed = finalizers(); executed >= queued || time.Now().After(deadline) {
				break
			}
			time.Sleep(100 * time.Microsecond)
		}
		if quiet++; queued != before {
			quiet = 0
		}
	}
}

func finalizers() (queued, executed uint64) {
	samples := []metrics.Sample{
		{Name: "/gc/finalizers/executed:finalizers"}, {Name: "/gc/cleanups/executed:cleanups"},
		{Name: "/gc/finalizers/queued:finalizers"}, {Name: "/gc/cleanups/queued:cleanups"},
	}
	metrics.Read(samples)
	return samples[2].Value.Uint64() + samples[3].Value.Uint64(), samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
