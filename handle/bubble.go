package handle

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A test may run in a bubble of package testing/synctest. A channel made there
// kills the process if a goroutine outside uses it, as the backstop's would, and
// the clock does not wait for such goroutines.

// inBubble reports whether the caller is in a bubble, whose clock has no
// monotonic reading.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // == compares the readings too
}

// unbubbled calls f outside any bubble, and waits for it.
func unbubbled(f func()) {
	if !inBubble() {
		f()
		return
	}
	// A goroutine inherits its bubble, so have one of the runtime's start it.
	var started atomic.Bool
	var running sync.Mutex
	running.Lock()
	runtime.AddCleanup(new(*int), func(f func()) {
		started.Store(true)
		go func() { defer running.Unlock(); f() }()
	}, f)
	for !started.Load() {
		collectGarbage()
	}
	running.Lock()
	defer running.Unlock()
}
