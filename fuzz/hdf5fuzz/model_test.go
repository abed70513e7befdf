package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x"
)

// A node is the model of a group or a dataset.
type node struct {
	attrs map[string]string // each value as show prints it
	links map[string]link   // nil for a dataset
	table *table            // nil for a group
}

type link struct {
	hdf5x.Link
	to *node // if it is hard
}

func newGroup() *node { return &node{attrs: map[string]string{}, links: map[string]link{}} }

func hardLink(to *node) link { return link{hdf5x.Link{Kind: hdf5x.HardLink}, to} }

// errRefused is how the model says that an operation must fail.
var errRefused = errors.New("the model refuses")

// clone copies all that n leads to. copies has what has been copied so far.
func (n *node) clone(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	c := &node{maps.Clone(n.attrs), maps.Clone(n.links), n.table.clone()}
	copies[n] = c
	for name, l := range n.links {
		c.links[name] = link{l.Link, l.to.clone(copies)}
	}
	return c
}

// reach returns the nodes that hard links lead to from n, and n.
func (n *node) reach() map[*node]*node {
	copies := map[*node]*node{}
	n.clone(copies)
	return copies
}

// A place is a node in a file, from which paths start.
type place struct{ root, here *node }

// resolve returns the node at path, or nil. hops is how many soft links it may follow.
func (p place) resolve(path string, hops *int) *node {
	at := p.here
	if strings.HasPrefix(path, "/") {
		at = p.root
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		l := at.links[name]
		if l.Kind == hdf5x.SoftLink && *hops > 0 {
			*hops--
			l.to = place{p.root, at}.resolve(l.Target, hops)
		}
		if at = l.to; at == nil {
			return nil
		}
	}
	return at
}

func (p place) find(path string) *node { return p.resolve(path, new(16)) }

// parent returns the links of the group that holds path, if there is one.
func (p place) parent(path string) (links map[string]link, dir, name string) {
	i := strings.LastIndexByte(path, '/') + 1
	if group := p.find(path[:i]); group != nil {
		links = group.links
	}
	return links, path[:i], path[i:]
}

// add creates the groups above path, then puts there the link that next
// returns. If either fails, it changes nothing.
func (p place) add(path string, next func() (link, error)) (err error) {
	for end := 1; end <= len(path); end++ {
		last := end == len(path)
		if !last && path[end] != '/' {
			continue
		}
		links, _, name := p.parent(path[:end])
		switch _, taken := links[name]; {
		case links == nil || taken && last:
			return errRefused
		case last:
			l, err := next()
			if err != nil {
				return err
			}
			links[name] = l
		case !taken:
			links[name] = hardLink(newGroup())
			defer func() {
				if err != nil {
					delete(links, name)
				}
			}()
		}
	}
	return nil
}

func (p place) addNode(path string, n *node) error {
	return p.add(path, func() (link, error) { return hardLink(n), nil })
}

func (p place) move(from, to string) error {
	return p.add(to, func() (link, error) {
		links, fromDir, name := p.parent(from)
		_, toDir, _ := p.parent(to)
		l, ok := links[name]
		intoItself := l.to.reach()[p.find(toDir)] != nil
		intoDeleted := !strings.HasPrefix(to, "/") && p.root.reach()[p.here] == nil
		if !ok || fromDir != toDir && (intoItself || intoDeleted) {
			return l, errRefused
		}
		delete(links, name)
		return l, nil
	})
}

// A dump describes a tree, in the same words for a file and for its model.
type dump struct {
	strings.Builder
	seen map[any]int
}

func (d *dump) printf(format string, args ...any) { fmt.Fprintf(d, format, args...) }

// first reports whether the dump has yet to describe an object, and numbers it.
func (d *dump) first(identity any) bool {
	number, met := d.seen[identity]
	if !met {
		number = len(d.seen)
		d.seen[identity] = number
	}
	d.printf("#%d", number)
	return !met
}

func show(value any) string { return fmt.Sprintf("%T %#v", value, value) }

func (d *dump) model(n *node) {
	if !d.first(n) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(n.attrs)) {
		d.printf(" @%s=%s", name, n.attrs[name])
	}
	if t := n.table; t != nil {
		d.printf(" %v%v", t.dims(), t.kind.read(slices.Concat(t.rows...)))
	}
	for _, name := range slices.Sorted(maps.Keys(n.links)) {
		l := n.links[name]
		if d.printf(" %s(%s%s", name, l.File, l.Target); l.to != nil {
			d.model(l.to)
		}
		d.printf(")")
	}
}

func (d *dump) object(o hdf5x.Object) error {
	ref, err := o.Ref()
	if err != nil || !d.first(ref) {
		return err
	}
	for a, err := range o.Attrs() {
		if err != nil {
			return err
		}
		d.printf(" @%s=%s", a.Name, show(a.Value))
	}
	if group, ok := o.(hdf5x.Container); ok {
		return d.members(group)
	}
	dims, err := o.(*hdf5x.Dataset).Dims()
	if err != nil {
		return err
	}
	values, err := hdf5x.Read[any](o.(*hdf5x.Dataset), nil, nil)
	d.printf(" %v%v", dims, values)
	return err
}

func (d *dump) members(group hdf5x.Container) error {
	for l, err := range group.Links() {
		if err != nil {
			return err
		}
		if d.printf(" %s(%s%s", l.Name, l.File, l.Target); l.Kind == hdf5x.HardLink {
			if err := d.member(group, l.Name); err != nil {
				return err
			}
		}
		d.printf(")")
	}
	return nil
}

func (d *dump) member(group hdf5x.Container, path string) error {
	o, err := group.OpenObject(path)
	if err != nil {
		return err
	}
	return errors.Join(d.object(o), o.Close())
}

// dumpObject describes o and, if it is a group, the rest of its file.
func dumpObject(o hdf5x.Object) (string, error) {
	d := dump{seen: map[any]int{}}
	err := d.object(o)
	if group, ok := o.(hdf5x.Container); ok && err == nil {
		err = d.member(group, "/")
	}
	return d.String(), err
}

func (p place) dump() string {
	d := dump{seen: map[any]int{}}
	if d.model(p.here); p.here.links != nil {
		d.model(p.root)
	}
	return d.String()
}
