package handle_test

import (
	"context"
	"errors"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/handle"
)

func TestCloseReleasesOnce(t *testing.T) {
	j := newJournal(t)
	h := j.open("a")
	got, err := handle.Get(h, func(v string) (int, error) { return len(v), errBoom })
	if got != 1 || !errors.Is(err, errBoom) {
		t.Fatalf("Get = %v, %v", got, err)
	}
	must(t, h.Close())
	must(t, h.Close())
	must(t, h.Wait(cancelled()))
	wantErr(t, h.Use(nop), handle.ErrClosed)
	collectAwhile()
	j.want("a")
}

func TestFailedReleaseIsNotRetried(t *testing.T) {
	j := newJournal(t)
	h := j.openWith("a", func() error { return errBoom })
	wantErr(t, h.Close(), errBoom)
	must(t, h.Close())
	_ = j.open("b").Close() // would take over a's state, if that were renewed
	wantErr(t, h.Wait(t.Context()), errBoom)
	collectAwhile()
	j.want("a", "b")
	if len(j.leaks()) > 0 {
		t.Fatalf("an error that Close returned was reported too: %v", j.leaks())
	}
}

func TestNilAndZeroHandlesAreClosed(t *testing.T) {
	for _, h := range []*owned{nil, {}} {
		must(t, h.Close())
		must(t, h.Wait(t.Context()))
		wantErr(t, h.Use(nop), handle.ErrClosed)
		_, err := h.Detach()
		wantErr(t, err, handle.ErrClosed)
		wantErr(t, handle.UseAll([]*owned{h}, nop), handle.ErrClosed)
	}
	for _, p := range []handle.Handle{nil, (*owned)(nil), &owned{}, (*handle.Thread)(nil), &handle.Bound[int]{}} {
		_, err := handle.Adopt(1, nop, handle.Parent(p))
		wantErr(t, err, handle.ErrClosed)
	}
}

func TestClosedHandleCannotReachItsStatesNextOwner(t *testing.T) {
	j := newJournal(t)
	old := handle.Own("old", nop)
	must(t, old.Close())
	next := j.open("next")
	wantErr(t, old.Use(nop), handle.ErrClosed)
	_, err := old.Detach()
	wantErr(t, err, handle.ErrClosed)
	_, err = handle.Adopt(1, nop, handle.Parent(old))
	wantErr(t, err, handle.ErrClosed)
	must(t, old.Close())
	must(t, old.Wait(cancelled()))
	j.want()
	must(t, next.Close())
}

func TestCloseInsideUse(t *testing.T) {
	j := newJournal(t)
	h := j.openWith("a", func() error { return errBoom })
	must(t, h.Use(func(string) error {
		must(t, h.Close())
		wantErr(t, h.Use(nop), handle.ErrClosed)
		j.want()
		return nil
	}))
	j.want("a")
	wantErr(t, h.Wait(t.Context()), errBoom)
	if l := j.leaks(); len(l) != 1 || l[0].Forgotten || !errors.Is(l[0].Err, errBoom) {
		t.Fatalf("reports = %v, want the release error", l)
	}
}

func TestCloseWhileAnotherGoroutineUsesIt(t *testing.T) {
	j := newJournal(t)
	h := j.open("a")
	end := holdBorrow(h)
	must(t, h.Close())
	wantErr(t, h.Use(nop), handle.ErrClosed)
	wantErr(t, h.Wait(cancelled()), context.Canceled)
	j.want()
	go end()
	must(t, h.Wait(t.Context()))
	j.want("a")
}

func TestWaitBeforeClose(t *testing.T) {
	h := handle.Own(1, func(int) error { return errBoom })
	wantErr(t, h.Wait(cancelled()), context.Canceled)
	go func() { _ = h.Close() }()
	wantErr(t, h.Wait(t.Context()), errBoom)
}

func TestPanicAndGoexitEndABorrow(t *testing.T) {
	j := newJournal(t)
	h := j.open("a")
	if p := recovered(func() { _ = h.Use(func(string) error { panic("use") }) }); p != "use" {
		t.Fatalf("recovered %v", p)
	}
	if !exits(func() { _ = handle.UseAll([]*owned{h, h}, func([]string) error { runtime.Goexit(); return nil }) }) {
		t.Fatal("Goexit was swallowed")
	}
	must(t, h.Close())
	j.want("a")
}

func TestPanickingReleaseCountsAsDone(t *testing.T) {
	j := newJournal(t)
	h := j.openWith("a", func() error { panic("release") })
	if p := recovered(func() { _ = h.Close() }); p != "release" {
		t.Fatalf("recovered %v", p)
	}
	must(t, h.Close())
	if h.Wait(t.Context()) == nil {
		t.Fatal("Wait hid the panic")
	}
	collectAwhile()
	j.want("a")
}

func TestUseAllIsAllOrNothing(t *testing.T) {
	j := newJournal(t)
	a, b := j.open("a"), j.open("b")
	hs := []*owned{b, a, b}
	must(t, handle.UseAll(hs, func(vs []string) error {
		if !slices.Equal(vs, []string{"b", "a", "b"}) {
			t.Errorf("values = %q", vs)
		}
		clear(hs)
		must(t, b.Close())
		j.want()
		return nil
	}))
	j.want("b")
	wantErr(t, handle.UseAll([]*owned{a, b}, func([]string) error { return errBoom }), handle.ErrClosed)
	must(t, a.Close())
	j.want("b", "a")
}

func TestUseAllEndsEveryBorrowPastAPanickingRelease(t *testing.T) {
	j := newJournal(t)
	fail := func() error { panic("release") }
	a, b := j.openWith("a", fail), j.openWith("b", fail)
	p := recovered(func() {
		_ = handle.UseAll([]*owned{a, b}, func([]string) error { return errors.Join(a.Close(), b.Close()) })
	})
	if p != "release" {
		t.Fatalf("recovered %v", p)
	}
	j.want("b", "a")
}

func TestValueHandedToCIsFreedOnce(t *testing.T) {
	j := newJournal(t)
	v, err := j.open("a").Detach()
	must(t, err)
	_ = j.release(v) // C frees it
	collectAwhile()
	j.want("a")
	if len(j.leaks()) > 0 {
		t.Fatalf("a detached handle was reported: %v", j.leaks())
	}
}

func TestDetachIsRefusedWhileBorrowedOrAParent(t *testing.T) {
	j := newJournal(t)
	budget := handle.NewBudget(1)
	parent := j.open("parent")
	child, err := handle.Adopt("child", j.release, handle.Parent(parent), handle.Weight(budget, 1))
	must(t, err)
	_, err = parent.Detach()
	wantErr(t, err, handle.ErrBusy)
	wantErr(t, child.Use(func(string) error { _, err := child.Detach(); return err }), handle.ErrBusy)

	for _, h := range []*owned{child, parent} {
		_, err = h.Detach()
		must(t, err)
		must(t, h.Wait(cancelled()))
		must(t, h.Close())
	}
	j.want()
	if budget.Used() != 0 {
		t.Fatal("the weight was not refunded")
	}
}

func TestCopyCannotReleaseTwice(t *testing.T) {
	j := newJournal(t)
	h, twin := j.open("a"), new(owned)
	reflect.ValueOf(twin).Elem().Set(reflect.ValueOf(h).Elem())
	must(t, twin.Close())
	other := j.open("b")
	must(t, h.Close())
	j.want("a")
	must(t, other.Close())
}

func TestVetFlagsACopy(t *testing.T) {
	out, err := exec.Command("go", "vet", "./testdata/copied").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "copies lock") {
		t.Fatalf("go vet: %v\n%s", err, out)
	}
}

func TestNilReleaseIsRefusedAtOnce(t *testing.T) {
	if recovered(func() { _ = handle.Own(1, nil).Close() }) != "handle: nil release function" {
		t.Fatal("no clear panic")
	}
}

func TestUseDoesNotAllocate(t *testing.T) {
	h := handle.Own(1, nop)
	defer h.Close()
	allocs := testing.AllocsPerRun(100, func() {
		sum := 0
		_ = h.Use(func(v int) error { sum += v; return nil })
		_, _ = handle.Get(h, func(v int) (int, error) { return v + sum, nil })
	})
	if allocs != 0 {
		t.Fatalf("%v allocations", allocs)
	}
}
