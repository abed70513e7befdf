package handle_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

func TestForgottenHandlesAreReleasedChildrenFirst(t *testing.T) {
	j := newJournal(t)
	j.openWith("leaf", func() error { return errBoom }, j.open("middle", j.open("root")))
	l := j.awaitLeaks(3)
	j.want("leaf", "middle", "root")
	if !l[0].Forgotten || !l[2].Forgotten || !errors.Is(l[0].Err, errBoom) || l[0].Type != "string" {
		t.Fatalf("reports = %v", l)
	}
}

func TestReleaseWaitsForALongLastUse(t *testing.T) {
	j := newJournal(t)
	must(t, j.open("a").Use(func(string) error {
		collectAwhile()
		j.want()
		return nil
	}))
	j.awaitLeaks(1)
	j.want("a")
}

func TestReachableChildKeepsItsParent(t *testing.T) {
	j := newJournal(t)
	child := j.open("child", j.open("parent"))
	collectAwhile()
	must(t, child.Use(nop))
	j.want()
	must(t, child.Close())
	j.awaitLeaks(1)
	j.want("child", "parent")
	runtime.KeepAlive(child)
}

func TestChildOfAClosedParentIsReleasedFirstAndOnce(t *testing.T) {
	j := newJournal(t)
	parent := j.open("parent")
	child := j.open("child", parent)
	must(t, parent.Close())
	runtime.KeepAlive(child)
	collectAwhile()
	j.want("child", "parent")
	if len(j.leaks()) > 0 {
		t.Fatalf("reports = %v", j.leaks())
	}
}

func TestOpenParentDoesNotKeepItsChild(t *testing.T) {
	j := newJournal(t)
	parent := j.open("parent")
	j.open("child", parent)
	j.awaitLeaks(1)
	j.want("child")
	must(t, parent.Close())
}

func TestClosedHandlesDoNotHideTheNextOwner(t *testing.T) {
	j := newJournal(t)
	var closed []*owned
	for range 100 {
		h := handle.Own("closed", nop)
		must(t, h.Close())
		closed = append(closed, h)
		j.open("forgotten")
	}
	j.awaitLeaks(100)
	runtime.KeepAlive(closed)
}

func TestBackstopReportsAPanicOrGoexit(t *testing.T) {
	j := newJournal(t)
	j.openWith("child", func() error { panic("in the backstop") }, j.openWith("parent", func() error { runtime.Goexit(); return nil }))
	l := j.awaitLeaks(2)
	if !strings.Contains(l[0].String(), "in the backstop") || !strings.Contains(l[1].String(), "Goexit") {
		t.Fatalf("reports = %v", l)
	}
}

func TestSlowReleaseBlocksNoOtherCleanup(t *testing.T) {
	j := newJournal(t)
	unblock := make(chan struct{})
	const slow = 16
	for range slow {
		j.openWith("slow", func() error { <-unblock; return nil })
	}
	collectUntil(t, func() bool { return len(j.releases()) == slow })
	var cleaned atomic.Bool
	runtime.AddCleanup(new([64]byte), func(b *atomic.Bool) { b.Store(true) }, &cleaned)
	j.open("quick")
	collectUntil(t, cleaned.Load)
	j.awaitLeaks(1)
	close(unblock)
	j.awaitLeaks(slow + 1)
}

func TestBackstopPausesWhileFaultsAreArmed(t *testing.T) {
	j := newJournal(t)
	disarm := failEverything(t)
	j.open("untracked")
	defer handle.TrackOrigins()()
	j.open("older")
	j.open("newer")
	collectAwhile()
	j.want()
	handle.Collect()
	j.want("newer", "older")
	disarm()
	j.awaitLeaks(3)
	if fault.Armed() {
		t.Fatal("still armed")
	}
}

func releaseWidget(int) error { return nil }

//handlecheck:ignore the leak under test
func forgetWidget() { _, _ = handle.Adopt(1, releaseWidget, handle.Name("widget")) }

func TestDefaultReportGoesToSlog(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	defer handle.TrackOrigins()()
	forgetWidget()
	handle.Collect()
	for _, want := range []string{"never closed", "widget (handle of int)", "forgetWidget", "backstop_test.go"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}

func TestReportWithoutOriginsNamesTheRelease(t *testing.T) {
	j := newJournal(t)
	forgetWidget()
	got := j.awaitLeaks(1)[0].String()
	if !strings.Contains(got, "releaseWidget") || !strings.Contains(got, "SAFEHANDLE_ORIGINS=1") {
		t.Fatalf("the report gives no lead:\n%s", got)
	}
}

func TestOriginsComeOnFromTheEnvironment(t *testing.T) {
	cmd := exec.Command("go", "run", "./testdata/forgets")
	cmd.Env = append(os.Environ(), "SAFEHANDLE_ORIGINS=1")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "main.forget") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestTrackLiveListsHandlesWithoutStacks(t *testing.T) {
	defer handle.TrackLive()()
	h := handle.Own(1, nop)
	live := handle.Live()
	if len(live) != 1 || live[0].ID == 0 || live[0].Origin != nil || pprof.Lookup("safehandle").Count() != 0 {
		t.Errorf("live = %v, want one handle with no origin", live)
	}
	must(t, h.Close())
	if live := handle.Live(); len(live) != 0 {
		t.Errorf("live = %v after Close", live)
	}
}

func TestReleaseThatClosesOverItsOwnHandle(t *testing.T) {
	defer handle.TrackOrigins()()
	var released bool
	var h *handle.Owned[int]
	h = handle.Own(1, func(int) error { released = true; return h.Close() })
	self := weak.Make(h)
	handle.Collect()

	live := handle.Live()
	if len(live) != 1 || !strings.Contains(live[0].String(), t.Name()) {
		t.Fatalf("live = %v, want the handle", live)
	}
	var profile bytes.Buffer
	must(t, pprof.Lookup("safehandle").WriteTo(&profile, 1))
	if !strings.Contains(profile.String(), t.Name()) {
		t.Fatalf("the profile lacks the handle:\n%s", &profile)
	}

	must(t, self.Value().Close())
	if !released || len(handle.Live()) != 0 || pprof.Lookup("safehandle").Count() != 0 {
		t.Fatalf("released = %v, live = %v", released, handle.Live())
	}
}

func TestReportersRestoreInAnyOrder(t *testing.T) {
	j := newJournal(t)
	restoreA := handle.OnLeak(func(handle.Leak) { t.Error("a restored reporter was called") })
	restoreB := handle.OnLeak(nil)
	restoreA()
	restoreB()
	j.open("a")
	j.awaitLeaks(1)
}

// A parent's Close gives the guards of its children to the next handles.
func TestChildrenThatAParentClosedHideNoLaterHandle(t *testing.T) {
	j := newJournal(t)
	var closed []*owned
	for range 100 {
		parent := j.open("parent")
		idle, busy := j.open("idle", parent, j.open("forgotten second parent")), j.open("busy", parent)
		must(t, busy.Use(func(string) error { return parent.Close() }))
		j.open("forgotten")
		j.open("forgotten")
		must(t, idle.Close())
		closed = append(closed, idle, busy)
	}
	j.awaitLeaks(300)
	for _, h := range closed {
		wantErr(t, h.Use(nop), handle.ErrClosed)
		must(t, h.Wait(cancelled()))
	}
}
