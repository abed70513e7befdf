package clx

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
	"github.com/safehandle/safehandle/internal/memlimit"
)

// An account keeps the memory of the contexts that share a budget within it.
// Drivers allocate lazily: they accept a buffer that cannot fit, and die at its
// first use.
//
// The budget itself counts open buffers and images. The account adds the memory that is
// closed but not yet free: the pool, and the memory that enqueued commands still use.
type account struct {
	budget   *handle.Budget
	lowWater atomic.Int64 // the fewest bytes in use since pace last collected garbage
	contexts int          // guarded by accounts

	mu        sync.Mutex // taken before a scheduler's lock, never after
	pool      blocks
	lingering blocks // released, but enqueued commands may still use them
	pruneAt   int    // the length of lingering at which prune next runs
	untrimmed int64  // bytes freed since the C heap was last trimmed
}

// A block is the memory of a buffer or an image. It may serve several buffers in turn.
type block struct {
	*sched.Memory
	raw     cl.Object
	owner   *sched.Scheduler
	flags   uintptr     // what it was made with, or 0 if it is not to be reused
	exposed atomic.Bool // other code has seen it, and may have kept it
}

// blocks is a list, oldest first, with its total size.
type blocks struct {
	list  []*block
	bytes int64
}

func (l *blocks) add(b *block) { l.list, l.bytes = append(l.list, b), l.bytes+int64(b.Size) }

func (l *blocks) remove(drop func(*block) bool) {
	l.list = slices.DeleteFunc(l.list, func(b *block) bool {
		dropped := drop(b)
		if dropped {
			l.bytes -= int64(b.Size)
		}
		return dropped
	})
}

func defaultBudget(d *Device) *handle.Budget {
	if d.SharesHostMemory {
		return handle.NewBudget(min(d.GlobalMemory, memlimit.Bytes()) / 2) // drivers ignore control groups
	}
	return handle.NewBudget(d.GlobalMemory / 10 * 9)
}

var accounts = struct {
	sync.Mutex
	of map[*handle.Budget]*account
}{of: map[*handle.Budget]*account{}}

// openAccount joins a context to the account of its budget. It must call leave
// when its children have been released.
func openAccount(budget *handle.Budget, s *sched.Scheduler) (a *account, leave func() error) {
	accounts.Lock()
	defer accounts.Unlock()
	if a = accounts.of[budget]; a == nil {
		a = &account{budget: budget}
		accounts.of[budget] = a
	}
	a.contexts++
	tidy := func() error {
		s.Reap()
		a.mu.Lock()
		defer a.mu.Unlock()
		defer a.prune()
		return a.evict(func(b *block) bool { return b.owner == s })
	}
	stop := cl.BeforeCounting(func() { _ = tidy() }) // what it fails to release is counted
	return a, func() error {
		stop()
		accounts.Lock()
		if a.contexts--; a.contexts == 0 {
			delete(accounts.of, budget)
		}
		accounts.Unlock()
		return tidy()
	}
}

// minGrowth is how much memory may be taken before a collection is worth its cost.
const minGrowth = 256 << 20

// pace collects garbage whenever the memory in use has doubled, as Go does for
// its own heap, so that forgotten buffers go long before the budget is spent.
func (a *account) pace() {
	used, low := a.budget.Used(), a.lowWater.Load()
	if used < low {
		a.lowWater.Store(used)
	} else if used-low > max(low, minGrowth) && a.lowWater.CompareAndSwap(low, used) {
		runtime.GC()
	}
}

// close is the release of a buffer or an image.
func (a *account) close(b *block) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if kept, err := a.keep(b); kept {
		return err
	}
	a.released(b)
	return b.raw.Release()
}

// released counts b until no command uses it.
func (a *account) released(b *block) {
	if a.lingering.add(b); len(a.lingering.list) >= a.pruneAt {
		a.prune()
	}
}

// prune stops counting the lingering blocks that no command uses any more.
func (a *account) prune() {
	before := a.lingering.bytes
	a.lingering.remove(func(b *block) bool {
		held, running := b.Activity()
		return !held && !running
	})
	a.untrimmed += before - a.lingering.bytes
	a.pruneAt = 2 * len(a.lingering.list)
}

func (a *account) overdrawn() bool {
	return a.budget.Used()+a.pool.bytes+a.lingering.bytes > a.budget.Limit()
}

// minTrim is the least that is worth returning to the system.
const minTrim = 4 << 20

// makeRoom frees closed memory until the budget covers it as well as what is reserved.
func (a *account) makeRoom() error {
	for {
		busy, err := a.shed()
		if busy == nil {
			return err
		}
		// Drivers let go of memory only after they report that its commands have ended, so wait once more.
		if err := errors.Join(busy.Drain(), busy.Drain()); err != nil {
			return err
		}
	}
}

// shed frees the closed memory that needs no waiting. If that is not enough, it returns a scheduler to wait for.
func (a *account) shed() (busy *sched.Scheduler, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.overdrawn() {
		a.prune()
		err = a.evict(func(*block) bool { return a.overdrawn() })
		a.prune()
	}
	// Drivers take memory from glibc, which keeps many times the budget of what they free.
	if a.untrimmed >= max(a.budget.Limit()/8, minTrim) {
		a.untrimmed = 0
		cl.TrimHeap()
	}
	if err != nil || !a.overdrawn() {
		return nil, err
	}
	var stranded int64
	for _, b := range a.lingering.list {
		if held, _ := b.Activity(); held {
			stranded += int64(b.Size)
		} else {
			busy = b.owner
		}
	}
	if a.budget.Used()+stranded > a.budget.Limit() {
		return nil, fmt.Errorf("%w: commands that wait for a user event keep %d bytes of closed memory", handle.ErrOverBudget, stranded)
	}
	return busy, nil
}
