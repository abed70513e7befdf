package format

import (
	"math"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func decodeSelection(c *cursor, spent *budget) (s store.Selection) {
	const none, points, hyperslab, all = 0, 1, 2, 3
	const isRegular = 1
	kind, version := c.u32(), c.u32()
	flags, size := 0, 4 // of each number
	switch {
	case version == 1 && kind <= all:
		c.take(8) // a reserved field, and a length
	case version == 2 && kind == points:
		size = c.u8()
	case version == 2 && kind == hyperslab:
		flags, _, size = c.u8(), c.u32(), 8
	case version == 3 && kind == hyperslab:
		flags, size = c.u8(), c.u8()
	default:
		c.require(false, "a selection is of an unknown kind")
	}
	if kind == none || kind == all {
		return store.Selection{All: kind == all}
	}
	rank := c.int(4)
	if !c.require(rank > 0 && rank <= dtype.MaxRank && (size == 2 || size == 4 || size == 8), "a selection has an impossible shape") {
		return s
	}
	if flags&isRegular != 0 {
		c.fail(spent.keep(c.place, 32*rank))
		return store.Selection{Slab: decodeSlab(c, rank, size)}
	}

	s.Points = kind == points
	n, corners := c.int(size), 2
	if s.Points {
		corners = 1
	}
	if !c.require(n <= len(c.rest)/(corners*rank*size), "it is cut short") {
		return s
	}
	if c.fail(spent.keep(c.place, n*(48+16*rank))); c.err != nil {
		return s
	}
	s.Boxes = make([]store.Box, n)
	numbers := make([]int, 2*rank*n)
	for i := range s.Boxes {
		box := store.Box{Start: numbers[:rank:rank], Count: numbers[rank : 2*rank : 2*rank]}
		for d := range rank {
			box.Start[d] = c.int(size)
		}
		for d, first := range box.Start {
			last := first
			if !s.Points {
				last = c.int(size)
			}
			c.require(first <= last && last < math.MaxInt, "a selection ends before it starts")
			box.Count[d] = last - first + 1
		}
		s.Boxes[i], numbers = box, numbers[2*rank:]
	}
	return s
}

// decodeSlab returns nil if the slab has no elements, so no axis has a Count or a Block of zero.
func decodeSlab(c *cursor, rank, size int) grid.Slab {
	slab := make(grid.Slab, rank)
	for d := range slab {
		a := grid.Axis{Start: c.int(size), Stride: c.int(size), Count: int(min(c.optional(size), math.MaxInt)), Block: int(min(c.optional(size), math.MaxInt))}
		c.require(a.Count <= 1 || a.Stride >= a.Block, "the blocks of a selection overlap")
		a.Stride = max(a.Stride, 1)
		slab[d] = a
	}
	if slices.ContainsFunc(slab, func(a grid.Axis) bool { return a.Len() == 0 }) {
		return nil
	}
	return slab
}

// globalObject returns a cursor over an object of the global heap.
func (f *File) globalObject(structure string, address uint64, index int) cursor {
	if f.live {
		f = f.anew(true)
	}
	defer f.heap.Rest()
	b, err := f.heap.Object(address, index)
	return cursor{place{structure, address}, f.widths, b, err}
}

// Region returns what a region reference selects, and of which dataset.
func (f *File) Region(ref []byte, revised bool) (store.Address, store.Selection, error) {
	c := cursor{place{"region reference", undefined}, f.widths, ref, nil}
	address, index := c.address(), c.int(4)
	if c.err != nil {
		return 0, store.Selection{}, c.err
	}
	c = f.globalObject("region in the global heap", address, index)
	if revised && c.err == nil {
		return RevisedRegion(c.rest, store.Limit(f.limit))
	}
	address = c.address()
	s := decodeSelection(&c, &budget{file: f})
	return store.Address(address), s, c.err
}

// RevisedRegion decodes the heap object of a region reference of HDF5 1.12.
func RevisedRegion(object []byte, limit store.Limit) (store.Address, store.Selection, error) {
	c := cursor{place: place{"region reference", undefined}, rest: object}
	address := littleEndian(c.take(c.u8()))
	c.take(8) // the selection's length and rank
	s := decodeSelection(&c, &budget{file: &File{contents: &contents{limit: uint64(limit)}}})
	return store.Address(address), s, c.err
}
