package hdf5x

import (
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// libhdf5 gives a changed chunk its address only when the chunk leaves its
// cache, which may be at any later call. dirtyCaches counts such chunks, so
// that a file's reservation always covers them. It is used under the gate's lock.
type dirtyCaches struct {
	byID     map[h5.ID]*dirtyCache
	byObject map[h5.Identity]*dirtyCache // all ids of one dataset share a cache
	total    int64
}

type dirtyCache struct {
	who   h5.Identity
	ids   map[h5.ID]int // how many handles have each: adopting can share one
	bytes int64         // the most that its chunks can need
	last  []int         // the origin of the chunk counted last
}

func (d *dirtyCaches) open(l h5.Lib, id h5.ID) error {
	info, err := l.Ostat(id, ".")
	if err != nil {
		return err
	}
	who := info.Identity
	if d.byID == nil {
		d.byID, d.byObject = make(map[h5.ID]*dirtyCache), make(map[h5.Identity]*dirtyCache)
	}
	if d.byObject[who] == nil {
		d.byObject[who] = &dirtyCache{who: who, ids: make(map[h5.ID]int)}
	}
	d.byID[id] = d.byObject[who]
	d.byID[id].ids[id]++
	return nil
}

// closed notes that a handle of any kind is gone.
func (d *dirtyCaches) closed(id h5.ID) {
	c := d.byID[id]
	if c == nil {
		return
	}
	if c.ids[id]--; c.ids[id] == 0 {
		delete(c.ids, id)
		delete(d.byID, id)
	}
	if len(c.ids) == 0 {
		d.total -= c.bytes
		delete(d.byObject, c.who)
	}
}

func (d *dirtyCaches) flushed() {
	d.total = 0
	for _, c := range d.byObject {
		c.bytes, c.last = 0, nil
	}
}

// chunkRoom returns the most bytes that n chunks can take in the file.
func (st *storage) chunkRoom(n int) int64 {
	const indexEntry = 2 * (16 + 8*dtype.MaxRank) // in a node that is half full
	return int64(min(grid.Product(n, st.Filters.Bound(st.chunkBytes)+indexEntry), 1<<61))
}

// reserveCached makes room for size bytes of chunks that go through libhdf5's
// cache, and for heap bytes more. If that is a single chunk, origin is where.
func (a access) reserveCached(l h5.Lib, size, heap int64, origin []int) error {
	if err := a.file.reserve(l, size+heap); err != nil || a.file.space == nil || size == 0 {
		return err
	}
	caches := &a.file.space.caches
	c := caches.byID[a.id]
	if origin != nil && slices.Equal(origin, c.last) {
		return nil
	}
	added := min(size, a.chunkRoom(h5.ChunkCacheSize/a.chunkBytes+1)-c.bytes)
	c.bytes, c.last, caches.total = c.bytes+added, origin, caches.total+added
	return nil
}

// reserveWrite makes room for libhdf5 to write s, whose strings and sequences
// take heap bytes.
func (a access) reserveWrite(l h5.Lib, s grid.Selection, heap int64) error {
	if a.Layout == h5.Chunked {
		cells, origin := s.Cells(a.Chunk), []int(nil)
		if cells == 1 {
			origin = make([]int, len(s.Start))
			for d, start := range s.Start {
				origin[d] = start - start%a.Chunk[d]
			}
		}
		return a.reserveCached(l, a.chunkRoom(cells), heap, origin)
	}
	// The first write allocates all of a contiguous dataset.
	stored, err := l.DstorageSize(a.id)
	if err != nil {
		return err
	}
	if stored == 0 {
		heap += int64(min(grid.Product(grid.Product(a.firstDims...), a.elem.StoredSize()), 1<<61))
	}
	return a.file.reserve(l, heap)
}

// reserveResize makes room for the chunks that a new shape adds at once, or
// cuts through: libhdf5 rewrites those with the fill value.
func (a access) reserveResize(l h5.Lib, old, dims []int) error {
	cells := func(shape []int) int { return grid.Whole(shape).Cells(a.Chunk) }
	var size int64
	for d, n := range dims {
		if n < old[d] && n%a.Chunk[d] != 0 {
			face := slices.Clone(old)
			face[d] = 1
			size = min(size+a.chunkRoom(cells(face)), 1<<61)
		}
	}
	if size > 0 {
		stored, err := l.DstorageSize(a.id) // most of them may never have been written
		if err != nil {
			return err
		}
		size = min(size, stored+a.chunkRoom(1))
	}
	if a.Eager {
		size += a.chunkRoom(cells(dims) - cells(commonShape(old, dims)))
	}
	return a.reserveCached(l, size, 0, nil)
}
