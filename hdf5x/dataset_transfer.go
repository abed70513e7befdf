package hdf5x

import (
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// transfer keeps open the ids that libhdf5 needs to move the elements of s.
func (a access) transfer(l h5.Lib, s grid.Selection, move func(h5.Transfer) error) (err error) {
	space, err := l.Dspace(a.id)
	if err != nil {
		return err
	}
	defer l.Sclose(space, &err)
	if err := l.Sselect(space, s); err != nil {
		return err
	}
	// libhdf5 is far faster when both dataspaces have the same shape.
	return a.transferSpace(l, space, s.Count, move)
}

func (a access) transferSpace(l h5.Lib, selected h5.ID, shape []int, move func(h5.Transfer) error) (err error) {
	t := h5.Transfer{Dataset: a.id, File: selected}
	if t.Memory, err = l.Screate(shape); err != nil {
		return err
	}
	defer l.Sclose(t.Memory, &err)
	if a.heap != nil {
		t.Type, err = l.StoredType(a.elem.Size)
	} else {
		t.Type, err = l.Dtype(a.id, a.elem)
	}
	if err != nil {
		return err
	}
	defer l.Tclose(t.Type, &err)
	return move(t)
}

const (
	// pieceBytes is how much libhdf5 moves at a time, while other cores convert.
	pieceBytes = 1 << 20
	// pieceChunks is how many chunks one call may touch: libhdf5 allocates
	// some kilobytes for each.
	pieceChunks = 1024
)

// oneCall reports whether libhdf5 can move s at once, given matching layouts.
func (st *storage) oneCall(s grid.Selection) bool {
	return st.Chunk == nil || s.Cells(st.Chunk) <= pieceChunks && !st.scattered(s)
}

// scattered reports whether s skips so many chunks that each one it touches should
// have a call of its own: libhdf5 looks at all those in between.
func (st *storage) scattered(s grid.Selection) bool {
	spanned := 1
	for d, n := range st.Chunk {
		spanned = grid.Product(spanned, (s.Count[d]-1)*s.Stride[d]/n+1)
	}
	return spanned/pieceChunks > s.Cells(st.Chunk)
}

// pieces returns the grid of the pieces in which libhdf5 should move s, and
// the most bytes in one.
func (st *storage) pieces(s grid.Selection) (shape []int, size int) {
	if st.Chunk != nil && st.scattered(s) {
		return st.Chunk, st.chunkBytes
	}
	limit := max(pieceBytes/st.elem.Size, 1)
	if st.Chunk != nil {
		limit = min(limit, grid.Product(st.chunkLen, pieceChunks))
	}
	unit := st.Chunk
	if len(st.Filters) == 0 && st.chunkLen > limit {
		unit = nil // libhdf5 can move part of such a chunk
	}
	return s.Block(unit, limit), max(limit, grid.Product(unit...)) * st.elem.Size
}

// readFailed returns err. A read can make libhdf5 store a changed chunk, which
// it drops even if that fails, so such a failure sticks to the file.
func (a access) readFailed(err error) error {
	if a.file.Writable && errors.Is(err, h5.ErrWrite) {
		return a.file.Lost(err)
	}
	return err
}
