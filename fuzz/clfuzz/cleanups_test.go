package clfuzz_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/internal/cltest"
)

// Each of these scenarios needs a clean-up that the others never reach. See make mutants.
func init() {
	add := func(name string, scenario func(*run)) {
		s := scenarios[0]
		s.name, s.run = name, scenario
		scenarios = append(scenarios, s)
	}
	add("one kernel with two ranges on two queues", func(r *run) {
		q, other, x, y, zeros := r.queue(), r.queue(), r.buffer(1, 2), r.buffer(3), r.buffer(0, 0)
		try(q.Run(r.k, clx.Global(2), x, zeros, 2))
		try(other.Run(r.k, clx.Global(1), y, zeros, 2))
		expect(q, x, 2, 4)
		expect(other, y, 6)
	})
	add("compiled unit", func(r *run) { own(r, get(r.c.Compile(source))) })
	add("type with no size", func(r *run) {
		own(r, get(own(r, get(r.c.Build("struct S; kernel void k(global struct S *s) {}"))).Kernel("k")))
	})
	add("wait given up behind a user event", func(r *run) {
		q, b, gate := r.queue(), r.buffer(1), own(r, get(r.c.NewUserEvent()))
		own(r, get(b.FillAsync(q.After(gate.Event), 0, 1, 7)))
		ctx, cancel := context.WithCancel(background)
		cancel()
		if err := q.Wait(ctx); !errors.Is(err, context.Canceled) {
			try(err)
			panic("Wait returned while a command was held")
		}
		try(gate.Complete())
		expect(q, b, 7)
	})
}

// A queue makes its caller wait once it has 32,768 commands, which are too many to sweep.
func TestFullQueueLeaksNothing(t *testing.T) {
	fuzz.NoLeaks(t, cltest.Ledger())
	check(t, (&run{c: open(t)}).do(func(r *run) {
		if simulated(r.c) {
			t.Skip("too slow on a simulator")
		}
		q, from, to := r.queue(), r.buffer(7), r.buffer(0)
		for range 33_000 {
			try(to.Copy(q, from))
		}
		expect(q, to, 7)
	}))
}

func TestContextLeaksNothingOnDisk(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // or a finalizer would close the files
	cache, trace := t.TempDir(), filepath.Join(t.TempDir(), "trace.json")
	t.Setenv("SAFEHANDLE_OPENCL_TRACE", trace)
	build := func() (entry string) {
		c := must(clx.Open(clx.ProgramCache(cache)))
		check(t, errors.Join(must(c.Build(source)).Close(), c.Close()))
		entries := must(os.ReadDir(cache))
		if len(entries) != 1 {
			t.Fatalf("the cache holds %v", entries)
		}
		return filepath.Join(cache, entries[0].Name())
	}
	entry := build()
	for _, fd := range must(os.ReadDir("/dev/fd")) {
		file, _ := os.Stat("/dev/fd/" + fd.Name()) // one was that of the listing
		for _, name := range []string{entry, trace} {
			if os.SameFile(file, must(os.Stat(name))) {
				t.Errorf("%s is still open", name)
			}
		}
	}
	check(t, errors.Join(os.Remove(entry), os.Mkdir(entry, 0o700))) // so that it cannot be saved
	build()
}
