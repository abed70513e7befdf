package format

// A btree2 is a B-tree of version 2. Every node holds records, and an inner one
// then has a pointer to each of the children around them.
type btree2 struct {
	place
	kind, recordSize int
	root             pointer2
	total            uint64   // records, as the header claims
	countSize        int      // of the number of records in a child
	levels           []level2 // the leaves first
}

// The kinds of record.
const (
	hugeRecord          = 1
	filteredHugeRecord  = 2
	linkNameRecord      = 5
	attrNameRecord      = 8
	chunkRecord         = 10
	filteredChunkRecord = 11
)

type pointer2 struct {
	address uint64
	records int
}

// A level2 has the sizes of the nodes at one height. The file leaves them implied.
type level2 struct {
	most        int // records in a node
	pointerSize int
}

const (
	node2Prefix  = 6       // the signature, version and kind
	largestNode2 = 1 << 20 // so that the cache can hold a path; libhdf5 uses 2 KiB at most
)

// btree2 returns a tree whose records are of a kind, and have at least size bytes.
func (f *File) btree2(address uint64, kind, size int) (*btree2, error) {
	t, err := cached(f, cachedBTree2, address, (*File).readBTree2)
	if err == nil && (t.kind != kind || t.recordSize < size) {
		return nil, t.damaged("it holds the wrong kind of record")
	}
	return t, err
}

func (f *File) readBTree2(address uint64) (*btree2, int, error) {
	c := f.block(place{"B-tree header", address}, "BTHD", uint64(18+f.addressSize+f.lengthSize))
	c.version(0, 0)
	t := &btree2{place: c.place, kind: c.u8()}
	room := c.int(4) - node2Prefix - checksumSize
	t.recordSize = c.u16()
	depth := c.u16()
	c.take(2) // when to split and merge
	t.root, t.total = pointer2{c.address(), c.u16()}, c.length()
	if !c.require(t.recordSize > 0 && t.recordSize <= room && room <= largestNode2, "its nodes have an impossible size") {
		return nil, 0, c.err
	}
	t.levels = []level2{{most: room / t.recordSize}}
	below, totalSize := uint64(t.levels[0].most), 0 // the most records under one pointer, and the width of that
	t.countSize = sizeToHold(below)
	for range depth {
		l := level2{pointerSize: f.addressSize + t.countSize + totalSize}
		l.most = (room - l.pointerSize) / (t.recordSize + l.pointerSize)
		if !c.require(l.most > 0 && below != undefined, "it is impossibly deep") {
			return nil, 0, c.err
		}
		below = sum(product(uint64(l.most+1), below), uint64(l.most))
		t.levels, totalSize = append(t.levels, l), sizeToHold(below)
	}
	return t, 16 * len(t.levels), nil
}

// A query2 visits the records for which compare returns zero. It must return a negative
// number for earlier records, and a positive one for later. A nil compare visits all.
type query2 struct {
	compare func(record []byte) int
	visit   func(at place, record []byte) error
}

func (f *File) search2(t *btree2, q query2) error {
	if t.root.address == undefined {
		return nil
	}
	return f.searchNode2(t, t.root, len(t.levels)-1, &q, &budget{file: f})
}

// A node2 is a decoded node.
type node2 struct {
	place
	tree     uint64 // the address of the header that it was decoded for
	height   int
	records  []byte
	children []pointer2 // none in a leaf
}

func (f *File) node2(t *btree2, p pointer2, height int) (*node2, error) {
	k := key{p.address, uint64(p.records), f.generation, cachedNode2}
	if e := f.cache.get(k); e != nil {
		if n := e.value.(*node2); n.tree == t.offset && n.height == height && len(n.records) == p.records*t.recordSize { // even if the file has changed
			return n, nil
		}
	}
	at, signature, level := place{"B-tree leaf", p.address}, "BTLF", t.levels[height]
	if height > 0 {
		at.structure, signature = "B-tree node", "BTIN"
	}
	if p.records > level.most {
		return nil, at.damaged("it has more records than fit")
	}
	size := node2Prefix + p.records*t.recordSize + (p.records+1)*level.pointerSize
	c := cursor{place: at, widths: f.widths}
	c.rest, c.err = f.verified(at, signature, uint64(size+checksumSize))
	c.signature(signature)
	c.version(0, 0)
	c.require(c.u8() == t.kind, "it holds the wrong kind of record")
	n := &node2{place: at, tree: t.offset, height: height, records: c.take(p.records * t.recordSize)}
	for i := 0; height > 0 && i <= p.records && c.err == nil; i++ {
		child := c.part(level.pointerSize)
		n.children = append(n.children, pointer2{child.address(), child.int(t.countSize)})
		c.fail(child.err)
	}
	if c.err != nil {
		return nil, c.err
	}
	f.cache.put(&entry{key: k, value: n, bytes: size + 16*cap(n.children)})
	return n, nil
}

func (f *File) searchNode2(t *btree2, p pointer2, height int, q *query2, spent *budget) error {
	n, err := f.node2(t, p, height)
	if err == nil {
		err = spent.visit(n.place, uint64(node2Prefix+len(n.records)+len(n.children)))
	}
	if err != nil {
		return err
	}
	record := func(i int) []byte { return n.records[i*t.recordSize:][:t.recordSize] }
	i := 0
	for n := p.records; q.compare != nil && n > 0; n /= 2 { // find the first that is not negative
		negative := q.compare(record(i+n/2)) >> 63 // a mask, because a branch could not be predicted
		i += (n - n/2) & negative
	}
	for ; ; i++ {
		if height > 0 {
			if err := f.searchNode2(t, n.children[i], height-1, q, spent); err != nil {
				return err
			}
		}
		if i == p.records || q.compare != nil && q.compare(record(i)) != 0 {
			return nil
		}
		if err := q.visit(n.place, record(i)); err != nil {
			return err
		}
	}
}
