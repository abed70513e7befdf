package array

import (
	"cmp"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// In a Live dataset with no filters, libhdf5 moves the elements. These limits keep
// each call into it short.
const (
	// pieceBytes is how much it moves at a time, while other cores convert.
	pieceBytes = 1 << 20
	// pieceChunks is how many chunks one call may touch: it allocates some
	// kilobytes for each.
	pieceChunks = 1024
)

func (r *reader[T]) readSelection(p grid.Placed) error {
	if raw := r.inPlace(p); raw != nil && r.oneCall(p.Selection) {
		_, err := r.live.Select(p.Selection, raw, 0)
		return err
	}
	shape, size := r.pieces(p.Selection, r.Type.Size)
	return (&schedule{Tiler: p.Tiler(shape), width: r.width(p.Cells(shape), size), work: func(j *job) error {
		return r.selectTile(j, j.Tile)
	}}).run()
}

func (r *reader[T]) selectTile(j *job, t grid.Tile) error {
	if raw := r.inPlace(t.Placed); raw != nil {
		_, err := r.live.Select(t.Selection, raw, 0)
		return err
	}
	raw := sized(&j.cell, t.Len()*r.Type.Size)
	own, err := r.live.Select(t.Selection, raw, r.allowance.Load())
	if err != nil {
		return err
	}
	return r.place(j, t, raw, nil, cmp.Or(own, r.heap))
}

// oneCall reports whether libhdf5 can move s at once, given matching layouts.
func (l *layout) oneCall(s grid.Selection) bool {
	return l.Chunk == nil || s.Cells(l.Chunk) <= pieceChunks && !l.scattered(s)
}

// scattered reports whether s skips so many chunks that each one it touches should
// have a call of its own: libhdf5 looks at all those in between.
func (l *layout) scattered(s grid.Selection) bool {
	spanned := 1
	for d, n := range l.Chunk {
		spanned = grid.Product(spanned, (s.Count[d]-1)*s.Stride[d]/n+1)
	}
	return spanned/pieceChunks > s.Cells(l.Chunk)
}

// pieces returns the grid of the pieces in which libhdf5 should move s, and
// the most bytes in one.
func (l *layout) pieces(s grid.Selection, elemSize int) (shape []int, size int) {
	if l.Chunk != nil && l.scattered(s) {
		return l.Chunk, l.chunkBytes
	}
	limit := max(pieceBytes/elemSize, 1)
	if l.Chunk != nil {
		limit = min(limit, grid.Product(l.chunkLen, pieceChunks))
	}
	unit := l.Chunk
	if len(l.Filters) == 0 && l.chunkLen > limit {
		unit = nil // libhdf5 can move part of such a chunk
	}
	return s.Block(unit, limit), max(limit, grid.Product(unit...)) * elemSize
}
