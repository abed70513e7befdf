package fuzz

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/safehandle/safehandle/internal/replay"
)

// A Machine runs random sequences of operations on a state S, which is usually
// a pointer to a struct with the [Pool] and a plain Go model.
//
// Between the operations in Ops the engine mixes its own, on the values in the
// pool: close, close from another goroutine, forget, collect garbage, fail a
// point once, and fail from there on. So every close order, closing twice and
// use after close need no code. A sequence fails on an error from a check, a
// panic, a swallowed fault, or a leak as in [NoLeaks].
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
// the sequence fails, the error is a *[Failure].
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
	ops     [maxOpcode + 1]func(*interpreter[S], []byte) error
	ran     [maxOpcode + 1]bool
	opcodes byte // the highest
}

func (m Machine[S]) compile() (*compiled[S], error) {
	if m.New == nil || len(m.Ops) == 0 {
		return nil, errors.New("fuzz: a Machine needs New and at least one operation")
	}
	c := &compiled[S]{Machine: m, config: configure(m.Options)}
	for _, op := range m.Ops {
		if op.code == 0 || op.code > maxOpcode || c.ops[op.code] != nil {
			return nil, fmt.Errorf("fuzz: operation %q has code %d; each needs its own, from 1 to %d", op.name, op.code, maxOpcode)
		}
		c.ops[op.code], c.opcodes = op.run, max(c.opcodes, op.code)
	}
	return c, nil
}

func (m *compiled[S]) fails(p program) error {
	_, err := m.interpret(p, false)
	if tentative(err) {
		_, err = m.interpret(p, false)
	}
	return err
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
	small := shrink(p, func(p program) bool { return m.fails(p) != nil })
	if steps, err := m.interpret(small, true); err != nil {
		return &Failure{steps, small.bytes(), err}
	}
	steps, _ := m.interpret(p, true)
	return &Failure{steps, p.bytes(), fmt.Errorf("%w\n(it does not fail every time, so it was not shrunk)", cause)}
}

func (f *Failure) withReplay(test string) string {
	return fmt.Sprintf("%v\nreplay: %s", f, replay.Command(sequenceEnv, hex.EncodeToString(f.Input), test))
}

// replayed runs the sequence that the environment names, if there is one.
func (m *compiled[S]) replayed(test string) (ran bool, err error) {
	text := os.Getenv(sequenceEnv)
	if text == "" {
		return false, nil
	}
	input, err := hex.DecodeString(text)
	var p program
	if err == nil {
		p, err = parse(input, m.opcodes)
	}
	if err != nil {
		return true, fmt.Errorf("fuzz: %s: %w", sequenceEnv, err)
	}
	if steps, err := m.interpret(p, true); err != nil {
		return true, errors.New((&Failure{steps, input, err}).withReplay(test))
	}
	return true, nil
}
