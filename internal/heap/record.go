//go:build linux && cgo

package heap

// -rdynamic lets us name the test binary's C functions: go test strips the
// symbol table. -fexceptions lets std::bad_alloc pass through our C.
// -O2 makes the tail calls that allocator.c needs.

/*
#cgo CFLAGS: -O2 -fexceptions
#cgo asan CFLAGS: -DSH_ASAN -fno-omit-frame-pointer
#cgo LDFLAGS: -rdynamic -ldl
#include "native.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"iter"
	"math"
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

// The two poisons differ in every bit, and neither makes a valid pointer.
const PoisonA, PoisonB = 0xA5, 0x5A

// ErrFull means that the allocator lost track.
var ErrFull = errors.New("cannot see: there are over 16 million blocks, a million call stacks or 1,024 libraries")

// A Plan is what a worker is to do. The zero Plan fails no allocation.
type Plan struct {
	Call   int  // fail this call, counted from 1
	Onward bool // and every later one

	Stack uint64 // or fail a call from the stack with this ID:
	Nth   int    // the Nth in each round

	FailFatal   bool // count and fail C.malloc and C.CString too
	Poison      byte // by default PoisonA
	PoisonLimit int  // how much of a block to poison; by default all

	watch address // see watch.c
	spare bool
}

// A Record is what the allocator has seen in one process.
type Record struct{ c *C.shmalloc_record }

func recordAt(memory []byte) Record { return Record{(*C.shmalloc_record)(unsafe.Pointer(&memory[0]))} }

// reset prepares the record for a new process.
func (r Record) reset(p Plan) {
	r.c.state = C.shmalloc_state{}
	r.c.plan = C.shmalloc_plan{
		call: C.int64_t(p.Call), onward: C.bool(p.Onward),
		stack: C.uint64_t(p.Stack), nth: C.int64_t(p.Nth),
		fail_fatal: C.bool(p.FailFatal),
		poison:     C.uint8_t(cmp.Or(p.Poison, PoisonA)), poison_limit: C.size_t(cmp.Or(p.PoisonLimit, math.MaxInt)),
		watch_module: C.uint64_t(p.watch.moduleID), watch_offset: C.uint64_t(p.watch.offset),
		spare: C.bool(p.spare),
	}
}

// Poison returns the byte that fills new and freed memory.
func (r Record) Poison() byte { return byte(r.c.plan.poison) }

// Err returns ErrFull or nil.
func (r Record) Err() error {
	if r.c.state.full {
		return ErrFull
	}
	return nil
}

// A Site is a stack from which the allocator was called.
type Site struct {
	Index       int    // in the record
	ID          uint64 // the same in every process of one program
	Origin      uint64 // its innermost frame, within one process
	InProgram   bool   // that frame is not in a shared library
	Allocations int    // the calls that could have been failed
	FreedBy     int    // the index of the site that last freed one of its blocks, or 0

	// Its blocks that were live at the last census.
	Blocks, Bytes int64
	Oldest        int64 // orders sites by their oldest block
	FirstCall     int
	Roots         int64 // recent blocks to which no older recent block leads
}

// Sites returns every site, in order of first use.
func (r Record) Sites() iter.Seq[Site] {
	return func(yield func(Site) bool) {
		for i := 1; i <= min(int(r.c.state.sites), C.SH_SITES-1); i++ {
			s := &r.c.sites[i]
			origin := uint64(s.stack.frames[0])
			if !yield(Site{
				i, uint64(s.stack.id), origin, origin>>C.SH_OFFSET_BITS == 1, int(s.allocations), int(s.freed_by),
				int64(s.blocks), int64(s.bytes), int64(s.oldest), int(s.first_call), int64(s.roots),
			}) {
				return
			}
		}
	}
}

// Live returns the sites that had blocks at the last census, the oldest first.
func (r Record) Live() (live []Site) {
	for s := range r.Sites() {
		if s.Blocks > 0 {
			live = append(live, s)
		}
	}
	slices.SortFunc(live, func(a, b Site) int { return cmp.Compare(a.Oldest, b.Oldest) })
	return live
}

// Stack names the frames of the site with the given index.
func (r Record) Stack(index int, symbols *Symbols) Stack {
	if index < 1 || index >= C.SH_SITES {
		return Stack{}
	}
	return r.stack(&r.c.sites[index].stack, symbols)
}

func (r Record) stack(raw *C.shmalloc_stack, symbols *Symbols) Stack {
	// The worker may have written anywhere, so no number is trusted.
	addresses := make([]address, min(int(raw.depth), len(raw.frames)))
	for i := range addresses {
		number, offset := int(raw.frames[i]>>C.SH_OFFSET_BITS), uint64(raw.frames[i]&(1<<C.SH_OFFSET_BITS-1))
		if 0 < number && number <= len(r.c.modules) {
			m := &r.c.modules[number-1]
			addresses[i] = address{uint64(m.id), offset, bool(m.program)}
			symbols.learn(uint64(m.id), func() string { return C.GoString(&m.path[0]) })
		}
	}
	return symbols.stack(addresses, min(int(raw.c_depth), len(addresses)))
}

// misuse returns the first misuse of a block, or nil.
func (r Record) misuse(symbols *Symbols) *Trouble {
	state := &r.c.state
	kind, ok := map[C.shmalloc_misuse]Kind{
		C.SH_DOUBLE_FREE: DoubleFree, C.SH_MISMATCH: WrongFree,
		C.SH_WRITE_AFTER_FREE: WriteAfterFree, C.SH_OVERFLOW: Overflow, C.SH_UNDERFLOW: Underflow,
	}[state.misuse]
	if !ok {
		return nil
	}
	t := &Trouble{Kind: kind, Detail: C.GoString(&state.misuse_text[0]), Stack: r.Stack(int(state.misused), symbols)}
	t.Allocated, t.Freed = r.history(symbols)
	return t
}

// history returns where the block that was misused, or passed after its free, was allocated and freed.
func (r Record) history(symbols *Symbols) (allocated, freed Stack) {
	return r.Stack(int(r.c.state.allocated), symbols), r.Stack(int(r.c.state.freed), symbols)
}

// outcome returns the plain facts of a worker that has ended.
func (r Record) outcome(symbols *Symbols) Run {
	state := &r.c.state
	return Run{
		Armed: state.scenario_thread != 0, Finished: bool(state.finished),
		Calls: int(state.calls), FatalCalls: int(state.fatal_calls), Faults: int(state.faults),
		Failed: r.Stack(int(state.failed), symbols),
		Result: slices.Clone(r.resultBuffer()[:min(max(int(state.result_len), 0), C.SH_RESULT_BYTES)]),
	}
}

func (r Record) resultBuffer() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&r.c.result[0])), len(r.c.result))
}

func (r Record) pid() int { return int(r.c.state.pid) }

// threads returns those on which a worker is likeliest to hang.
func (r Record) threads() []int {
	return []int{int(r.c.state.scenario_thread), int(r.c.state.fault_thread)}
}

func (r Record) lastStack(symbols *Symbols) Stack { return r.stack(&r.c.state.last, symbols) }
func (r Record) nullAccess() bool                 { return bool(r.c.state.null_access) }

// takeSignal returns the signal at which the last stack was recorded, once.
func (r Record) takeSignal() syscall.Signal {
	return syscall.Signal(atomic.SwapInt32((*int32)(&r.c.state.last_signal), 0))
}

// arguments is what a worker saw of the watched function: see native.h.
type arguments struct {
	calls             int
	null, freed, live uint8
}

func (r Record) arguments() arguments {
	state := &r.c.state
	return arguments{int(state.watched_calls), uint8(state.null_args), uint8(state.freed_args), uint8(state.live_args)}
}
