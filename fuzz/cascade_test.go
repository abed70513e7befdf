package fuzz_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
)

// nextLine returns the position that a finding about the caller's next line starts with.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d: ", file[strings.LastIndex(file, "/")+1:], line+1)
}

// wantFinding checks the two ends of a message.
func wantFinding(t *testing.T, err error, line, replay string) {
	t.Helper()
	lines := strings.Split(fmt.Sprint(err), "\n")
	if !strings.HasPrefix(lines[0], line) || !strings.HasPrefix(lines[len(lines)-1], "replay: "+replay) {
		t.Fatalf("want a message from %q to a replay with %q, got:\n%v", line, replay, err)
	}
}

func TestSweepFindsAChildThatOnlyItsParentCloses(t *testing.T) {
	whole(t)
	var line string
	twoBuffers := func(context handle.Handle) error {
		line = nextLine()
		a, err := open(handle.Parent(context))
		if err != nil {
			return err
		}
		b, err := open(handle.Parent(context))
		if err != nil {
			return err
		}
		return errors.Join(a.Close(), b.Close())
	}
	scenario := func() error {
		context, err := open()
		if err != nil {
			return err
		}
		defer context.Close()
		return twoBuffers(context)
	}
	report, err := fuzz.RunSweep(scenario)
	if wantFinding(t, err, line, "SAFEHANDLE_FAULT='handle.New#3'"); report.Leaks != 1 {
		t.Errorf("%v", report)
	}
	fuzz.Sweep(t, scenario, fuzz.AllowCascade())
}

func TestOnlyItsOwnCloseOrDetachSavesAChild(t *testing.T) {
	type owned = *handle.Owned[int]
	for name, c := range map[string]struct {
		end   func(parent, child, grandchild owned)
		leaks int
	}{
		"in order":         {func(p, c, g owned) { _, _, _ = g.Close(), c.Close(), p.Close() }, 0},
		"after the parent": {func(p, c, g owned) { _, _, _ = p.Close(), c.Close(), g.Close() }, 0},
		"detached late":    {func(p, c, g owned) { _, _ = p.Close(), c.Close(); _, _ = g.Detach() }, 0},
		"while borrowed":   {func(p, c, g owned) { _ = g.Use(func(int) error { return errors.Join(p.Close(), c.Close()) }) }, 1},
		"parent twice":     {func(p, _, _ owned) { _, _ = p.Close(), p.Close() }, 2},
		"only waited for":  {func(p, c, g owned) { _, _, _ = p.Close(), c.Wait(t.Context()), g.Close() }, 1},
		"all at once": {func(p, c, g owned) {
			var wg sync.WaitGroup
			for _, h := range []owned{p, c, g} {
				wg.Go(func() { _ = h.Close() })
			}
			wg.Wait()
		}, 0},
	} {
		for range 100 {
			strict, lenient := fuzz.Watch(), fuzz.Watch(fuzz.AllowCascade())
			parent := handle.Own(1, nop)
			child, _ := handle.Adopt(2, nop, handle.Parent(parent))
			grandchild, _ := handle.Adopt(3, nop, handle.Parent(child))
			c.end(parent, child, grandchild)
			if err := lenient(); err != nil {
				t.Fatalf("%s, with AllowCascade: %v", name, err)
			}
			if err := strict(); strings.Count(fmt.Sprint(err), "leak:") != c.leaks {
				t.Fatalf("%s: want %d leaks, got: %v", name, c.leaks, err)
			}
		}
	}
}

func TestNoLeaksLeadsWithTheLineAndEndsWithAReplay(t *testing.T) {
	r := &recorder{TB: t}
	fuzz.NoLeaks(r)
	parent := handle.Own(1, nop)
	line := nextLine()
	_, _ = handle.Adopt(2, nop, handle.Parent(parent))
	_ = parent.Close()
	r.cleanup()
	wantFinding(t, r.err, line, "go test -run '^"+t.Name()+"$'")
}

func TestMachineFindsAChildThatNoStepPooled(t *testing.T) {
	var line string
	m := pinnedMachine()
	m.Ops[1] = fuzz.Op(2, "child", func(_ *fuzz.Pool, parent ref) (fuzz.None, error) {
		line = nextLine()
		_, err := handle.Adopt(2, nop, handle.Parent(parent.Value))
		return fuzz.None{}, err
	}, nil)
	m.Ops[2] = fuzz.Op(3, "pooled child", func(p *fuzz.Pool, parent ref) (fuzz.None, error) {
		h, err := open(handle.Parent(parent.Value))
		p.Add(h, parent.Item)
		return fuzz.None{}, err
	}, nil)
	const root, child, pooled, closeIt, forget = 0, 1, 2, 200, 246
	outer := fuzz.Watch() // nor may it blame the test for what the Machine forgets
	err := m.Run(append(stamp(3), root, 0, pooled, 0, pooled, 0, closeIt, 1, 2, forget, 0))
	if err = errors.Join(err, outer()); err != nil {
		t.Errorf("pooled children, with their parent closed first: %v", err)
	}
	// Forgetting one value on purpose does not excuse what later steps lose.
	input := append(stamp(3), root, 0, forget, 0, root, 0, child, 0)
	if f, ok := errors.AsType[*fuzz.Failure](m.Run(input)); !ok || len(f.Steps) != 2 || !strings.HasPrefix(f.Error(), line) {
		t.Errorf("want two steps and %s, got: %v", line, f)
	}
	m.Options = []fuzz.Option{fuzz.AllowCascade()}
	if err := m.Run(input); err != nil {
		t.Errorf("with AllowCascade: %v", err)
	}
}
