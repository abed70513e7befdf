package fuzz

import (
	"fmt"
	"io"
	"slices"

	gofuzz "github.com/google/gofuzz"
)

// A Pool holds what a sequence has made, so that later steps can use it, close
// it or forget it. At the end the engine closes what is left. Nothing else
// should keep the values, or forgetting them tests nothing.
type Pool struct {
	items []*Item
}

// Add puts c in the pool. Closing any of parents is expected to close c.
//
// To keep a model with a value, add a struct that embeds the value.
func (p *Pool) Add(c io.Closer, parents ...*Item) *Item {
	return p.add(c, func(v any) error { return v.(io.Closer).Close() }, parents)
}

// A Releaser is a value that a bare Release method frees.
type Releaser interface{ Release() }

// AddReleaser is [Pool.Add] for a value that has Release in place of Close. As
// with Close, a sequence may call it twice.
func (p *Pool) AddReleaser(r Releaser, parents ...*Item) *Item {
	return p.add(r, func(v any) error { v.(Releaser).Release(); return nil }, parents)
}

func (p *Pool) add(value any, closeValue func(any) error, parents []*Item) *Item {
	it := &Item{number: len(p.items) + 1, value: value, closeValue: closeValue, parents: slices.Clone(parents)}
	it.closed = it.orphaned()
	p.items = append(p.items, it)
	return it
}

// Close closes the value of it, which must not be forgotten, and updates the
// model. It is for operations that close something as part of their work.
func (p *Pool) Close(it *Item) error {
	defer p.markClosed(it)
	return it.closeValue(it.value)
}

func (p *Pool) markClosed(it *Item) {
	it.closed, it.closedItself = true, true
	for _, later := range p.items[it.number:] {
		later.closed = later.closed || later.orphaned()
	}
}

// An Item is the model of one value in a [Pool]. Keeping an Item does not keep
// a forgotten value alive.
type Item struct {
	number       int
	value        any // nil once forgotten
	closeValue   func(any) error
	parents      []*Item
	closed       bool
	closedItself bool // and not only through a parent
}

// Open reports whether the sequence has closed neither the item nor an ancestor.
func (it *Item) Open() bool { return !it.closed }

// Forgotten reports whether the sequence has dropped the value, which any
// collection may then release.
func (it *Item) Forgotten() bool { return it.value == nil }

// String returns the name that the item has in a printed program, such as "#2".
func (it *Item) String() string { return fmt.Sprintf("#%d", it.number) }

func (it *Item) orphaned() bool {
	return slices.ContainsFunc(it.parents, func(p *Item) bool { return p.closed })
}

// A Ref, as an argument of an operation, picks a value of type T from the
// [Pool]. The value may be closed. If there is none, the step is skipped.
type Ref[T any] struct {
	*Item
	Value T
}

// Fuzz is how gofuzz fills a Ref during a sequence.
func (r *Ref[T]) Fuzz(gofuzz.Continue) {
	if r.Item = theFiller.pick(func(v any) bool { _, ok := v.(T); return ok }); r.Item != nil {
		r.Value = r.value.(T)
	}
}
