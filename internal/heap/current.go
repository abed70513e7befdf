//go:build linux && cgo

package heap

/*
#include "native.h"
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

static uintptr_t load_bias(void) { return _r_debug.r_map->l_addr; }
*/
import "C"

import (
	"sync"
	"syscall"
)

// The functions in this file act on the calling process.

// Worker returns this process's record, and whether it is a worker at all.
func Worker() (Record, bool) { return Record{C.shmalloc_current}, bool(C.shmalloc_is_worker) }

// start makes the allocator ready, with a record of its own unless this is a worker.
var start = sync.OnceValue(func() Record {
	if C.shmalloc_current == nil {
		r := Record{(*C.shmalloc_record)(C.shmalloc_reserve(recordSize))}
		r.reset(Plan{})
		C.shmalloc_current = r.c
	}
	C.shmalloc_start()
	return Record{C.shmalloc_current}
})

// WarmUp starts noting a worker's blocks.
func WarmUp() {
	start()
	C.shmalloc_enter(C.SH_WARM_UP)
}

// Arm starts counting and failing a worker's calls. The caller is locked to its thread.
func Arm() {
	C.shmalloc_watch_deaths()
	start().c.state.scenario_thread = C.int(syscall.Gettid())
	C.shmalloc_enter(C.SH_ARMED)
	C.shmalloc_poison_stack() // for calls that bypass cgo's stubs, as purego's do
}

// Disarm lets allocations work again. New blocks are no longer noted.
func Disarm() { C.shmalloc_enter(C.SH_IDLE) }

// Finish hands result to the parent and ends the worker. It runs no exit
// handlers, which libraries do not expect to need after a failed allocation.
func Finish(result []byte) {
	r := start()
	r.c.state.result_len = C.int(copy(r.resultBuffer(), result))
	r.c.state.finished = true
	C._exit(0)
}

var (
	mu       sync.Mutex // for the census, and for:
	watchers int
)

// Watch notes new blocks until stop is called. In a worker, which notes them anyway, it does nothing.
func Watch() (r Record, stop func()) {
	change := func(by int) {
		mu.Lock()
		defer mu.Unlock()
		if watchers += by; C.shmalloc_is_worker {
			return
		}
		if watchers > 0 {
			C.shmalloc_enter(C.SH_WATCHING)
		} else {
			C.shmalloc_enter(C.SH_IDLE)
		}
	}
	r = start()
	change(+1)
	return r, func() { change(-1) }
}

// Census checks every block for bad writes, and returns the sites that have live ones.
func Census() []Site {
	r := start()
	mu.Lock()
	defer mu.Unlock()
	C.shmalloc_census(-1)
	return r.Live()
}

// TakeMisuse returns the first misuse of a block since the last call, or nil.
// A worker has none to return: it ends at the first.
func TakeMisuse() *Trouble {
	r := start()
	mu.Lock()
	defer mu.Unlock()
	t := r.misuse(Self())
	r.c.state.misuse = C.SH_NO_MISUSE
	return t
}

// Plant allocates a block, for a check to prove that it can see one.
func Plant() (free func()) {
	block := C.malloc(1)
	return func() { C.free(block) }
}

// Growth returns the sites that have more blocks in after than in before,
// counting only the extra blocks. A block that has gone excuses a new one from
// the same C function: a cache that replaces its entry has not leaked.
func Growth(before, after []Site) (grown []Site) {
	then, now := map[uint64]Site{}, map[uint64]int64{}
	for _, s := range after {
		now[s.ID] = s.Blocks
	}
	gone := map[uint64]int64{}
	for _, s := range before {
		then[s.ID] = s
		gone[s.Origin] += max(0, s.Blocks-now[s.ID])
	}
	for _, s := range after {
		excess := max(0, s.Blocks-then[s.ID].Blocks)
		excused := min(excess, gone[s.Origin])
		gone[s.Origin] -= excused
		if excess -= excused; excess > 0 {
			s.Bytes, s.Blocks = s.Bytes*excess/s.Blocks, excess
			grown = append(grown, s)
		}
	}
	return grown
}

// returnAddress finds in this process the address after one in its file.
func returnAddress(offset uint64) uintptr { return uintptr(offset) + uintptr(C.load_bias()) + 1 }
