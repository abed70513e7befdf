package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// verifySources is verify for a virtual dataset.
func (a access) verifySources(l h5.Lib, s grid.Selection) error {
	for _, m := range a.Mappings {
		to := m.To.Slab
		if m.To.All {
			to = grid.WholeSlab(a.firstDims)
		}
		if len(to) != len(s.Count) {
			to = nil // it may be anywhere
		}
		if !to.Touches(s) {
			continue
		}
		first, end, block := 0, 1, func(int) grid.Slab { return to }
		if numbered(m.Source) {
			first, end, block = to.Blocks(s)
		}
		for i := first; i < end; i++ {
			source := expand(m.Source, i)
			err := a.verifySource(l, source, func(dims []int) grid.Selection {
				switch {
				case to == nil:
					return grid.Whole(dims)
				case m.From.All:
					return block(i).Project(s, grid.WholeSlab(dims), dims)
				}
				return block(i).Project(s, m.From.Slab, dims)
			})
			if errors.Is(err, fs.ErrNotExist) {
				break
			} else if err != nil {
				return fmt.Errorf("source %s:%s: %w", source.File, source.Dataset, err)
			}
		}
	}
	return nil
}

// mostSourceChunks bounds the time that a small read can take, where its mapping
// does not say which chunks it needs.
const mostSourceChunks = 1 << 24

// A knownSource is the dataset that last had a source's name.
type knownSource struct {
	*storage
	who h5.Identity
}

// verifySource verifies the part of a source that is to be read, given its shape.
func (a access) verifySource(l h5.Lib, source h5.Source, part func(dims []int) grid.Selection) error {
	st := a.sources[source].storage
	if st != nil && st.Layout != h5.Virtual && (!st.foreign() || st.frozen && st.allVerified(part(st.firstDims))) {
		return nil // which saves opening it
	}
	return a.file.withSource(l, a.id, source, func(home *fileState, id h5.ID) error {
		info, err := l.Ostat(id, ".")
		if err != nil {
			return err
		}
		if st == nil || info.Identity != a.sources[source].who {
			if st, err = home.describe(l, id, false); err != nil {
				return err
			}
			a.sources[source] = knownSource{st, info.Identity}
		}
		from := access{st, id, home}
		dims, err := from.dims(l)
		if err == nil {
			err = from.checkElements()
		}
		if err != nil {
			return err
		}
		s := part(dims)
		if from.foreign() && s.Cells(st.Chunk) > mostSourceChunks {
			return fmt.Errorf("checking more than %d chunks for one read: %w", mostSourceChunks, errors.ErrUnsupported)
		}
		_, err = from.verify(l, s)
		return err
	})
}

func (st *storage) allVerified(s grid.Selection) bool {
	for tile := range s.Tiles(st.Chunk) {
		if !st.isVerified(tile.Origin) {
			return false
		}
	}
	return true
}
