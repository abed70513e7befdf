//go:build linux && cgo

package cgosweep

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/safehandle/safehandle/internal/heap"
	"github.com/safehandle/safehandle/internal/heap/probe"
)

// A fault is the Nth call from one stack, in each round. The zero fault fails nothing.
type fault struct {
	name  string // its site's
	stack uint64
	nth   int
}

// An attempt is one process, which runs one test for some rounds.
type attempt struct {
	fault
	rounds   int
	trace    bool              // find out who made the cgo.Handles
	linger   bool              // give its goroutines time to end
	patience time.Duration     // added to the time limit
	inspect  func(heap.Record) // called if it ends without trouble
}

// An outcome is what became of an attempt.
type outcome struct {
	heap.Run
	live        []holding // at the end
	handles     int       // likewise
	madeHandles bool
	cpu         time.Duration
}

// roundTime returns the cost of one round, in a way that a busy machine does not
// affect. That is its CPU time or, for a test that mostly waits, the shortest
// time that it reported.
func (o outcome) roundTime(name string, rounds int) time.Duration {
	least := o.Elapsed
	for _, m := range regexp.MustCompile(`--- \w+: `+name+` \((.*)\)`).FindAllStringSubmatch(o.Output, -1) {
		if reported, err := time.ParseDuration(m[1]); err == nil {
			least = min(least, reported)
		}
	}
	return max(o.cpu/time.Duration(rounds), least, time.Millisecond)
}

func (o outcome) passed() bool { return o.Trouble == nil && o.ExitStatus == 0 }

func (o outcome) leftSomething() bool { return len(o.live) > 0 || o.handles > 0 }

// A holding is the live C blocks, or cgo.Handles, that one stack made.
type holding struct {
	heap.Site
	stack   heap.Stack
	handles bool
}

// poisonLimit keeps large buffers from costing more than the test does.
const poisonLimit = 64 << 10

func (t *test) run(ctx context.Context, a attempt) (o outcome, err error) {
	limit := time.Duration(a.rounds) * t.Timeout
	if a.nth > 0 && !a.trace {
		limit = 2*time.Second + time.Duration(a.rounds)*5*t.clean.Elapsed + a.patience
	}
	hooks := endExample
	if strings.HasPrefix(t.name, "Test") {
		hooks += "|" + roundTest
	} else if strings.HasPrefix(t.name, "Fuzz") {
		hooks += "|" + roundFuzz
	}
	cmd := exec.CommandContext(ctx, t.binary, "-test.v", fmt.Sprint("-test.short=", t.Short), fmt.Sprint("-test.count=", a.rounds),
		"-test.run="+t.pattern+"|^("+hooks+")$")
	err = t.inWorkDir(func(dir string) error {
		reportFile := dir + ".cgosweep.json"
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "LD_PRELOAD="+t.library, probe.ReportEnv+"="+reportFile, fmt.Sprint(probe.RoundsEnv, "=", a.rounds))
		if a.linger {
			cmd.Env = append(cmd.Env, probe.LingerEnv+"=1")
		}
		if a.trace {
			cmd.Env = append(cmd.Env, probe.TraceEnv+"=1")
		}
		return heap.Serve(cmd, t.symbols, func(server *heap.Server) (err error) {
			o.Run, err = server.Run(heap.Plan{Stack: a.stack, Nth: a.nth, PoisonLimit: poisonLimit}, limit)
			if err != nil || o.Trouble != nil {
				return err
			}
			for _, s := range server.Record.Live() {
				o.live = append(o.live, holding{Site: s, stack: server.Record.Stack(s.Index, t.symbols)})
			}
			if a.inspect != nil {
				a.inspect(server.Record)
			}
			return o.addHandles(reportFile, t.symbols)
		})
	})
	if err != nil {
		return o, fmt.Errorf("%s, %s: %w", t.ImportPath, t.name, err)
	}
	o.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() // the server's includes its workers'
	return o, nil
}

// addHandles reads what the worker's probe wrote.
func (o *outcome) addHandles(reportFile string, symbols *heap.Symbols) error {
	var report probe.Report
	data, err := os.ReadFile(reportFile)
	if err == nil {
		err = json.Unmarshal(data, &report)
	}
	o.handles, o.madeHandles = report.Live, report.Made > 0
	for _, origin := range report.Origins {
		frames := make([]heap.Frame, len(origin.Frames))
		for i, f := range origin.Frames {
			frames[i] = heap.Frame{Library: heap.GoCode, Function: f.Function, File: f.File, Line: f.Line}
		}
		id, count := hash(origin.Frames), int64(origin.Count)
		site := heap.Site{ID: id, Origin: id, Blocks: count, Roots: count}
		o.live = append(o.live, holding{site, heap.Stack{Go: symbols.UserFrames(frames)}, true})
	}
	return err
}
