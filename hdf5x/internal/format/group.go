package format

import (
	"bytes"
	"cmp"
	"encoding/binary"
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
const linkBytes = 96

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

func (g group) denseLink(index *denseIndex, record []byte) cursor {
	c := g.body(&message{kind: linkMessage})
	c.rest, c.err = index.file.heapObject(index.heap, index.id(record), undefined, &index.last)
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
			c = g.denseLink(&index, record)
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
	index, ordered, err := g.denseLinks(info)
	var records recordList
	if err == nil {
		records, err = index.all(spent)
	}
	n := max(len(records.order), len(g.messages))
	if err == nil {
		err = spent.keep(place{"group", g.address}, linkBytes*n)
	}
	if err != nil {
		return nil, err
	}
	links, ranks := make([]store.Link, 0, n), make([]rank, 0, n)
	var names namePool
	add := func(c cursor) error {
		c.fail(spent.keep(c.place, 2*len(c.rest)))
		l := splitLink(&c)
		if !ordered || order != store.ByCreation {
			var start [8]byte
			copy(start[:], l.name)
			l.created = binary.BigEndian.Uint64(start[:])
		}
		links, ranks = append(links, decodeLink(names.add(l.name), l.kind, &c)), append(ranks, rank{l.created, len(ranks)})
		return c.err
	}
	for i := 0; err == nil && i < len(records.order); i++ {
		err = add(g.denseLink(&index, records.at(i)))
	}
	for i := 0; err == nil && index.heap == nil && i < len(g.messages); i++ {
		if m := &g.messages[i]; m.kind == linkMessage {
			err = add(g.body(m))
		}
	}
	if err != nil {
		return nil, err
	}
	sortLinks(links, ranks)
	return links, nil
}

// A rank stands for the i'th link in a sort, and is a quarter of its size.
type rank struct {
	key uint64 // its order of creation, or the start of its name
	i   int
}

func sortLinks(links []store.Link, ranks []rank) {
	slices.SortFunc(ranks, func(a, b rank) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return strings.Compare(links[a.i].Name, links[b.i].Name)
	})
	for start := range ranks { // move the links round each cycle, to need no second slice
		first, to := links[start], start
		for from := ranks[to].i; from != start; from = ranks[to].i {
			links[to], ranks[to].i, to = links[from], to, from
		}
		links[to], ranks[to].i = first, to
	}
}

// A namePool makes strings that share their allocations.
type namePool struct{ strings.Builder }

func (p *namePool) add(name []byte) string {
	const smallest, largest = 64, 2 << 10 // a name that is kept keeps its neighbours
	if size := p.Cap(); size-p.Len() < len(name) {
		p.Reset()
		p.Grow(max(len(name), smallest, min(2*size, largest)))
	}
	p.Write(name)
	return p.String()[p.Len()-len(name):]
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
