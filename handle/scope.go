package handle

import (
	"errors"
	"io"
	"runtime"
)

// A Scope closes what was added to it, newest first, when a function returns
// or panics. It replaces the ladder of clean-ups in a constructor of many
// steps. The zero Scope is ready to use, by one goroutine at a time.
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

// End closes what was added, newest first, and joins the errors to *err. If err
// is nil they go to the reporter (see [OnLeak]). It is meant to be deferred,
// with a pointer to the function's named result.
func (s *Scope) End(err *error) {
	var errs []error
	defer func() {
		switch {
		case len(errs) == 0:
		case err == nil:
			stack := make(Stack, 32)
			report(Leak{Type: "handle.Scope", Closed: true, Err: join(errs), Origin: stack[:runtime.Callers(2, stack)]})
		case *err == nil:
			*err = join(errs)
		default:
			*err = errors.Join(*err, join(errs))
		}
		if len(s.closers) > 0 {
			s.End(err) // a Close panicked
		}
	}()
	for len(s.closers) > 0 {
		if e := pop(&s.closers).Close(); e != nil {
			errs = append(errs, e)
		}
	}
	s.closers = nil
}
