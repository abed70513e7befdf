//go:build cgo

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var errNoAttr = store.Errorf(fs.ErrNotExist, "no such attribute")

func (o *object) DeleteAttr(name string) error {
	return o.file.change(int64(len(name)), func(l h5.Lib) error {
		// libhdf5 reports a missing name differently in each kind of storage.
		if exists, err := l.Aexists(o.id, name); err != nil {
			return err
		} else if !exists {
			return errNoAttr
		}
		return l.Adelete(o.id, name)
	})
}

func (o *object) SetAttr(name string, a *store.Value) error {
	f, size := o.file, a.Size+int64(len(name)+len(a.Type.Encode()))
	return o.changeValues(a.Type, size, func(l h5.Lib) error {
		id := o.id
		// Asking whether the name exists takes time, and so does failing to open
		// or to create it. Guess that this call is like the last.
		if f.replacing {
			if found, err := f.changeAttr(l, id, name, a, size); found || !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		err := f.createAttr(l, id, name, a)
		f.replacing = isTaken(err)
		if errors.Is(err, errOldFormat) { // it may still fit where an old value is
			if f.replacing, err = l.Aexists(id, name); err == nil {
				err = errOldFormat
			}
		}
		if f.replacing {
			_, err = f.changeAttr(l, id, name, a, size)
		}
		return err
	})
}

// changeAttr gives an attribute a new value, which takes size bytes. It reports
// whether it could open the old one.
func (f *file) changeAttr(l h5.Lib, object h5.ID, name string, a *store.Value, size int64) (found bool, err error) {
	inPlace := false
	err = withAttr(l, object, name, func(old h5.Attr) error {
		found = true
		was, err := describeAttr(l, old)
		inPlace = old.Type.Equal(a.Type) && old.Null == a.Null && slices.Equal(old.Dims, a.Dims) && (a.Named == 0 || a.Named == was.Named)
		switch {
		case err != nil:
			return err
		case inPlace:
			return f.Lost(l.Awrite(old.ID, old.Datatype, a.Data))
		case a.Tentative:
			return &store.OtherLayout{Attr: was}
		}
		return nil
	})
	if err != nil || inPlace {
		return found, err
	}
	if err := f.reserve(l, 2*size); err != nil {
		return true, err
	}
	return true, f.replaceAttr(l, object, name, a)
}

// isTaken reports whether err is libhdf5 saying that a name exists, with no
// other failure joined to it.
func isTaken(err error) bool { return errors.Unwrap(err) == fs.ErrExist } //nolint:errorlint // see above

var errOldFormat = errors.New("the attribute is too large for an object of HDF5's old format, " +
	"whose limit is 64 KiB: store it as a dataset, or on a new group")

// checkAttrFits refuses an attribute that the object's header cannot hold.
// libhdf5 checks the size before it rounds it up to 8 bytes, so on its own it
// accepts seven sizes that overflow, and the object never opens again.
func (f *file) checkAttrFits(l h5.Lib, object h5.ID, name string, value *store.Value) error {
	const (
		limit   = 1<<16 - 8
		framing = 12 // of the name, the type and the shape, in the format that we write
		padding = 32 // at most, in the one that an adopted file may write
	)
	room := limit - framing - len(name) - len(value.Type.Encode()) - 16*len(value.Dims)
	if f.Lent(l) {
		room -= padding
	}
	size := 0
	if !value.Null {
		size = grid.Product(grid.Product(value.Dims...), value.Type.StoredSize())
	}
	if size <= room {
		return nil
	}
	old, err := l.OisOld(object)
	if old {
		return errOldFormat
	}
	return err
}

// createAttr stores a under a free name. If it fails, the name is free again.
func (f *file) createAttr(l h5.Lib, object h5.ID, name string, a *store.Value) (err error) {
	if err := f.checkAttrFits(l, object, name, a); err != nil {
		return err
	}
	stored := false
	defer func() {
		if err != nil && stored {
			err = errors.Join(err, f.Lost(l.Adelete(object, name)))
		}
	}()
	datatype, err := f.typeID(l, a.Type, a.Named)
	if err != nil {
		return err
	}
	defer l.Tclose(datatype, &err)
	var space h5.ID
	if a.Null {
		space, err = l.ScreateNull()
	} else {
		space, err = l.Screate(a.Dims)
	}
	if err != nil {
		return err
	}
	defer l.Sclose(space, &err)
	stored, err = l.Aput(object, name, datatype, space, a.Data)
	return err
}

// replaceAttr gives an attribute another type or shape. It stores a temporary
// copy before it deletes anything. It then stores the value again, because
// renaming the copy would break the index of an object that tracks the order
// of its attributes, as all do in netCDF-4.
func (f *file) replaceAttr(l h5.Lib, object h5.ID, name string, a *store.Value) error {
	temporary := name + "~new"
	for n := 2; ; n++ {
		taken, err := l.Aexists(object, temporary)
		if err != nil {
			return err
		}
		if !taken {
			break
		}
		temporary = fmt.Sprint(name, "~new", n)
	}
	if err := f.createAttr(l, object, temporary, a); err != nil {
		return err
	}
	// From here a step that fails is tried once more, so that a passing fault
	// leaves no trace but its error.
	var failures error
	twice := func(step func() error) bool {
		for range 2 {
			err := step()
			if err == nil {
				return true
			}
			failures = errors.Join(failures, err)
		}
		return false
	}
	if failures = l.Adelete(object, name); failures != nil || twice(func() error { return f.createAttr(l, object, name, a) }) {
		if twice(func() error { return l.Adelete(object, temporary) }) {
			return failures
		}
	}
	return fmt.Errorf("the new value is in the attribute %q: %w", temporary, failures)
}
