//go:build cgo

package native

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// To change part of a chunk, libhdf5 must load it, and it mishandles two kinds
// that other writers can leave. It takes one that decodes to too few bytes, and
// goes on into other memory. And when one that skipped a filter is replaced, it
// may keep the old list of skipped filters, so that the new one decodes wrongly.

func chunkKey(origin []int) string { return string(convert.Bytes(origin)) }

func (d *dataset) holds(origin []int) bool {
	_, ok := d.held.Get(chunkKey(origin))
	return ok
}

func (a access) hold(origin []int) {
	a.held.Put(chunkKey(origin), struct{}{}, a.ChunkBytes(), h5.ChunkCacheSize)
}

// isForeign reports whether the dataset may have such chunks, and we could tell.
func (a access) isForeign() bool {
	return !a.created && a.sized && len(a.Filters) > 0
}

// An oddChunk has skipped a filter that a rewrite would apply.
type oddChunk struct {
	decoded []byte
	skipped uint32
}

type chunkBuffers struct {
	stored, decoded []byte
	scratch         codec.Scratch
}

var buffers = sync.Pool{New: func() any { return new(chunkBuffers) }}

// inspect refuses a chunk that is damaged, and returns one that is odd.
func (a access) inspect(origin []int) (*oddChunk, error) {
	if !a.isForeign() || a.holds(origin) {
		return nil, nil
	}
	b := buffers.Get().(*chunkBuffers)
	defer buffers.Put(b)
	listed, err := a.readStored(origin, &b.stored)
	if err != nil || len(b.stored) == 0 {
		return nil, err
	}
	skipped := listed
	if a.PlainEdges {
		dims, err := a.dims()
		if err != nil {
			return nil, err
		}
		skipped = a.Skipped(listed, origin, dims)
	}
	b.decoded = slices.Grow(b.decoded[:0], a.ChunkBytes())[:a.ChunkBytes()]
	b.scratch.Plugin = nil
	if !a.Filters.CanDecode() {
		limit := 2 * a.Filters.Bound(a.ChunkBytes())
		b.scratch.Plugin = func(f codec.Filter, in []byte, _ int) ([]byte, error) { return undoFilter(a.Lib, f, in, limit) }
	}
	err = a.Filters.Decode(&b.scratch, b.decoded, b.stored, skipped)
	if errors.Is(err, store.ErrNoPlugin) { // only the program's own code, through libhdf5, has the filter
		return nil, nil
	}
	if err != nil || listed == 0 || !a.Filters.CanEncode() {
		return nil, err
	}
	return &oddChunk{slices.Clone(b.decoded), listed}, nil
}

// inspectAll inspects the chunks that s touches, and returns the origin of an odd one, if any.
func (a access) inspectAll(s grid.Selection) (odd []int, err error) {
	if err := a.checkSizes(s); err != nil || a.Layout != store.Chunked || len(a.Filters) == 0 && !a.elem.HasPointers() {
		return nil, err
	}
	for t := range s.Tiles(a.description.Chunk) {
		if c, err := a.inspect(t.Origin); err != nil {
			return nil, store.InChunk(t.Origin, err)
		} else if c != nil {
			odd = t.Origin
		} else {
			a.hold(t.Origin)
		}
	}
	return odd, nil
}

func errOdd(change string, origin []int) error {
	return fmt.Errorf("%s the chunk at %v, whose writer skipped a filter: %w", change, origin, errors.ErrUnsupported)
}

// putAmongOdd writes s a chunk at a time. An odd one skips the same filters again.
func (a access) putAmongOdd(s grid.Selection, packed []byte) error {
	if err := a.checkWithin(s); err != nil {
		return err
	}
	shape, size := a.description.Chunk, a.elem.Size
	for t := range s.Tiles(shape) {
		part := make([]byte, t.Len()*size)
		grid.Gather(t, part, packed, size)
		odd, err := a.inspect(t.Origin)
		if odd != nil {
			t.Spread(odd.decoded, part, shape, size)
			err = a.putOdd(t.Origin, odd)
		} else if err == nil {
			err = a.put(t.Selection, part, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a access) putOdd(origin []int, c *oddChunk) error {
	stored, err := a.Filters.Without(c.skipped).Encode(new(codec.Scratch), c.decoded)
	if err != nil {
		return err
	}
	return a.putStored(origin, stored, c.skipped)
}

// replaceForeign is PutChunk where the old chunk may be odd. It may be damaged, too.
func (a access) replaceForeign(origin []int, stored []byte) error {
	b := buffers.Get().(*chunkBuffers)
	defer buffers.Put(b)
	skipped, err := a.readStored(origin, &b.stored)
	if err != nil && !errors.Is(err, codec.ErrDamaged) {
		return err
	}
	if skipped == 0 || len(b.stored) == 0 {
		return a.putStored(origin, stored, 0)
	}
	odd := &oddChunk{make([]byte, a.ChunkBytes()), skipped}
	if err := a.Filters.Decode(&b.scratch, odd.decoded, stored, 0); err != nil {
		return err
	}
	return a.putOdd(origin, odd)
}

// checkCut refuses a change of shape that cuts through either kind of chunk,
// as libhdf5 would rewrite it with the fill value.
func (a access) checkCut(old, dims []int) error {
	for d, n := range dims {
		if n >= old[d] || n%a.description.Chunk[d] == 0 || a.created {
			continue
		}
		face := grid.Whole(commonShape(old, dims))
		face.Start[d], face.Count[d] = n-1, 1
		if odd, err := a.inspectAll(face); err != nil {
			return err
		} else if odd != nil {
			return errOdd("cutting", odd)
		}
	}
	return nil
}

// commonShape returns the part of a dataset that both shapes hold.
func commonShape(a, b []int) []int {
	common := make([]int, len(a))
	for d := range common {
		common[d] = min(a[d], b[d])
	}
	return common
}
