package array

import (
	"cmp"
	"iter"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

const (
	// partBytes is how much one core recodes at a time, unless the chunks need more.
	partBytes = 2 << 20
	// largestPart bounds that. Beyond it, the original's chunks are decoded more than once.
	largestPart = 32 << 20
	// partValues is how many strings, sequences or references are in memory at once, unless a chunk has more.
	partValues = 4096
)

// Copying is what CopyTo needs from its caller.
type Copying struct {
	// Load puts elements that are not verbatim in buf, as the copy takes them.
	Load func(buf *convert.Buffer, memory, stored *dtype.Type, data []byte, heap *gheap.Heap) error

	// Advance is told of each part's bytes, one at a time. Their sum is the size of all the elements.
	Advance func(bytes int64)
}

// A transfer moves the elements of one dataset to another.
type transfer struct {
	Copying
	from, to *layout
	writer   store.Writer
	dims     []int
	left     int64 // bytes that Advance has yet to be told of
}

// CopyTo stores d's elements in a dataset that was made by its PlanCopy, and that
// nobody else can reach yet. What was never written stays so.
func (d *Dataset) CopyTo(to *Dataset, how Copying) (err error) {
	t := &transfer{Copying: how, writer: to.Object.(store.Writer)}
	if t.from, err = d.layout(); err != nil || t.from.Null || t.from.route == bySources || t.from.External != nil {
		return err
	}
	if t.to, err = to.layout(); err != nil {
		return err
	}
	t.dims = t.to.Dims
	t.left = int64(grid.Product(grid.Product(t.dims...), t.from.Type.MemorySize()))
	if err := t.run(); err != nil {
		return err
	}
	t.Advance(t.left)
	return nil
}

func (t *transfer) advance(elements int) {
	bytes := min(int64(elements)*int64(t.from.Type.MemorySize()), t.left)
	t.left -= bytes
	t.Advance(bytes)
}

func (t *transfer) run() error {
	if written, err := t.from.isWritten(); err != nil || t.left == 0 || !written && t.from.Layout != store.Chunked {
		return err
	}
	verbatim := t.from.Type.IsVerbatim()
	if verbatim && sameChunks(t.from.Storage, t.to.Storage) {
		return t.moveChunks()
	}
	// A commit meanwhile would do no harm, so it need not wait.
	elem, err := t.writer.Begin()
	if err != nil {
		return err
	}
	t.writer.End()
	if err := cmp.Or(t.from.checkElements(), t.to.checkElements()); err != nil {
		return err
	}
	if verbatim {
		return t.recode()
	}
	return t.rewrite(elem)
}

// writtenChunks yields the chunks that are stored. Those of a Live dataset have only an Origin.
func (l *layout) writtenChunks() iter.Seq2[store.Chunk, error] {
	if l.live != nil {
		return l.live.Written()
	}
	return l.Index.All()
}

// eachChunk calls f for each stored chunk of the original, with the part of the copy that it holds.
func (t *transfer) eachChunk(f func(store.Chunk, grid.Selection) error) error {
	for chunk, err := range t.from.writtenChunks() {
		if err != nil {
			return err
		}
		if s := t.cell(chunk.Origin, t.from.Chunk); s.Len() > 0 {
			if err := f(chunk, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// cell returns the part of the dataset that lies in a box.
func (t *transfer) cell(origin, shape []int) grid.Selection {
	s := grid.Whole(shape)
	s.Start, s.Count = slices.Clone(origin), make([]int, len(shape))
	for d, n := range t.dims {
		s.Count[d] = max(min(shape[d], n-origin[d]), 0)
	}
	return s
}

// moveChunks copies chunks without decoding them, so it needs none of their filters.
func (t *transfer) moveChunks() error {
	j := getJob()
	defer j.release()
	return t.eachChunk(func(c store.Chunk, s grid.Selection) (err error) {
		if t.from.live != nil {
			c.Skipped, err = t.from.live.StoredChunk(c.Origin, &j.fetched)
		} else if err = t.from.CheckChunk(c.Size); err == nil {
			if len(t.from.Filters) == 0 && c.Size != int64(t.from.chunkBytes) {
				err = codec.ErrDamaged
			} else if c.Size > store.Ordinary {
				err = t.from.limit().Check(int(c.Size), 1)
			}
			if err == nil {
				err = readAt(t.from.Data, sized(&j.fetched, int(c.Size)), c.Offset)
			}
		}
		if err == nil && len(j.fetched) > 0 {
			err = t.writer.PutStored(c.Origin, j.fetched, c.Skipped)
		}
		t.advance(s.Len())
		return store.InChunk(c.Origin, err)
	})
}

// readStored fills raw with elements as they are stored.
func (l *layout) readStored(s grid.Selection, raw []byte) (err error) {
	r := &reader[byte]{layout: l, decoder: convert.Decoder{Direct: true}, per: l.Type.Size, dst: raw, heap: l.Heap, like: l.Type}
	r.allowance = &r.own
	r.own.Store(int64(l.limit()))
	if r.extent, err = l.measure(); err != nil {
		return err
	}
	if !s.Within(r.dims) {
		return store.ErrShrunk
	}
	return r.read(s.Packed())
}

// parts cuts the copy into boxes of whole chunks. It returns how many hold
// anything, and a function that gives each in turn.
func (t *transfer) parts() (n, bytes int, next func() grid.Selection, err error) {
	whole, size := grid.Whole(t.dims), t.from.Type.Size
	unit, limit := slices.Clone(t.to.Chunk), partBytes
	for d, length := range t.from.Chunk {
		unit[d] *= (min(length, t.dims[d]) + unit[d] - 1) / unit[d]
	}
	if grid.Product(grid.Product(unit...), size) > largestPart {
		unit, limit = t.to.Chunk, largestPart
	}
	stored := 0
	if t.from.Chunk != nil {
		if err := t.eachChunk(func(store.Chunk, grid.Selection) error { stored++; return nil }); err != nil {
			return 0, 0, nil, err
		}
	}
	if t.from.Chunk == nil || stored >= whole.Cells(t.from.Chunk) {
		shape := whole.Block(unit, max(limit/size, 1))
		tiles := whole.Packed().Tiler(shape)
		return whole.Cells(shape), max(limit, grid.Product(unit...)*size), func() grid.Selection { return tiles.Next().Selection }, nil
	}
	var origins [][]int
	err = t.eachChunk(func(_ store.Chunk, s grid.Selection) error {
		for part := range s.Tiles(unit) {
			origins = append(origins, part.Origin)
		}
		return nil
	})
	slices.SortFunc(origins, slices.Compare)
	origins = slices.CompactFunc(origins, slices.Equal)
	return len(origins), grid.Product(unit...) * size, func() (s grid.Selection) {
		s, origins = t.cell(origins[0], unit), origins[1:]
		return s
	}, err
}

// recode decodes and encodes verbatim elements on all cores, and stores them in order.
func (t *transfer) recode() error {
	n, bytes, next, err := t.parts()
	if err != nil {
		return err
	}
	to, size := t.to, t.from.Type.Size
	encodes := to.Chunk != nil && !to.PlainEdges && to.Filters.CanEncode()
	s := &schedule{Tiler: grid.Whole([]int{n}).Packed().Tiler([]int{1}), width: min(to.width(n, bytes)+1, n)}
	s.begin = func(j *job) error {
		s.Next()
		j.Tile = grid.Tile{Placed: next().Packed()}
		return nil
	}
	s.work = func(j *job) error {
		j.stored = sized(&j.fetched, j.Len()*size)
		if err := t.from.readStored(j.Selection, j.stored); err != nil || !encodes {
			return err
		}
		return t.encode(j)
	}
	s.finish = func(j *job) (err error) {
		if !encodes {
			err = t.writer.Put(j.Selection, j.stored, 0)
		}
		for i := 0; encodes && i < len(j.batch) && err == nil; i++ {
			c := j.batch[i]
			err = t.writer.PutStored(c.Origin, j.stored[c.at.Offset:][:c.at.Size], 0)
		}
		t.advance(j.Len())
		return err
	}
	return s.run()
}

// encode replaces the elements in j.stored with the chunks that they make, which j.batch lists.
func (t *transfer) encode(j *job) error {
	to, size, raw := t.to, t.from.Type.Size, j.stored
	out := j.encoded.Bytes[:0]
	j.batch = j.batch[:0]
	for tile := range j.Tiles(to.Chunk) {
		var cell []byte
		if at, ok := tile.Span(); ok {
			cell = raw[at*size:][:tile.Len()*size]
		} else {
			cell = sized(&j.packed, tile.Len()*size)
			grid.Gather(tile, cell, raw, size)
		}
		if part := cell; len(part) < to.chunkBytes { // a resize may reveal the rest
			cell = to.repeatFill(&j.cell, to.chunkLen)
			tile.Spread(cell, part, to.Chunk, size)
		}
		stored, err := to.Filters.Encode(&j.scratch, cell)
		if err != nil {
			return err
		}
		j.batch = append(j.batch, chunk{tile, store.Chunk{Offset: int64(len(out)), Size: int64(len(stored))}})
		out = append(out, stored...)
	}
	j.stored, j.encoded.Bytes = out, out
	return nil
}

// rewrite copies elements that hold strings, sequences or references.
func (t *transfer) rewrite(elem *dtype.Type) error {
	j := getJob()
	defer j.release()
	put := func(s grid.Selection) error {
		for part := range s.Tiles(s.Block(t.to.Chunk, partValues)) {
			if err := t.load(j, part.Selection, elem); err != nil {
				return err
			}
			buf := &j.encoded
			err := t.writer.(store.Editor).Refer(buf.Refs, func() error {
				return t.writer.Put(part.Selection, buf.Bytes, buf.StoredSize()-int64(len(buf.Bytes)))
			})
			if err != nil {
				return err
			}
			t.advance(part.Len())
		}
		return nil
	}
	if t.from.Chunk == nil {
		return put(grid.Whole(t.dims))
	}
	return t.eachChunk(func(_ store.Chunk, s grid.Selection) error { return put(s) })
}

// load puts elements that lie in one written chunk, if there are chunks, in j.encoded.
func (t *transfer) load(j *job, s grid.Selection, elem *dtype.Type) error {
	l, raw := t.from, sized(&j.cell, s.Len()*t.from.Type.Size)
	if l.live == nil || !l.Type.UsesHeap() {
		if l.Heap != nil {
			defer l.Heap.Rest()
		}
		if err := l.readStored(s, raw); err != nil {
			return err
		}
		return t.Load(&j.encoded, elem, l.Type, raw, l.Heap)
	}
	strings, err := l.live.Strings()
	if err != nil {
		return err
	}
	defer strings.Done()
	if len(l.Filters) > 0 && l.Filters.CanDecode() { // libhdf5 would take a chunk that decodes short
		for tile := range s.Tiles(l.Chunk) {
			state, skipped, err := l.live.Chunk(tile.Origin, &j.fetched)
			if err == nil && state == store.Stored {
				err = l.Filters.Decode(&j.scratch, sized(&j.packed, l.chunkBytes), j.fetched, l.Skipped(skipped, tile.Origin, t.dims))
			}
			if err != nil {
				return store.InChunk(tile.Origin, err)
			}
		}
	}
	own, err := l.live.Select(s, raw, int64(l.limit()))
	if err != nil {
		return err
	}
	return t.Load(&j.encoded, elem, l.Type, raw, cmp.Or(own, strings.Heap))
}
