//go:build cgo

package native

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// The oldest kind of chunk index records a size even for a chunk with no filter.
// libhdf5 believes that size, and runs past its buffer or ours if it is wrong. It has
// no quick way to report the sizes, so package format reads the index, once for
// each dataset. The chunks that libhdf5 adds later have the right size.

// wrongSizes holds the stored size of each chunk that has a wrong one, by chunkKey.
type wrongSizes map[string]int64

func (a access) wrongSizes() (wrongSizes, error) {
	shared := a.file.heap
	if a.measured || a.created || a.Layout != store.Chunked || len(a.Filters) > 0 || shared.isNew || a.file.Disk == nil {
		return nil, nil
	}
	info, err := a.Ostat(a.id, ".")
	if err != nil {
		return nil, err
	}
	if at := info.Address(); !shared.measured[at] {
		if wrong, err := a.readSizes(at); err != nil || len(wrong) > 0 {
			return wrong, err
		}
		shared.measured[at] = true
	}
	a.measured = true
	return nil, nil
}

func (a access) readSizes(at store.Address) (_ wrongSizes, err error) {
	f := a.file
	if err := f.Lost(a.Fflush(f.ID)); err != nil {
		return nil, err
	}
	parsed, err := format.Open(f.Disk, func() (int64, error) { return f.Disk.Size(), nil }, int64(f.limit))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, parsed.Close()) }()
	o, err := parsed.Object(at)
	if err != nil {
		return nil, err
	}
	st, err := o.(store.Dataset).Storage()
	if err != nil {
		return nil, err
	}
	wrong := make(wrongSizes)
	for c, err := range st.Index.All() {
		if err != nil {
			return nil, err
		}
		if c.Size != int64(st.ChunkBytes()) {
			wrong[chunkKey(c.Origin)] = c.Size
		}
	}
	return wrong, nil
}

// check refuses the chunk at origin if it is one of w.
func (w wrongSizes) check(origin []int) error {
	if size, ok := w[chunkKey(origin)]; ok {
		return fmt.Errorf("%w: its size of %d bytes is wrong", codec.ErrDamaged, size)
	}
	return nil
}

// checkSizes refuses s if it touches a chunk of the wrong size.
func (a access) checkSizes(s grid.Selection) error {
	wrong, err := a.wrongSizes()
	if len(wrong) == 0 {
		return err
	}
	for t := range s.Tiles(a.description.Chunk) {
		if err := wrong.check(t.Origin); err != nil {
			return store.InChunk(t.Origin, err)
		}
	}
	return nil
}
