package format

import "sort"

// A btree1 is a B-tree of version 1: of a group's names, or a dataset's chunks.
// A node has children between keys, with one more key than it has children.
type btree1 struct {
	root    uint64
	kind    int
	keySize int
}

const (
	groupTree = 0
	chunkTree = 1
)

type node1 struct {
	place
	level, children int
	keySize, stride int
	entries         []byte
}

func (n *node1) key(i int) []byte { return n.entries[i*n.stride:][:n.keySize] }

func (n *node1) child(i int) uint64 {
	return littleEndian(n.entries[i*n.stride+n.keySize : (i+1)*n.stride])
}

// anyLevel is the level that a root may have.
const anyLevel = -1

// node1 reads a node. Levels count down to zero, so no path can loop.
func (f *File) node1(t btree1, address uint64, level int) (n node1, err error) {
	prefix := 8 + 2*f.addressSize // with its siblings
	c := f.view(place{"B-tree node", address}, uint64(prefix))
	c.signature("TREE")
	c.require(c.u8() == t.kind, "it belongs to another kind of tree")
	n = node1{place: c.place, level: c.u8(), children: c.u16(), keySize: t.keySize, stride: t.keySize + f.addressSize}
	if !c.require(level == anyLevel || n.level == level && n.children > 0, "it does not fit below its parent") {
		return n, c.err
	}
	c = f.view(c.place, uint64(prefix+n.children*n.stride+t.keySize))
	c.take(prefix)
	n.entries = c.rest
	return n, c.err
}

// search1 finds the child of a leaf that may hold a value, and the key before that child.
// The key is nil if the tree is empty. past reports whether the value comes after a key.
func (f *File) search1(t btree1, past func(key []byte) bool) (key []byte, child uint64, err error) {
	for address, level := t.root, anyLevel; ; {
		n, err := f.node1(t, address, level)
		if err != nil || n.children == 0 {
			return nil, 0, err
		}
		// The outermost keys only repeat what the parent or the child says.
		i := sort.Search(n.children-1, func(i int) bool { return !past(n.key(i + 1)) })
		if n.level == 0 {
			return n.key(i), n.child(i), nil
		}
		address, level = n.child(i), n.level-1
	}
}

// walk1 visits each child of every leaf, with the key before it.
func (f *File) walk1(t btree1, address uint64, level int, spent *budget, visit func(key []byte, child uint64) error) error {
	n, err := f.node1(t, address, level)
	if err == nil {
		err = spent.visit(n.place, uint64(len(n.entries)))
	}
	for i := 0; err == nil && i < n.children; i++ {
		if n.level == 0 {
			err = visit(n.key(i), n.child(i))
		} else {
			err = f.walk1(t, n.child(i), n.level-1, spent, visit)
		}
	}
	return err
}
