//go:build cgo

package native

import (
	"errors"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// chunkRoom returns the most bytes that n chunks can take in the file.
func (st *description) chunkRoom(n int) int64 {
	const indexEntry = 2 * (16 + 8*dtype.MaxRank) // in a node that is half full
	return int64(min(grid.Product(n, st.Filters.Bound(st.ChunkBytes())+indexEntry), 1<<61))
}

// headerRoom returns the most bytes that a new dataset takes before it is written,
// besides those that any object does.
func headerRoom(d *store.NewDataset) int64 {
	const coordinates = 2 * 32 * dtype.MaxRank // of a slab, in a heap that is half empty
	size := 2 * len(d.Fill)
	if d.Compact {
		size += 64 << 10
	}
	for _, s := range d.External {
		size += 2*len(s.File) + 64
	}
	for _, m := range d.Mappings {
		size += 2*len(m.File+m.Dataset) + coordinates*(2+len(m.To.Boxes)+len(m.From.Boxes))
	}
	return int64(size)
}

// reserveWrite makes room for libhdf5 to write s, whose strings and sequences
// take heap bytes.
func (a access) reserveWrite(s grid.Selection, heap int64) error {
	if a.Layout == store.Chunked {
		return a.file.reserve(a.Lib, a.chunkRoom(s.Cells(a.description.Chunk))+heap)
	}
	size := int64(s.Len())*int64(a.elem.StoredSize()) + heap
	if a.isWhole(s) || a.allocated {
		return a.file.reserve(a.Lib, size)
	}
	stored, err := a.DstorageSize(a.id)
	if err != nil {
		return err
	}
	a.allocated = stored > 0
	// The first write fills all of a contiguous dataset. Zeros past the end of the
	// file take no room, but they do take time, so there is a limit to them too.
	if all := int64(min(grid.Product(grid.Product(a.description.Dims...), a.elem.StoredSize()), 1<<61)); stored == 0 && a.file.Disk != nil {
		if !a.HasFill {
			all = max(all-64<<30, min(all, a.file.Disk.Size()))
		}
		size = max(size, all+heap)
	}
	return a.file.reserve(a.Lib, size)
}

// reserveResize makes room for the chunks that a new shape adds at once, or
// cuts through: libhdf5 rewrites those with the fill value.
func (a access) reserveResize(old, dims []int) error {
	cells := func(shape []int) int { return grid.Whole(shape).Cells(a.description.Chunk) }
	var size int64
	for d, n := range dims {
		if n < old[d] && n%a.description.Chunk[d] != 0 {
			face := slices.Clone(old)
			face[d] = 1
			size = min(size+a.chunkRoom(cells(face)), 1<<61)
		}
	}
	if size > 0 {
		stored, err := a.DstorageSize(a.id) // most of them may never have been written
		if err != nil {
			return err
		}
		size = min(size, stored+a.chunkRoom(1))
	}
	if a.Eager {
		size += a.chunkRoom(cells(dims) - cells(commonShape(old, dims)))
	}
	return a.file.reserve(a.Lib, size)
}

// checkIndex refuses a write that the dataset's chunk index has no place for. last gives
// the highest coordinate that is written in a dimension. The index that HDF5 1.10 brought
// for one unlimited dimension ends at 2^32 chunks, and libhdf5 may notice that only when it
// empties its cache, which would lose the file's changes.
func (a access) checkIndex(last func(d int) int) error {
	chunks := 1
	for d, n := range a.description.Chunk {
		end := a.MaxDims[d] - 1
		if a.MaxDims[d] == store.Unlimited {
			end = last(d)
		}
		chunks = grid.Product(chunks, end/n+1)
	}
	if chunks <= 1<<32 {
		return nil
	}
	limited, err := a.DhasExtensibleArray(a.id)
	if limited {
		return errIndexFull
	}
	return err
}

var errIndexFull = errors.New("the dataset's index ends after 2^32 chunks: it needs larger chunks, or a smaller MaxShape")
