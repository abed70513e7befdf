package fuzz

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"pgregory.net/rapid"

	"github.com/safehandle/safehandle/internal/replay"
)

// A Machine runs random sequences of operations on a state S, which is usually
// a pointer to a struct with the [Pool] and a plain Go model.
//
// Between your operations the Machine runs steps of its own. It closes a value in
// the pool, sometimes from another goroutine, or drops one without closing it. It
// collects garbage. It makes one fault point fail, or all from that one on. So
// you need write no code to test close orders, closing twice or use after close.
//
// A sequence fails if a check returns an error, if an action returns nil although
// a fault was injected, or on a panic, a crash, a hang or a leak as in [NoLeaks].
type Machine[S any] struct {
	// New makes the state for one sequence.
	New func(*Pool) (S, error)

	// Ops are made by Op.
	Ops []Operation[S]

	// Check, if set, compares the state with its model after every step.
	Check func(S) error

	// End, if set, runs once the pool has been closed, even after a failure.
	End func(S) error

	Options []Option
}

// A Failure is a sequence that failed, shrunk.
type Failure struct {
	Steps []string // the program, as people read it
	Input []byte   // the program, as Machine.Run reads it
	Err   error
}

func (f *Failure) Unwrap() error { return f.Err }

func (f *Failure) Error() string {
	var b strings.Builder
	b.WriteString(leadingLine(f.Err) + "fuzz: this sequence fails:\n")
	for i, s := range f.Steps {
		fmt.Fprintf(&b, "%4d. %s\n", i+1, s)
	}
	b.WriteString(f.Err.Error())
	return b.String()
}

// Run runs the sequence in input; see [FormatVersion]. Any bytes will do. If
// the sequence fails, the error is a *[Failure]. It runs as with [InProcess].
func (m Machine[S]) Run(input []byte) error {
	c, err := m.compile()
	if err != nil {
		return err
	}
	p, _ := parse(input, c.opcodes) // an input for another machine is an empty program
	if f := c.run(p); f != nil {
		return f
	}
	return nil
}

// Describe runs the sequence in input without shrinking it, and returns the
// steps that it took.
func (m Machine[S]) Describe(input []byte) ([]string, error) {
	c, err := m.compile()
	if err != nil {
		return nil, err
	}
	p, err := parse(input, c.opcodes)
	if err != nil {
		return nil, fmt.Errorf("fuzz: %w", err)
	}
	return c.interpret(p, true)
}

type compiled[S any] struct {
	Machine[S]
	config  *config
	ops     [maxOpcode + 1]Operation[S]
	ran     [maxOpcode + 1]bool
	opcodes byte   // the highest
	line    string // where New is declared

	scout   *scout         // nil if sequences run only in this process
	observe func(progress) // set in a scout
}

func (m Machine[S]) compile() (*compiled[S], error) {
	if m.New == nil || len(m.Ops) == 0 {
		return nil, errors.New("fuzz: a Machine needs New and at least one operation")
	}
	c := &compiled[S]{Machine: m, config: configure(m.Options), line: definedAt(m.New)}
	for _, op := range m.Ops {
		if op.code == 0 || op.code > maxOpcode || c.ops[op.code].run != nil {
			return nil, fmt.Errorf("fuzz: operation %q has code %d; each needs its own, from 1 to %d", op.name, op.code, maxOpcode)
		}
		c.ops[op.code], c.opcodes = op, max(c.opcodes, op.code)
	}
	return c, nil
}

// start returns nil if nothing is left to do, as after a replay.
func (m Machine[S]) start(t rapid.TB) *compiled[S] {
	t.Helper()
	if err := refuseParallel(t); err != nil {
		t.Fatal(err)
	}
	c, err := m.compile()
	if err != nil {
		t.Fatal(err)
	}
	switch seat := takeSeat(t); {
	case seat == ownSeat:
		serve(func(p program, listing bool, observe func(progress)) {
			c.observe = observe
			_, _ = c.interpret(p, listing) // the test's own process judges
		})
		t.SkipNow()
	case ownSeat != "":
		return nil // on the way to another Machine
	case !c.config.inProcess && !tracing:
		c.scout = &scout{test: t.Name(), seat: seat, limit: c.config.stepTimeout}
	}
	if text := os.Getenv(sequenceEnv); text != "" {
		c.replay(t, text)
		return nil
	}
	return c
}

func (m *compiled[S]) dismissScout(t rapid.TB) {
	t.Helper()
	if err := m.scout.dismiss(); err != nil {
		t.Logf("fuzz: a crash or hang in C could not have been shrunk: %v", err)
	}
}

// try runs p in the scout and, if that survives, in this process.
func (m *compiled[S]) try(p program, listing bool) ([]string, error) {
	if steps, death := m.scout.try(p, listing); death != nil {
		return steps, death
	}
	steps, err := m.interpret(p, listing)
	if tentative(err) {
		return m.interpret(p, listing)
	}
	return steps, err
}

func (m *compiled[S]) fails(p program) error {
	_, err := m.try(p, false)
	return err
}

// shrink returns a smaller program that still fails. If p killed the scout, the
// smaller programs run only in scouts: they might damage this process's memory
// without killing a scout first.
func (m *compiled[S]) shrink(p program, cause error) program {
	if !errors.Is(cause, errDied) {
		return shrink(p, func(p program) bool { return m.fails(p) != nil })
	}
	hung := errors.Is(cause, errHung)
	if hung {
		defer m.scout.hurry()()
	}
	return shrink(p, func(p program) bool {
		_, death := m.scout.try(p, false)
		return death != nil && errors.Is(death, errHung) == hung
	})
}

// run returns nil if p passes.
func (m *compiled[S]) run(p program) *Failure {
	if err := m.fails(p); err != nil {
		return m.explain(p, err)
	}
	return nil
}

// explain shrinks p, which failed with cause.
func (m *compiled[S]) explain(p program, cause error) *Failure {
	small := m.shrink(p, cause)
	if steps, err := m.try(small, true); err != nil {
		return &Failure{steps, small.bytes(), err}
	}
	steps, err := m.try(p, true)
	cause = cmp.Or(err, cause)
	return &Failure{steps, p.bytes(), fmt.Errorf("%w\n(it does not fail every time, so it was not shrunk)", cause)}
}

func (f *Failure) withReplay(test string) string {
	return fmt.Sprintf("%v\nreplay: %s", f, replay.Command(sequenceEnv, hex.EncodeToString(f.Input), test))
}

// replay runs the one sequence that text gives in hex.
func (m *compiled[S]) replay(t rapid.TB, text string) {
	t.Helper()
	defer m.dismissScout(t)
	input, err := hex.DecodeString(text)
	var p program
	if err == nil {
		p, err = parse(input, m.opcodes)
	}
	if err != nil {
		failUnlessReplayed(t, fmt.Errorf("fuzz: %s: %w", sequenceEnv, err))
		return
	}
	replayed.Store(t.Name())
	if steps, err := m.try(p, true); err != nil {
		t.Fatal((&Failure{steps, input, err}).withReplay(t.Name()))
	}
}
