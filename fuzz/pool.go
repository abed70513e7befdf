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
	it := &Item{number: len(p.items) + 1, closer: c, parents: slices.Clone(parents)}
	it.closed = it.orphaned()
	p.items = append(p.items, it)
	return it
}

// Close closes the value of it, which must not be forgotten, and updates the
// model. It is for operations that close something as part of their work.
func (p *Pool) Close(it *Item) error {
	defer p.markClosed(it)
	return it.closer.Close()
}

func (p *Pool) markClosed(it *Item) {
	it.closed = true
	for _, later := range p.items[it.number:] {
		later.closed = later.closed || later.orphaned()
	}
}

// An Item is the model of one value in a [Pool]. Keeping an Item does not keep
// a forgotten value alive.
type Item struct {
	number  int
	closer  io.Closer // nil once forgotten
	parents []*Item
	closed  bool
}

// Open reports whether the sequence has closed neither the item nor an ancestor.
func (it *Item) Open() bool { return !it.closed }

// Forgotten reports whether the sequence has dropped the value, which any
// collection may then release.
func (it *Item) Forgotten() bool { return it.closer == nil }

// String returns the name that the item has in a printed program, such as "#2".
func (it *Item) String() string { return fmt.Sprintf("#%d", it.number) }

func (it *Item) orphaned() bool {
	return slices.ContainsFunc(it.parents, func(p *Item) bool { return p.closed })
}

// A Ref, as an argument of an operation, picks a value of type T from the
// [Pool]. The value may be closed. If there is none, the step is skipped.
type Ref[T io.Closer] struct {
	*Item
	Value T
}

// Fuzz is how gofuzz fills a Ref during a sequence.
func (r *Ref[T]) Fuzz(gofuzz.Continue) {
	if r.Item = theFiller.pick(func(c io.Closer) bool { _, ok := c.(T); return ok }); r.Item != nil {
		r.Value = r.closer.(T)
	}
}
