package hdf5x

import (
	"iter"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A LinkKind says how a name leads to an object.
type LinkKind string

// The kinds of link.
const (
	HardLink     LinkKind = "hard"     // the object is here
	SoftLink     LinkKind = "soft"     // it is at another path
	ExternalLink LinkKind = "external" // it is in another file
	CustomLink   LinkKind = "custom"   // only the program that wrote it knows
)

// A Link is a name in a group.
type Link struct {
	Name   string
	Kind   LinkKind
	Target string // the path that a soft or external link leads to
	File   string // the file that an external link names
}

func publicLink(l store.Link) Link {
	link := Link{Name: l.Name, Kind: CustomLink, Target: l.Target, File: l.File}
	switch l.Kind {
	case store.HardLink:
		link.Kind = HardLink
	case store.SoftLink:
		link.Kind = SoftLink
	case store.ExternalLink:
		link.Kind = ExternalLink
	}
	return link
}

// Link describes the link at path, without following it.
func (c *container) Link(path string) (Link, error) {
	link, err := get(&c.object, "read link", path, func(b *backend.Object) (store.Link, error) { return b.Link(path) })
	if err != nil {
		_, name := store.Split(path)
		return Link{Name: name}, err
	}
	return publicLink(link), nil
}

// Links describes each link in the group in turn, by name, and follows none.
func (c *container) Links() iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		links, err := c.links()
		if err != nil {
			yield(Link{}, err)
		}
		for _, link := range links {
			if !yield(publicLink(link), nil) {
				return
			}
		}
	}
}

// CreateHardLink makes path another name for the object at target.
// Like the other ways to add a name, it creates missing groups above path.
func (c *container) CreateHardLink(target, path string) error {
	return c.createLink(path, store.Link{Kind: store.HardLink, Target: target})
}

// CreateSoftLink makes path lead to whatever is at target, now or later. A
// relative target starts from the group that holds the link.
func (c *container) CreateSoftLink(target, path string) error {
	return c.createLink(path, store.Link{Kind: store.SoftLink, Target: target})
}

// CreateExternalLink makes path lead to target in another file. A relative
// file name starts from this file's folder, or else from the working folder.
func (c *container) CreateExternalLink(file, target, path string) error {
	return c.createLink(path, store.Link{Kind: store.ExternalLink, File: file, Target: target})
}

func (c *container) createLink(path string, to store.Link) error {
	return edit(&c.object, "create link", path, func(g store.GroupEditor) error { return g.CreateLink(path, to) })
}
