package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// ChunkBytes returns the size of a chunk before any filter, or math.MaxInt.
func (s *Storage) ChunkBytes() int { return grid.Product(grid.Product(s.Chunk...), s.Type.Size) }

// CheckChunk refuses a stored size that no writer would give a chunk.
func (s *Storage) CheckChunk(size int64) error {
	if size > int64(2*s.Filters.Bound(s.ChunkBytes())+4096) {
		return fmt.Errorf("%w: it claims to take %d bytes", codec.ErrDamaged, size)
	}
	return nil
}

// Skipped returns the filters that the chunk at origin has not been through, given
// those that its index lists and the dataset's present shape.
func (s *Storage) Skipped(listed uint32, origin, dims []int) uint32 {
	for d := 0; s.PlainEdges && d < len(dims); d++ {
		if s.Chunk[d] > dims[d]-origin[d] {
			return math.MaxUint32
		}
	}
	return listed
}

// InChunk says which chunk err is about, unless it is nil.
func InChunk(origin []int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("at %v: %w", origin, err)
}

// registeredFilters names the common filters, which a file need not do.
var registeredFilters = map[int]string{
	1: "deflate", 2: "shuffle", 3: "fletcher32", 4: "szip", 5: "nbit", 6: "scaleoffset",
	305: "lzo", 307: "bzip2", 32000: "lzf", 32001: "blosc", 32004: "lz4", 32008: "bitshuffle",
	32013: "zfp", 32015: "zstd", 32026: "blosc2",
}

// FilterName returns the name of one of the dataset's filters.
func (s *Storage) FilterName(id int) string {
	if name, ok := registeredFilters[id]; ok {
		return name
	}
	for i, f := range s.Filters {
		if name, _, _ := strings.Cut(s.FilterNames[i], ";"); f.ID == id && name != "" {
			return name
		}
	}
	return "unnamed"
}

// MissingFilter explains ErrNoPlugin, with all that cause adds to it, for one of the dataset's filters.
func (s *Storage) MissingFilter(id int, cause error) error {
	more := strings.TrimPrefix(cmp.Or(cause, ErrNoPlugin).Error(), ErrNoPlugin.Error())
	return Errorf(errors.ErrUnsupported, "filter %d (%s) is missing: install its plugin, or set HDF5_PLUGIN_PATH%s", id, s.FilterName(id), more)
}
