//go:build go1.21 && cgo

package probe

import (
	"runtime"
	"runtime/cgo"
	"slices"
	"strings"
	"sync"
)

var handles struct {
	sync.Mutex
	last cgo.Handle   // the newest that has been looked at
	live []cgo.Handle // as of then
	made int
}

// Handles returns how many cgo.Handles are live, and how many were ever made.
// They are numbered in order, and Value panics on a deleted one.
func Handles() (live, made int) {
	handles.Lock()
	defer handles.Unlock()
	marker := cgo.NewHandle(nil)
	marker.Delete()
	for h := handles.last + 1; h < marker; h++ {
		handles.live = append(handles.live, h)
		handles.made++
	}
	handles.last = marker
	handles.live = slices.DeleteFunc(handles.live, func(h cgo.Handle) (deleted bool) {
		defer func() { deleted = recover() != nil }()
		h.Value()
		return false
	})
	return len(handles.live), handles.made
}

// TraceHandles makes [HandleOrigins] work for handles that are made from now
// on. It slows all of Go's allocation, since it makes the heap profile complete.
func TraceHandles() (stop func()) {
	rate := runtime.MemProfileRate
	runtime.MemProfileRate = 1
	return func() { runtime.MemProfileRate = rate }
}

// Callers is a stack as runtime.Callers gives it, padded with zeros.
type Callers [32]uintptr

// HandleOrigins counts the traced handles that were live at the last [Settle],
// by the callers of cgo.NewHandle. Each holds one entry of a sync.Map.
func HandleOrigins() map[Callers]int {
	var records []runtime.MemProfileRecord
	n, ok := runtime.MemProfile(nil, false)
	for !ok {
		records = make([]runtime.MemProfileRecord, n+100)
		n, ok = runtime.MemProfile(records, false)
	}
	origins := map[Callers]int{}
	for _, r := range records[:n] {
		isEntry := false
		for i, pc := range r.Stack() {
			frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
			isEntry = isEntry || strings.Contains(frame.Function, "sync.newEntryNode")
			if isEntry && frame.Function == "runtime/cgo.NewHandle" {
				var callers Callers
				copy(callers[:], r.Stack()[i+1:])
				origins[callers] += int(r.InUseObjects())
				break
			}
		}
	}
	return origins
}
