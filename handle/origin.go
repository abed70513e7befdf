package handle

import (
	"fmt"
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
	trackers atomic.Int32 // how many callers want handles listed
	tracers  atomic.Int32 // how many of those want their stacks too
	profile  = pprof.NewProfile("safehandle")

	live   list // the tracked states; its lock guards lastID, too
	lastID uint64
)

// An origin is the extra record of a handle that Live lists.
type origin struct {
	node
	id    uint64
	stack Stack // nil, and so not in the profile, unless origins were on
}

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
	tracers.Add(1)
	trackers.Add(1)
	return sync.OnceFunc(func() { trackers.Add(-1); tracers.Add(-1) })
}

// TrackLive is [TrackOrigins] without the stacks and the profile, which are most
// of its cost. Use it in a test that can run a second time, with origins on, if
// it finds a leak.
func TrackLive() (restore func()) {
	trackers.Add(1)
	return sync.OnceFunc(func() { trackers.Add(-1) })
}

func tracking() bool { return trackers.Load() > 0 }

// Live lists, oldest first, the handles that were made under [TrackOrigins] or
// [TrackLive] and are not yet released.
func Live() []Leak {
	var leaks []Leak
	live.each(func(s *state) { leaks = append(leaks, s.leak()) })
	slices.Reverse(leaks)
	return leaks
}

// newOrigin walks the stack twice, because a profile neither takes a stack nor
// gives one back. Each frame adds to both walks, so call it from near the top.
func newOrigin() *origin {
	o := new(origin)
	if tracers.Load() > 0 {
		var pcs [maxFrames]uintptr
		o.stack = slices.Clone(pcs[:runtime.Callers(3, pcs[:])])
		profile.Add(o, 3)
	}
	return o
}

// track adds s, which has an origin, to the live handles.
func (s *state) track() {
	o := s.origin
	live.mu.Lock()
	defer live.mu.Unlock()
	lastID++
	o.id = lastID
	live.push(&o.node, s)
}

func (s *state) untrack() {
	if o := s.origin; o != nil {
		if o.stack != nil {
			profile.Remove(o)
		}
		live.mu.Lock()
		defer live.mu.Unlock()
		live.remove(&o.node)
	}
}

// A Stack is a call stack, as from [runtime.Callers].
type Stack []uintptr

const maxFrames = 64

func isInternal(function string) bool {
	return strings.HasPrefix(function, reflect.TypeFor[Stack]().PkgPath()+".")
}

// String lists the calls as a panic does. It leaves out those in this package and
// in the runtime.
func (s Stack) String() string {
	var lines []string
	frames := runtime.CallersFrames(s)
	for more := len(s) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if !isInternal(f.Function) && !strings.HasPrefix(f.Function, "runtime.") {
			lines = append(lines, fmt.Sprintf("\t%s\n\t\t%s:%d", f.Function, f.File, f.Line))
		}
	}
	return strings.Join(lines, "\n")
}
