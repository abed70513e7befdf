//go:build linux

package handle_test

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/handle"
)

// A thread-bound value is the id of the thread that made it.
func threadValue() (int, error) { return syscall.Gettid(), nil }

func onOwnThread(tid int) error {
	if syscall.Gettid() != tid {
		return errors.New("on the wrong thread")
	}
	return nil
}

func TestBoundHandleStaysOnItsThread(t *testing.T) {
	j := newJournal(t)
	thread := handle.NewThread()
	h, err := handle.NewOn(thread, threadValue, onOwnThread)
	must(t, err)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 50 {
				err := h.Use(func(tid int) error {
					inner, err := handle.NewOn(thread, threadValue, onOwnThread, handle.Parent(h))
					return errors.Join(err, onOwnThread(tid), inner.Use(onOwnThread), inner.Close())
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()

	_, err = handle.NewOn(thread, threadValue, onOwnThread)
	must(t, err)
	must(t, j.awaitLeaks(1)[0].Err) // the backstop's release

	must(t, thread.Close())
	must(t, h.Wait(t.Context()))
	wantErr(t, h.Use(nop), handle.ErrClosed)
	wantErr(t, thread.Do(func() error { return nil }), handle.ErrClosed)
	_, err = handle.NewOn(thread, threadValue, onOwnThread)
	wantErr(t, err, handle.ErrClosed)
}

func TestThreadSurvivesPanicAndGoexit(t *testing.T) {
	thread := handle.NewThread()
	h, err := handle.NewOn(thread, threadValue, onOwnThread)
	must(t, err)
	if p := recovered(func() { _ = h.Use(func(int) error { panic("use") }) }); p != "use" {
		t.Fatalf("recovered %v", p)
	}
	if !exits(func() { _ = thread.Do(func() error { runtime.Goexit(); return nil }) }) {
		t.Fatal("Goexit was swallowed")
	}
	must(t, h.Use(onOwnThread))
	must(t, thread.Do(thread.Close))
	must(t, h.Wait(t.Context()))
}

func TestForgottenThreadEndsAfterItsHandles(t *testing.T) {
	j := newJournal(t)
	h, err := handle.NewOn(handle.NewThread(), threadValue, onOwnThread)
	must(t, err)
	var tid int
	must(t, h.Use(func(v int) error { tid = v; return nil })) //handlecheck:ignore only to look it up in /proc
	for _, l := range j.awaitLeaks(2) {
		must(t, l.Err)
	}
	collectUntil(t, func() bool {
		_, err := os.Stat("/proc/self/task/" + strconv.Itoa(tid))
		return err != nil || tid == os.Getpid() // the runtime parks the main thread instead
	})
}

// The backstop may be waiting for the thread that waits for the backstop.
func TestBudgetReclaimsFromOnTheThread(t *testing.T) {
	j := newJournal(t)
	thread, budget := handle.NewThread(), handle.NewBudget(1)
	defer thread.Close()
	must(t, thread.Do(func() error {
		for range 3 {
			if _, err := handle.NewOn(thread, threadValue, onOwnThread, handle.Weight(budget, 1)); err != nil {
				return err
			}
			collectAwhile()
		}
		return nil
	}))
	j.awaitLeaks(3)
}

//handlecheck:ignore the leaks under test
func TestBudgetReclaimsTheParentOfABoundHandleFromOnTheThread(t *testing.T) {
	j := newJournal(t)
	thread, budget := handle.NewThread(), handle.NewBudget(1)
	defer thread.Close()
	must(t, thread.Do(func() error {
		for range 2 {
			parent, err := handle.Adopt(1, nop, handle.Weight(budget, 1))
			if err != nil {
				return err
			}
			_, _ = handle.NewOn(thread, threadValue, onOwnThread, handle.Parent(parent))
			collectAwhile()
		}
		return nil
	}))
	j.awaitLeaks(4)
}

//handlecheck:ignore the leaks under test
func TestBusyThreadHoldsUpNoOtherHandle(t *testing.T) {
	j := newJournal(t)
	thread := handle.NewThread()
	defer thread.Close()
	const bound = 200
	must(t, thread.Do(func() error {
		for range bound {
			_, _ = handle.NewOn(thread, threadValue, onOwnThread)
		}
		collectAwhile()
		j.open("unrelated")
		j.awaitLeaks(1)
		return nil
	}))
	j.awaitLeaks(bound + 1)
}

func TestRuntimeErrorOnAThreadKeepsItsStack(t *testing.T) {
	thread := handle.NewThread()
	defer thread.Close()
	err, _ := recovered(func() { _ = thread.Do(dereferenceNil) }).(error)
	if _, ok := errors.AsType[runtime.Error](err); !ok || !strings.Contains(err.Error(), "dereferenceNil") {
		t.Fatalf("recovered %v", err)
	}
}

var nowhere *error

func dereferenceNil() error { return *nowhere }
