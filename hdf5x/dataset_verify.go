package hdf5x

import (
	"errors"
	"fmt"
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// libhdf5 mishandles two kinds of chunk that other writers can leave. It takes
// one that inflates to too few bytes, and goes on into other memory. And when one
// that skipped a filter is replaced, it may keep the old list of skipped filters,
// in the file or in its cache, so that the new chunk decodes wrongly.

// foreign reports whether the dataset may have such chunks, and we could tell.
func (st *storage) foreign() bool {
	return !st.ours && st.sized && len(st.Filters) > 0 && st.Filters.CanCheck()
}

// verify checks, once, each chunk that libhdf5 is to load for s. It also
// returns the origin of one that only mergeSkipping may change, if there is any.
func (a access) verify(l h5.Lib, s grid.Selection) (skipping []int, err error) {
	if a.Layout == h5.Virtual {
		return nil, a.verifySources(l, s)
	}
	if !a.foreign() {
		return nil, nil
	}
	j := getChunkJob()
	defer j.release()
	for j.Tile = range s.Tiles(a.Chunk) {
		if a.isVerified(j.Origin) {
			continue
		}
		if err := a.verifyChunk(l, j); err != nil {
			return nil, err
		}
		if a.skips(j) {
			skipping = j.Origin
		} else {
			a.verified.put(j.Origin, struct{}{}, 0)
		}
	}
	return skipping, nil
}

func (st *storage) isVerified(origin []int) bool {
	_, ok := st.verified.get(origin)
	return ok
}

func (a access) verifyChunk(l h5.Lib, j *chunkJob) error {
	if err := a.readStored(l, j); err != nil || len(j.stored) == 0 {
		return err
	}
	skipped := j.skipped
	if a.PlainEdges {
		dims, err := a.dims(l)
		if err != nil {
			return err
		}
		for d, size := range dims {
			if j.Origin[d]+a.Chunk[d] > size {
				skipped = math.MaxUint32
			}
		}
	}
	return j.wrap(a.Filters.Check(&j.scratch, a.chunkBytes, j.stored, skipped))
}

// skips reports whether a stored chunk left out a filter that a rewrite would apply.
func (st *storage) skips(j *chunkJob) bool {
	return len(j.stored) > 0 && j.skipped != 0 && st.Filters.CanEncode()
}

// checkCut refuses a change of shape that cuts through either kind of chunk,
// as libhdf5 would rewrite it with the fill value.
func (a access) checkCut(l h5.Lib, old, dims []int) error {
	for d, n := range dims {
		if n >= old[d] || n%a.Chunk[d] == 0 {
			continue
		}
		face := grid.Whole(commonShape(old, dims))
		face.Start[d], face.Count[d] = n-1, 1
		skipping, err := a.verify(l, face)
		if err != nil {
			return err
		}
		if skipping != nil {
			return errSkipping("cutting", skipping)
		}
	}
	return nil
}

func errSkipping(change string, origin []int) error {
	return fmt.Errorf("%s the chunk at %v, whose writer skipped a filter: %w", change, origin, errors.ErrUnsupported)
}

// commonShape returns the part of a dataset that both shapes hold.
func commonShape(a, b []int) []int {
	common := make([]int, len(a))
	for d := range common {
		common[d] = min(a[d], b[d])
	}
	return common
}

// mergeSkipping writes a tile if its chunk skipped filters, and skips the same ones.
func (w *writer[T]) mergeSkipping(tile grid.Tile) (merged bool, err error) {
	if !w.foreign() || w.isVerified(tile.Origin) {
		return false, nil
	}
	j := getChunkJob()
	defer j.release()
	j.Tile = tile
	err = h5.Do(func(l h5.Lib) error {
		if err := w.readStored(l, j); errors.Is(err, codec.ErrDamaged) {
			return nil // it can still be replaced whole
		} else if err != nil || !w.skips(j) {
			return err
		}
		merged = true
		chunk := sized(&j.chunk, w.chunkBytes)
		if err := w.decodeChunk(j, chunk); err != nil {
			return err
		}
		if err := w.pack(j); err != nil {
			return err
		}
		w.spread(chunk, j)
		stored, err := w.Filters.Without(j.skipped).Encode(&j.scratch, chunk)
		if err != nil {
			return err
		}
		return w.writeStored(l, j.Origin, stored, j.skipped)
	})
	return merged, err
}
