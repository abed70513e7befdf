package hdf5x

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// storage is what never changes about a dataset.
type storage struct {
	h5.Creation
	declared  *dtype.Type // as libhdf5 describes the elements
	elem      *dtype.Type // as we move them: the same, unless heap is set
	null      bool
	firstDims []int // when it was described
	maxDims   []int

	frozen bool // nothing can change its shape or its elements
	ours   bool // we have created it, so no other writer has damaged it
	sized  bool // an element takes elem.StoredSize() bytes in the file

	chunkLen   int  // in elements
	chunkBytes int  // in the file, before any filter
	plain      bool // we can code the chunks ourselves, given their filters
	decoded    chunkCache[[]byte]
	verified   chunkCache[struct{}]
	sources    map[h5.Source]*storage // of a virtual dataset; under the gate's lock

	offset int64       // of the elements in the file, if they are read directly
	heap   *gheap.Heap // if its strings and sequences are
}

// describe finds out how a dataset of this file is stored.
func (s *fileState) describe(l h5.Lib, id h5.ID, ours bool) (_ *storage, err error) {
	st := &storage{ours: ours}
	if st.Creation, err = creationOf(l, id); err != nil {
		return nil, err
	}
	// Even asking for a virtual dataset's shape can open its sources.
	if err := s.checkSources(l, id, st.Mappings); err != nil {
		return nil, err
	}
	if st.Layout == h5.Virtual {
		st.sources = make(map[h5.Source]*storage)
	}
	if st.elem, err = typeOf(l, id); err != nil {
		return nil, err
	}
	st.declared = st.elem
	mayChange, err := l.MayChange(id)
	if err != nil {
		return nil, err
	}
	st.frozen = !mayChange && st.Layout != h5.Virtual
	if err := st.describeShape(l, id); err != nil {
		return nil, err
	}
	if st.Layout == h5.Chunked {
		st.chunkLen = grid.Product(st.Chunk...)
		st.chunkBytes = grid.Product(st.chunkLen, st.elem.StoredSize())
		if len(st.Chunk) != len(st.firstDims) || st.chunkBytes > 1<<40 {
			return nil, fmt.Errorf("chunks of shape %v do not fit the shape %v", st.Chunk, st.firstDims)
		}
	}
	var base int64
	if st.sized = st.verbatim(); !st.sized && !ours && !st.elem.Contains((*dtype.Type).IsNewReference) {
		if base, st.sized, err = l.Addressing(id); err != nil {
			return nil, err
		}
	}
	if err := s.describeDirect(l, id, st, base); err != nil {
		return nil, err
	}
	st.plain = st.Layout == h5.Chunked && !st.PlainEdges && st.verbatim()
	return st, nil
}

// verbatim reports whether the file has the elements just as we move them.
func (st *storage) verbatim() bool {
	return st.heap != nil || !st.elem.HasPointers() && !st.elem.Contains(isReference)
}

// creationOf returns a dataset's creation list, and readies the filters in it.
func creationOf(l h5.Lib, id h5.ID) (h5.Creation, error) {
	c, err := l.Dcreation(id)
	if err == nil && slices.ContainsFunc(c.Filters, func(f codec.Filter) bool { return f.ID == codec.LZF }) {
		err = l.ZregisterLZF()
	}
	return c, err
}

func typeOf(l h5.Lib, dataset h5.ID) (_ *dtype.Type, err error) {
	datatype, err := l.Otype(dataset)
	if err != nil {
		return nil, err
	}
	defer l.Tclose(datatype, &err)
	return l.Describe(datatype)
}

func (st *storage) describeShape(l h5.Lib, id h5.ID) (err error) {
	space, err := l.Dspace(id)
	if err != nil {
		return err
	}
	defer l.Sclose(space, &err)
	if st.firstDims, st.null, err = l.Sextent(space); err != nil {
		return err
	}
	if st.null {
		st.firstDims, st.maxDims = []int{0}, []int{0}
		return nil
	}
	st.maxDims, err = l.SmaxExtent(space)
	return err
}

func (st *storage) fixedShape() bool {
	return st.frozen || st.null || st.Layout != h5.Chunked && st.Layout != h5.Virtual
}

// shape returns the current dimensions, which the caller must not change.
func (a access) shape() (dims []int, err error) {
	if a.fixedShape() {
		return a.firstDims, nil
	}
	err = h5.Do(func(l h5.Lib) error {
		dims, err = a.dims(l)
		return err
	})
	return dims, err
}

// dims is shape for a caller that holds the lock.
func (a access) dims(l h5.Lib) (dims []int, err error) {
	if a.fixedShape() {
		return a.firstDims, nil
	}
	space, err := l.Dspace(a.id)
	if err != nil {
		return nil, err
	}
	defer l.Sclose(space, &err)
	dims, _, err = l.Sextent(space)
	return dims, err
}

// selection checks a part of the dataset against its current shape.
func (a access) selection(start, count, stride []int) (grid.Selection, error) {
	dims, err := a.shape()
	if err != nil {
		return grid.Selection{}, err
	}
	return grid.Select(dims, start, count, stride)
}

// transfer keeps open the ids that libhdf5 needs to move the elements of s.
func (a access) transfer(l h5.Lib, s grid.Selection, move func(h5.Transfer) error) (err error) {
	space, err := l.Dspace(a.id)
	if err != nil {
		return err
	}
	defer l.Sclose(space, &err)
	if err := l.Sselect(space, s); err != nil {
		return err
	}
	// libhdf5 is far faster when both dataspaces have the same shape.
	return a.transferSpace(l, space, s.Count, move)
}

func (a access) transferSpace(l h5.Lib, selected h5.ID, shape []int, move func(h5.Transfer) error) (err error) {
	t := h5.Transfer{Dataset: a.id, File: selected}
	if t.Memory, err = l.Screate(shape); err != nil {
		return err
	}
	defer l.Sclose(t.Memory, &err)
	if a.heap != nil {
		t.Type, err = l.StoredType(a.elem.Size)
	} else {
		t.Type, err = l.Dtype(a.id, a.elem)
	}
	if err != nil {
		return err
	}
	defer l.Tclose(t.Type, &err)
	return move(t)
}

const (
	// pieceBytes is how much libhdf5 moves at a time, while other cores convert.
	pieceBytes = 1 << 20
	// pieceChunks is how many chunks one call may touch: libhdf5 allocates
	// some kilobytes for each.
	pieceChunks = 1024
)

// oneCall reports whether libhdf5 can move s at once, given matching layouts.
func (st *storage) oneCall(s grid.Selection) bool {
	return st.Chunk == nil || s.Cells(st.Chunk) <= pieceChunks
}

// pieces returns the grid of the pieces in which libhdf5 should move s, and
// the most bytes in one.
func (st *storage) pieces(s grid.Selection) (shape []int, size int) {
	limit := max(pieceBytes/st.elem.Size, 1)
	if st.Chunk != nil {
		limit = min(limit, grid.Product(st.chunkLen, pieceChunks))
	}
	unit := st.Chunk
	if len(st.Filters) == 0 && st.chunkLen > limit {
		unit = nil // libhdf5 can move part of such a chunk
	}
	return s.Block(unit, limit), max(limit, grid.Product(unit...)) * st.elem.Size
}

// A buffer of ordinary size is not what MaxRead is there to refuse.
const ordinaryBytes = 16 << 20

// checkElements refuses a dataset whose elements we may not, or cannot, touch.
func (a access) checkElements() error {
	if err := a.file.checkExternal(a.External); err != nil {
		return err
	}
	size := a.elem.Size
	if len(a.Filters) > 0 {
		size = a.chunkBytes
	}
	if size > ordinaryBytes {
		return a.file.checkSize(1, size)
	}
	return nil
}

func (a access) checkWritable(l h5.Lib) error {
	switch {
	case !a.file.writable:
		return errReadOnly
	case a.Layout == h5.Virtual:
		return fmt.Errorf("changing a virtual dataset: %w", errors.ErrUnsupported)
	}
	if err := a.checkElements(); err != nil {
		return err
	}
	return a.checkFilters(l)
}

// checkFilters names the first filter that libhdf5 lacks.
func (st *storage) checkFilters(l h5.Lib) error {
	if st.Filters.CanDecode() {
		return nil
	}
	for i, f := range st.Filters {
		if ok, err := l.ZfilterAvail(f.ID); err != nil {
			return err
		} else if !ok {
			text := fmt.Sprintf("filter %d (%s) is missing: install its plugin, or set HDF5_PLUGIN_PATH", f.ID, st.filterName(i))
			return &kindError{text, errors.ErrUnsupported}
		}
	}
	return nil
}

// registeredFilters names the common filters, which a file need not do.
var registeredFilters = map[int]string{
	1: "deflate", 2: "shuffle", 3: "fletcher32", 4: "szip", 5: "nbit", 6: "scaleoffset",
	305: "lzo", 307: "bzip2", 32000: "lzf", 32001: "blosc", 32004: "lz4", 32008: "bitshuffle",
	32013: "zfp", 32015: "zstd", 32026: "blosc2",
}

func (st *storage) filterName(i int) string {
	if name, ok := registeredFilters[st.Filters[i].ID]; ok {
		return name
	}
	if name, _, _ := strings.Cut(st.FilterNames[i], ";"); name != "" {
		return name
	}
	return "unnamed"
}
