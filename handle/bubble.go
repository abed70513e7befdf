package handle

import (
	"runtime"
	"strings"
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

// bubbleID tells one bubble from another, and is empty outside them. Only a stack
// dump names the bubble: it starts "goroutine 7 [running, synctest bubble 2]".
func bubbleID() string {
	if !inBubble() {
		return ""
	}
	dump := make([]byte, 128)
	_, id, _ := strings.Cut(string(dump[:runtime.Stack(dump, false)]), "synctest bubble ")
	return "bubble " + strings.TrimSuffix(id, strings.TrimLeft(id, "0123456789"))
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
