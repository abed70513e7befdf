package array

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// Options are what a user has asked of a new dataset.
type Options struct {
	Dims, MaxDims, Chunk []int // nil unless given
	Plugins              codec.Pipeline
	Compressor           *codec.Filter
	BadCompressor        error
	Null                 bool
	Shuffle, Checksum    bool
	Fill                 func(*dtype.Type, convert.File) ([]byte, error) // returns one element

	// Type makes the type of the elements for the file that n is in, in place of the Go type's.
	Type     func(n tree.Node) (t *dtype.Type, named store.Address, err error)
	Mappings func() ([]store.Mapping, error) // set for a virtual dataset
	Progress func(bytes int64)               // of a copy
}

// EncodeFill returns a fill value as one element of type t.
func EncodeFill[T any](types *convert.Codec, t *dtype.Type, file convert.File, value T) ([]byte, error) {
	if t.HasPointers() {
		return nil, errors.New("variable-length strings and sequences can have none")
	}
	e, err := types.Encoder(t, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	buf := convert.Buffer{File: file} // nothing is pinned
	if err = convert.Encode(e, &buf, []T{value}); len(buf.Refs) > 0 {
		return nil, errors.New("a region that was read from a reference of HDF5 1.12 cannot be one")
	}
	return buf.Bytes, err
}

// Plan checks the options, and fills in their defaults.
func (o Options) Plan(t *dtype.Type, file convert.File) (c *store.NewDataset, err error) {
	if o.Null {
		o.Dims, o.MaxDims = nil, nil
	}
	resizable := o.MaxDims != nil && len(o.Dims) > 0
	if o.MaxDims == nil {
		o.MaxDims = o.Dims
	}
	if len(o.Dims) > dtype.MaxRank {
		return nil, fmt.Errorf("more than %d dimensions", dtype.MaxRank)
	}
	if err := store.CheckShape(o.Dims, o.MaxDims, t.Size); err != nil {
		return nil, err
	}
	c = &store.NewDataset{Type: t, Dims: o.Dims, MaxDims: o.MaxDims, Null: o.Null}
	if o.Fill != nil {
		if c.Fill, err = o.Fill(t, file); err != nil {
			return nil, fmt.Errorf("fill value: %w", err)
		}
	}
	if c.Filters, err = o.filters(t); err != nil {
		return nil, err
	}
	if o.Mappings != nil {
		return c, o.planVirtual(c)
	}
	if resizable || c.Filters != nil || o.Chunk != nil {
		c.Chunk, err = o.chunkShape(t)
	}
	return c, err
}

func (o *Options) filters(t *dtype.Type) (filters codec.Pipeline, err error) {
	if o.Shuffle {
		filters = append(filters, codec.Filter{ID: codec.Shuffle})
	}
	for _, f := range o.Plugins {
		const first, last = 256, 65535 // HDF5 keeps lower numbers for itself
		if f.ID < first || f.ID > last {
			return nil, fmt.Errorf("the filter %d is not a plugin's, from %d to %d", f.ID, first, last)
		}
		filters = append(filters, f)
	}
	if o.BadCompressor != nil {
		return nil, o.BadCompressor
	} else if o.Compressor != nil {
		filters = append(filters, *o.Compressor)
	}
	for i, f := range filters {
		// libhdf5 finds a filter's parameters by its number, and gives it no element size for strings.
		switch name := new(store.Storage).FilterName(f.ID); {
		case slices.ContainsFunc(filters[:i], func(g codec.Filter) bool { return g.ID == f.ID }):
			return nil, fmt.Errorf("the filter %d (%s) is given twice", f.ID, name)
		case t.HasPointers() && (f.ID == codec.Blosc || f.ID == codec.Bitshuffle):
			return nil, fmt.Errorf("variable-length strings and sequences cannot go through %s", name)
		case f.ID == codec.Bitshuffle && (i > 1 || i == 1 && !o.Shuffle || !(codec.Pipeline{f.Complete(t.Size, t.Size, 0)}).CanEncode()):
			return nil, errors.New("bitshuffle must be the first filter, with a block of a multiple of 8 elements, and the compressor 0, 2 or 3")
		}
	}
	if o.Checksum {
		if t.HasPointers() {
			return nil, errors.New("variable-length strings and sequences are stored outside chunks, and can have no checksum")
		}
		filters = append(filters, codec.Filter{ID: codec.Fletcher32})
	}
	return filters, nil
}

func (o *Options) chunkShape(t *dtype.Type) ([]int, error) {
	size := t.StoredSize()
	switch {
	case len(o.Dims) == 0:
		return nil, errors.New("a scalar can have no chunks or filters")
	case len(o.Chunk) == 0:
		return grid.Chunk(o.Dims, o.MaxDims, size, o.Compressor != nil && o.Compressor.ID == codec.Deflate), nil
	case len(o.Chunk) != len(o.Dims) || slices.Min(o.Chunk) < 1:
		return nil, fmt.Errorf("chunks of shape %v do not fit the shape %v", o.Chunk, o.Dims)
	}
	chunk := slices.Clone(o.Chunk)
	for d, limit := range o.MaxDims {
		if limit != store.Unlimited {
			chunk[d] = min(chunk[d], max(limit, 1))
		}
	}
	// The format's limit is 4 GiB, and filters may add to a chunk.
	if grid.Product(grid.Product(chunk...), size) > 3<<30 {
		return nil, fmt.Errorf("chunks of shape %v exceed 3 GiB", chunk)
	}
	return chunk, nil
}
