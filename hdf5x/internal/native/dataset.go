//go:build cgo

package native

import (
	"slices"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/fifo"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

type dataset struct {
	object
	created   bool // through this id, so that no other writer has made its chunks
	described atomic.Pointer[description]

	// Under the gate's lock.
	measured  bool // wrongSizes has found none
	allocated bool // it has no chunks, and has its place in the file

	// held has the origins of the chunks that libhdf5 has last been given. They are
	// sound, and probably in its cache, where reading them is cheapest.
	held fifo.Cache[string, struct{}]
}

// A description is what never changes about a dataset, and its shape at one time.
type description struct {
	h5.Creation
	elem  *dtype.Type // as libhdf5 has the elements in memory
	sized bool        // the file has them in their Stored form
}

func (*dataset) Kind() store.Kind { return store.KindDataset }

func (d *dataset) Storage() (*store.Storage, error) {
	st := d.described.Load()
	if st == nil {
		if err := d.file.do(func(l h5.Lib) (err error) { st, err = d.describe(l); return err }); err != nil {
			return nil, err
		}
		d.described.Store(st)
	}
	return &st.Storage, nil
}

// Refresh has nothing to do: libhdf5 has made every change itself.
func (d *dataset) Refresh() error { return nil }

func (d *dataset) describe(l h5.Lib) (st *description, err error) {
	st = new(description)
	if st.Creation, err = creationOf(l, d.id); err != nil {
		return nil, err
	}
	datatype, err := l.Otype(d.id)
	if err != nil {
		return nil, err
	}
	defer l.Tclose(datatype, &err)
	if st.elem, err = l.Describe(datatype); err != nil {
		return nil, err
	}
	st.Type = st.elem.Stored()
	named, err := l.Tcommitted(datatype)
	if named {
		st.Named, err = namedAt(l, datatype)
	}
	if err != nil {
		return nil, err
	}
	if st.sized = st.elem.IsVerbatim(); !st.sized {
		if st.sized, err = d.file.hasUsualSizes(l); err != nil {
			return nil, err
		}
	}
	if !st.HasFill || st.elem.HasNewReferences() {
		return st, nil
	}
	fill := make([]byte, st.elem.Size) // its creation list has one already
	filled, err := l.Dfill(d.id, datatype, fill)
	if st.Fill = fill; filled && st.elem.HasPointers() {
		st.Fill, st.Heap = stow(st.elem, fill)
		scalar, _ := l.Screate(nil) // shared, so this cannot fail
		l.Reclaim(datatype, scalar, fill, &err)
	}
	return st, err
}

// creationOf returns a dataset's creation list, and readies the filters in it.
func creationOf(l h5.Lib, id h5.ID) (h5.Creation, error) {
	c, err := l.Dcreation(id)
	if err == nil {
		err = l.Zregister(c.Filters)
	}
	return c, err
}

func (d *dataset) StoredSize() (size int64, err error) {
	err = d.file.do(func(l h5.Lib) error {
		size, err = l.DstorageSize(d.id)
		return err
	})
	return size, err
}

// An access is a dataset while the gate's lock is held, after Storage.
type access struct {
	h5.Lib
	*dataset
	*description
}

func (d *dataset) access(l h5.Lib) access { return access{l, d, d.described.Load()} }

func (d *dataset) Dims() (dims []int, err error) {
	err = d.file.do(func(l h5.Lib) error {
		dims, err = d.access(l).dims()
		return err
	})
	return dims, err
}

func (a access) dims() (dims []int, err error) {
	if a.Layout != store.Chunked {
		return a.description.Dims, nil
	}
	return a.Dshape(a.id)
}

// isWhole reports whether s is all of a dataset whose shape cannot change.
func (st *description) isWhole(s grid.Selection) bool {
	return st.Layout <= store.Contiguous && st.External == nil && slices.Equal(s.Count, st.Dims)
}

// transfer keeps open the type that libhdf5 needs to move the elements of s, as
// they are stored or else as it has them in memory.
func (a access) transfer(s grid.Selection, asStored bool, move func(h5.Transfer) error) (err error) {
	t := h5.Transfer{Dataset: a.id}
	if !a.isWhole(s) {
		t.Part = s
	}
	if asStored {
		t.Type, err = a.StoredType(a.Type.Size)
	} else {
		t.Type, err = a.Dtype(a.id, a.elem)
	}
	if err != nil {
		return err
	}
	defer a.Tclose(t.Type, &err)
	return move(t)
}
