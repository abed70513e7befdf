package clx_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/safehandle/safehandle/clx"
)

type traceEvent struct {
	Name, Ph string
	Pid, Tid int
	Ts, Dur  float64
}

func commandsIn(t *testing.T, trace []byte) (commands []traceEvent) {
	var file struct{ TraceEvents []traceEvent }
	check(t, json.Unmarshal(trace, &file))
	for _, e := range file.TraceEvents {
		if e.Ph == "X" {
			commands = append(commands, e)
		}
	}
	return commands
}

func TestTraceHasEveryCommand(t *testing.T) {
	var trace clx.Trace
	began := time.Now()
	c, q := open(t, clx.Tracing(&trace))
	k, b, gate := kernel(c, "axpy"), must(clx.NewBuffer[float32](c, 256)), must(c.NewUserEvent())
	spun, err := slow(c, must(c.NewQueue())).Profile()
	if keepsTimes(c) {
		check(t, err)
	}
	check(t, b.Write(q, make([]float32, 256)))
	for range 100 {
		check(t, q.After(gate.Event).Run(k, clx.Global(256), 1, b, b, 256))
	}
	check(t, errors.Join(gate.Complete(), b.FillAt(q, 0, 8, 1), b.ReadAt(q, 0, make([]float32, 4)), q.Finish()))

	got := map[string][2]int64{}
	for _, total := range trace.Totals() {
		got[total.Name] = [2]int64{int64(total.Count), total.Bytes}
		if total.Time < 0 || total.Time > time.Since(began) || total.Name == "spin" && total.Time != spun.Duration() {
			t.Errorf("%+v, and spin's event has %v", total, spun.Duration())
		}
	}
	want := map[string][2]int64{"spin": {1}, "axpy": {100}, "write buffer": {1, 1024}, "fill buffer": {1, 32}, "read buffer": {1, 16}}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	var table, timeline bytes.Buffer
	if !keepsTimes(c) {
		wantErr(t, trace.WriteTable(&table), errors.ErrUnsupported)
		wantErr(t, trace.WriteJSON(&timeline), errors.ErrUnsupported)
		return
	}
	check(t, errors.Join(trace.WriteTable(&table), trace.WriteJSON(&timeline)))
	if rows := strings.Split(strings.TrimSpace(table.String()), "\n"); len(rows) != 1+len(want) || !strings.HasPrefix(rows[1], trace.Totals()[0].Name) {
		t.Errorf("got\n%s", &table)
	}
	commands := commandsIn(t, timeline.Bytes())
	if len(commands) != 104 || commands[0].Tid == commands[1].Tid || commands[0].Dur != float64(spun.Duration())/1e3 {
		t.Errorf("%d commands, from %+v", len(commands), commands[:2])
	}
}

func TestTraceNeedsOnlyAnEnvironmentVariable(t *testing.T) {
	if !inChild(t) {
		return
	}
	c, _ := open(t)
	name := filepath.Join(t.TempDir(), "trace.json")
	t.Setenv("SAFEHANDLE_OPENCL_TRACE", name)
	if !keepsTimes(c) {
		traced := must(clx.Open())
		check(t, must(clx.NewBuffer[byte](traced, 1)).Fill(must(traced.NewQueue()), 1))
		wantErr(t, traced.Close(), errors.ErrUnsupported, "does not time")
		return
	}
	must(axpy(2, []float32{1}, []float32{1}))
	must(axpy(2, []float32{1}, []float32{1}))
	if got := commandsIn(t, must(os.ReadFile(name))); len(got) != 4 || got[0].Name != "axpy" || got[0].Pid == got[3].Pid {
		t.Errorf("got %+v", got)
	}
	t.Setenv("SAFEHANDLE_OPENCL_TRACE", filepath.Join(name, "x"))
	wantErr(t, must(clx.Open()).Close(), nil, "trace.json")
}
