//go:build linux && cgo

package cgosweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/internal/heap"
)

// A free is how the blocks of one site were freed, with no fault.
type free struct {
	call  call
	line  heap.Frame
	inner bool // within the C call that allocated them
}

// survey runs the test with no fault. It reports what goes wrong even so, and notes the sites.
func (t *test) survey(ctx context.Context) (err error) {
	var reached []visit
	t.frees, t.usual, t.leaky = map[uint64]free{}, map[uint64]int64{}, map[uint64]bool{}
	t.clean, err = t.run(ctx, attempt{rounds: 1, inspect: func(r heap.Record) {
		for s := range r.Sites() {
			if s.Allocations == 0 && s.FreedBy == 0 {
				continue
			}
			stack := r.Stack(s.Index, t.symbols)
			if s.Allocations > 0 {
				reached = append(reached, visit{t, s.ID, s.Allocations, keyOf(stack), nameOf(stack), stack.Line()})
			}
			if freed := r.Stack(s.FreedBy, t.symbols); s.FreedBy != 0 {
				t.frees[s.ID] = free{callOf(freed), freed.Line(), freed.SameCall(stack)}
			}
		}
	}})
	if err != nil {
		return err
	}
	for _, h := range t.clean.live {
		t.usual[h.ID] = h.Blocks
	}
	if t.clean.Trouble != nil {
		t.reportTrouble(fault{}, t.clean)
	} else if t.clean.leftSomething() {
		if err := t.reportLeaks(ctx, fault{}, t.clean); err != nil {
			return err
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.Tests++
	for _, v := range reached {
		t.addVisit(v)
	}
	return nil
}

// summary says what the sweep of the package came to, and what it could not see.
func (p *pkg) summary() Summary {
	s := p.Summary
	note := func(what string, match func(*test) bool) {
		var names []string
		for _, t := range p.tests {
			if t.clean.Finished && match(t) {
				names = append(names, t.name)
			}
		}
		if len(names) > 0 {
			s.Notes = append(s.Notes, fmt.Sprintf("%s: %s", what, strings.Join(names, ", ")))
		}
	}
	note("these fail when run alone with no fault, and were swept as far as they go", func(t *test) bool { return !t.clean.passed() })
	note("these skip themselves", func(t *test) bool { return strings.Contains(t.clean.Output, "--- SKIP: "+t.name+" (") })
	reachesC := func(t *test) bool {
		return !t.clean.Finished || t.clean.Calls+t.clean.FatalCalls > 0 || t.clean.madeHandles
	}
	if len(p.tests) > 0 && !slices.ContainsFunc(p.tests, reachesC) {
		s.Skipped = "never reaches C's allocator: its tests allocate nothing there"
	}
	return s
}
