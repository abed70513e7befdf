package hdf5x

import (
	"errors"
	"io/fs"
	"iter"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A Container is a [*File] or a [*Group]. Its methods take paths whose parts
// are separated by slashes. A path that starts with one is from the root group.
type Container interface {
	Object

	CreateGroup(path string) (*Group, error)
	CreateOrderedGroup(path string) (*Group, error)
	CreateNamedType(path string, t Type) (*NamedType, error)
	OpenGroup(path string) (*Group, error)
	OpenDataset(path string) (*Dataset, error)
	OpenObject(path string) (Object, error)
	Exists(path string) (bool, error)

	Names() ([]string, error)
	NamesInOrder() ([]string, error)
	Children() iter.Seq2[Object, error]
	Walk(visit func(Entry) error) error

	Link(path string) (Link, error)
	Links() iter.Seq2[Link, error]
	CreateHardLink(target, path string) error
	CreateSoftLink(target, path string) error
	CreateExternalLink(file, target, path string) error

	Delete(path string) error
	Move(from, to string) error
	Copy(src Object, path string, opts ...DatasetOption) error

	asContainer() *container
}

// container is what File and Group share.
type container struct{ object }

func (c *container) asContainer() *container { return c }

// A Group holds other objects by name. It is safe for concurrent use.
type Group struct{ container }

// CreateGroup creates a group, and any missing groups above it. If path is
// taken, the error matches [fs.ErrExist].
func (c *container) CreateGroup(path string) (*Group, error) { return c.createGroup(path, 0) }

func (c *container) createGroup(path string, tracks store.Tracking) (*Group, error) {
	return asGroup(c.child("create group", path, anyKind, func(b *backend.Object) (tree.Node, error) {
		g, err := editor[store.GroupEditor](b)
		if err != nil {
			return tree.Node{}, err
		}
		return b.File.Node(g.CreateGroup(path, tracks))
	}))
}

// OpenGroup opens the group at path.
func (c *container) OpenGroup(path string) (*Group, error) {
	return asGroup(c.open("open group", path, store.KindGroup))
}

// OpenDataset opens the dataset at path.
func (c *container) OpenDataset(path string) (*Dataset, error) {
	return asDataset(c.open("open dataset", path, store.KindDataset))
}

// OpenObject opens whatever is at path: a [*Group], a [*Dataset] or a
// [*NamedType]. One that is reached through an external link is read-only.
func (c *container) OpenObject(path string) (Object, error) {
	return typed(c.open("open", path, anyKind))
}

func (c *container) open(op, path string, want store.Kind) (object, store.Kind, error) {
	return c.child(op, path, want, func(b *backend.Object) (tree.Node, error) { return b.Open(path) })
}

// Exists reports whether path leads to an object. A dangling link does not.
func (c *container) Exists(path string) (bool, error) {
	err := c.use("look up", path, func(b *backend.Object) error { return b.Visit(path, func(tree.Node) error { return nil }) })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (c *container) links() ([]store.Link, error) { return c.linksBy(store.ByName) }

func (c *container) linksBy(order store.Order) ([]store.Link, error) {
	return get(&c.object, "list", "", func(b *backend.Object) ([]store.Link, error) { return b.Object.(store.Group).Links(order) })
}

// Names returns the names in the group, sorted.
func (c *container) Names() ([]string, error) { return c.names(store.ByName) }

func (c *container) names(order store.Order) (names []string, err error) {
	links, err := c.linksBy(order)
	names = slices.Grow(names, len(links))
	for _, link := range links {
		names = append(names, link.Name)
	}
	return names, err
}

// Children opens each object in the group in turn, by name, and closes it
// when the loop's body ends. A link that cannot be followed yields an error,
// and the loop may go on.
func (c *container) Children() iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		links, err := c.links()
		if err != nil {
			yield(nil, err)
		}
		for _, link := range links {
			more := true
			err := c.withObject(link, func(o Object) error {
				more = yield(o, nil)
				return nil
			})
			if !more || err != nil && !yield(nil, err) {
				return
			}
		}
	}
}

// withObject keeps the object that one of c's links leads to open while f runs.
func (c *container) withObject(link store.Link, f func(Object) error) (err error) {
	o, err := typed(c.child("open", link.Name, anyKind, func(b *backend.Object) (tree.Node, error) { return b.OpenLink(link) }))
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := o.Close(); closeErr != nil && (err == nil || isSkip(err)) {
			err = closeErr
		}
	}()
	return f(o)
}

// Delete removes the link at path. The object itself is deleted, with all below it,
// once no hard link leads to it and it is closed. The file does not shrink.
func (c *container) Delete(path string) error {
	return edit(&c.object, "delete", path, func(g store.GroupEditor) error { return g.Delete(path) })
}

// Move gives the link at from a new path, and creates missing groups above
// that. Open objects stay open, but keep their old [Object.Path].
//
// Move refuses to put a group inside itself, or to put anything in a group that
// has been deleted, since no path would then lead to it.
func (c *container) Move(from, to string) error {
	return edit(&c.object, "move", from, func(g store.GroupEditor) error { return g.Move(from, to, c.path) })
}
