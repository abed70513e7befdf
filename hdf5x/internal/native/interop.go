//go:build cgo

package native

import (
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
)

// Exclusive runs f while nothing else calls libhdf5, with its error printing off.
func Exclusive(f func() error) error {
	return h5.Do(func(l h5.Lib) error {
		l.Silence()
		return f()
	})
}

// share notes that other code has one of the file's ids.
func (f *file) share(l h5.Lib) {
	if f.Lend(l); f.Disk == nil || f.Disk.Writable() {
		f.heap.trusted.Store(true)
	}
}

func (o *object) Lend() (id int64, takeBack func() error, err error) {
	f := o.file
	f.heap.lock.Lock() // those who are reading the heap finish first
	defer f.heap.lock.Unlock()
	err = f.do(func(l h5.Lib) error {
		f.share(l)
		id = int64(o.id)
		return l.IincRef(o.id)
	})
	return id, func() error {
		return f.Lost(h5.Do(func(l h5.Lib) (err error) {
			f.share(l)
			l.IdecRef(o.id, &err)
			return err
		}))
	}, err
}

// Drop drops one reference to an id.
func Drop(id int64) error {
	return h5.Do(func(l h5.Lib) (err error) {
		l.IdecRef(h5.ID(id), &err)
		return err
	})
}

// inspect calls check with the kind of id, and drops the id if that fails.
func inspect(id h5.ID, check func(h5.Lib, h5.Kind) error) error {
	return h5.Do(func(l h5.Lib) error {
		kind, err := l.Ikind(id)
		if err != nil {
			err = fmt.Errorf("the id %d is not known to be open: %w", id, err)
		} else {
			err = check(l, kind)
		}
		if err != nil {
			l.IdecRef(id, &err)
		}
		return err
	})
}

// AdoptFile takes over one reference to the id of a file, whatever happens.
func AdoptFile(id int64, o store.Options) (_ store.Changing, name string, err error) {
	var t *txn.File
	err = inspect(h5.ID(id), func(l h5.Lib, kind h5.Kind) (err error) {
		if kind != h5.File {
			return fmt.Errorf("the id %d is not a file's", id)
		}
		if name, err = l.Fname(h5.ID(id)); err == nil {
			t, err = txn.Adopt(l, h5.ID(id), writing(o))
		}
		return err
	})
	f, err := newFile(t, err, o.MaxRead, false)
	if err == nil && t.Disk == nil {
		f.(*file).id.SetByPath(name)
	}
	return f, name, err
}

func (f *file) Adopt(id int64) (o store.Object, err error) {
	err = inspect(h5.ID(id), func(l h5.Lib, _ h5.Kind) error {
		f.share(l)
		found, err := f.identify(l, h5.ID(id))
		if err != nil {
			return err
		}
		home, err := l.Ostat(f.ID, ".")
		if err != nil {
			return err
		}
		who, err := l.Ostat(h5.ID(id), ".")
		if err == nil && who.File != home.File {
			return fmt.Errorf("the id %d belongs to another file", id)
		} else if err == nil {
			o = found
		}
		return err
	})
	return o, err
}
