package array

import (
	"cmp"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

const (
	// cacheBytes is how many decoded chunks a dataset keeps, unless one is larger.
	cacheBytes = 8 << 20
	// fetchBytes is about the most that one read of neighbouring chunks fetches.
	fetchBytes = 1 << 20
	// batchChunks bounds a job's list of chunks.
	batchChunks = 4096
)

// A chunk is a tile, and where the chunk that holds it is stored.
type chunk struct {
	grid.Tile
	at store.Chunk
}

// A chunkKey names the decoded bytes of a chunk.
type chunkKey struct {
	layout  uint64
	stored  uint64 // its offset or, in a file that can change, a hash of its bytes
	size    int64
	skipped uint32
}

var hashSeed = maphash.MakeSeed()

// A chunkReader is one read of a chunked dataset.
type chunkReader[T any] struct {
	*reader[T]
	schedule
	cores int
	left  int  // tiles that no job has taken
	keep  bool // the read is small, so the next may want the same chunks
}

func (r *reader[T]) readChunks(p grid.Placed) error {
	cells := p.Cells(r.Chunk)
	c := &chunkReader[T]{reader: r, cores: r.width(cells, r.chunkBytes), left: cells, keep: cells <= max(cacheBytes/r.chunkBytes, 1)}
	c.schedule = schedule{Tiler: p.Tiler(r.Chunk), width: c.cores, begin: c.takeBatch, work: c.readBatch}
	return c.run()
}

// takeBatch gives a job its chunks. Early batches are large, so that they need few
// fetches. Later ones are small, so that all cores finish at about the same time.
func (c *chunkReader[T]) takeBatch(j *job) (err error) {
	share := grid.Product(c.left, c.chunkBytes) / (2 * c.cores)
	n := min(max(min(max(share, 128<<10), 4*fetchBytes)/c.chunkBytes, 1), batchChunks)
	for j.batch = j.batch[:0]; len(j.batch) < n && c.More(); c.left-- {
		next := chunk{Tile: c.Next()}
		if c.live == nil {
			if next.at, err = c.Index.Find(next.Origin); err != nil {
				return store.InChunk(next.Origin, err)
			}
			next.at.Skipped = c.Skipped(next.at.Skipped, next.Origin, c.dims)
			if hit, err := c.placeCached(j, next.Tile, c.key(next.at)); err != nil {
				return err
			} else if hit {
				continue
			}
		}
		j.batch = append(j.batch, next)
	}
	return nil
}

func (c *chunkReader[T]) key(at store.Chunk) chunkKey {
	return chunkKey{c.id, uint64(at.Offset), at.Size, at.Skipped}
}

func (c *chunkReader[T]) placeCached(j *job, t grid.Tile, key chunkKey) (hit bool, err error) {
	if !c.keep {
		return false, nil
	}
	cell, hit := c.owner.top.chunks.Get(key)
	if hit {
		err = c.place(j, t, cell, c.Chunk, c.heap)
	}
	return hit, err
}

func (c *chunkReader[T]) readBatch(j *job) (err error) {
	if !c.Filters.CanDecode() {
		j.scratch.Plugin = c.plugin
	}
	if c.live != nil {
		for i := 0; i < len(j.batch) && err == nil; i++ {
			err = c.readLive(j, j.batch[i].Tile)
		}
		return err
	}
	slices.SortFunc(j.batch, func(a, b chunk) int { return cmp.Compare(a.at.Offset, b.at.Offset) })
	for rest, n := j.batch, 0; len(rest) > 0 && err == nil; rest = rest[n:] {
		switch first := rest[0]; {
		case first.at.Size == 0:
			n, err = 1, c.fillTile(j, first.Tile)
		case c.readsPart(first):
			n, err = 1, store.InChunk(first.Origin, c.readFlat(j, first.Tile, flat{c.Data, first.at.Offset, c.Chunk}))
		default:
			n, err = c.readNeighbours(j, rest)
		}
	}
	return err
}

// readsPart reports whether a chunk has no filter, and is better read like a
// contiguous dataset than whole.
func (c *chunkReader[T]) readsPart(k chunk) bool {
	return len(c.Filters) == 0 && k.at.Size == int64(c.chunkBytes) &&
		(c.chunkBytes >= fetchBytes/2 || c.chunkBytes > longRunBytes && k.Len() < c.chunkLen/8)
}

// readNeighbours reads the first chunk, and those that closely follow it, in one
// fetch. It returns how many that was.
func (c *chunkReader[T]) readNeighbours(j *job, chunks []chunk) (n int, err error) {
	start := chunks[0].at.Offset
	end := start
	for _, k := range chunks {
		if n > 0 && (end-start >= fetchBytes || k.at.Offset-end > gapBytes || k.at.Size == 0 || c.readsPart(k)) {
			break
		}
		if err := c.CheckChunk(k.at.Size); err != nil {
			return n, store.InChunk(k.Origin, err)
		}
		if len(c.Filters) == 0 && k.at.Size != int64(c.chunkBytes) { // before a chunk's worth is allocated
			return n, store.InChunk(k.Origin, store.Errorf(codec.ErrDamaged, "%v: it holds %d bytes, not %d", codec.ErrDamaged, k.at.Size, c.chunkBytes))
		}
		n, end = n+1, max(end, k.at.Offset+k.at.Size)
	}
	fetched := sized(&j.fetched, int(end-start))
	if err := readAt(c.Data, fetched, start); err != nil {
		return n, store.InChunk(chunks[0].Origin, err)
	}
	for _, k := range chunks[:n] {
		if err := c.decode(j, k.Tile, fetched[k.at.Offset-start:][:k.at.Size], c.key(k.at)); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (c *chunkReader[T]) readLive(j *job, t grid.Tile) error {
	switch state, skipped, err := c.live.Chunk(t.Origin, &j.fetched); {
	case err != nil:
		return store.InChunk(t.Origin, err)
	case state == store.Unwritten:
		return c.fillTile(j, t)
	case state == store.Held:
		return c.selectTile(j, t)
	default:
		key := chunkKey{layout: c.id, size: int64(len(j.fetched)), skipped: c.Skipped(skipped, t.Origin, c.dims)}
		if c.caches(t) {
			key.stored = maphash.Bytes(hashSeed, j.fetched)
			if hit, err := c.placeCached(j, t, key); hit {
				return err
			}
		}
		return c.decode(j, t, j.fetched, key)
	}
}

// caches reports whether the chunk of a tile is worth keeping.
func (c *chunkReader[T]) caches(t grid.Tile) bool { return c.keep && !t.Covers(c.Chunk, c.dims) }

// decode undoes a chunk's filters, and places a tile of it.
func (c *chunkReader[T]) decode(j *job, t grid.Tile, stored []byte, key chunkKey) error {
	cell, cached := stored, c.caches(t)
	if whole := c.inPlace(t.Placed); len(whole) == c.chunkBytes {
		return store.InChunk(t.Origin, c.Filters.Decode(&j.scratch, whole, stored, key.skipped))
	}
	if cached {
		cell = make([]byte, c.chunkBytes)
	} else if len(c.Filters) > 0 {
		cell = sized(&j.cell, c.chunkBytes)
	}
	if err := c.Filters.Decode(&j.scratch, cell, stored, key.skipped); err != nil {
		return store.InChunk(t.Origin, err)
	}
	if cached {
		c.owner.top.chunks.Put(key, cell, len(cell), cacheBytes)
	}
	return c.place(j, t, cell, c.Chunk, c.heap)
}

func (l *layout) plugin(f codec.Filter, in []byte, _ int) ([]byte, error) {
	out, err := l.owner.Plugin(f, in, 2*l.Filters.Bound(l.chunkBytes))
	if errors.Is(err, store.ErrNoPlugin) {
		err = l.MissingFilter(f.ID, err)
	}
	return out, err
}
