package format

import (
	"cmp"
	"encoding/binary"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A key of the B-tree of version 1 is a chunk's size, its skipped filters and its
// origin, with one more coordinate that is zero.
func (x *chunkIndex) btree1() btree1 { return btree1{x.address, chunkTree, 16 + 8*len(x.dims)} }

func coordinate(list []byte, d int) uint64 { return binary.LittleEndian.Uint64(list[8*d:]) }

func (x *chunkIndex) chunkOfKey(key []byte, address uint64) (store.Chunk, error) {
	return x.chunk(place{"chunk B-tree", x.address}, storedBlock{address, littleEndian(key[:4]), uint32(littleEndian(key[4:8]))})
}

func (x *chunkIndex) findInBTree1(origin []int) (store.Chunk, error) {
	compare := func(key []byte) int {
		for d, at := range origin {
			if order := cmp.Compare(coordinate(key, 1+d), uint64(at)); order != 0 {
				return order
			}
		}
		return cmp.Compare(coordinate(key, 1+len(origin)), 0)
	}
	key, address, err := x.file.search1(x.btree1(), func(key []byte) bool { return compare(key) <= 0 })
	if err != nil || key == nil || compare(key) != 0 {
		return store.Chunk{}, err
	}
	return x.chunkOfKey(key, address)
}

func (x *chunkIndex) walkBTree1(visit chunkVisitor) error {
	return x.file.walk1(x.btree1(), x.address, anyLevel, &budget{file: x.file}, func(key []byte, address uint64) error {
		chunk, err := x.chunkOfKey(key, address)
		if err != nil {
			return err
		}
		return visit(chunk, place{"chunk B-tree", x.address}, func(d int) uint64 { return coordinate(key, 1+d) }, nil)
	})
}

// btree2 returns the tree, and the size of the entry that starts each record.
// The chunk's coordinates follow, in units of chunks.
func (x *chunkIndex) btree2() (t *btree2, entrySize int, err error) {
	kind := chunkRecord
	if x.filtered {
		kind = filteredChunkRecord
	}
	if t, err = x.file.btree2(x.address, kind, 8*len(x.dims)); err != nil {
		return nil, 0, err
	}
	return t, t.recordSize - 8*len(x.dims), nil
}

func (x *chunkIndex) findInBTree2(origin []int) (chunk store.Chunk, err error) {
	t, entrySize, err := x.btree2()
	if err != nil {
		return chunk, err
	}
	err = x.file.search2(t, query2{
		func(record []byte) (order int) {
			for d := 0; order == 0 && d < len(origin); d++ {
				order = cmp.Compare(coordinate(record[entrySize:], d), uint64(origin[d]/x.shape[d]))
			}
			return order
		},
		func(at place, record []byte) (err error) {
			if chunk.Size != 0 {
				return at.damaged("it has a chunk twice")
			}
			chunk, err = x.entry(cursor{at, x.file.widths, record[:entrySize], nil})
			return err
		},
	})
	return chunk, err
}

func (x *chunkIndex) walkBTree2(visit chunkVisitor) error {
	t, entrySize, err := x.btree2()
	if err != nil {
		return err
	}
	return x.file.search2(t, query2{visit: func(at place, record []byte) error {
		chunk, err := x.entry(cursor{at, x.file.widths, record[:entrySize], nil})
		if err != nil {
			return err
		}
		return visit(chunk, at, func(d int) uint64 { return coordinate(record[entrySize:], d) }, x.shape)
	}})
}
