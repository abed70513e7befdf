package format

import (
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
	*nameRecord
}

// A nameRecord says where the parts of such a B-tree's records are.
type nameRecord struct{ kind, size, hashAt, idAt, idSize int }

var (
	linkNames = nameRecord{kind: linkNameRecord, size: 11, hashAt: 0, idAt: 4, idSize: 7}
	attrNames = nameRecord{kind: attrNameRecord, size: 17, hashAt: 13, idAt: 0, idSize: 8}
)

// A densePlace has the addresses of a denseIndex, or the error from reading them.
type densePlace struct {
	heap, tree uint64
	err        error
}

func readDensePlace(c *cursor) densePlace {
	heap, tree := c.address(), c.address()
	return densePlace{heap, tree, c.err}
}

// isNone reports whether the messages are in the object's header instead.
func (p *densePlace) isNone() bool { return p.heap == undefined && p.err == nil }

func (f *File) denseIndex(p *densePlace, r *nameRecord) (x denseIndex, err error) {
	if p.err != nil || p.isNone() {
		return x, p.err
	}
	x.file, x.nameRecord = f, r
	if x.heap, err = f.fractalHeap(p.heap); err == nil {
		x.tree, err = f.btree2(p.tree, r.kind, r.size)
	}
	return x, err
}

func (r *nameRecord) id(record []byte) []byte { return record[r.idAt:][:r.idSize] }

// errFound ends a search early.
var errFound = errors.New("found")

// search offers each record that may be for a name, until one is accepted.
func (x *denseIndex) search(name string, accept func(record []byte) bool) (found bool, err error) {
	const mostCollisions = 64 // among 2^32 hashes
	hash, hashAt, offered := lookup3([]byte(name)), x.hashAt, 0
	err = x.file.search2(x.tree, query2{
		func(record []byte) int { return int(word(record[hashAt:])) - int(hash) },
		func(at place, record []byte) error {
			if offered++; offered > mostCollisions {
				return at.damaged("too many names have one hash")
			} else if accept(record) {
				return errFound
			}
			return nil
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
	order []uint64 // each has a record's offset in the heap in its high bits, and its index in the low
	mask  uint64   // of those low bits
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
	n := int(min(x.tree.total, x.file.size.Load()/uint64(x.size)))
	if err := spent.keep(x.tree.place, n*(x.size+8)); err != nil {
		return l, err
	}
	l.size, l.bytes = x.size, make([]byte, 0, n*x.size)
	err = x.file.search2(x.tree, query2{visit: func(at place, record []byte) (err error) {
		if len(l.bytes) >= n*l.size { // the header's count is too low
			err = spent.keep(at, 4*l.size+8)
		}
		l.bytes = append(l.bytes, record[:l.size]...)
		return err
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
