//go:build cgo

package native

import (
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (o *object) AttrNames(order store.Order) (names []string, err error) {
	err = o.file.do(func(l h5.Lib) error {
		names, err = l.Anames(o.id, order)
		return err
	})
	return names, err
}

func (o *object) Attr(name string, withData bool) (attr store.Attr, err error) {
	f := o.file
	f.heap.lock.RLock()
	inFile := false
	err = f.do(func(l h5.Lib) error {
		return withAttr(l, o.id, name, func(a h5.Attr) (err error) {
			if attr, err = describeAttr(l, a); err == nil && withData && !a.Null {
				inFile, err = f.readAttr(l, a, &attr)
			}
			return err
		})
	})
	if inFile && err == nil {
		attr.Unlock = f.heap.lock.RUnlock
	} else {
		f.heap.lock.RUnlock()
	}
	return attr, err
}

func describeAttr(l h5.Lib, a h5.Attr) (attr store.Attr, err error) {
	if attr = (store.Attr{Type: a.Type.Stored(), Dims: a.Dims, Null: a.Null}); a.Named {
		attr.Named, err = namedAt(l, a.Datatype)
	}
	return attr, err
}

// readAttr sets the Data of to, and reports whether that leads into the file's heap.
func (f *file) readAttr(l h5.Lib, a h5.Attr, to *store.Attr) (inFile bool, err error) {
	n := grid.Product(a.Dims...)
	if err := f.limit.Check(n, to.Type.Size); err != nil || n == 0 {
		return false, err
	}
	datatype := a.Datatype
	if a.Type.HasPointers() {
		if to.Heap, err = f.currentHeap(l, a.Type); err != nil {
			return false, err
		}
		if to.Heap == nil {
			return false, f.loadAttr(l, a, func(raw []byte) error {
				to.Data, to.Heap = stow(a.Type, raw)
				return nil
			})
		}
		if datatype, err = l.StoredType(to.Type.Size); err != nil {
			return false, err
		}
		defer l.Tclose(datatype, &err)
	}
	to.Data = make([]byte, n*to.Type.Size)
	return to.Heap != nil, l.Aread(a.ID, datatype, to.Data)
}

// withAttr keeps an attribute open while f runs.
func withAttr(l h5.Lib, object h5.ID, name string, f func(h5.Attr) error) (err error) {
	a, err := l.Aopen(object, name)
	if err != nil {
		return err
	}
	defer l.Aclose(a, &err)
	return f(a)
}

// loadAttr has libhdf5 read an attribute, and keeps what that points at while use runs.
func (f *file) loadAttr(l h5.Lib, a h5.Attr, use func(raw []byte) error) (err error) {
	n := grid.Product(a.Dims...)
	if a.Null || n == 0 {
		return use(nil)
	}
	if err := f.limit.Check(n, a.Type.Size); err != nil {
		return err
	}
	raw := make([]byte, n*a.Type.Size)
	if err := l.Aread(a.ID, a.Datatype, raw); err != nil {
		return err
	}
	if a.Type.HasPointers() {
		defer l.Reclaim(a.Datatype, a.Space, raw, &err)
	}
	return use(raw)
}
