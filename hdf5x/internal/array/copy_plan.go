package array

import (
	"errors"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// CheckRecoding refuses options that would change a copy's values, or that no dataset could take.
func (o *Options) CheckRecoding() error {
	if o.Dims != nil || o.Null || o.Fill != nil || o.Mappings != nil || o.Type != nil {
		return errors.New("a copy keeps its type, shape, fill value and sources: only chunks, filters and MaxShape can change")
	}
	if len(o.Chunk) > 0 && slices.Min(o.Chunk) < 1 {
		return errors.New("chunks cannot be empty")
	}
	_, err := o.filters(dtype.Int(1, false))
	return err
}

// PlanCopy says how to store a copy of d, but for its Fill and its Mappings.
func (d *Dataset) PlanCopy(o *Options) (*store.NewDataset, error) {
	l, err := d.layout()
	if err != nil {
		return nil, err
	}
	c := &store.NewDataset{
		Type: l.Type.Memory(), Dims: l.Dims, MaxDims: l.MaxDims, Null: l.Null, Chunk: l.Chunk, Filters: slices.Clone(l.Filters),
		Compact: l.Layout == store.Compact, Virtual: l.Layout == store.Virtual, PlainEdges: l.PlainEdges, External: l.External,
	}
	for i, f := range c.Filters {
		if !c.Type.HasPointers() { // or else libhdf5 leaves the parameters as they are
			c.Filters[i] = f.AsGiven()
		}
	}
	if c.Null || c.Virtual || c.External != nil {
		return c, nil
	}
	if c.Dims, err = l.currentDims(); err != nil {
		return nil, err
	}
	if err := l.recode(c, *o); err != nil {
		return nil, err
	}
	// Storage may be that of a deleted dataset, so all of it must be written.
	written, err := l.isWritten()
	c.Prefill = c.Chunk != nil || !written
	return c, err
}

func (l *layout) currentDims() ([]int, error) {
	e, err := l.measure()
	return e.dims, err
}

// isWritten reports whether a dataset with no chunks has storage for its elements.
func (l *layout) isWritten() (bool, error) {
	if l.live == nil || l.Layout == store.Chunked {
		return l.Data != nil, nil
	}
	size, err := l.live.StoredSize()
	return size > 0, err
}

// recode applies those options to c that the dataset can take.
func (l *layout) recode(c *store.NewDataset, o Options) error {
	if len(c.Dims) == 0 {
		return nil
	}
	o.Dims, o.Checksum = c.Dims, o.Checksum && !c.Type.HasPointers()
	filters, err := o.filters(c.Type)
	if err != nil { // CheckRecoding has passed them, so they do not suit this type
		filters = nil
	}
	regrow := o.MaxDims != nil && store.CheckShape(c.Dims, o.MaxDims, c.Type.Size) == nil
	if !regrow {
		o.MaxDims = c.MaxDims
	}
	// Other filters may round values, and would do so again in other chunks.
	rechunk := o.Chunk != nil && (len(o.Chunk) == 0 || len(o.Chunk) == len(c.Dims)) && (filters != nil || len(l.Filters) == 0 || l.Filters.CanEncode())
	if !rechunk {
		o.Chunk = c.Chunk
	}
	if filters == nil && !regrow && !rechunk || c.Chunk == nil && slices.Contains(o.MaxDims, 0) {
		return nil
	}
	if ok, err := l.canDecode(); !ok {
		return err
	}
	if filters != nil {
		c.Filters, c.PlainEdges = filters, false
	}
	c.MaxDims, c.Compact = o.MaxDims, false
	c.Chunk, err = o.chunkShape(c.Type)
	return err
}

// canDecode reports whether the process has all the dataset's filters.
func (l *layout) canDecode() (bool, error) {
	if l.Filters.CanDecode() {
		return true, nil
	}
	for chunk, err := range l.writtenChunks() {
		if err == nil {
			s := grid.Whole(slices.Repeat([]int{1}, len(l.Chunk)))
			s.Start = chunk.Origin
			err = l.readStored(s, make([]byte, l.Type.Size))
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return false, nil
		}
		return err == nil, err
	}
	return true, nil
}

// sameChunks reports whether the chunks of one dataset are valid in the other as they are.
func sameChunks(a, b *store.Storage) bool {
	return a.Chunk != nil && slices.Equal(a.Chunk, b.Chunk) && a.PlainEdges == b.PlainEdges &&
		slices.EqualFunc(a.Filters, b.Filters, codec.Filter.SameCoding)
}
