package fuzz_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
)

// A recorder is a test whose failure is expected.
type recorder struct {
	testing.TB
	err     error
	cleanup func()
}

func (r *recorder) Errorf(format string, args ...any) { r.err = fmt.Errorf(format, args...) }
func (r *recorder) Cleanup(f func())                  { r.cleanup = f }

func nop(int) error { return nil }

//handlecheck:ignore planted leaks
func TestNoLeaks(t *testing.T) {
	defer handle.TrackOrigins()()
	older := handle.Own(0, nop)
	defer older.Close()
	native := 0
	for name, c := range map[string]struct {
		body func()
		want string
	}{
		"closed":    {func() { _ = handle.Own(1, nop).Close() }, ""},
		"open":      {func() { handle.Own(1, nop) }, "still open\nmade at\n\tgithub.com/safehandle/safehandle/fuzz_test.TestNoLeaks"},
		"collected": {func() { handle.Own(1, nop); handle.Collect() }, "never closed"},
		"native":    {func() { native++ }, "blocks went from"},
		"collected child of an older parent": {func() {
			_, _ = handle.Adopt(1, nop, handle.Parent(older))
			handle.Collect()
		}, "never closed"},
		"child left for its parent": {func() {
			parent := handle.Own(1, nop)
			_, _ = handle.Adopt(2, nop, handle.Parent(parent))
			handle.Collect()
			_ = parent.Close()
		}, "never closed"},
		"unseen release error": {func() {
			h := handle.Own(1, func(int) error { return errors.New("lost") })
			_ = h.Use(func(int) error { return h.Close() })
		}, "lost"},
		"borrow about to end": {func() {
			h, began := handle.Own(1, nop), make(chan struct{})
			go func() { _ = h.Use(func(int) error { close(began); time.Sleep(5 * time.Millisecond); return nil }) }()
			<-began
			_ = h.Close()
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			defer handle.OnLeak(nil)()
			defer handle.Collect()
			r := &recorder{TB: t}
			fuzz.NoLeaks(r, fuzz.Counter("blocks", func() int { return native }))
			c.body()
			if r.cleanup(); c.want != "" {
				wantText(t, r.err, c.want)
			} else if r.err != nil {
				t.Fatal(r.err)
			}
		})
	}
}

func TestParallelIsRefused(t *testing.T) {
	t.Parallel()
	r := &recorder{TB: t}
	fuzz.NoLeaks(r)
	wantText(t, r.err, "must not call t.Parallel")
}

func TestNoLeaksFitsRapid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fuzz.NoLeaks(t)
		if err := handle.Own(rapid.Int().Draw(t, "value"), nop).Close(); err != nil {
			t.Fatal(err)
		}
	})
}

//handlecheck:ignore an earlier test's leak
func TestNoLeaksIsNotBlamedForAnEarlierLeak(t *testing.T) {
	defer handle.OnLeak(nil)()
	var native atomic.Int64
	native.Add(1)
	handle.Own(1, func(int) error { native.Add(-1); return nil })
	check := fuzz.Watch(fuzz.Counter("blocks", func() int { return int(native.Load()) }))
	handle.Collect()
	if err := check(); err != nil {
		t.Fatal(err)
	}
}

//handlecheck:ignore planted leak
func TestOuterCheckSeesALeakThatIsCollectedDuringAnInnerOne(t *testing.T) {
	outer := fuzz.Watch()
	forgotten := handle.Own(1, nop)
	inner := fuzz.Watch()
	runtime.KeepAlive(forgotten)
	handle.Collect()
	if err := inner(); err != nil {
		t.Errorf("the inner check was blamed: %v", err)
	}
	wantText(t, outer(), "never closed")
}
