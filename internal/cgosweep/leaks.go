//go:build linux && cgo

package cgosweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/safehandle/safehandle/internal/heap"
)

// A leak is memory that grows with the number of rounds for which one process
// runs a test. Caches and one-time set-up do not.
const (
	fewRounds  = 3
	manyRounds = 32              // a cache of up to so many entries is then full
	roundsTime = 5 * time.Second // a slow test gets fewer
)

// mayLeak reports whether a fault left something that is worth a closer look.
func (t *test) mayLeak(f fault, o outcome) bool {
	return o.handles > t.clean.handles || slices.ContainsFunc(o.live, func(h holding) bool {
		return h.Blocks > t.usual[h.ID] && t.isBindings(h, f, o, false) && !t.findings.has(t.leakFinding(h, f, o))
	})
}

// reportLeaks runs the test for more rounds, and reports what grows. first is a run of one round.
func (t *test) reportLeaks(ctx context.Context, f fault, first outcome) error {
	trace, runs := first.handles > 0, map[int]outcome{}
	if !trace {
		runs[1] = first
	}
	repeats := !t.once
	// between returns the new findings among the stacks that gain at least the given
	// number of blocks.
	between := func(few, many int, least int64) ([]Finding, error) {
		for _, rounds := range []int{few, many} {
			if _, done := runs[rounds]; done {
				continue
			}
			o, err := t.run(ctx, attempt{fault: f, rounds: rounds, trace: trace, linger: few > 1})
			if err != nil || o.Trouble != nil || first.passed() && !o.passed() {
				repeats = false
				return nil, err
			}
			runs[rounds] = o
		}
		grown := growth(runs[few].live, runs[many].live, least)
		if f.nth == 0 {
			for _, h := range grown {
				t.leaky[h.ID] = true
			}
		}
		return t.leakFindings(grown, many-few, f, first), nil
	}
	var found []Finding
	var err error
	if repeats {
		found, err = between(1, fewRounds, fewRounds-1)
	}
	if repeats && slices.ContainsFunc(found, func(f Finding) bool { return !f.library }) {
		n := min(max(int(roundsTime/runs[fewRounds].roundTime(t.name, fewRounds)), fewRounds), manyRounds)
		found, err = between(n, 2*n, int64(max(n/2, fewRounds)))
	}
	if f.nth == 0 {
		t.once, t.left = !repeats, runs[1].live
	} else if !repeats && err == nil {
		// The test cannot be repeated, so growth cannot be measured. But a block that the
		// binding allocates, and frees when nothing fails, is not a cache. A library's
		// block may be one, such as its last error message.
		found = t.leakFindings(slices.DeleteFunc(slices.Clone(first.live), func(h holding) bool {
			_, freed := t.frees[h.ID]
			return !freed || t.usual[h.ID] > 0 || h.Roots == 0 || len(h.stack.C) == 0 || h.stack.Top().ThirdParty()
		}), 1, f, first)
	}
	for _, finding := range found {
		t.findings.add(finding)
	}
	return err
}

// reportPossibleLeaks reports what is left by tests that cannot run twice, since
// it might be growing. It skips what another test leaves too, because that test
// has judged it.
func (p *pkg) reportPossibleLeaks() {
	blocks := func(t *test) map[siteKey]int64 {
		counts := map[siteKey]int64{}
		for _, h := range t.left {
			counts[keyOf(h.stack)] += h.Blocks
		}
		return counts
	}
	judged := map[siteKey]int64{}
	for _, t := range p.tests {
		for key, n := range blocks(t) {
			if !t.once {
				judged[key] = max(judged[key], n)
			}
		}
	}
	for _, t := range p.tests {
		counts := blocks(t)
		for _, h := range t.left {
			if key := keyOf(h.stack); h.Roots > 0 && counts[key] > judged[key] {
				finding := t.newFinding("possible leak", h.stack, fault{}, t.clean)
				finding.Message = fmt.Sprintf("%s after %s, which cannot run twice in one process to show whether that grows", h.amount(1), t.name)
				finding.addStack("allocated", h.stack)
				t.findings.add(finding)
			}
		}
	}
}

// amount describes the share of h that each of so many rounds left.
func (h holding) amount(rounds int) string {
	if h.handles {
		return fmt.Sprintf("%d not deleted", max(h.Blocks/int64(rounds), 1))
	}
	text := fmt.Sprintf("%d bytes", h.Bytes/int64(rounds))
	if len(h.stack.C) > 0 {
		text += " from " + demangled(h.stack.EntryName())
	}
	return text
}

// growth returns what has gained at least so many blocks, less the parts that a leaked object holds.
func growth(before, after []holding, least int64) (grown []holding) {
	sites, byID := [2][]heap.Site{}, map[uint64]holding{}
	for i, live := range [][]holding{before, after} {
		for _, h := range live {
			sites[i], byID[h.ID] = append(sites[i], h.Site), h
		}
	}
	for _, s := range heap.Growth(sites[0], sites[1]) {
		if s.Blocks >= least {
			grown = append(grown, holding{s, byID[s.ID].stack, byID[s.ID].handles})
		}
	}
	isPart := func(h holding) bool { return h.Roots == 0 }
	if roots := slices.DeleteFunc(slices.Clone(grown), isPart); len(roots) > 0 {
		return roots
	}
	return grown[:min(len(grown), 1)] // a table that is new in each round leads to them all
}

// leakFindings returns the findings that are not yet known, for what grew in so many rounds.
func (t *test) leakFindings(grown []holding, rounds int, f fault, o outcome) (found []Finding) {
	if f.nth > 0 {
		grown = slices.DeleteFunc(grown, func(h holding) bool { return t.leaky[h.ID] })
	}
	abandoned := slices.ContainsFunc(grown, func(h holding) bool { return !t.isBindings(h, f, o, false) })
	for _, h := range grown {
		finding := t.leakFinding(h, f, o)
		if !t.isBindings(h, f, o, abandoned) || t.findings.has(finding) {
			continue
		}
		if finding.Message = h.amount(rounds) + ", in each run of " + t.name; f.nth > 0 {
			finding.Message += " in which an allocation fails"
		}
		found = append(found, finding)
	}
	return found
}

func (t *test) leakFinding(h holding, f fault, o outcome) Finding {
	kind := "leak"
	if h.handles {
		kind = "cgo.Handle leak"
	}
	if f.nth > 0 {
		kind = "error-path " + kind
	}
	finding := t.newFinding(kind, h.stack, f, o)
	if f.nth > 0 && callOf(h.stack) != callOf(o.Failed) {
		finding.cause += o.Failed.Line().Function // each function that should free an object is a cause
	}
	finding.addStack("allocated", h.stack)
	if freed := t.frees[h.ID].line; freed.File != "" {
		finding.addStack("usually freed", heap.Stack{Go: []heap.Frame{freed}})
	}
	finding.addStack("failed", o.Failed)
	// The call that failed returned nothing that the binding could have freed.
	if f.nth > 0 && h.stack.Top().ThirdParty() && (h.stack.SameCall(o.Failed) || t.frees[h.ID].inner) {
		finding.blameLibrary(h.stack.EntryName(), t.Strict)
	}
	return finding
}
