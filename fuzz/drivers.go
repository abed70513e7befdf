package fuzz

import (
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// Test runs sequences drawn by rapid. Its flags and variables apply, such as
// RAPID_CHECKS for the number of sequences and RAPID_SEED.
func (m Machine[S]) Test(t rapid.TB) {
	t.Helper()
	c := m.start(t)
	if c == nil {
		return
	}
	var failed program
	var cause error
	defer func() { // rapid ends a failed test with FailNow
		if t.Helper(); cause != nil {
			t.Error(c.explain(failed, cause).withReplay(t.Name()))
		}
	}()
	inputs := c.inputs()
	rapid.Check(t, func(t *rapid.T) {
		p, _ := parse(inputs.Draw(t, "input"), c.opcodes)
		if err := c.fails(p); err != nil {
			failed, cause = p, err
			t.Fatal("the sequence failed; see below") // rapid needs the same text each time
		}
	})
}

// Fuzz makes f a target for go test -fuzz, with seeds that use every operation.
// Inputs in testdata/fuzz are added as usual.
func (m Machine[S]) Fuzz(f *testing.F) {
	f.Helper()
	c := m.start(f)
	if c == nil {
		f.Skip("replayed one sequence, which passed")
	}
	for _, p := range c.seeds() {
		f.Add(p.bytes())
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		p, err := parse(input, c.opcodes)
		if err != nil {
			t.Skip(err)
		}
		if failure := c.run(p); failure != nil {
			t.Fatal(failure.withReplay(f.Name()))
		}
	})
}

// start returns nil if it has replayed a sequence, and so nothing is left to do.
func (m Machine[S]) start(t rapid.TB) *compiled[S] {
	t.Helper()
	if err := refuseParallel(t); err != nil {
		t.Fatal(err)
	}
	c, err := m.compile()
	if err != nil {
		t.Fatal(err)
	}
	ran, err := c.replayed(t.Name())
	if err != nil {
		t.Fatal(err)
	}
	if ran {
		return nil
	}
	return c
}

// selectors has each of the user's operations several times, then the engine's.
func (m *compiled[S]) selectors() (all []byte) {
	for len(all) < 16 {
		for _, op := range m.Ops {
			all = append(all, op.code-1)
		}
	}
	engine := []byte{selClose, selFailOnce, selClose, selFailOnce, selCloseElsewhere, selFailOnward, selHeal}
	for range len(all) / 16 {
		all = append(all, engine...)
	}
	return append(all, selForget, selCollect)
}

func (m *compiled[S]) inputs() *rapid.Generator[[]byte] {
	selectors := m.selectors()
	// rapid favours low values, which would starve the operations that come
	// last, so the index is scattered by a prime.
	selector := rapid.Map(rapid.Uint16(), func(i uint16) byte { return selectors[int(i)*7919%len(selectors)] })
	steps := rapid.Custom(func(t *rapid.T) step {
		return step{selector.Draw(t, "selector"), atLeastSome(t, rapid.Byte(), maxArgs/2, maxArgs)}
	})
	return rapid.Custom(func(t *rapid.T) []byte {
		return program{m.opcodes, atLeastSome(t, steps, maxSteps/2, maxSteps)}.bytes()
	})
}

// atLeastSome draws a slice that is usually longer than rapid's five elements,
// but can still shrink to nothing.
func atLeastSome[E any](t *rapid.T, elem *rapid.Generator[E], some, most int) []E {
	least := rapid.IntRange(0, some).Draw(t, "least")
	return rapid.SliceOfN(elem, least, most).Draw(t, "elements")
}

// seeds returns short random programs, each of which ends with one selector.
func (m *compiled[S]) seeds() (seeds []program) {
	random := rand.New(rand.NewPCG(1, 1))
	selectors := m.selectors()
	for _, last := range selectors {
		p := program{opcodes: m.opcodes}
		for i := range 8 {
			s := step{selector: selectors[random.IntN(len(selectors)-2)], args: make([]byte, 8)}
			switch i {
			case 0:
				s.selector = selectors[0] // most machines start with what makes a root
			case 7:
				s.selector = last
			}
			for j := range s.args {
				s.args[j] = byte(random.IntN(8))
			}
			p.steps = append(p.steps, s)
		}
		seeds = append(seeds, p)
	}
	return seeds
}
