package owned

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"testing"

	"github.com/safehandle/safehandle/handle"
)

type fd = handle.Owned[int]

func create() (int, error) { return 3, nil }
func release(int) error    { return nil }
func work(int) error       { return nil }
func open() (*fd, error)   { return handle.New(create, release) }
func maybe() bool          { return len(os.Args) > 1 }

func neverClosed() error {
	h := handle.Own(3, release) // want `h is neither closed nor handed on before the return at line 25`
	return h.Use(work)
}

func onlyBorrowed() {
	h := handle.Own(3, release) // want `h is neither closed`
	handle.Get(h, func(int) (bool, error) { return true, nil })
	_ = h
}

func earlyReturn() error {
	h, err := open() // want `h is neither closed nor handed on before the return at line 40`
	if err != nil {
		return err
	}
	if err := h.Use(work); err != nil {
		return err
	}
	return h.Close()
}

func firstLeaksWhenSecondFails() (*fd, *fd, error) {
	a, err := open() // want `a is neither closed`
	if err != nil {
		return nil, nil, err
	}
	b, err := open()
	if err != nil {
		return nil, nil, err
	}
	return a, b, nil
}

func deferredTooLate() {
	h := handle.Own(3, release) // want `h is neither closed`
	if maybe() {
		return
	}
	defer func() { h.Close() }()
}

func leaksPastAMatch() error {
	h, err := open() // want `h is neither closed`
	if errors.Is(err, fs.ErrNotExist) || err == io.EOF {
		return nil
	}
	return h.Use(work)
}

func overwritten() {
	h := handle.Own(3, release) // want `h is neither closed nor handed on before the assignment`
	h = handle.Own(4, release)
	h.Close()
}

func skippedByContinue() {
	for i := range 10 {
		h := handle.Own(i, release) // want `h is neither closed`
		if i%2 == 0 {
			continue
		}
		h.Close()
	}
}

func missingCase(n int) {
	h := handle.Own(n, release) // want `h is neither closed`
	switch n {
	case 1, 2:
		h.Close()
	}
}

func namedResultDropped() (h *fd, err error) {
	h, err = open() // want `h is neither closed`
	if err != nil {
		return
	}
	if maybe() {
		return nil, io.EOF
	}
	return
}

func counted() (int, *fd, error) {
	h, err := open()
	return 1, h, err
}

func discardedSecondResult() error {
	counted()              // want `the handle from counted is discarded`
	_, _, err := counted() // want `the handle from counted is discarded`
	return err
}

func discarded() error {
	handle.Own(3, release)     // want `the handle from Own is discarded`
	_ = handle.Own(3, release) // want `the handle from Own is discarded`
	_, _ = open()              // want `the handle from open is discarded`
	_, err := open()           // want `the handle from open is discarded`
	return err
}

func withOptionsButNoParent(b *handle.Budget) {
	opts := []handle.Option{handle.Name("x")}
	opts = append(opts, handle.Weight(b, 1))
	h, _ := handle.Adopt(3, release, opts...) // want `h is neither closed`
	h.Use(work)
}

func closingTheChildIsNotEnough() {
	p := handle.Own(3, release) // want `p is neither closed`
	c, _ := handle.New(create, release, handle.Parent(p))
	c.Close()
}

func inLiteral() func() {
	return func() {
		var h = handle.Own(3, release) // want `h is neither closed`
		h.Use(func(int) error { return h.Use(work) })
	}
}

func thread() {
	t := handle.NewThread() // want `t is neither closed`
	b, _ := handle.NewOn(t, create, release)
	b.Use(work)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func throughMust() {
	h := must(open()) // want `h is neither closed`
	h.Use(work)
}

// All that follows is fine.

func deferred() error {
	h, err := open()
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	defer h.Close()
	return h.Use(work)
}

func deferredClosure() (err error) {
	var h *fd
	defer func() { err = errors.Join(err, h.Close()) }()
	h, err = open()
	return err
}

type holder struct{ h *fd }

var global *fd

func stored(s *holder, m map[int]*fd, c chan *fd, list []*fd) (*holder, []*fd) {
	a, b, d, e, f, g := must(open()), must(open()), must(open()), must(open()), must(open()), must(open())
	s.h, m[0], global = a, b, d
	c <- e
	s.h = handle.Own(3, release)
	global = handle.Own(3, release)
	return &holder{f}, append(list, g)
}

func consume(*fd) {}

func passedOn(f func(io.Closer)) {
	a, b, c, d := must(open()), must(open()), must(open()), must(open())
	consume(a)
	f(b)
	go func() { c.Close() }()
	alias := d
	alias.Close()
}

func returnedCloser() func() error {
	h := handle.Own(3, release)
	return h.Close
}

func scoped() (err error) {
	var s handle.Scope
	defer s.End(&err)
	h, err := open()
	if err != nil {
		return err
	}
	s.Add(h)
	return h.Use(work)
}

func ownedByParent(theirs *fd) {
	p := handle.Own(3, release)
	defer p.Close()
	a, _ := handle.New(create, release, handle.Parent(p))
	opts := []handle.Option{handle.Parent(theirs)}
	b, _ := handle.New(create, release, opts...)
	a.Use(work)
	b.Use(work)
}

func detached() (int, error) {
	h := handle.Own(3, release)
	return h.Detach()
}

func die() { log.Fatal("no") }

func pathsThatNeverReturn(t *testing.T, tb testing.TB, n int) {
	h := handle.Own(3, release)
	switch n {
	case 0:
		panic("no")
	case 1:
		os.Exit(1)
	case 2:
		die()
	case 3:
		t.Fatal("no")
	case 4:
		tb.Skip("no")
	case 5:
		tb.Errorf("no")
		return
	case 6:
		for {
			h.Use(work)
		}
	default:
		h.Close()
	}
}

func cleanup(t *testing.T) *fd {
	h := handle.Own(3, release)
	t.Cleanup(func() { h.Close() })
	return h
}

func withCloser() (*fd, func()) {
	h := handle.Own(3, release)
	return h, func() { h.Close() }
}

func inScope(s *handle.Scope) *fd {
	h := handle.Own(3, release)
	s.Add(h)
	return h
}

func (s *holder) get() *fd { return s.h }

func (s *holder) lazily() *fd {
	if s.h == nil {
		h := handle.Own(3, release)
		s.h = h
		return h
	}
	return s.h
}

func shared() *fd {
	if global == nil {
		global = handle.Own(3, release)
	}
	return global
}

func someoneElseOwnsThem(t *testing.T, s *holder, scope *handle.Scope) {
	a, b, c, d, e := cleanup(t), s.get(), s.lazily(), shared(), inScope(scope)
	f, done := withCloser()
	defer done()
	_, _, _, _, _, _ = a, b, c, d, e, f
}

func waysToCheckTheError() error {
	a, err := open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if nil != err {
		return err
	}
	defer a.Close()

	b, err := open()
	switch {
	case err == nil:
		defer b.Close()
	default:
		return err
	}

	c, err := open()
	switch err {
	case nil:
		c.Close()
	case io.EOF:
		return nil
	}

	if d, _ := open(); d != nil {
		d.Close()
	}

	e, err := open()
	if failure := errors.Join(err, io.EOF); failure != nil {
		return failure
	}
	return e.Close()
}

func succeeded(err error) bool { return err == nil }

func ownErrorCheck() {
	h, err := open()
	if !succeeded(err) {
		return
	}
	h.Close()
}

func retries() (h *fd, err error) {
	for range 3 {
		if h, err = open(); err == nil {
			break
		}
	}
	return
}

func fallsBack() error {
	h, err := open()
	if err != nil {
		h, err = open()
	}
	if err != nil {
		return err
	}
	return h.Close()
}

func correlated(theirs *fd, need bool) {
	var h *fd
	if need {
		h = handle.Own(3, release)
	}
	work(0)
	if need {
		h.Close()
	}

	mine := false
	if theirs == nil {
		theirs, mine = handle.Own(3, release), true
	}
	if mine {
		theirs.Close()
	}
}

func capturedByOuter() {
	var h *fd
	func() { h = handle.Own(3, release) }()
	h.Close()
}

func errorOverwrittenUnchecked() error {
	h, err := open() // want `h is neither closed`
	if err = work(1); err != nil {
		return err
	}
	return (h).Close()
}

func optionsFromElsewhere(lists [][]handle.Option, s struct{ opts []handle.Option }) {
	handle.New(create, release, s.opts...)
	for _, opts := range lists {
		handle.New(create, release, opts...)
	}
}
