//go:build linux && cgo

package malloc

// -rdynamic lets the dynamic loader name the test binary's C functions: go test
// strips the symbol table. -fexceptions lets std::bad_alloc pass through our C.

/*
#cgo CFLAGS: -fexceptions
#cgo asan CFLAGS: -DSH_ASAN -fno-omit-frame-pointer
#cgo LDFLAGS: -rdynamic -ldl
#include "native.h"
#include <unistd.h>

extern char __executable_start[];
static uintptr_t load_address(void) { return (uintptr_t)__executable_start; }
*/
import "C"

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	serverEnv   = C.SH_SERVER_ENV
	probeSignal = syscall.Signal(C.SH_PROBE_SIGNAL)
	recordSize  = C.sizeof_shmalloc_record
)

// A record is the memory that a test shares with its current worker.
type record C.shmalloc_record

func recordAt(memory []byte) *record { return (*record)(unsafe.Pointer(&memory[0])) }

// workerRecord returns nil unless this process is a worker.
func workerRecord() *record { return (*record)(C.shmalloc_worker) }

// reset prepares the record for a new worker.
func (r *record) reset(f Fault, poison byte) {
	r.fault, r.onward, r.poison = C.int64_t(f.Call), C.bool(f.Onward), C.uint8_t(poison)
	r.pid, r.scenario_thread, r.fault_thread, r.calls = 0, 0, 0, 0
	r.failed.depth, r.last.depth, r.last_signal, r.result_len = 0, 0, 0, 0
}

func (r *record) poisonByte() byte { return byte(r.poison) }
func (r *record) allocations() int { return int(r.calls) }
func (r *record) armed() bool      { return r.scenario_thread != 0 }
func (r *record) reached() bool    { return r.fault_thread != 0 }

// threads returns the worker's process id and the threads on which it may hang.
func (r *record) threads() (pid int, threads []int) {
	for _, thread := range []C.int{r.scenario_thread, r.fault_thread} {
		if thread != 0 {
			threads = append(threads, int(thread))
		}
	}
	return int(r.pid), threads
}

func (r *record) failedStack() []Site { return sites(&r.failed) }
func (r *record) lastStack() []Site   { return sites(&r.last) }

// takeSignal returns the signal at which the last stack was recorded, once.
func (r *record) takeSignal() syscall.Signal {
	return syscall.Signal(atomic.SwapInt32((*int32)(&r.last_signal), 0))
}

func (r *record) resultBuffer() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&r.result_json[0])), len(r.result_json))
}

// result returns what the worker left with finish, if it got that far.
func (r *record) result() (res result, ok bool) {
	err := json.Unmarshal(r.resultBuffer()[:r.result_len], &res)
	return res, err == nil
}

// finish hands res to the test and ends the worker. It runs no exit handlers,
// which libraries do not expect to need after a failed allocation.
func (r *record) finish(res result) {
	data, err := json.Marshal(res)
	if err != nil {
		panic(err) // a result is plain data
	}
	r.result_len = C.int(copy(r.resultBuffer(), data))
	C._exit(0)
}

func startWarmUp() { C.shmalloc_enter(C.SH_WARM_UP) }
func disarm()      { C.shmalloc_enter(C.SH_CHECK) }

// arm starts counting allocator calls. The caller is locked to its thread.
func (r *record) arm() {
	C.shmalloc_watch_deaths()
	r.scenario_thread = C.int(syscall.Gettid())
	C.shmalloc_enter(C.SH_ARMED)
	C.shmalloc_poison_stack() // for calls that bypass cgo's stubs, as purego's do
}

// leakedBlocks returns what the armed run left allocated, grouped by origin.
func leakedBlocks() []Blocks {
	var leaks []C.shmalloc_leak
	for size := 64; len(leaks) == cap(leaks); size *= 8 {
		leaks = make([]C.shmalloc_leak, size)
		leaks = leaks[:C.shmalloc_leaks(&leaks[0], C.size_t(size))]
	}
	var groups []Blocks
	index := map[unsafe.Pointer]int{} // naming an address is slow
	for _, leak := range leaks {
		i, seen := index[leak.origin]
		if !seen {
			var frame C.shmalloc_frame
			C.shmalloc_describe(leak.origin, &frame)
			origin := site(&frame)
			if i = slices.IndexFunc(groups, func(b Blocks) bool { return b.Origin == origin }); i < 0 {
				i = len(groups)
				groups = append(groups, Blocks{Origin: origin, FirstCall: int(leak.call)})
			}
			index[leak.origin] = i
		}
		groups[i].Count++
		groups[i].Bytes += int64(leak.size)
		groups[i].FirstCall = min(groups[i].FirstCall, int(leak.call))
	}
	return groups
}

func sites(stack *C.shmalloc_stack) []Site {
	var list []Site
	for i := range min(stack.depth, C.SH_MAX_FRAMES) {
		list = append(list, site(&stack.frames[i]))
	}
	return list
}

func site(frame *C.shmalloc_frame) Site {
	s := Site{Library: C.GoString(&frame.library[0]), Function: C.GoString(&frame.function[0])}
	if s.Library == "" {
		// Workers run this same binary, but may have loaded it elsewhere.
		if f := runtime.FuncForPC(uintptr(C.load_address()) + uintptr(frame.offset)); f != nil {
			return Site{Library: GoCode, Function: f.Name()}
		}
		s.Library = TestBinary
		s.Function = cgoStub.ReplaceAllString(s.Function, "C.")
	}
	if s.Function == "" {
		s.Function = fmt.Sprintf("+%#x", uintptr(frame.offset))
	}
	return s
}
