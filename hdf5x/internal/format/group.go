package format

import (
	"bytes"
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A group has its links in a symbol table or, since HDF5 1.8, in link messages.
// A few of those lie in its header, and many are dense.
type group struct{ *header }

var errNoLink = store.Errorf(fs.ErrNotExist, "there is no such object")

// linkBytes is the memory that listing takes for a link, beside its text.
const linkBytes = 256

func (g group) Open(link store.Link) (store.Object, error) { return g.file.Object(link.Address) }

// denseLinks decodes the link info message.
func (g group) denseLinks(m *message) (index denseIndex, ordered bool, err error) {
	const tracksOrder = 1
	c := g.body(m)
	c.version(0, 0)
	if ordered = c.u8()&tracksOrder != 0; ordered {
		c.take(8)
	}
	index, err = g.file.denseIndex(&c, linkNames)
	return index, ordered, err
}

func (g group) denseLink(index denseIndex, record []byte) cursor {
	c := g.body(&message{kind: linkMessage})
	c.rest, c.err = g.file.heapObject(index.heap, index.id(record), undefined)
	return c
}

func (g group) Link(name string) (store.Link, error) {
	info := g.find(linkInfoMessage)
	if info == nil {
		return g.findSymbol(name)
	}
	index, _, err := g.denseLinks(info)
	if err != nil {
		return store.Link{}, err
	}
	if index.heap != nil {
		var c cursor
		var l linkParts
		found, err := index.search(name, func(record []byte) bool {
			c = g.denseLink(index, record)
			l = splitLink(&c)
			return c.err != nil || string(l.name) == name
		})
		if !found {
			return store.Link{}, cmp.Or(err, errNoLink)
		}
		return decodeLink(name, l.kind, &c), c.err
	}
	for i := range g.messages {
		if m := &g.messages[i]; m.kind == linkMessage {
			c := g.body(m)
			if l := splitLink(&c); c.err != nil || string(l.name) == name {
				return decodeLink(name, l.kind, &c), c.err
			}
		}
	}
	return store.Link{}, errNoLink
}

func (g group) Links(order store.Order) ([]store.Link, error) {
	return cachedList(g.header, cachedLinks, order, g.list)
}

func (g group) list(order store.Order, spent *budget) ([]store.Link, error) {
	info := g.find(linkInfoMessage)
	if info == nil {
		return g.symbols(spent)
	}
	// Sorting these moves fewer bytes than sorting the links would.
	type rank struct {
		created uint64
		name    string
		i       int
	}
	index, ordered, err := g.denseLinks(info)
	var records [][]byte
	if err == nil && index.heap != nil {
		records, err = index.all(spent)
	}
	if err == nil {
		err = spent.keep(place{"group", g.address}, linkBytes*(len(records)+len(g.messages)))
	}
	if err != nil {
		return nil, err
	}
	n := max(len(records), len(g.messages))
	links, ranks := make([]store.Link, 0, n), make([]rank, 0, n)
	add := func(c cursor) error {
		c.fail(spent.keep(c.place, len(c.rest)))
		l := splitLink(&c)
		if !ordered || order != store.ByCreation {
			l.created = 0
		}
		link := decodeLink(string(l.name), l.kind, &c)
		links, ranks = append(links, link), append(ranks, rank{l.created, link.Name, len(links)})
		return c.err
	}
	for i := 0; err == nil && i < len(records); i++ {
		err = add(g.denseLink(index, records[i]))
	}
	for i := 0; err == nil && index.heap == nil && i < len(g.messages); i++ {
		if m := &g.messages[i]; m.kind == linkMessage {
			err = add(g.body(m))
		}
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		if a.created != b.created {
			return cmp.Compare(a.created, b.created)
		}
		return strings.Compare(a.name, b.name)
	})
	sorted := make([]store.Link, len(links))
	for i, r := range ranks {
		sorted[i] = links[r.i]
	}
	return sorted, nil
}

// linkParts is the start of a link message.
type linkParts struct {
	name    []byte
	kind    store.LinkKind
	created uint64
}

// splitLink leaves c at what the link leads to.
func splitLink(c *cursor) (l linkParts) {
	const hasOrder, hasKind, hasCharset = 0x04, 0x08, 0x10
	c.version(1, 1)
	flags := c.u8()
	if flags&hasKind != 0 {
		l.kind = store.LinkKind(c.u8())
	}
	if flags&hasOrder != 0 {
		l.created = c.uint(8)
	}
	if flags&hasCharset != 0 {
		c.u8()
	}
	l.name = c.take(c.int(1 << (flags & 3)))
	c.require(isName(l.name), "its name is impossible")
	return l
}

// isName reports whether name can be one part of a path.
func isName(name []byte) bool {
	return len(name) > 0 && string(name) != "." && bytes.IndexByte(name, '/') < 0 && bytes.IndexByte(name, 0) < 0
}

func decodeLink(name string, kind store.LinkKind, c *cursor) store.Link {
	link := store.Link{Name: name, Kind: kind}
	switch kind {
	case store.HardLink:
		link.Address = store.Address(c.address())
	case store.SoftLink:
		link.Target = string(c.take(c.u16()))
	case store.ExternalLink:
		*c = c.part(c.u16())
		c.version(0, 0)
		link.File, link.Target = c.terminated(), c.terminated()
	default:
		c.require(kind > store.ExternalLink, "it is of an unknown kind")
	}
	return link
}
