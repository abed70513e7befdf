package clx

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/safehandle/safehandle/clx/internal/sched"
)

// A Trace records when each command ran. The zero value is empty and ready for
// use, and several contexts may share one.
//
// A command is in it once [Queue.Finish] or Close has returned, if not before. The
// commands of an adopted queue are left out, unless it was made for profiling.
//
// If a driver does not measure times, as Rusticl 22 does not, its commands add no
// time to the totals, and WriteTable and WriteJSON give [errors.ErrUnsupported].
type Trace struct {
	mu      sync.Mutex
	devices []string // of each context
	totals  map[string]*Total
	spans   []span // the first maxSpans
	untimed error  // why some commands have no times
}

type span struct {
	sched.Record
	context int
}

// maxSpans bounds the memory of a long run, at about 64 MiB.
const maxSpans = 1 << 20

// A Total sums up the launches of one kernel, or the transfers of one kind.
type Total struct {
	Name  string // the kernel's, or such as "write buffer"
	Count int
	Time  time.Duration // on the device
	Bytes int64         // 0 for a kernel
}

// Tracing records all the context's commands in t, with no change to the calls
// that make them.
//
// Without this option, the environment variable SAFEHANDLE_OPENCL_TRACE may name a
// file. Closing a context then writes the trace so far to that file, and its
// table to standard error.
func Tracing(t *Trace) ContextOption { return func(cfg *contextConfig) { cfg.trace = t } }

// recorder returns the function through which a new context adds to t.
func (t *Trace) recorder(d Device) func(sched.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.totals == nil {
		t.totals = map[string]*Total{}
	}
	context := len(t.devices)
	t.devices = append(t.devices, d.String())
	return func(r sched.Record) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if madeUp(r.Started, r.Ended) {
			r.Ended, t.untimed = r.Started, errNoTimes(d)
		}
		total := t.totals[r.Name]
		if total == nil {
			total = &Total{Name: r.Name}
			t.totals[r.Name] = total
		}
		total.Count, total.Time, total.Bytes = total.Count+1, total.Time+r.Ended-r.Started, total.Bytes+int64(r.Bytes)
		if len(t.spans) < maxSpans {
			t.spans = append(t.spans, span{r, context})
		}
	}
}

// Totals returns the time taken by each kernel and each kind of transfer, longest first.
func (t *Trace) Totals() (totals []Total) {
	t = orZero(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	for total := range maps.Values(t.totals) {
		totals = append(totals, *total)
	}
	slices.SortFunc(totals, func(a, b Total) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name)) })
	return totals
}

// checkTimes returns an error if the times of some commands are missing.
func (t *Trace) checkTimes() error {
	t = orZero(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	return wrap("write", "trace", t.untimed)
}

// WriteTable writes the [Trace.Totals] as text.
func (t *Trace) WriteTable(w io.Writer) error {
	if err := t.checkTimes(); err != nil {
		return err
	}
	totals, all := t.Totals(), time.Duration(0)
	for _, total := range totals {
		all += total.Time
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "command\tcount\ttime\tshare\teach\tMB/s")
	for _, total := range totals {
		rate := "-"
		if total.Bytes > 0 && total.Time > 0 {
			rate = fmt.Sprintf("%.0f", float64(total.Bytes)/1e6/total.Time.Seconds())
		}
		fmt.Fprintf(table, "%s\t%d\t%v\t%.1f%%\t%v\t%s\n", total.Name, total.Count, total.Time.Round(time.Microsecond),
			100*float64(total.Time)/float64(max(all, 1)), (total.Time / time.Duration(total.Count)).Round(100*time.Nanosecond), rate)
	}
	return wrap("write", "trace", table.Flush())
}

// A traceEvent is an entry of the Trace Event Format. Its times are in microseconds.
type traceEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Args     map[string]any `json:"args,omitempty"`
}

// WriteJSON writes a timeline that Perfetto and chrome://tracing open, with a row
// for each queue. It has the first million commands. Each context's time starts
// at its first command, since devices do not share a clock.
func (t *Trace) WriteJSON(w io.Writer) (err error) {
	if err := t.checkTimes(); err != nil {
		return err
	}
	t = orZero(t)
	t.mu.Lock()
	spans, devices := t.spans, t.devices // both only grow
	t.mu.Unlock()

	out, separator := bufio.NewWriter(w), ""
	encoder := json.NewEncoder(out)
	emit := func(e traceEvent) {
		fmt.Fprint(out, separator)
		separator, err = ",", cmp.Or(err, encoder.Encode(e))
	}
	fmt.Fprintln(out, `{"displayTimeUnit":"ns","traceEvents":[`)
	starts, rows := map[int]time.Duration{}, map[[2]int]int{}
	for _, s := range spans {
		start, seen := starts[s.context]
		if !seen {
			emit(traceEvent{Name: "process_name", Phase: "M", Process: s.context + 1, Args: map[string]any{"name": devices[s.context]}})
		}
		if !seen || s.Started < start {
			starts[s.context] = s.Started
		}
	}
	for _, s := range spans {
		row := [2]int{s.context, s.Lane}
		if rows[row] == 0 {
			rows[row] = len(devices) + len(rows) + 1 // viewers want it to differ from all processes and threads
			name := map[string]any{"name": fmt.Sprint("queue ", s.Lane)}
			emit(traceEvent{Name: "thread_name", Phase: "M", Process: s.context + 1, Thread: rows[row], Args: name})
		}
		e := traceEvent{s.Name, "X", s.context + 1, rows[row], float64(s.Started-starts[s.context]) / 1e3, float64(s.Ended-s.Started) / 1e3, nil}
		if s.Bytes > 0 {
			e.Args = map[string]any{"bytes": s.Bytes}
		}
		emit(e)
	}
	fmt.Fprintln(out, "]}")
	return wrap("write", "trace", cmp.Or(err, out.Flush()))
}

// environment is the trace of the contexts that SAFEHANDLE_OPENCL_TRACE applies to.
var environment struct {
	Trace
	writing sync.Mutex
}

// traceFor returns the trace of a new context, or nil, and what to do when it is closed.
func traceFor(chosen *Trace) (t *Trace, end func() error) {
	name := os.Getenv("SAFEHANDLE_OPENCL_TRACE")
	if chosen != nil || name == "" {
		return chosen, func() error { return nil }
	}
	return &environment.Trace, func() error {
		environment.writing.Lock()
		defer environment.writing.Unlock()
		f, err := os.Create(name)
		if err != nil {
			return err
		}
		return cmp.Or(environment.WriteJSON(f), f.Close(), environment.WriteTable(os.Stderr))
	}
}
