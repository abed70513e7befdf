//go:build cgo

package native

import (
	"errors"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// hasHeapFill reports whether the fill value is a string or a sequence, as in
// netCDF-4. To read a chunk that was never written, libhdf5 would store copies
// of that value in the file.
func (st *description) hasHeapFill() bool { return st.HasFill && st.elem.HasPointers() }

func (d *dataset) Strings() (s store.Strings, err error) {
	f := d.file
	f.heap.lock.RLock()
	err = f.do(func(l h5.Lib) (err error) {
		a := d.access(l)
		if a.hasHeapFill() && a.elem.HasNewReferences() {
			return errNewReference
		}
		if a.hasHeapFill() && a.Layout == store.Chunked {
			err = d.readFailed(l.Dflush(d.id)) // then a chunk with no place in the file is unwritten
		}
		if err == nil {
			s.Heap, err = f.currentHeap(l, a.elem)
		}
		return err
	})
	if s.Heap != nil {
		s.Unlock = f.heap.lock.RUnlock
	} else {
		f.heap.lock.RUnlock()
	}
	return s, err
}

// readsHeap reports whether libhdf5 is to fetch the dataset's strings and sequences.
func (a access) readsHeap() bool {
	return a.elem.HasPointers() && (!a.sized || a.file.heap.trusted.Load()) && !a.elem.HasNewReferences()
}

func (d *dataset) Chunk(origin []int, buf *[]byte) (state store.ChunkState, skipped uint32, err error) {
	if d.holds(origin) {
		return store.Held, 0, nil
	}
	err = d.file.do(func(l h5.Lib) (err error) {
		a := d.access(l)
		state = store.Held
		ours := a.sized && !a.readsHeap()
		if ours || a.hasHeapFill() {
			if skipped, err = a.readStored(origin, buf); err != nil {
				return err
			}
		}
		switch {
		case a.hasHeapFill() && len(*buf) == 0:
			state = store.Unwritten
		case !ours:
			_, err = a.inspect(origin)
		case len(*buf) > 0: // otherwise it may be in libhdf5's cache alone
			state = store.Stored
		}
		return err
	})
	return state, skipped, err
}

// readStored makes *buf the bytes of a chunk, or none if it has no place in the file.
func (a access) readStored(origin []int, buf *[]byte) (skipped uint32, err error) {
	wrong, err := a.wrongSizes()
	if len(wrong) > 0 {
		err = wrong.check(origin)
	}
	if err != nil {
		return 0, err
	}
	// The number of calls must not depend on what a pool held.
	size := min(a.Filters.Bound(a.ChunkBytes()), 4<<20)
	for {
		room := slices.Grow((*buf)[:0], size)[:size]
		if size, skipped, err = a.DreadChunk(a.id, origin, room); err != nil {
			return 0, a.readFailed(err)
		}
		if size <= len(room) {
			*buf = room[:size]
			return skipped, nil
		}
		if err := a.CheckChunk(int64(size)); err != nil {
			return 0, err
		}
	}
}

func (d *dataset) Select(s grid.Selection, raw []byte, limit int64) (own *gheap.Heap, err error) {
	err = d.file.do(func(l h5.Lib) error {
		a := d.access(l)
		if err := a.checkSizes(s); err != nil {
			return err
		}
		if a.readsHeap() {
			own = gheap.NewPrivate()
			loaded := make([]byte, s.Len()*a.elem.Size)
			return a.transfer(s, false, func(t h5.Transfer) error {
				return l.DreadVariable(t, loaded, limit, func() { convert.Stow(a.elem, raw, loaded, own) })
			})
		}
		if a.Unfilled && a.hasHeapFill() {
			clear(raw)
		} else if a.Unfilled {
			store.Repeat(raw, a.Fill)
		}
		return a.transfer(s, a.elem.HasPointers(), func(t h5.Transfer) error { return l.Dread(t, raw) })
	})
	return own, d.readFailed(err)
}

// readFailed returns err. A read can make libhdf5 store a changed chunk, which
// it drops even if that fails, so such a failure sticks to the file.
func (d *dataset) readFailed(err error) error {
	if err != nil && d.file.Writable && errors.Is(err, h5.ErrWrite) {
		return d.file.Lost(err)
	}
	return err
}
