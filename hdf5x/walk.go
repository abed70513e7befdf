package hdf5x

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// An Entry is one link that [Group.Walk] has found.
type Entry struct {
	Link
	Path  string // absolute
	Depth int    // 0 for the links of the group where the walk began

	// Object is what the link leads to, and stays open until visit returns.
	// It is nil unless this is the first hard link to that object.
	Object Object
	// SameAs is set for a later hard link. It is the Path of the first one.
	SameAs string
}

// Walk calls visit for every link below the group, depth first and in the order
// of their names. It follows only hard links. It enters each group once, so a
// cycle of links cannot make it loop.
//
// If visit returns [fs.SkipDir], Walk does not enter that entry's group. If it
// returns [fs.SkipAll], Walk stops and returns nil. Any other error stops Walk,
// which returns it.
//
// Groups nested more than 1,000 deep are an error. Walk remembers the path of
// each group, and gives [ErrTooLarge] if those would take more than [MaxRead].
func (c *container) Walk(visit func(Entry) error) error {
	w := walker{visit: visit, seen: make(map[store.Address]string)}
	start := *c
	start.path = c.Path()
	_, err := w.meet(&start.object)
	if err == nil {
		err = w.walk(&start, 0)
	}
	if isSkip(err) {
		return nil
	}
	return err
}

func isSkip(err error) bool { return errors.Is(err, fs.SkipDir) || errors.Is(err, fs.SkipAll) }

type walker struct {
	visit func(Entry) error
	seen  map[store.Address]string
	bytes int // that seen and the open groups take
}

// meet returns where the walk has met o before, or "".
func (w *walker) meet(o *object) (first string, err error) {
	err = o.use("walk", "", func(b *backend.Object) error {
		at, links, err := b.Stat()
		// A damaged count of links must not let a cycle through.
		if first = w.seen[at]; first == "" && (links > 1 || b.Kind() == store.KindGroup) {
			w.seen[at] = cmp.Or(o.path, ".")
			w.bytes += 64 + len(o.path)
		}
		return cmp.Or(err, b.File.Keep(w.bytes))
	})
	return first, err
}

func (w *walker) walk(c *container, depth int) error {
	links, err := c.links()
	if err != nil {
		return err
	}
	held := tree.ListBytes(links) + 2*len(c.path) // its entry and its handle have the path too
	w.bytes += held
	defer func() { w.bytes -= held }()
	for _, link := range links {
		e := Entry{Link: publicLink(link), Path: store.Join(c.path, link.Name), Depth: depth}
		switch {
		case depth >= store.MaxDepth:
			err = c.wrap("walk", "", store.ErrTooDeep)
		case link.Kind == store.HardLink:
			err = c.withObject(link, func(o Object) error { return w.enter(e, o) })
		default:
			err = w.visit(e)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func (w *walker) enter(e Entry, o Object) (err error) {
	g, isGroup := o.(*Group)
	if e.SameAs, err = w.meet(o.base()); err != nil {
		return err
	}
	if e.SameAs != "" {
		return w.visit(e)
	}
	e.Object = o
	if err := w.visit(e); err != nil || !isGroup {
		return err
	}
	return w.walk(&g.container, e.Depth+1)
}
