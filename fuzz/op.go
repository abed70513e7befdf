package fuzz

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/safehandle/safehandle/handle"
)

// ErrSkip is returned by an action that does not apply in the current state,
// and has done nothing. Its check does not run.
var ErrSkip = errors.New("fuzz: step does not apply")

// An Operation is one thing that a sequence can do to a state S. See [Op].
type Operation[S any] struct {
	code byte
	name string
	line string // where it was declared
	run  func(*interpreter[S], []byte) error
}

// Op describes an operation.
//
// Saved inputs refer to the operation by its code, from 1 to 200. They keep their
// meaning as long as each new operation gets a code above all the others, and the
// argument type of an old one stays as it is.
//
// The arguments A are filled from the input by gofuzz. A is usually a struct,
// whose exported fields may be numbers, strings, slices, maps, structs, a [Ref]
// to something made earlier, or a type with its own gofuzz Fuzz method.
//
// action calls the code under test, and faults are injected only there. check
// then compares the result with the model, and updates the model. A nil check
// is [Result.Verify].
func Op[S, A, R any](code byte, name string, action func(S, A) (R, error), check func(S, A, Result[R]) error) Operation[S] {
	_, file, line, _ := runtime.Caller(1)
	return Operation[S]{code, name, frame{file: file, line: line}.position(), func(in *interpreter[S], bytes []byte) error {
		var args A
		if filled, err := theFiller.fill(&args, bytes); err != nil {
			return fmt.Errorf("gofuzz cannot fill the arguments of %s: %w", name, err)
		} else if !filled {
			return nil
		}
		r := Result[R]{Closed: theFiller.closed}
		if in.listing {
			in.list("%s(%s)", name, formatArgs(args))
		}
		o := in.act(func() (err error) {
			r.Value, err = action(in.state, args)
			return err
		})
		if errors.Is(o.err, ErrSkip) {
			in.unlist()
			return nil
		}
		in.machine.ran[code] = true
		if err := in.swallowed(o, false); err != nil {
			return err
		}
		r.Err, r.Faulted = o.err, len(o.failed) > 0
		if check == nil {
			return r.Verify()
		}
		return check(in.state, args, r)
	}}
}

// None is the arguments or the result of an operation that has none.
type None struct{}

// A Result is what an action returned, and under what conditions.
type Result[R any] struct {
	Value   R
	Err     error
	Faulted bool // a fault was injected during the action
	Closed  bool // a Ref among the arguments was closed beforehand
}

// Verify makes the checks that need no model. An action on a closed value must
// fail with [handle.ErrClosed]. An action with an injected fault may fail. Any
// other action must succeed.
func (r Result[R]) Verify() error {
	switch {
	case r.Closed && r.Err == nil:
		return errors.New("use after close succeeded")
	case r.Faulted:
		return nil
	case r.Closed && !errors.Is(r.Err, handle.ErrClosed):
		return fmt.Errorf("use after close: want handle.ErrClosed, got: %w", r.Err)
	case !r.Closed && r.Err != nil:
		return fmt.Errorf("unexpected error: %w", r.Err)
	}
	return nil
}
