package format

import (
	"errors"
	"iter"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A chunkIndex finds a dataset's chunks. It reads nothing until it is asked.
//
// The two B-trees have the chunks' coordinates as keys. The other kinds number
// the chunks of the dataset's greatest shape, in row-major order but with a
// dimension that has no limit first.
type chunkIndex struct {
	file                 *File
	place                // of the layout
	kind                 int
	address              uint64
	dims, maxDims, shape []int
	bytes                uint64 // of a chunk with no filter
	filtered             bool
	single               storedBlock // less its address

	slowest int      // the dimension that comes first
	strides []uint64 // between the numbers of neighbouring chunks
	count   uint64   // of the numbers, or undefined
}

func (x *chunkIndex) numbered() bool { return x.kind != btree1Index && x.kind != btree2Index }

// prepare works out the numbering.
func (x *chunkIndex) prepare() error {
	if !x.numbered() {
		return nil
	}
	x.slowest = max(slices.Index(x.maxDims, store.Unlimited), 0)
	x.strides, x.count = make([]uint64, len(x.dims)), 1
	along := func(d int) uint64 { // how many chunks there can be
		if x.maxDims[d] == store.Unlimited {
			return undefined
		}
		return uint64(max(x.maxDims[d]-1, 0)/x.shape[d] + 1)
	}
	for d := range slices.Backward(x.dims) {
		if d != x.slowest {
			x.strides[d], x.count = x.count, product(x.count, along(d))
		}
	}
	x.strides[x.slowest], x.count = x.count, product(x.count, along(x.slowest))
	switch {
	case x.strides[x.slowest] == undefined, x.count == undefined && x.kind != extensibleArrayIndex, x.kind == singleIndex && x.count != 1:
		return x.damaged("its kind of chunk index does not suit the dataset's shape")
	case x.kind == implicitIndex && x.address != undefined && !x.file.holds(x.address, product(x.count, x.bytes)):
		return x.damaged("its chunks lie beyond the end of the file")
	}
	return nil
}

// chunk checks the place and size that the structure at gives for a chunk.
func (x *chunkIndex) chunk(at place, b storedBlock) (store.Chunk, error) {
	switch {
	case b.address == undefined:
		return store.Chunk{}, nil
	case b.size == 0 || !x.file.holds(b.address, b.size):
		return store.Chunk{}, at.damaged("a chunk is empty, or lies beyond the end of the file")
	}
	return store.Chunk{Offset: int64(b.address), Size: int64(b.size), Skipped: b.skipped}, nil
}

// entry decodes all of c as an element of an array, or the start of a B-tree's
// record. A filtered chunk's size takes what the other fields leave.
func (x *chunkIndex) entry(c cursor) (store.Chunk, error) {
	b := storedBlock{address: c.address(), size: x.bytes}
	if x.filtered {
		b.size, b.skipped = c.uint(len(c.rest)-4), c.u32()
	}
	if !c.require(len(c.rest) == 0, "its entries have the wrong size") {
		return store.Chunk{}, c.err
	}
	return x.chunk(c.place, b)
}

func (x *chunkIndex) Find(origin []int) (store.Chunk, error) {
	switch {
	case x.address == undefined:
		return store.Chunk{}, nil
	case x.kind == btree1Index:
		return x.findInBTree1(origin)
	case x.kind == btree2Index:
		return x.findInBTree2(origin)
	}
	number := uint64(0)
	for d, at := range origin {
		number = sum(number, product(uint64(at/x.shape[d]), x.strides[d]))
	}
	chunk, _, err := x.at(number)
	return chunk, err
}

// at returns the chunk with a number. If it was never written, absent is how many
// numbers from this one on can be skipped.
func (x *chunkIndex) at(number uint64) (chunk store.Chunk, absent uint64, err error) {
	var c cursor
	switch x.kind {
	case singleIndex, implicitIndex:
		b := x.single
		b.address = x.address + number*x.bytes
		chunk, err = x.chunk(x.place, b)
		return chunk, 1, err
	case fixedArrayIndex:
		c, absent = x.file.fixedElement(x.address, number)
	default:
		c, absent = x.file.extensibleElement(x.address, number)
	}
	if absent > 0 && c.err == nil {
		return chunk, absent, nil
	}
	chunk, err = x.entry(c)
	return chunk, 1, err
}

// errStopped ends a traversal that the caller wants no more of.
var errStopped = errors.New("stopped")

// A chunkVisitor is given a chunk, and its origin in units of scale.
type chunkVisitor func(chunk store.Chunk, at place, position func(d int) uint64, scale []int) error

func (x *chunkIndex) All() iter.Seq2[store.Chunk, error] {
	return func(yield func(store.Chunk, error) bool) {
		visit := func(chunk store.Chunk, at place, position func(d int) uint64, scale []int) error {
			chunk.Origin = make([]int, len(x.dims))
			for d, n := range x.dims {
				start := position(d)
				if scale != nil {
					start = product(start, uint64(scale[d]))
				}
				if start%uint64(x.shape[d]) != 0 {
					return at.damaged("a chunk lies across its neighbours")
				}
				if start >= uint64(n) { // a SWMR writer is ahead, or space was set aside
					return nil
				}
				chunk.Origin[d] = int(start)
			}
			if chunk.Size > 0 && !yield(chunk, nil) {
				return errStopped
			}
			return nil
		}
		var err error
		switch {
		case x.address == undefined:
		case x.kind == btree1Index:
			err = x.walkBTree1(visit)
		case x.kind == btree2Index:
			err = x.walkBTree2(visit)
		default:
			err = x.walkNumbers(visit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(store.Chunk{}, err)
		}
	}
}

func (x *chunkIndex) walkNumbers(visit chunkVisitor) error {
	spent, at := budget{file: x.file}, place{"chunk index", x.address}
	var number, steps uint64
	position := func(d int) uint64 {
		rest := number
		if d != x.slowest {
			rest %= x.strides[x.slowest]
			for before := range d {
				if before != x.slowest {
					rest %= x.strides[before]
				}
			}
		}
		return rest / x.strides[d]
	}
	for number < x.count {
		chunk, step, err := x.at(number)
		if err == nil && chunk.Size > 0 {
			err = visit(chunk, at, position, x.shape)
		}
		if steps++; err == nil && steps%8 == 0 { // each takes at least a bit of the file
			err = spent.visit(at, 1)
		}
		if err != nil {
			return err
		}
		number = sum(number, step)
	}
	return nil
}
