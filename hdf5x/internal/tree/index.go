package tree

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// An index has the first hard link to each object of a file, going depth first
// and by name. With it, one search finds the paths of any number of references.
type index struct {
	root  store.Address
	links map[store.Address]firstLink
	bytes int
}

type firstLink struct {
	group store.Address
	name  string
}

// Path returns a path to the object, or "" if none leads to it.
func (n Node) Path() (string, error) {
	at, _, err := n.Stat()
	if err != nil {
		return "", err
	}
	return n.PathOf(at)
}

// PathOf is Path for the object at an address in n's file.
func (n Node) PathOf(at store.Address) (string, error) {
	if old := n.File.index.Load(); old != nil {
		_, changes := n.File.Backend.(store.Changing)
		path := old.path(at)
		if !changes {
			return path, nil
		}
		if same, err := n.leadsTo(path, at); err != nil {
			return "", err
		} else if same {
			return path, nil
		}
	}
	x := &index{links: make(map[store.Address]firstLink)}
	err := n.Visit("/", func(root Node) (err error) {
		if x.root, _, err = root.Stat(); err != nil {
			return err
		}
		return x.add(root, x.root, 0)
	})
	if err == nil {
		n.File.index.Store(x)
	}
	return x.path(at), err
}

// Paths searches the tree below n. The result gives the path to an object from n,
// with a leading slash, or "" if it is not there.
func (n Node) Paths() (_ func(store.Address) string, err error) {
	x := &index{links: make(map[store.Address]firstLink)}
	if x.root, _, err = n.Stat(); err == nil {
		err = x.add(n, x.root, 0)
	}
	if err != nil {
		return nil, err
	}
	return x.path, nil
}

// leadsTo reports whether the hard links of an absolute path still lead to an address.
func (n Node) leadsTo(path string, want store.Address) (same bool, err error) {
	if path == "" {
		return false, nil
	}
	o, err := n.File.Backend.Root()
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, o.Close()) }()
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		g, ok := o.(store.Group)
		if !ok {
			return false, nil
		}
		link, err := g.Link(name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && link.Kind != store.HardLink {
			return false, nil
		} else if err != nil {
			return false, err
		}
		next, err := g.Open(link)
		if err != nil {
			return false, err
		}
		if o, err = next, g.Close(); err != nil {
			return false, err
		}
	}
	at, _, err := o.Stat()
	return at == want, err
}

func (x *index) path(at store.Address) string {
	var names []string
	for ; at != x.root; at = x.links[at].group {
		link, ok := x.links[at]
		if !ok {
			return ""
		}
		names = append(names, link.name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}

// add enters all that is below a group. It goes on past damage, and returns the first.
func (x *index) add(n Node, at store.Address, depth int) (first error) {
	if n.Kind() != store.KindGroup || depth > store.MaxDepth {
		return nil
	}
	links, first := n.Object.(store.Group).Links(store.ByName)
	x.bytes += ListBytes(links)
	for _, link := range links {
		if err := n.File.Keep(x.bytes); err != nil {
			return err
		}
		if link.Kind != store.HardLink {
			continue
		}
		if err := x.addLink(n, at, link, depth); first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
	}
	return first
}

func (x *index) addLink(group Node, from store.Address, link store.Link, depth int) (err error) {
	n, err := group.OpenLink(link)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	at, _, err := n.Stat()
	if _, seen := x.links[at]; err != nil || seen || at == x.root {
		return err
	}
	x.links[at] = firstLink{from, strings.Clone(link.Name)}
	return x.add(n, at, depth+1)
}
