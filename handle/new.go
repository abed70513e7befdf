package handle

import (
	"errors"
	"io"
	"reflect"
	"runtime"

	"github.com/safehandle/safehandle/handle/fault"
)

var newSite = fault.Declare("handle.New", fault.Acquire)

// An Option describes a new handle. The zero Option does nothing.
type Option struct {
	parent owner
	weight weight
	name   string
	thread *worker
}

// Parent makes the new handle a child of p. Closing p closes it, p is released
// only after it, and p stays alive while it is reachable. A handle may have
// many parents.
//
// The child's release function cannot Use p, which may be closed by then. If it
// needs p's value, store that in the child's value. It stays valid until the
// child's release has returned.
func Parent(p Handle) Option { return Option{parent: ownerOf(p)} }

func ownerOf(p Handle) owner {
	if isNil(p) {
		return (*Owned[struct{}])(nil)
	}
	return p.owner()
}

// isNil also finds a nil pointer to a wrapper, whose promoted methods would panic.
func isNil(h any) bool {
	v := reflect.ValueOf(h)
	return h == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// Weight charges bytes to b until the new handle is released. A nil b charges
// nothing.
func Weight(b *Budget, bytes int64) Option { return Option{weight: weight{b, bytes}} }

// Name says what the new handle is, for leak reports.
func Name(name string) Option { return Option{name: name} }

// Own takes over v, which release will free. It panics if release is nil.
//
// If release or v refers to the handle, the backstop can never release it.
func Own[T any](v T, release func(T) error) *Owned[T] {
	// Small enough to inline, so a handle that stays in one function stays on its stack.
	h := new(Owned[T])
	h.own(v, release)
	return h
}

func (h *Owned[T]) own(v T, release func(T) error) {
	mustRelease(release)
	g := takeGuard()
	c, ok := g.cell.(*cell[T]) // as cellOf would, which is too large to inline
	if !ok {
		c = cellOf[T](g)
	}
	c.value, c.release = v, release
	if c.plain = !tracking(); !c.plain {
		c.guard, c.origin = g.weak(), newOrigin()
		c.track()
	}
	h.cell, h.gen, h.guard = c, c.gen(), g
}

// New returns a handle that owns what create makes. It panics if release is nil.
//
// Before it calls create, New checks that the parents are open and reserves the
// weight. Tests can make it fail at this moment, through the fault point
// "handle.New". If a parent is closed while create runs, the new value is
// released, before the parent, and New returns [ErrClosed]. If create fails,
// nothing is released. If it fails with [ErrExhausted], it may be called again.
func New[T any](create func() (T, error), release func(T) error, opts ...Option) (*Owned[T], error) {
	return build(create, func() {}, release, opts)
}

// Adopt is [Own] with options. It owns v whatever happens: if it fails, it has
// released v.
func Adopt[T any](v T, release func(T) error, opts ...Option) (*Owned[T], error) {
	var releaseErr error
	h, err := build(func() (T, error) { return v, nil }, func() { releaseErr = release(v) }, release, opts)
	if releaseErr != nil {
		err = errors.Join(err, releaseErr)
	}
	return h, err
}

// AdoptCloser is [Adopt] for a value that its Close method releases.
func AdoptCloser[T io.Closer](v T, opts ...Option) (*Owned[T], error) {
	return Adopt(v, CallClose, opts...)
}

// AdoptReleaser is [Adopt] for a value that its Release method releases.
func AdoptReleaser[T interface{ Release() }](v T, opts ...Option) (*Owned[T], error) {
	return Adopt(v, CallRelease, opts...)
}

func mustRelease[T any](release func(T) error) {
	if release == nil {
		panic("handle: nil release function")
	}
}

// build implements New and Adopt. If it fails before it calls create, it calls
// refused. No parent that was open is released until refused has returned.
func build[T any](create func() (T, error), refused func(), release func(T) error, opts []Option) (*Owned[T], error) {
	mustRelease(release)
	g := takeGuard()
	c := cellOf[T](g)
	s, gen := &c.state, c.gen()
	defer runtime.KeepAlive(opts) // the parents, until the guard holds them
	admitted, created := false, false
	defer func() {
		if created {
			return
		}
		g.recycle(false)
		defer s.abandon()
		if !admitted { // prepare failed, or ran a reporter that panicked
			refused()
		}
	}()

	if err := s.prepare(opts); err != nil {
		return nil, err
	}
	admitted = true
	before := forgottenReleases.Load()
	v, err := create()
	for retries := 0; err != nil && retries < maxRetries && errors.Is(err, ErrExhausted) && s.makeRoom(&before); retries++ {
		v, err = create()
	}
	if err != nil {
		return nil, err
	}
	created = true

	c.value, c.release = v, release
	for i := range opts {
		if p := opts[i].parent; p != nil {
			g.parents = append(g.parents, p)
		}
	}
	if tracking() {
		s.origin = newOrigin()
	}
	h := &Owned[T]{cell: c, gen: gen, guard: g}
	g.field = &h.guard
	if err := s.publish(g); err != nil {
		return nil, err
	}
	return h, nil
}

// prepare takes a reference on each parent, and reserves each weight. Either
// abandon or publish must follow.
func (s *state) prepare(opts []Option) error {
	s.plain = false
	var err error
	for i := range opts {
		o := &opts[i]
		if o.name != "" {
			s.name = o.name
		}
		if o.thread != nil {
			s.thread = o.thread
		}
		if o.parent == nil {
			continue
		}
		if p, gen := o.parent.identity(); p != nil && p.acquire(gen, linkedBit) {
			s.parents = append(s.parents, edge{parent: p})
		} else {
			err = ErrClosed
		}
	}
	if err != nil {
		return err
	}
	for i := range opts {
		if w := opts[i].weight; w.budget != nil {
			if err := w.budget.reserve(w.bytes); err != nil {
				return err
			}
			s.weights = append(s.weights, holding{weight: w})
		}
	}
	return newSite.Point()
}

// abandon undoes prepare.
func (s *state) abandon() {
	s.refund()
	t := teardown{unattended: true}
	t.dropParents(s)
	t.run(nil)
}

// publish makes s known to its parents, its budgets and the backstop. If a
// parent has been closed, it closes s instead.
func (s *state) publish(g *guard) error {
	// This reference delays any release until s is on all of its lists.
	s.word.Add(1)
	tracked := s.origin != nil
	if tracked || len(s.weights) > 0 || len(s.parents) > 0 {
		s.guard = g.weak()
	}
	if tracked {
		s.track()
	}
	for i := range s.weights {
		s.weights[i].enroll(s)
	}

	// A closing parent sets its bit and then reads its list. We join the list
	// and then read the bit, so at least one of us sees the other.
	orphaned := false
	for i := range s.parents {
		e := &s.parents[i]
		e.link(s)
		orphaned = orphaned || e.parent.closed()
	}
	if !orphaned {
		s.unborrow()
		return nil
	}

	defer runtime.KeepAlive(g)
	t := teardown{refs: []*state{s}, unattended: true}
	if s.acquire(s.gen(), closedBit) {
		t.refs = append(t.refs, s)
	}
	t.run(nil)
	return ErrClosed
}
