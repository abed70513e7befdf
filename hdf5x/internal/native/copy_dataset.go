//go:build cgo

package native

import (
	"errors"
	"fmt"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// prepareDataset readies a dataset for H5Ocopy, and returns the most bytes that
// the copy can take.
func (c *copier) prepareDataset(dataset h5.ID, foreign bool) (size int64, err error) {
	// Chunks of strings are copied through their filters, which this readies.
	creation, err := creationOf(c.Lib, dataset)
	if err == nil && slices.ContainsFunc(creation.Filters, mayShrinkBuffer) {
		err = c.emptyChunkCache(dataset)
	}
	if err != nil {
		return 0, err
	}
	return c.datasetSize(dataset, foreign)
}

// H5Ocopy takes a chunk from the cache of an open dataset, if it is there, into
// the buffer that the filters left from the chunk before. Most filters leave one
// that is too small.
func mayShrinkBuffer(f codec.Filter) bool { return f.ID != codec.Shuffle && f.ID != codec.Deflate }

// emptyChunkCache reads each stored chunk, which is the only way to evict it.
func (c *copier) emptyChunkCache(id h5.ID) (err error) {
	a := access{Lib: c.Lib, dataset: &dataset{object: object{c.from, id}}}
	if a.description, err = a.describe(c.Lib); err != nil {
		return err
	}
	space, err := c.Dspace(id)
	if err != nil {
		return err
	}
	defer c.Sclose(space, &err)
	stored, err := c.DchunkCount(id, space)
	if err != nil {
		return a.readFailed(err)
	}
	var buf []byte
	// Finding the nth chunk takes n short steps, so do that only where few exist.
	if whole := grid.Whole(a.description.Dims); whole.Cells(a.description.Chunk) <= grid.Product(stored, 1+stored/256) {
		for t := range whole.Tiles(a.description.Chunk) {
			if _, err := a.readStored(t.Origin, &buf); err != nil {
				return err
			}
		}
		return nil
	}
	for n := 0; n < stored && err == nil; n++ {
		var origin []int
		if origin, err = c.DchunkOrigin(id, space, n, len(a.description.Chunk)); err == nil {
			_, err = a.readStored(origin, &buf)
		}
	}
	return err
}

func isReference(t *dtype.Type) bool { return t.Class == dtype.Reference }

func (c *copier) datasetSize(dataset h5.ID, foreign bool) (size int64, err error) {
	datatype, err := c.Otype(dataset)
	if err != nil {
		return 0, err
	}
	defer c.Tclose(datatype, &err)
	t, err := c.Describe(datatype)
	if err != nil {
		return 0, err
	}
	if foreign && !isReference(t) && t.Contains(isReference) {
		// libhdf5 would leave them pointing at whatever lies there in this file.
		return 0, fmt.Errorf("copying a dataset of %v to another file: %w", t, errors.ErrUnsupported)
	}
	if size, err = c.OstoredSize(dataset); err != nil || !t.HasPointers() {
		return size, err
	}
	heap, known, err := c.DheapSize(dataset, datatype, 1<<14)
	if err == nil && !known {
		heap, err = c.Fsize(c.from.ID)
	}
	return size + 2*heap, err // heaps may be half empty
}
