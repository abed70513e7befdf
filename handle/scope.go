package handle

import (
	"errors"
	"io"
	"runtime"
)

// A Scope closes what was added to it, newest first, when a function returns or
// panics. In a constructor with many steps, it saves closing the earlier results
// on every error path. The zero Scope is ready to use, by one goroutine at a
// time.
type Scope struct {
	_       noCopy
	closers []io.Closer
}

// Add makes End close c. A nil c is ignored.
func (s *Scope) Add(c io.Closer) {
	if c != nil {
		s.closers = append(s.closers, c)
	}
}

// Keep makes End leave open all that was added so far. A constructor calls it
// once it has succeeded.
func (s *Scope) Keep() { s.closers = nil }

// End closes what was added, newest first, and joins the errors to *err. It is
// meant to be deferred, with a pointer to the function's named result. If err is
// nil, or the function is panicking, the errors go to the reporter (see [OnLeak]).
func (s *Scope) End(err *error) {
	failed := s.closeAll(nil)
	if failed == nil {
		return
	}
	p := recover()
	switch {
	case err == nil:
	case *err == nil:
		*err = failed
	default:
		*err = errors.Join(*err, failed)
	}
	if err == nil || p != nil {
		reportScope(failed)
	}
	if p != nil {
		panic(p)
	}
}

func (s *Scope) closeAll(errs []error) error {
	returned := false
	defer func() {
		if !returned { // a Close panicked
			if err := s.closeAll(errs); err != nil {
				reportScope(err)
			}
		}
	}()
	for len(s.closers) > 0 {
		if err := pop(&s.closers).Close(); err != nil {
			errs = append(errs, err)
		}
	}
	s.closers, returned = nil, true
	return join(errs)
}

func reportScope(err error) {
	stack := make(Stack, maxFrames)
	report(Leak{Type: "handle.Scope", Closed: true, Err: err, Origin: stack[:runtime.Callers(2, stack)]})
}
