//go:build cgo

package native

import (
	"iter"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (d *dataset) StoredChunk(origin []int, buf *[]byte) (skipped uint32, err error) {
	err = d.file.do(func(l h5.Lib) error {
		skipped, err = d.access(l).readStored(origin, buf)
		return err
	})
	return skipped, err
}

func (d *dataset) Written() iter.Seq2[store.Chunk, error] {
	return func(yield func(store.Chunk, error) bool) {
		var origins iter.Seq[[]int]
		var certain bool
		err := d.file.do(func(l h5.Lib) (err error) {
			origins, certain, err = d.access(l).candidates()
			return d.readFailed(err)
		})
		if err != nil {
			yield(store.Chunk{}, err)
			return
		}
		var buf []byte
		for origin := range origins {
			if !certain {
				if _, err = d.StoredChunk(origin, &buf); err == nil && len(buf) == 0 {
					continue
				}
			}
			if !yield(store.Chunk{Origin: origin}, err) || err != nil {
				return
			}
		}
	}
}

// candidates stores the chunks that have changed, and returns the origins of those
// that the file may have. If they are certain, it has them all.
func (a access) candidates() (origins iter.Seq[[]int], certain bool, err error) {
	space, err := a.Dspace(a.id)
	if err != nil {
		return nil, false, err
	}
	defer a.Sclose(space, &err)
	dims, _, err := a.Sextent(space)
	if err != nil {
		return nil, false, err
	}
	stored, err := a.DchunkCount(a.id, space)
	if err != nil {
		return nil, false, err
	}
	whole, shape := grid.Whole(dims), a.description.Chunk
	// Finding the nth chunk takes n short steps, so do that only where few exist. Some
	// releases give wrong origins if the only unlimited dimension is not the first.
	unlimited := slices.Index(a.MaxDims, store.Unlimited)
	misreported := unlimited > 0 && !slices.Contains(a.MaxDims[unlimited+1:], store.Unlimited)
	if stored > 0 && (misreported || whole.Cells(shape) <= grid.Product(stored, 1+stored/256)) {
		return func(yield func([]int) bool) {
			for t := range whole.Tiles(shape) {
				if !yield(t.Origin) {
					return
				}
			}
		}, stored == whole.Cells(shape), nil
	}
	list := make([][]int, stored)
	for n := 0; n < stored && err == nil; n++ {
		list[n], err = a.DchunkOrigin(a.id, space, n, len(shape))
	}
	return slices.Values(list), true, err
}
