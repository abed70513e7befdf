package format

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io/fs"
	"math/bits"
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
	where := readDensePlace(&c)
	index, err = g.file.denseIndex(&where, &linkNames)
	return index, ordered, err
}

// denseLink points c at the message of a record.
func (g group) denseLink(c *cursor, index *denseIndex, record []byte) {
	g.point(c, linkMessage, nil)
	c.rest, c.err = index.file.heapObject(index.heap, index.id(record), undefined, &index.last)
}

func (g group) Link(name string) (link store.Link, err error) {
	info := g.find(linkInfoMessage)
	if info == nil {
		return g.findSymbol(name)
	}
	index, _, err := g.denseLinks(info)
	if err != nil {
		return link, err
	}
	var c cursor
	matches := func() bool {
		found, kind, _ := splitLink(&c)
		link.Name, link.Kind = name, kind
		return c.err != nil || string(found) == name
	}
	found := false
	if index.heap != nil {
		found, err = index.search(name, func(record []byte) bool {
			g.denseLink(&c, &index, record)
			return matches()
		})
	}
	for i := 0; !found && index.heap == nil && i < len(g.messages); i++ {
		if m := &g.messages[i]; m.kind == linkMessage {
			g.point(&c, linkMessage, m.data)
			found = matches()
		}
	}
	if !found {
		return store.Link{}, cmp.Or(err, errNoLink)
	}
	decodeTarget(&link, &c)
	return link, c.err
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
	n := len(records.order)
	for i := range g.messages {
		if g.messages[i].kind == linkMessage {
			n++
		}
	}
	if err == nil {
		err = spent.keep(place{"group", g.address}, linkBytes*n)
	}
	if err != nil {
		return nil, err
	}
	links, ranks := make([]store.Link, n), make([]uint64, 0, n)
	numberBits := bits.Len(uint(n))
	var c cursor
	var names namePool
	add := func() error {
		c.fail(spent.keep(c.place, 2*len(c.rest)))
		name, kind, created := splitLink(&c)
		key := min(created, undefined>>numberBits) << numberBits
		if !ordered || order != store.ByCreation {
			var start [8]byte
			copy(start[:], name)
			key = binary.BigEndian.Uint64(start[:]) >> numberBits << numberBits
		}
		link := &links[len(ranks)]
		link.Name, link.Kind, ranks = names.add(name), kind, append(ranks, key|uint64(len(ranks)))
		decodeTarget(link, &c)
		return c.err
	}
	for i := 0; err == nil && i < len(records.order); i++ {
		g.denseLink(&c, &index, records.at(i))
		err = add()
	}
	for i := 0; err == nil && index.heap == nil && i < len(g.messages); i++ {
		if m := &g.messages[i]; m.kind == linkMessage {
			g.point(&c, linkMessage, m.data)
			err = add()
		}
	}
	if err != nil {
		return nil, err
	}
	sortLinks(links, ranks, 1<<numberBits-1)
	return links[:len(ranks):len(ranks)], nil
}

// sortLinks sorts numbers in place of the links, which is far quicker. A rank has
// the index of its link in the bits of mask. Above those is the link's order of
// creation, or the start of its name. Whole names decide between equal ones.
func sortLinks(links []store.Link, ranks []uint64, mask uint64) {
	slices.Sort(ranks)
	for rest, n := ranks, 0; len(rest) > 0; rest = rest[n:] {
		for n = 1; n < len(rest) && rest[n]^rest[0] <= mask; {
			n++
		}
		if n > 1 {
			slices.SortFunc(rest[:n], func(a, b uint64) int { return strings.Compare(links[a&mask].Name, links[b&mask].Name) })
		}
	}
	for start := range uint64(len(ranks)) { // move the links round each cycle, to need no second slice
		if ranks[start]&mask == start {
			continue
		}
		first, to := links[start], start
		for from := ranks[to] & mask; from != start; from = ranks[to] & mask {
			links[to], ranks[to], to = links[from], to, from
		}
		links[to], ranks[to] = first, to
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

// splitLink reads the start of a link message, and leaves c at what the link leads to.
func splitLink(c *cursor) (name []byte, kind store.LinkKind, created uint64) {
	const hasOrder, hasKind, hasCharset = 0x04, 0x08, 0x10
	c.version(1, 1)
	flags := c.u8()
	if flags&hasKind != 0 {
		kind = store.LinkKind(c.u8())
	}
	if flags&hasOrder != 0 {
		created = c.uint(8)
	}
	if flags&hasCharset != 0 {
		c.u8()
	}
	name = c.take(c.int(1 << (flags & 3)))
	c.require(isName(name), "its name is impossible")
	return name, kind, created
}

// isName reports whether name can be one part of a path.
func isName(name []byte) bool {
	return len(name) > 0 && string(name) != "." && bytes.IndexByte(name, '/') < 0 && bytes.IndexByte(name, 0) < 0
}

// decodeTarget reads the rest of the message, into a link that has its Kind.
func decodeTarget(link *store.Link, c *cursor) {
	switch link.Kind {
	case store.HardLink:
		link.Address = store.Address(c.address())
	case store.SoftLink:
		link.Target = string(c.take(c.u16()))
	case store.ExternalLink:
		*c = c.part(c.u16())
		c.version(0, 0)
		link.File, link.Target = c.terminated(), c.terminated()
	default:
		c.require(link.Kind > store.ExternalLink, "it is of an unknown kind")
	}
}
