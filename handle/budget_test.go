package handle_test

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

func TestForgottenObjectsStayWithinTheBudget(t *testing.T) {
	const size, room, workers, requests = 1 << 20, 10, 8, 100
	j := newJournal(t)
	budget := handle.NewBudget(room * size)
	var native atomic.Int64
	create := func() (int, error) {
		if n := native.Add(size); n > budget.Limit() {
			t.Errorf("%d native bytes, over the budget", n)
		}
		return 0, nil
	}
	release := func(int) error { native.Add(-size); return nil }
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for range requests {
				if _, err := handle.New(create, release, handle.Weight(budget, size)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if wg.Wait(); t.Failed() {
		return
	}
	j.awaitLeaks(workers * requests)
	collectUntil(t, func() bool { return budget.Used() == 0 })
}

func collections() uint32 {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.NumForcedGC
}

func TestBudgetCollectsOnceAndThenRefuses(t *testing.T) {
	budget := handle.NewBudget(10)
	held, err := handle.Adopt(1, nop, handle.Weight(budget, 4), handle.Weight(budget, 2))
	must(t, err)
	for bytes, want := range map[int64]uint32{5: 1, 11: 0, math.MaxInt64: 0} {
		before := collections()
		_, err = handle.Adopt(2, nop, handle.Weight(budget, bytes))
		wantErr(t, err, handle.ErrOverBudget)
		if got := collections() - before; got != want {
			t.Errorf("asking for %d ran %d collections, want %d", bytes, got, want)
		}
	}
	if _, err = handle.Adopt(2, nop, handle.Weight(budget, -1)); err == nil {
		t.Error("a negative weight was accepted")
	}
	if budget.Used() != 6 {
		t.Fatalf("Used = %d", budget.Used())
	}
	must(t, held.Close())
	held, err = handle.Adopt(3, nop, handle.Weight(budget, 10))
	must(t, err)
	must(t, held.Close())
}

func TestBudgetReclaimsAForgottenParentWhileFaultsAreArmed(t *testing.T) {
	j := newJournal(t)
	budget := handle.NewBudget(1)
	parent, err := handle.Adopt("parent", j.release, handle.Weight(budget, 1))
	must(t, err)
	child := j.open("child", parent)
	failEverything(t)
	runtime.KeepAlive(child)
	_, err = handle.Adopt("new", nop, handle.Weight(budget, 1))
	wantErr(t, err, fault.ErrInjected) // and so not over budget
	j.want("child", "parent")
}

//handlecheck:ignore the leaks under test
func TestBudgetFindsHoldersBehindOtherForgottenHandles(t *testing.T) {
	j := newJournal(t)
	budget := handle.NewBudget(1)
	const rounds = 10
	for range rounds {
		holder, err := handle.Adopt("holder", nop, handle.Weight(budget, 1))
		must(t, err)
		j.openWith("child", func() error { runtime.KeepAlive(holder); return nil }, holder)
	}
	j.awaitLeaks(2 * rounds)
}

//handlecheck:ignore the leak under test
func TestAdoptReleasesItsValueIfTheReporterPanics(t *testing.T) {
	j := newJournal(t)
	budget := handle.NewBudget(1)
	disarm, err := fault.Arm(func(fault.Site) bool { return false }) // pauses the backstop
	must(t, err)
	defer disarm()
	defer handle.OnLeak(func(handle.Leak) { panic("a leak") })()
	_, _ = handle.Adopt("forgotten", j.release, handle.Weight(budget, 1))
	if p := recovered(func() { _, _ = handle.Adopt("new", j.release, handle.Weight(budget, 1)) }); p != "a leak" {
		t.Fatalf("recovered %v", p)
	}
	j.want("forgotten", "new")
}

func TestNilBudgetIsEmpty(t *testing.T) {
	var b *handle.Budget
	if b.Limit() != 0 || b.Used() != 0 {
		t.Errorf("%d of %d in use", b.Used(), b.Limit())
	}
}
