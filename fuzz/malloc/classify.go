//go:build linux && cgo

package malloc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/safehandle/safehandle/internal/heap"
)

// runWorker forks a worker and says what became of it. The error is for a worker
// that never got as far as arming the fault. usual is what is left allocated
// even with no fault, and so says nothing about this one.
func runWorker(srv *heap.Server, plan heap.Plan, limit time.Duration, usual []Blocks) (Run, error) {
	worker, err := srv.Run(plan, limit)
	if err != nil {
		return Run{}, err
	}
	run := Run{
		Fault: Fault{plan.Call, plan.Onward}, Reached: worker.Faults > 0, FaultStack: sites(worker.Failed),
		calls: worker.Calls, fatalCalls: worker.FatalCalls,
	}
	if t := worker.Trouble; t != nil {
		run.Outcome, run.Detail, run.Output = Death, t.Detail, worker.Output
		if t.Kind == heap.Hang {
			run.Outcome = Hang
		} else if t.Misuse() {
			run.Misuse = string(t.Kind)
		}
		run.Site, run.Line = Site(t.Site()), Site(t.Cause(worker.Failed).Line())
		run.Stack, run.Allocated, run.Freed = sites(t.Stack), sites(t.Allocated), sites(t.Freed)
		if !worker.Armed && t.Misuse() {
			return run, run.noFaultError()
		} else if !worker.Armed {
			return run, fmt.Errorf("a worker ended before any fault was armed (%s); it must reach the same call as the test, and the scenario must work:\n%s",
				run.Detail, run.Output)
		}
		return run, nil
	}

	var res result
	if err := json.Unmarshal(worker.Result, &res); err != nil {
		return run, fmt.Errorf("a worker's result: %w", err)
	}
	if res.WarmUp != "" {
		return run, fmt.Errorf("the scenario fails with no fault: %s\n%s", res.WarmUp, worker.Output)
	}
	run.Blocks = slices.DeleteFunc(blocksAt(srv.Record, res.Grown), func(b Blocks) bool {
		return slices.ContainsFunc(usual, func(u Blocks) bool { return b.sameSource(u) && b.Bytes <= u.Bytes })
	})
	if run.judge(res); run.Outcome > CleanError || res.Stopped {
		run.Output = worker.Output
	}
	return run, nil
}

// blocksAt merges the sites that have one C function and one Go line.
func blocksAt(r heap.Record, grown []heap.Site) (groups []Blocks) {
	for _, s := range grown {
		stack := r.Stack(s.Index, heap.Self())
		b := Blocks{Origin: Site(stack.Top()), Line: Site(stack.Line()), Stack: sites(stack), FirstCall: s.FirstCall}
		i := slices.IndexFunc(groups, b.sameSource)
		if i < 0 {
			i, groups = len(groups), append(groups, b)
		}
		groups[i].Count += int(s.Blocks)
		groups[i].Bytes += s.Bytes
	}
	return groups
}

// sites returns a stack as far as the scenario.
func sites(stack heap.Stack) (list []Site) {
	for _, f := range stack.Frames() {
		if strings.HasPrefix(f.Function, ownPackage) {
			break
		}
		list = append(list, Site(f))
	}
	return list
}

// judge sets the outcome of a worker that survived, to the worst that applies.
func (r *Run) judge(res result) {
	r.Err, r.Held = res.Err, res.Held
	switch {
	case res.Wrong != "":
		r.Outcome, r.Detail = WrongResult, res.Wrong
	case res.Held != "":
		r.Outcome, r.Detail = Leak, res.Held
	case len(r.Blocks) > 0:
		blamed := r.Blocks[max(0, slices.IndexFunc(r.Blocks, Blocks.own))]
		r.Outcome, r.Site, r.Line = Leak, blamed.Origin, blamed.Line
	case res.Err != "":
		r.Outcome = CleanError
	}
	r.Line = cmp.Or(r.Line, firstGo(r.FaultStack))
}

func firstGo(stack []Site) Site {
	if i := slices.IndexFunc(stack, func(s Site) bool { return s.Library == GoCode }); i >= 0 {
		return stack[i]
	}
	return Site{}
}
