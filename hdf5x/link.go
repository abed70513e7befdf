package hdf5x

import (
	"iter"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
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

// Link describes the link at path, without following it.
func (c *container) Link(path string) (Link, error) {
	dir, name := split(path)
	var raw h5.Link
	err := c.do("read link", path, func(l h5.Lib, id h5.ID) error {
		return c.file.visit(l, id, dir, func(parent h5.ID) (err error) {
			raw, err = l.Lget(parent, name)
			return err
		})
	})
	if err != nil {
		return Link{Name: name}, err
	}
	link := Link{Name: name, Kind: CustomLink, Target: raw.Target, File: raw.File}
	switch raw.Kind {
	case h5.HardLink:
		link.Kind = HardLink
	case h5.SoftLink:
		link.Kind = SoftLink
	case h5.ExternalLink:
		link.Kind = ExternalLink
	}
	return link, nil
}

// Links describes each link in the group in turn, by name, and follows none.
func (c *container) Links() iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		var names []string
		var indirect map[string]bool
		err := c.do("list", "", func(l h5.Lib, id h5.ID) (err error) {
			names, indirect, err = l.Lnames(id, ".")
			return err
		})
		if err != nil {
			yield(Link{}, err)
		}
		for _, name := range names {
			link, err := Link{Name: name, Kind: HardLink}, error(nil)
			if indirect[name] {
				link, err = c.Link(name)
			}
			if !yield(link, err) {
				return
			}
		}
	}
}

// CreateHardLink makes path another name for the object at target.
// Like the other ways to add a name, it creates missing groups above path.
func (c *container) CreateHardLink(target, path string) error {
	return c.createLink(path, h5.Link{Kind: h5.HardLink, Target: target}, target)
}

// CreateSoftLink makes path lead to whatever is at target, now or later. A
// relative target starts from the group that holds the link.
func (c *container) CreateSoftLink(target, path string) error {
	return c.createLink(path, h5.Link{Kind: h5.SoftLink, Target: target}, target)
}

// CreateExternalLink makes path lead to target in another file. A relative
// file name starts from this file's folder, or else from the working folder.
func (c *container) CreateExternalLink(file, target, path string) error {
	return c.createLink(path, h5.Link{Kind: h5.ExternalLink, File: file, Target: target}, file, target)
}

func (c *container) createLink(path string, to h5.Link, names ...string) error {
	return c.modify("create link", path, int64(len(to.File)+len(to.Target)), func(l h5.Lib, id h5.ID) error {
		if _, name := split(path); to.Kind != h5.HardLink {
			names = append(names, name)
		}
		if err := checkStored(names...); err != nil {
			return err
		}
		return c.withParents(l, id, path, func() error { return l.Lcreate(id, path, to) })
	})
}
