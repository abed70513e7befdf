package handle_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

func failEverything(t *testing.T) (disarm func()) {
	disarm, err := fault.Arm(func(fault.Site) bool { return true })
	must(t, err)
	t.Cleanup(disarm)
	return disarm
}

func TestRefusalComesBeforeCreate(t *testing.T) {
	closed := handle.Own(0, nop)
	must(t, closed.Close())
	for want, option := range map[error]handle.Option{
		handle.ErrClosed:     handle.Parent(closed),
		handle.ErrOverBudget: handle.Weight(handle.NewBudget(1), 2),
		fault.ErrInjected:    {},
	} {
		t.Run(want.Error(), func(t *testing.T) {
			j := newJournal(t)
			failEverything(t)
			parent, budget := j.open("parent"), handle.NewBudget(1)
			opts := []handle.Option{handle.Weight(budget, 1), option, handle.Parent(parent)}

			_, err := handle.New(func() (string, error) { t.Error("create ran"); return "", nil }, j.release, opts...)
			wantErr(t, err, want)
			_, err = handle.Adopt("adopted", func(v string) error {
				must(t, parent.Close())
				_ = j.release(v)
				return errBoom
			}, opts...)
			wantErr(t, err, want, errBoom)
			j.want("adopted", "parent")
			if budget.Used() != 0 {
				t.Fatal("the weight was not refunded")
			}
		})
	}
}

func TestFailedCreateHoldsNothing(t *testing.T) {
	j := newJournal(t)
	parent, budget := j.open("parent"), handle.NewBudget(1)
	opts := []handle.Option{handle.Parent(parent), handle.Weight(budget, 1)}
	_, err := handle.New(func() (string, error) { return "junk", errBoom }, j.release, opts...)
	wantErr(t, err, errBoom)
	if p := recovered(func() { _, _ = handle.New(func() (string, error) { panic("create") }, j.release, opts...) }); p != "create" {
		t.Fatalf("recovered %v", p)
	}
	must(t, parent.Close())
	j.want("parent")
	if budget.Used() != 0 {
		t.Fatal("the weight was not refunded")
	}
}

func TestParentClosedDuringCreate(t *testing.T) {
	j := newJournal(t)
	parent, other := j.open("parent"), j.open("other")
	h, err := handle.New(func() (string, error) {
		must(t, parent.Close())
		j.want()
		return "child", nil
	}, func(v string) error { _ = j.release(v); return errBoom }, handle.Parent(other), handle.Parent(parent))
	wantErr(t, err, handle.ErrClosed)
	wantErr(t, j.leaks()[0].Err, errBoom)
	wantErr(t, h.Use(nop), handle.ErrClosed)
	j.want("child", "parent")
	must(t, other.Close())
	j.want("child", "parent", "other")
}

type wrapper struct{ *owned }

func TestChildKeepsTheParentThatAWrapperHadThen(t *testing.T) {
	j := newJournal(t)
	w := &wrapper{j.open("first")}
	child := j.open("child", w)
	w.owned = j.open("second")
	collectAwhile()
	j.want()
	must(t, child.Close())
	j.awaitLeaks(1)
	must(t, w.Close())

	_, err := handle.Adopt("orphan", j.release, handle.Parent((*wrapper)(nil)))
	wantErr(t, err, handle.ErrClosed)
	j.want("child", "first", "second", "orphan")
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

type releaserFunc func()

func (f releaserFunc) Release() { f() }

func TestAdoptExistingBindings(t *testing.T) {
	j := newJournal(t)
	file, err := handle.AdoptCloser(closerFunc(func() error { _ = j.release("file"); return errBoom }))
	must(t, err)
	mem, err := handle.AdoptReleaser(releaserFunc(func() { _ = j.release("mem") }), handle.Parent(file))
	must(t, err)
	wantErr(t, file.Close(), errBoom)
	must(t, mem.Close())
	j.want("mem", "file")
}

func TestFromAdoptsOnlyWhatWasMade(t *testing.T) {
	j := newJournal(t)
	failure := errors.New("constructor")
	_, err := handle.From("junk", failure).Adopt(j.release)
	wantErr(t, err, failure)
	parent := j.open("parent")
	h, err := handle.From("made", nil).Adopt(j.release, handle.Parent(parent))
	must(t, errors.Join(err, parent.Close(), h.Close()))
	_, err = handle.From("late", nil).Adopt(j.release, handle.Parent(parent))
	wantErr(t, err, handle.ErrClosed)
	j.want("made", "parent", "late")
}

//handlecheck:ignore the leaks under test
func TestExhaustedCreateIsRepeatedOnlyIfSomethingWasFreed(t *testing.T) {
	defer handle.OnLeak(nil)()
	var held, calls atomic.Int32
	open := func(opts ...handle.Option) (*handle.Owned[int], error) {
		return handle.New(func() (int, error) {
			if calls.Add(1); held.Load() == 3 {
				return 0, handle.ErrExhausted
			}
			return int(held.Add(1)), nil
		}, func(int) error { held.Add(-1); return nil }, opts...)
	}
	weight := handle.Weight(handle.NewBudget(1000), 1)
	for range 30 {
		_, err := open(weight)
		must(t, err)
	}
	for range 3 {
		h, err := open(weight)
		must(t, err)
		defer h.Close()
	}
	handle.Collect()
	calls.Store(0)
	if _, err := open(weight); !errors.Is(err, handle.ErrExhausted) || calls.Load() != 1 {
		t.Errorf("%v after %d calls", err, calls.Load())
	}
}
