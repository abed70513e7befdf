package clx

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/handle"
)

// An account keeps a context's memory within its budget. Drivers allocate
// lazily: they accept a buffer that cannot fit, and die at its first use.
type account struct {
	budget    *handle.Budget
	lingering atomic.Int64 // bytes released, which enqueued commands may still hold
	lowWater  atomic.Int64 // the least in use since the last collection
}

// A charge is the memory of one buffer or image.
type charge struct {
	bytes    int64
	released atomic.Bool
}

// minGrowth is how much memory may be taken before a collection is worth its cost.
const minGrowth = 256 << 20

func newAccount(d Device, budget *handle.Budget) *account {
	if budget == nil {
		limit := d.GlobalMemory / 10 * 9
		if d.SharesHostMemory {
			limit = min(d.GlobalMemory, containerMemory()) / 2
		}
		budget = handle.NewBudget(limit)
	}
	return &account{budget: budget}
}

// containerMemory returns the limit of the control group, which drivers ignore.
var containerMemory = sync.OnceValue(func() int64 {
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path) // without the file, or with "max" in it, there is no limit
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			return limit
		}
	}
	return 1 << 62
})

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

// makeRoom waits for enqueued commands to let go of closed memory, if the budget
// would not cover it as well as what is reserved.
func (a *account) makeRoom(sched *scheduler) error {
	lingering := a.lingering.Load()
	if a.budget.Used()+lingering <= a.budget.Limit() {
		return nil
	}
	stranded := sched.stranded() // first, or a command that is sent meanwhile would be missed
	if err := sched.drain(); err != nil {
		return err
	}
	a.lingering.Add(stranded - min(lingering, a.lingering.Load()))
	if a.budget.Used()+stranded > a.budget.Limit() {
		return fmt.Errorf("%w: commands that wait for a user event keep %d bytes of closed memory", handle.ErrOverBudget, stranded)
	}
	return nil
}
