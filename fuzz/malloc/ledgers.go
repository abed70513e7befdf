//go:build linux && cgo

package malloc

import (
	"errors"
	"fmt"
	"runtime/cgo"
	"slices"
	"sync"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/internal/heap"
	"github.com/safehandle/safehandle/internal/heap/probe"
)

// Heap returns a ledger of the C heap, for a [fuzz.Machine], [fuzz.Sweep] or
// [fuzz.NoLeaks]. It reports blocks that are left allocated, double frees, and
// writes to a freed block or just outside a block. It fails no allocation.
//
// A library's one-time set-up looks like a leak. A Machine or a sweep then runs
// again to make sure. Before NoLeaks, use the library once.
func Heap() fuzz.Ledger { return heapLedger }

// Handles returns a ledger of runtime/cgo's handles. While it watches, Go
// allocates more slowly, because the ledger uses the heap profile to find where
// each handle was made.
func Handles() fuzz.Ledger { return handleLedger }

var (
	heapLedger = fuzz.Ledger(watchHeap).Proven(fuzz.Plant{What: "C block", Leak: func() (func() error, error) {
		free := heap.Plant()
		return func() error { free(); return nil }, nil
	}})
	handleLedger = fuzz.Ledger(watchHandles).Proven(fuzz.Plant{What: "cgo.Handle", Leak: func() (func() error, error) {
		h := cgo.NewHandle(nil)
		return func() error { h.Delete(); return nil }, nil
	}})
)

func watchHeap() (check func() error) {
	record, stop := heap.Watch()
	before := heap.Census()
	return func() error {
		defer stop()
		grown := settledGrowth(before, false)
		errs := []error{record.Err()}
		if t := heap.TakeMisuse(); t != nil {
			what := t.Detail + "\n\tallocated in " + t.Allocated.Brief()
			if freed := t.Freed.Brief(); freed != "" {
				what += "\n\tfreed in " + freed
			}
			errs = append(errs, &fuzz.Finding{What: what, Stack: t.Cause(heap.Stack{}).Callers()})
		}
		for _, s := range grown {
			stack := record.Stack(s.Index, heap.Self())
			what := fmt.Sprintf("leak: %d bytes in %s from %s", s.Bytes, plural(int(s.Blocks), "C block"), heap.Format(stack.C))
			errs = append(errs, &fuzz.Finding{What: what, Stack: stack.Callers(), Tentative: true})
		}
		return errors.Join(errs...)
	}
}

// settledGrowth is the growth of the C heap, once frees on other threads and from
// finalizers have had time to happen. It does not wait long for blocks that are excused.
func settledGrowth(before []heap.Site, librariesLeak bool) []heap.Site {
	grown := heap.Growth(before, heap.Census())
	for pause := time.Millisecond; len(grown) > 0 && pause < 100*time.Millisecond; pause *= 4 {
		own := slices.ContainsFunc(grown, func(s heap.Site) bool { return s.InProgram })
		if own || !librariesLeak {
			probe.Settle()
		} else if pause > time.Millisecond {
			break
		}
		time.Sleep(pause)
		grown = heap.Growth(before, heap.Census())
	}
	return grown
}

// reported counts the live handles that earlier checks have blamed, by origin.
var reported struct {
	sync.Mutex
	origins map[probe.Callers]int
}

func watchHandles() (check func() error) {
	before, _ := probe.Handles()
	stop := probe.TraceHandles()
	return func() error {
		stop()
		live, _ := probe.Handles()
		if live > before {
			probe.Settle()
			live, _ = probe.Handles()
		}
		if live <= before {
			return nil
		}
		reported.Lock()
		defer reported.Unlock()
		var errs []error
		origins := probe.HandleOrigins()
		for callers, count := range origins {
			if count -= reported.origins[callers]; count > 0 {
				errs = append(errs, &fuzz.Finding{What: "leak: " + plural(count, "cgo.Handle"), Stack: callers[:], Tentative: true})
			}
		}
		if reported.origins = origins; errs == nil {
			return &fuzz.Finding{What: "leak: " + plural(live-before, "cgo.Handle"), Tentative: true}
		}
		return errors.Join(errs...)
	}
}
