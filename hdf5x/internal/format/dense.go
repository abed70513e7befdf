package format

import (
	"cmp"
	"errors"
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

// errFound ends a search early.
var errFound = errors.New("found")

// search offers each record that may be for a name, until one is accepted.
func (x denseIndex) search(name string, accept func(record []byte) bool) (found bool, err error) {
	const mostCollisions = 64 // among 2^32 hashes
	hash, hashAt, offered := lookup3([]byte(name)), x.hashAt, 0
	err = x.file.search2(x.tree, query2{
		func(record []byte) int { return cmp.Compare(word(record[hashAt:]), hash) },
		func(record cursor) error {
			if offered++; record.require(offered <= mostCollisions, "too many names have one hash") && accept(record.rest) {
				return errFound
			}
			return record.err
		},
	})
	if err == errFound { //nolint:errorlint // it is never wrapped
		return true, nil
	}
	return false, err
}

// all returns the records in the order of the heap, so that each of its blocks is needed only once.
func (x denseIndex) all(spent *budget) ([][]byte, error) {
	type placed struct {
		offset uint64
		i      int
	}
	var found [][]byte
	var order []placed
	size := min(x.heap.offsetSize, x.idSize-1)
	err := x.file.search2(x.tree, query2{visit: func(record cursor) error {
		found, order = append(found, record.rest), append(order, placed{littleEndian(x.id(record.rest)[1:][:size]), len(found)})
		return spent.keep(record.place, len(record.rest)+128)
	}})
	slices.SortFunc(order, func(a, b placed) int { return cmp.Compare(a.offset, b.offset) })
	records := make([][]byte, len(order))
	for i, p := range order {
		records[i] = found[p.i]
	}
	return records, err
}
