package format

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
)

// A denseIndex is how an object keeps many links or attributes: their messages
// are in a fractal heap, and a B-tree has their ids in the order of their names' hashes.
type denseIndex struct {
	file *File
	heap *fractalHeap // nil if the messages are in the object's header
	tree *btree2
	last lastBlock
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

// A recordList has all the records of a denseIndex in the order of its heap, so that
// each block of that is needed only once.
type recordList struct {
	bytes []byte
	size  int
	order []uint64 // an offset in the heap, above the number of its record
	mask  uint64   // of that number
}

func (l *recordList) at(i int) []byte { return l.bytes[int(l.order[i]&l.mask)*l.size:][:l.size] }

// all lists the records, and makes x ready to fetch all of their messages.
func (x *denseIndex) all(spent *budget) (l recordList, err error) {
	if x.heap == nil {
		return l, nil
	}
	// The nodes lie scattered among other things. Pages would bring in the whole
	// file, and in a deep tree the cache would drop each before its next use.
	const deep = 4
	if x.file.local || len(x.tree.levels) >= deep {
		x.file = x.file.withoutPages()
	}
	l.size = x.size
	err = x.file.search2(x.tree, query2{visit: func(record cursor) error {
		if cap(l.bytes)-len(l.bytes) < l.size {
			l.bytes = slices.Grow(l.bytes, max(len(l.bytes), 16*l.size))
		}
		l.bytes = append(l.bytes, record.rest[:l.size]...)
		return spent.keep(record.place, 4*l.size+8)
	}})
	if err != nil {
		return recordList{}, err
	}
	l.order = make([]uint64, len(l.bytes)/l.size)
	numberBits, offsetSize := bits.Len(uint(len(l.order))), min(x.heap.offsetSize, x.idSize-1)
	l.mask = 1<<numberBits - 1
	for i := range l.order {
		l.order[i] = littleEndian(x.id(l.bytes[i*l.size:])[1:][:offsetSize])<<numberBits | uint64(i)
	}
	slices.Sort(l.order)
	return l, nil
}
