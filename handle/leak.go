package handle

import (
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Leak describes one handle that needs attention. The reporter (see [OnLeak])
// gets one for a forgotten handle, and for a release error that no caller could
// be given. [Live] and [TrackCascades] return lists of them.
type Leak struct {
	Type string // the type of the value
	Name string // from the Name option

	Forgotten bool  // the backstop had to release it
	Cascaded  bool  // only the Close of an ancestor closed it
	Closed    bool  // it is closed; in a list from Live, its release is still to come
	Err       error // from the release

	Origin Stack // set if the handle was made under TrackOrigins

	// These are set under TrackLive too.
	ID     uint64 // counts up from 1 in the order of creation
	Parent uint64 // the highest ID among its parents

	release uintptr // the release function, which is named when there is no origin
}

// String says what leaked and where it was made.
func (l Leak) String() string {
	var b strings.Builder
	b.WriteString(l.what() + ": " + l.why())
	if l.Err != nil {
		fmt.Fprintf(&b, ": %v", l.Err)
	}
	fmt.Fprintf(&b, "\n%s", l.where())
	return b.String()
}

func (l Leak) what() string {
	if l.Name == "" {
		return "handle of " + l.Type
	}
	return fmt.Sprintf("%s (handle of %s)", l.Name, l.Type)
}

func (l Leak) why() string {
	switch {
	case l.Forgotten:
		return "never closed, released by the garbage collector"
	case l.Cascaded:
		return "never closed, released only by the Close of its parent"
	case l.Err != nil:
		return "release failed"
	case l.Closed:
		return "closed, but it or a child is still borrowed"
	}
	return "still open"
}

func (l Leak) where() string {
	if len(l.Origin) > 0 {
		return "made at\n" + l.Origin.String()
	}
	hint := "run with " + originsEnv + "=1 to see where it was made"
	if f := runtime.FuncForPC(l.release); f != nil && !isInternal(f.Name()) {
		file, line := f.FileLine(f.Entry())
		return fmt.Sprintf("its release function is %s (%s:%d); %s", f.Name(), file, line, hint)
	}
	return hint
}

// leak describes s, which must not finish meanwhile.
func (s *state) leak() Leak {
	l := Leak{Name: s.name, Closed: s.closed()}
	l.Type, l.release = s.payload.describe()
	if s.origin != nil {
		l.Origin, l.ID = s.origin.stack, s.origin.id
	}
	for i := range s.parents {
		if o := s.parents[i].parent.origin; o != nil {
			l.Parent = max(l.Parent, o.id)
		}
	}
	return l
}

func (c *cell[T]) describe() (valueType string, release uintptr) {
	return reflect.TypeFor[T]().String(), reflect.ValueOf(c.release).Pointer()
}

var reporters struct {
	sync.Mutex
	stack []*func(Leak)
}

// OnLeak makes f the reporter until restore is called. The reporter is told of
// each forgotten handle, and of each release error that no Close returned. It
// may be called from several goroutines at once.
//
// The default reporter logs to [slog.Default]. A nil f discards the reports.
func OnLeak(f func(Leak)) (restore func()) {
	reporters.Lock()
	defer reporters.Unlock()
	reporters.stack = append(reporters.stack, &f)
	return func() {
		reporters.Lock()
		defer reporters.Unlock()
		reporters.stack = slices.DeleteFunc(reporters.stack, func(p *func(Leak)) bool { return p == &f })
	}
}

func report(l Leak) {
	f := logLeak
	reporters.Lock()
	if n := len(reporters.stack); n > 0 {
		f = *reporters.stack[n-1]
	}
	reporters.Unlock()
	if f != nil {
		f(l)
	}
}

func logLeak(l Leak) {
	msg := "safehandle: " + l.why()
	if l.Err != nil {
		slog.Error(msg, "what", l.what(), "err", l.Err, "where", l.where())
	} else {
		slog.Warn(msg, "what", l.what(), "where", l.where())
	}
}
