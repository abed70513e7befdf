package hdf5x

import (
	"errors"
	"fmt"
	"slices"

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
	sources    map[h5.Source]knownSource // of a virtual dataset; under the gate's lock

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
		st.sources = make(map[h5.Source]knownSource)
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
	case !a.file.Writable:
		return errReadOnly
	case a.Layout == h5.Virtual:
		return fmt.Errorf("changing a virtual dataset: %w", errors.ErrUnsupported)
	}
	if err := a.checkElements(); err != nil {
		return err
	}
	return a.checkFilters(l)
}
