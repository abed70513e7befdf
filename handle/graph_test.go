package handle_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/handle"
)

func TestParentClosesChildrenNewestFirst(t *testing.T) {
	j := newJournal(t)
	root := j.open("root")
	a := j.open("a", root)
	b := j.open("b", root)
	hs := []*owned{a, b, j.open("a1", a), j.open("both", a, b, a), j.open("a2", a)}
	must(t, root.Close())
	j.want("both", "b", "a2", "a1", "a", "root")
	for _, h := range hs {
		wantErr(t, h.Use(nop), handle.ErrClosed)
		must(t, h.Close())
	}
}

func TestBorrowedChildDelaysItsParent(t *testing.T) {
	j := newJournal(t)
	errIdle := errors.New("idle")
	root := j.open("root")
	busy := j.openWith("busy", func() error { return errBoom }, root)
	idle := j.openWith("idle", func() error { return errIdle }, root)
	end := holdBorrow(busy)
	err := root.Close()
	if !errors.Is(err, errIdle) || errors.Is(err, errBoom) {
		t.Fatalf("Close = %v, want only the error of the release that it ran", err)
	}
	j.want("idle")
	end()
	j.want("idle", "busy", "root")
	wantErr(t, root.Wait(t.Context()), errIdle, errBoom)
	wantErr(t, idle.Wait(t.Context()), errIdle)
	if l := j.leaks(); len(l) != 1 || !errors.Is(l[0].Err, errBoom) {
		t.Fatalf("reports = %v, want the error that no Close returned", l)
	}
}

func TestWaitLeavesOutChildrenThatWereClosedApart(t *testing.T) {
	j := newJournal(t)
	root := j.open("root")
	wantErr(t, j.openWith("a", func() error { return errBoom }, root).Close(), errBoom)
	must(t, root.Close())
	must(t, root.Wait(t.Context()))
}

func TestCascadeFinishesAndThenPanics(t *testing.T) {
	j := newJournal(t)
	root := j.open("root")
	hs := []*owned{
		j.openWith("a", func() error { panic("second") }, root),
		j.openWith("b", func() error { panic("first") }, root),
		j.openWith("c", func() error { return errBoom }, root),
	}
	if p := recovered(func() { _ = root.Close() }); p != "first" {
		t.Fatalf("recovered %v", p)
	}
	j.want("c", "b", "a", "root")
	l := j.leaks()
	if len(l) != 2 || !strings.Contains(l[0].Err.Error(), "second") || !errors.Is(l[1].Err, errBoom) {
		t.Fatalf("reports = %v, want the other panic and the error", l)
	}
	runtime.KeepAlive(hs)
}

func TestCascadeFinishesPastGoexit(t *testing.T) {
	j := newJournal(t)
	exit := func() error { runtime.Goexit(); return nil }
	root := j.open("root")
	hs := []*owned{j.openWith("a", exit, root), j.openWith("b", exit, root)}
	if !exits(func() { _ = root.Close() }) {
		t.Fatal("Goexit was swallowed")
	}
	j.want("b", "a", "root")
	runtime.KeepAlive(hs)
}

func TestReleaseMayCallIntoThePackage(t *testing.T) {
	j := newJournal(t)
	root, other := j.open("root"), j.open("other")
	child := j.openWith("child", func() error {
		return errors.Join(root.Close(), other.Close(), j.open("new").Close())
	}, root)
	must(t, child.Close())
	j.want("child", "other", "new", "root")
}

const million = 1_000_000

// countdown makes a million handles, each the child of what parent returns. It
// checks that they are released from the last to the first, on a small stack.
func countdown(t *testing.T, parent func([]*handle.Owned[int]) handle.Handle) (hs []*handle.Owned[int], left *atomic.Int64) {
	old := debug.SetMaxStack(1 << 20)
	t.Cleanup(func() { debug.SetMaxStack(old) })
	left = new(atomic.Int64)
	left.Store(million)
	release := func(i int) error {
		if left.Add(-1) != int64(i) {
			return errBoom
		}
		return nil
	}
	hs = append(make([]*handle.Owned[int], 0, million), handle.Own(0, release))
	for i := 1; i < million; i++ {
		h, err := handle.Adopt(i, release, handle.Parent(parent(hs)))
		if err != nil {
			t.Fatal(err)
		}
		hs = append(hs, h)
	}
	return hs, left
}

func first(hs []*handle.Owned[int]) handle.Handle { return hs[0] }
func last(hs []*handle.Owned[int]) handle.Handle  { return hs[len(hs)-1] }

func TestParentOfAMillion(t *testing.T) {
	hs, left := countdown(t, first)
	if err := hs[0].Close(); err != nil || left.Load() != 0 {
		t.Fatalf("%d left, out of order: %v", left.Load(), err != nil)
	}
	runtime.KeepAlive(hs)
}

func TestChainAMillionDeep(t *testing.T) {
	hs, left := countdown(t, last)
	// The leaf's borrower has to release the whole chain.
	must(t, hs[million-1].Use(func(int) error { return hs[0].Close() }))
	if err := hs[0].Wait(t.Context()); err != nil || left.Load() != 0 {
		t.Fatalf("%d left, out of order: %v", left.Load(), err != nil)
	}
}

func TestForgottenChainAMillionDeep(t *testing.T) {
	var reports, disordered atomic.Int64
	defer handle.OnLeak(func(l handle.Leak) {
		if l.Err != nil {
			disordered.Add(1)
		}
		reports.Add(1)
	})()
	countdown(t, last)
	collectUntil(t, func() bool { return reports.Load() == million })
	if disordered.Load() != 0 {
		t.Fatalf("%d releases were out of order", disordered.Load())
	}
}

func TestReporterThatExitsStrandsNothing(t *testing.T) {
	j := newJournal(t)
	fail := func() error { return errBoom }
	root := j.openWith("root", fail)
	leaf := j.openWith("leaf", fail, j.openWith("middle", fail, root))
	defer handle.OnLeak(func(handle.Leak) { runtime.Goexit() })()
	if !exits(func() { _ = leaf.Use(func(string) error { return root.Close() }) }) {
		t.Fatal("Goexit was swallowed")
	}
	j.want("leaf", "middle", "root")
	if err := root.Wait(cancelled()); !errors.Is(err, errBoom) || errors.Is(err, handle.ErrPanicked) {
		t.Fatalf("Wait = %v", err)
	}
}
