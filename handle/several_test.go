//go:build linux

package handle_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/handle"
)

type wrapped struct{ *handle.Owned[string] }

func TestSeveralHandlesAreLentOnTheirThread(t *testing.T) {
	thread, other := handle.NewThread(), handle.NewThread()
	defer thread.Close()
	defer other.Close()
	bound, err := handle.NewOn(thread, threadValue, onOwnThread)
	must(t, err)
	foreign, err := handle.NewOn(other, threadValue, onOwnThread)
	must(t, err)
	text, number := &wrapped{handle.Own("a", nop)}, handle.Own(1.5, nop)
	defer text.Close()
	defer number.Close()

	mine := errors.New("mine")
	wantErr(t, handle.Use2(text, number, func(string, float64) error { return mine }), mine)
	must(t, handle.Use2(text, bound, func(_ string, tid int) error { return onOwnThread(tid) }))
	must(t, handle.Use2(bound, bound, func(tid, _ int) error { return onOwnThread(tid) }))
	must(t, handle.Use3(text, number, bound, func(s string, x float64, tid int) error {
		if s != "a" || x != 1.5 {
			t.Errorf("lent %q and %v", s, x)
		}
		return onOwnThread(tid)
	}))
	wantErr(t, handle.Use2(bound, foreign, func(int, int) error { return mine }), handle.ErrThreads)
	wantErr(t, handle.Use3(bound, text, foreign, func(int, string, int) error { return mine }), handle.ErrThreads)
	for _, gone := range []handle.Lender[string]{nil, (*wrapped)(nil), wrapped{}, (*handle.Bound[string])(nil)} {
		wantErr(t, handle.Use2(number, gone, func(float64, string) error { return mine }), handle.ErrClosed)
		wantErr(t, handle.Use3(number, text, gone, func(float64, string, string) error { return mine }), handle.ErrClosed)
	}
	recovered(func() { _ = handle.Use3(number, text, bound, func(float64, string, int) error { panic("f") }) })
	if _, err := number.Detach(); err != nil {
		t.Errorf("a borrow was left behind: %v", err)
	}
}

func TestNoneOfSeveralIsReleasedWhileLent(t *testing.T) {
	for round := range 300 {
		var hs [3]*handle.Owned[*atomic.Int32]
		var frees [3]atomic.Int32
		for i := range hs {
			hs[i] = handle.Own(&frees[i], func(n *atomic.Int32) error { n.Add(1); return nil })
		}
		check := func(a, b, c *atomic.Int32) error {
			if err := hs[round%3].Close(); a.Load()+b.Load()+c.Load() > 0 {
				t.Error("released while lent", err)
			}
			return nil
		}
		var wg sync.WaitGroup
		wg.Go(func() { _ = handle.Use3(hs[0], hs[1], hs[2], check) })
		wg.Go(func() { _ = handle.Use2(hs[2], hs[0], func(a, b *atomic.Int32) error { return check(a, b, b) }) })
		for _, h := range hs {
			wg.Go(func() { _ = h.Close() })
		}
		wg.Wait()
		for i := range frees {
			if frees[i].Load() != 1 {
				t.Fatalf("released %d times", frees[i].Load())
			}
		}
	}
}
