package handle

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const originsEnv = "SAFEHANDLE_ORIGINS"

var (
	trackers atomic.Int32 // how many callers want origins on
	profile  = pprof.NewProfile("safehandle")

	live = struct {
		sync.Mutex
		states map[*state]struct{}
		lastID uint64
	}{states: make(map[*state]struct{})}
)

func init() {
	if on, _ := strconv.ParseBool(os.Getenv(originsEnv)); on {
		TrackOrigins()
	}
}

// TrackOrigins turns origins on until restore is called. SAFEHANDLE_ORIGINS=1
// in the environment turns them on from the start.
//
// A handle made with origins on records its creation stack for leak reports.
// Until it is released it is listed by [Live] and by the pprof profile
// "safehandle".
func TrackOrigins() (restore func()) {
	trackers.Add(1)
	return sync.OnceFunc(func() { trackers.Add(-1) })
}

func tracking() bool { return trackers.Load() > 0 }

// Live lists, oldest first, the handles that were made with origins on and are
// not yet released.
func Live() []Leak {
	var leaks []Leak
	live.Lock()
	defer live.Unlock()
	for s := range live.states {
		leaks = append(leaks, s.leak())
	}
	slices.SortFunc(leaks, func(a, b Leak) int { return cmp.Compare(a.ID, b.ID) })
	return leaks
}

func liveStates() []*state {
	live.Lock()
	defer live.Unlock()
	return slices.SortedFunc(maps.Keys(live.states), func(a, b *state) int { return cmp.Compare(a.id, b.id) })
}

func (s *state) track() {
	s.origin = callers()
	profile.Add(s, 2)
	live.Lock()
	defer live.Unlock()
	live.lastID++
	s.id = live.lastID
	live.states[s] = struct{}{}
}

func (s *state) untrack() {
	if s.id == 0 {
		return
	}
	profile.Remove(s)
	live.Lock()
	defer live.Unlock()
	delete(live.states, s)
}

// A Stack is a call stack, as from [runtime.Callers].
type Stack []uintptr

func callers() Stack {
	var pcs [32]uintptr
	return slices.Clone(pcs[:runtime.Callers(3, pcs[:])])
}

// String lists the calls as a panic does, less those of this package and of
// the runtime.
func (s Stack) String() string {
	self := reflect.TypeFor[Stack]().PkgPath() + "."
	var lines []string
	frames := runtime.CallersFrames(s)
	for more := len(s) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if !strings.HasPrefix(f.Function, self) && !strings.HasPrefix(f.Function, "runtime.") {
			lines = append(lines, fmt.Sprintf("\t%s\n\t\t%s:%d", f.Function, f.File, f.Line))
		}
	}
	return strings.Join(lines, "\n")
}
