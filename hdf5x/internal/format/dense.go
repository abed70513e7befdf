package format

import (
	"cmp"
	"slices"
)

// A denseIndex is how an object keeps many links or attributes: their messages
// are in a fractal heap, and a B-tree has their ids in the order of their names' hashes.
type denseIndex struct {
	file *File
	heap *fractalHeap // nil if the messages are in the object's header
	tree *btree2
	nameRecord
}

// A nameRecord says where the parts of such a B-tree's records are.
type nameRecord struct{ kind, size, hashAt, idAt, idSize int }

var (
	linkNames = nameRecord{kind: linkNameRecord, size: 11, hashAt: 0, idAt: 4, idSize: 7}
	attrNames = nameRecord{kind: attrNameRecord, size: 17, hashAt: 13, idAt: 0, idSize: 8}
)

// denseIndex follows the two addresses at c.
func (f *File) denseIndex(c *cursor, r nameRecord) (x denseIndex, err error) {
	heap, tree := c.address(), c.address()
	if c.err != nil || heap == undefined {
		return x, c.err
	}
	x = denseIndex{file: f, nameRecord: r}
	if x.heap, err = f.fractalHeap(heap); err == nil {
		x.tree, err = f.btree2(tree, r.kind, r.size)
	}
	return x, err
}

func (r nameRecord) id(record []byte) []byte { return record[r.idAt:][:r.idSize] }

// named appends the records that may be for a name.
func (x denseIndex) named(records [][]byte, name string) ([][]byte, error) {
	const mostCollisions = 64 // among 2^32 hashes
	hash := uint64(lookup3([]byte(name)))
	err := x.file.search2(x.tree, query2{
		func(record []byte) int { return cmp.Compare(littleEndian(record[x.hashAt:][:4]), hash) },
		func(record cursor) error {
			records = append(records, record.rest)
			record.require(len(records) <= mostCollisions, "too many names have one hash")
			return record.err
		},
	})
	return records, err
}

// all returns the records in the order of the heap, so that each of its blocks is needed only once.
func (x denseIndex) all(spent *budget) (records [][]byte, err error) {
	err = x.file.search2(x.tree, query2{visit: func(record cursor) error {
		records = append(records, record.rest)
		return spent.keep(record.place, len(record.rest)+64)
	}})
	size := min(x.heap.offsetSize, x.idSize-1)
	slices.SortFunc(records, func(a, b []byte) int {
		return cmp.Compare(littleEndian(x.id(a)[1:][:size]), littleEndian(x.id(b)[1:][:size]))
	})
	return records, err
}
