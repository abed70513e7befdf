package handle

import (
	"errors"
	"sync"
)

// ErrThreads is returned by [Use2] and [Use3] for handles that are bound to
// different threads, since no one thread may touch them all.
var ErrThreads = errors.New("handle: bound to different threads")

// A Lender is an *[Owned] or a *[Bound] of T, or a type that embeds one.
type Lender[T any] interface {
	Handle
	handle() *Owned[T]
}

func (h *Owned[T]) handle() *Owned[T] { return h }

// Use2 lends the values of two handles, of any types, to f. If either is closed
// it returns [ErrClosed] and does not call f. If either is a [Bound], f runs on
// its thread.
func Use2[A, B any](a Lender[A], b Lender[B], f func(A, B) error) error {
	ha, hb := lent(a), lent(b)
	if !ha.borrow() {
		return ErrClosed
	}
	defer ha.unborrow()
	if !hb.borrow() {
		return ErrClosed
	}
	defer hb.unborrow()
	va, vb := ha.cell.value, hb.cell.value
	if ha.cell.thread == nil && hb.cell.thread == nil {
		return f(va, vb)
	}
	return onThreadOf(func() error { return f(va, vb) }, ha.cell.thread, hb.cell.thread)
}

// Use3 is [Use2] for three handles.
func Use3[A, B, C any](a Lender[A], b Lender[B], c Lender[C], f func(A, B, C) error) error {
	ha, hb, hc := lent(a), lent(b), lent(c)
	if !ha.borrow() {
		return ErrClosed
	}
	defer ha.unborrow()
	if !hb.borrow() {
		return ErrClosed
	}
	defer hb.unborrow()
	if !hc.borrow() {
		return ErrClosed
	}
	defer hc.unborrow()
	va, vb, vc := ha.cell.value, hb.cell.value, hc.cell.value
	if ha.cell.thread == nil && hb.cell.thread == nil && hc.cell.thread == nil {
		return f(va, vb, vc)
	}
	return onThreadOf(func() error { return f(va, vb, vc) }, ha.cell.thread, hb.cell.thread, hc.cell.thread)
}

func lent[T any](l Lender[T]) *Owned[T] {
	if h, ok := l.(*Owned[T]); ok || isNil(l) {
		return h
	}
	return l.handle()
}

// onThreadOf runs f on a worker. It ignores nil workers, and the others must all
// be the same.
func onThreadOf(f func() error, workers ...*worker) error {
	var only *worker
	for _, w := range workers {
		if only == nil {
			only = w
		} else if w != nil && w != only {
			return ErrThreads
		}
	}
	return only.do(only.uses, f)
}

// UseAll lends the values of hs to f, in order. If any is closed it returns
// [ErrClosed] and does not call f. A handle may appear more than once. Like the
// values, the slice must not be kept after f ends.
func UseAll[T any](hs []*Owned[T], f func([]T) error) error {
	l := takeLoan[T]()
	if len(l.values) < len(hs) {
		l.held, l.values = make([]*Owned[T], len(hs)), make([]T, len(hs))
	}
	defer l.end()
	held, values := l.held[:len(hs)], l.values[:len(hs):len(hs)]
	for i, h := range hs {
		if !h.borrow() {
			return ErrClosed
		}
		held[i], values[i], l.count = h, h.cell.value, i+1
	}
	return f(values)
}

// A loan is the borrows of one UseAll. It lists the handles itself, since f may
// change the caller's list.
type loan[T any] struct {
	count  int
	held   []*Owned[T]
	values []T
}

var loans sync.Pool

// takeLoan returns an unused loan. All types share one pool, so it tries twice: a
// program that alternates between two types then allocates nothing.
func takeLoan[T any]() *loan[T] {
	first := loans.Get()
	l, ok := first.(*loan[T])
	if !ok {
		if l, ok = loans.Get().(*loan[T]); !ok {
			l = new(loan[T])
		}
		loans.Put(first)
	}
	return l
}

// end ends every borrow, even if one of them runs a release that panics.
func (l *loan[T]) end() {
	t := teardown{unattended: true}
	held, values := l.held[:l.count], l.values[:l.count]
	for i, h := range held {
		t.drop(&h.cell.state)
		held[i], values[i] = nil, *new(T)
	}
	l.count = 0
	loans.Put(l)
	if len(t.refs) > 0 {
		t.run(nil)
	}
}
