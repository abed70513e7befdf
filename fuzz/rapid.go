package fuzz

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Test runs sequences drawn by rapid. Its flags and variables apply, such as
// RAPID_CHECKS for the number of sequences and RAPID_SEED. An operation that
// can never run fails the test.
//
// So that a crash or a hang in C can be shrunk too, each sequence first runs in a
// second process, which repeats the test up to this call. See [InProcess].
func (m Machine[S]) Test(t rapid.TB) {
	t.Helper()
	c := m.start(t)
	if c == nil {
		return
	}
	defer c.dismissScout(t)
	var failed program
	var cause error
	defer func() { // rapid ends a failed test with FailNow
		if cause != nil {
			failWith(t, c.explain(failed, cause).withReplay(t.Name()))
		}
	}()
	var failedSeeds stepSeeds
	var shrinkUntil time.Time
	selectors := c.selectors()
	rapid.Check(t, func(t *rapid.T) {
		// Left alone, rapid makes slices of about five elements.
		least := rapid.IntRange(0, maxSteps/2).Draw(t, "least")
		// One number for each step keeps rapid's shrinking short.
		seeds := rapid.Map(rapid.SliceOfN(rapid.Uint64(), least, maxSteps), asSeeds).Draw(t, "steps")

		// rapid insists that the last failure repeats, with the same text.
		if cause == nil || !slices.Equal(seeds, failedSeeds) {
			if cause != nil && time.Now().After(shrinkUntil) {
				return
			}
			p := program{opcodes: c.opcodes}
			for _, seed := range seeds {
				p.steps = append(p.steps, randomStep(rand.New(rand.NewPCG(seed, 0)), selectors, maxArgs))
			}
			err := c.fails(p)
			if err == nil {
				return
			}
			if errors.Is(err, errDied) {
				shrinkUntil = time.Time{} // each try would cost a process
			} else if cause == nil {
				shrinkUntil = time.Now().Add(rapidShrinkTime)
			}
			failed, failedSeeds, cause = p, seeds, err
		}
		t.Fatal("the sequence failed; see below")
	})
	if failed, cause = c.reachAll(); cause == nil {
		for _, op := range c.idle() {
			t.Errorf("fuzz: operation %s never ran; does any step add a value of the type that its Ref picks?", op.name)
		}
	}
}

// stepSeeds has a number for each step. rapid logs what it draws, and the numbers
// themselves would tell the reader nothing.
type stepSeeds []uint64

func asSeeds(numbers []uint64) stepSeeds { return numbers }

func (s stepSeeds) GoString() string { return strconv.Itoa(len(s)) }

// failWith fails the test with a message that starts with its own Go line. t.Error
// would put its caller's line first, which during a FailNow is in Go's runtime.
func failWith(t rapid.TB, message string) {
	if plain, ok := t.(*testing.T); ok {
		fmt.Fprintln(plain.Output(), message)
		t.Fail()
		return
	}
	t.Error(message)
}

// idle returns the operations whose every step so far was skipped.
func (m *compiled[S]) idle() []Operation[S] {
	return slices.DeleteFunc(slices.Clone(m.Ops), func(op Operation[S]) bool { return m.ran[op.code] })
}

// reachAll runs long sequences until each operation has run, to tell one that
// was unlucky from one that cannot run.
func (m *compiled[S]) reachAll() (program, error) {
	random, selectors := rand.New(rand.NewPCG(1, 1)), m.selectors()
	for tries := 0; tries < 300 && len(m.idle()) > 0; tries++ {
		p := m.randomProgram(random, selectors, maxSteps, maxArgs)
		if err := m.fails(p); err != nil {
			return p, err
		}
	}
	return program{}, nil
}

// rapidShrinkTime is how long rapid shrinks before our own shrinker takes over.
const rapidShrinkTime = 500 * time.Millisecond
