package handle_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehandle/safehandle/handle"
)

func makeOne() (int, error) { return 1, nil }

//handlecheck:ignore the leaks under test
func TestBoundMayBeForgottenInABubble(t *testing.T) {
	defer handle.OnLeak(nil)()
	var released atomic.Int32
	release := func(int) error { released.Add(1); return nil }
	synctest.Test(t, func(t *testing.T) {
		thread := handle.NewThread()
		defer thread.Close()
		_, _ = handle.NewOn(thread, makeOne, release)
		for released.Load() == 0 {
			runtime.GC()
		}
		synctest.Wait() // an idle thread must not keep the bubble busy

		budget := handle.NewBudget(1)
		for range 20 {
			_, err := handle.NewOn(thread, makeOne, release, handle.Weight(budget, 1))
			must(t, err)
			runtime.GC() // so the backstop races the budget
		}
		_, _ = handle.NewOn(handle.NewThread(), makeOne, release) // outlives the bubble
	})
	collectUntil(t, func() bool { return released.Load() == 22 })
}

func TestThreadServesOneBubbleAfterAnother(t *testing.T) {
	thread := handle.NewThread()
	defer thread.Close()
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			h, err := handle.NewOn(thread, makeOne, nop)
			must(t, errors.Join(err, h.Use(nop), h.Close()))
		})
	}
}

func TestWaitInABubble(t *testing.T) {
	outside := handle.Own(1, nop)
	waiting := make(chan struct{})
	go func() {
		<-waiting
		_ = outside.Close()
	}()
	synctest.Test(t, func(t *testing.T) {
		h, start := handle.Own(1, nop), time.Now()
		time.AfterFunc(time.Minute, func() { _ = h.Close() })
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, h.Wait(short), context.DeadlineExceeded)
		if must(t, h.Wait(t.Context())); time.Since(start) != time.Minute {
			t.Errorf("woke after %v", time.Since(start))
		}

		time.AfterFunc(time.Second, func() { close(waiting) })
		must(t, outside.Wait(t.Context()))
	})
}

func TestWaitInOneBubbleAndCloseInAnother(t *testing.T) {
	h := handle.Own(1, nop)
	waiting, closed := make(chan struct{}), make(chan struct{})
	var other sync.WaitGroup
	defer other.Wait()
	other.Go(func() {
		defer close(closed)
		<-waiting
		synctest.Test(t, func(t *testing.T) { must(t, h.Close()) })
	})
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(time.Second, func() { close(waiting); <-closed })
		must(t, h.Wait(t.Context()))
	})
}
