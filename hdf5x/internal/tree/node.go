// Package tree finds objects: by path, through soft and external links, and by
// address. It holds the rule for which other files one may lead to.
package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A Node is an open object, and the file that it is in.
type Node struct {
	store.Object
	File *File
}

// Close closes the object and, if a link led to its file, that file with its last object.
func (n Node) Close() error { return errors.Join(n.Object.Close(), n.File.release()) }

// MaxHops is how many soft and external links one path may take, as in libhdf5.
const MaxHops = 16

var errHops = errors.New("too many links")

// Open opens the object at path. One that starts with a slash is from the root.
func (n Node) Open(path string) (Node, error) {
	if path == "" {
		return Node{}, store.ErrNoName
	}
	if g, ok := n.Object.(store.GroupEditor); ok {
		if o, err := g.OpenPath(path); o != nil || err != nil {
			return n.File.Node(o, err)
		}
	}
	c := cursor{Node: n}
	return c.end(c.follow(path))
}

// OpenLink opens what one of n's links leads to.
func (n Node) OpenLink(link store.Link) (Node, error) {
	c := cursor{Node: n}
	return c.end(c.take(link))
}

// Source opens a source of the virtual dataset n. The file "." is n's own.
func (n Node) Source(file, path string) (Node, error) {
	c := cursor{Node: n}
	if file != "." {
		if err := c.move(n.File.openOther(file, virtualPrefix)); err != nil {
			return c.end(err)
		}
	}
	return c.end(c.follow("/" + path))
}

// Visit keeps the object at path open while f runs.
func (n Node) Visit(path string, f func(Node) error) (err error) {
	found, err := n.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, found.Close()) }()
	return f(found)
}

// Link describes the link at path, without following it.
func (n Node) Link(path string) (link store.Link, err error) {
	dir, name := store.Split(path)
	err = n.Visit(dir, func(parent Node) error {
		group, err := parent.Group()
		if err == nil && name == "." {
			err = store.Errorf(fs.ErrNotExist, "the path ends in no link's name")
		} else if err == nil {
			link, err = group.Link(name)
		}
		return err
	})
	return link, err
}

// Group returns n as a group, or an error that matches fs.ErrNotExist.
func (n Node) Group() (store.Group, error) {
	if n.Kind() != store.KindGroup {
		return nil, store.ErrNotGroup
	}
	return n.Object.(store.Group), nil
}

// Want refuses an object of another kind. Zero accepts any.
func (n Node) Want(kind store.Kind) error {
	if kind != 0 && n.Kind() != kind {
		return fmt.Errorf("it is a %v, not a %v", n.Kind(), kind)
	}
	return nil
}

// A cursor moves from object to object, and closes those that it leaves.
type cursor struct {
	Node
	moved bool // so the Node is the cursor's to close
	hops  int
}

func (c *cursor) move(next Node, err error) error {
	if err != nil {
		return err
	}
	if c.moved {
		err = c.Close()
	}
	c.Node, c.moved = next, true
	return err
}

// end hands over the object that the cursor has reached, unless err is set.
func (c *cursor) end(err error) (Node, error) {
	switch {
	case err != nil && c.moved:
		if closeErr := c.Close(); closeErr != nil {
			err = fmt.Errorf("%w, after %s", closeErr, err.Error()) // it must not pass for a missing object
		}
		return Node{}, err
	case err != nil:
		return Node{}, err
	case c.moved:
		return c.Node, nil
	}
	at, _, err := c.Stat()
	if err != nil {
		return Node{}, err
	}
	return c.File.Object(at)
}

func (c *cursor) follow(path string) error {
	if strings.HasPrefix(path, "/") {
		if err := c.move(c.File.Root()); err != nil {
			return err
		}
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." {
			continue
		}
		group, err := c.Group()
		if err != nil {
			return err
		}
		link, err := group.Link(name)
		if err == nil {
			err = c.take(link)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take follows a link of the group that the cursor is at.
func (c *cursor) take(link store.Link) error {
	if link.Kind == store.HardLink {
		return c.move(c.File.Node(c.Object.(store.Group).Open(link)))
	}
	if c.hops++; c.hops > MaxHops {
		return errHops
	}
	switch link.Kind {
	case store.SoftLink:
	case store.ExternalLink:
		if err := c.move(c.File.openOther(link.File, linkPrefix)); err != nil {
			return err
		}
	default:
		return fmt.Errorf("following a link of the custom kind %d: %w", link.Kind, errors.ErrUnsupported)
	}
	return c.follow(link.Target)
}
