package format

import (
	"slices"
	"sort"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A symbolTable is the original form of a group: a B-tree whose leaves point at
// sorted lists of entries. Keys and entries have their names in a local heap.
type symbolTable struct {
	file  *File
	tree  btree1
	names localHeap
	err   error // from name
}

func (g group) symbolTable() (t symbolTable, err error) {
	c := g.open(symbolTableMessage)
	t = symbolTable{file: g.file, tree: btree1{c.address(), groupTree, g.file.lengthSize}}
	if heap := c.address(); c.err == nil {
		t.names, c.err = g.file.localHeap(heap)
	}
	return t, c.err
}

// name returns the text that a key or an entry starts by pointing at.
func (t *symbolTable) name(field []byte) []byte {
	text, err := t.file.heapText(&t.names, littleEndian(field[:t.file.lengthSize]))
	if t.err == nil {
		t.err = err
	}
	return text
}

func (t *symbolTable) entrySize() int { return t.file.lengthSize + t.file.addressSize + 24 }

// entries returns a cursor over those of one node.
func (t *symbolTable) entries(address uint64) cursor {
	const prefix = 8
	c := t.file.view(place{"symbol table node", address}, prefix)
	c.signature("SNOD")
	c.version(1, 1)
	c.u8()
	if n := c.u16(); c.err == nil {
		c = t.file.view(c.place, uint64(prefix+n*t.entrySize()))
		c.take(prefix)
	}
	return c
}

// decode reads the next entry.
func (t *symbolTable) decode(name string, c *cursor) store.Link {
	const softLink = 2 // the other kinds of entry only repeat what their objects say
	c.take(c.lengthSize)
	address, kind, _, scratch := c.address(), c.u32(), c.u32(), c.take(16)
	if c.fail(t.err); c.err != nil || kind != softLink {
		return store.Link{Name: name, Address: store.Address(address)}
	}
	target, err := t.file.heapText(&t.names, littleEndian(scratch[:4]))
	c.fail(err)
	return store.Link{Name: name, Kind: store.SoftLink, Target: string(target)}
}

func (g group) findSymbol(name string) (store.Link, error) {
	t, err := g.symbolTable()
	if err != nil {
		return store.Link{}, err
	}
	past := func(field []byte) bool { return name > string(t.name(field)) }
	key, node, err := g.file.search1(t.tree, past)
	if err != nil {
		return store.Link{}, err
	}
	if key == nil {
		return store.Link{}, errNoLink
	}
	c, size := t.entries(node), t.entrySize()
	c.take(size * sort.Search(len(c.rest)/size, func(i int) bool { return !past(c.rest[i*size:]) }))
	if len(c.rest) > 0 && string(t.name(c.rest)) == name {
		return t.decode(name, &c), c.err
	}
	c.fail(t.err)
	c.fail(errNoLink)
	return store.Link{}, c.err
}

func (g group) symbols(spent *budget) ([]store.Link, error) {
	t, err := g.symbolTable()
	if err != nil {
		return nil, err
	}
	const batch = 1 << 10 // one slice that grew would leave copies behind
	var full [][]store.Link
	var links []store.Link
	var names namePool
	last := ""
	err = g.file.walk1(t.tree, t.tree.root, anyLevel, spent, func(_ []byte, node uint64) error {
		c := t.entries(node)
		c.fail(spent.visit(c.place, uint64(len(c.rest))))
		if n := len(c.rest) / t.entrySize(); links == nil {
			links = make([]store.Link, 0, n)
		} else if cap(links)-len(links) < n {
			full, links = append(full, links), make([]store.Link, 0, max(n, min(2*len(links), batch)))
		}
		for len(c.rest) > 0 {
			name := t.name(c.rest)
			link := t.decode(names.add(name), &c)
			c.require(isName(name), "a name is impossible")
			c.fail(spent.visit(c.place, uint64(len(name)+len(link.Target))))
			c.fail(spent.keep(c.place, 2*(len(name)+linkBytes)+len(link.Target)))
			c.require(last < link.Name, "its names are out of order")
			links, last = append(links, link), link.Name
		}
		return c.err
	})
	if err != nil {
		return nil, err
	}
	if full != nil {
		links = slices.Concat(append(full, links)...)
	}
	return links, nil
}
