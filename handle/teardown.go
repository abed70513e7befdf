package handle

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanicked matches the error that Wait and the reporter get for a release
// that did not return.
var ErrPanicked = errors.New("handle: release panicked")

var errInterrupted = fmt.Errorf("%w or called runtime.Goexit", ErrPanicked)

// A teardown drops references, and releases each closed handle whose last
// reference it drops. It keeps its own stack, so that a graph of any depth fits.
type teardown struct {
	refs       []*state
	unattended bool   // no caller wants the errors, so report them
	catch      bool   // turn panics into errors
	failed     []Leak // the errors for the caller
}

func (t *teardown) err() error {
	if len(t.failed) == 0 {
		return nil
	}
	errs := make([]error, len(t.failed))
	for i, l := range t.failed {
		errs[i] = l.Err
	}
	return join(errs)
}

// unborrow ends a borrow. The last borrower of a closed handle releases it.
func (s *state) unborrow() {
	if s.drop() {
		t := teardown{unattended: true}
		t.run(s)
	}
}

// drop gives back a reference on s. If it is the last, the release is left to run.
func (t *teardown) drop(s *state) {
	if s.drop() {
		s.word.Add(1) // closed with no references, so nobody else touches the count
		t.refs = append(t.refs, s)
	}
}

// run releases due, if it is not nil, and then drops t.refs.
func (t *teardown) run(due *state) {
	var err error
	defer func() {
		if due != nil {
			t.resume(due, err)
		}
	}()
	for due != nil || len(t.refs) > 0 {
		if due != nil {
			err = errInterrupted
			err = t.release(due)
			t.account(due, err)
			t.finish(due, err)
			due = nil
		} else if s := pop(&t.refs); s.drop() {
			due = s
		}
	}
}

// resume finishes the teardown after the release of s, or the reporter, has
// panicked or called Goexit. It does not recover, so the panic continues with its
// original stack. No caller will get a result, so errors and further panics go to
// the reporter.
func (t *teardown) resume(s *state, err error) {
	if errors.Is(err, errInterrupted) && t.catch {
		t.failed = append(t.failed, s.outcome(err))
	}
	t.finish(s, err)
	t.catch, t.unattended = true, true
	t.run(nil)
	for len(t.failed) > 0 {
		report(pop(&t.failed))
	}
}

func (t *teardown) release(s *state) (err error) {
	if t.catch || s.forgotten {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("%w: %v\n%s", ErrPanicked, p, debug.Stack())
			}
		}()
	}
	return s.payload.free()
}

// account hands the outcome of a release to the reporter or keeps it for the
// caller. It comes before finish, so that a handle is always either live or
// reported.
func (t *teardown) account(s *state, err error) {
	switch {
	case s.forgotten, err != nil && t.unattended:
		report(s.outcome(err))
	case err != nil:
		t.failed = append(t.failed, s.outcome(err))
	}
}

func (s *state) outcome(err error) Leak {
	l := s.leak()
	l.Forgotten, l.Err = s.forgotten, err
	return l
}

func (t *teardown) finish(s *state, err error) {
	s.finish(err)
	if s.closer != nil {
		s.closer = nil
		s.takeBackGuard()
	}
	t.dropParents(s)
}

func (t *teardown) dropParents(s *state) {
	for i := range s.parents {
		t.drop(s.parents[i].parent)
		s.parents[i] = edge{}
	}
	s.parents, s.inline = s.parents[:0], [1]edge{}
}
