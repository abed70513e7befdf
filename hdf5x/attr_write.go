package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// SetAttr creates or replaces an attribute. The package documentation lists
// the types that value may have. Nested slices and arrays give its shape, and
// nil or a nil pointer makes it null.
//
// After an error the attribute has its old value or the new one, or else the
// error names a temporary attribute that has the new one.
func (o *object) SetAttr(name string, value any) error {
	a, err := o.encodeAttr(name, value, 0)
	defer putBuffer(a.buf)
	if err != nil {
		return err
	}
	return o.setAttr(&a)
}

// DeleteAttr removes an attribute.
func (o *object) DeleteAttr(name string) error {
	return o.modify("delete attribute", name, 0, func(l h5.Lib, id h5.ID) error {
		// libhdf5 reports a missing name differently in each kind of storage.
		if exists, err := l.Aexists(id, name); err != nil {
			return err
		} else if !exists {
			return errNoAttr
		}
		return l.Adelete(id, name)
	})
}

// A newAttr is a value that is ready to be stored.
type newAttr struct {
	convert.Layout
	name string
	buf  *convert.Buffer
}

// encodeAttr always returns a buffer, which the caller must put back.
func (o *object) encodeAttr(name string, value any, width int) (a newAttr, err error) {
	a.name, a.buf = name, getBuffer()
	if err = checkStored(name); err == nil {
		a.Layout, err = types.EncodeValue(a.buf, value, width)
	}
	return a, o.wrap("set attribute", name, err)
}

func (o *object) setAttr(a *newAttr) error {
	size := a.buf.StoredSize() + int64(len(a.Type.Encode()))
	return o.modify("set attribute", a.name, size, func(l h5.Lib, id h5.ID) error {
		// Asking first is wasted on a new name, and failing to create is slow
		// on an old one. Guess that this call is like the last.
		var err error
		if o.file.replacing {
			if o.file.replacing, err = l.Aexists(id, a.name); err != nil {
				return err
			}
		}
		if !o.file.replacing {
			err = o.file.createAttr(l, id, a.name, a)
			o.file.replacing = isTaken(err)
			if errors.Is(err, errOldFormat) { // it may still fit where an old value is
				if o.file.replacing, err = l.Aexists(id, a.name); err == nil {
					err = errOldFormat
				}
			}
			if !o.file.replacing {
				return err
			}
		}
		inPlace := false
		err = withAttr(l, id, a.name, func(old openAttr) error {
			if inPlace = old.Type.Equal(a.Type) && old.Null == a.Null && slices.Equal(old.Dims, a.Dims); !inPlace {
				return nil
			}
			return o.file.Lost(l.Awrite(old.ID, old.Datatype, a.buf.Bytes))
		})
		if err != nil || inPlace {
			return err
		}
		if err := o.file.reserve(l, 2*(size+int64(len(a.name)))); err != nil {
			return err
		}
		return o.file.replaceAttr(l, id, a)
	})
}

// isTaken reports whether err is libhdf5 saying that a name exists, with no
// other failure joined to it.
func isTaken(err error) bool { return errors.Unwrap(err) == fs.ErrExist } //nolint:errorlint // see above

var errOldFormat = errors.New("the attribute is too large for an object of HDF5's old format, " +
	"whose limit is 64 KiB: store it as a dataset, or on a new group")

// checkAttrFits refuses an attribute that the object's header cannot hold.
// libhdf5 checks the size before it rounds it up to 8 bytes, so on its own it
// accepts seven sizes that overflow, and the object never opens again.
func (s *fileState) checkAttrFits(l h5.Lib, object h5.ID, name string, value convert.Layout) error {
	const (
		limit   = 1<<16 - 8
		framing = 12 // of the name, the type and the shape, in the format that we write
		padding = 32 // at most, in the one that an adopted file may write
	)
	room := limit - framing - len(name) - len(value.Type.Encode()) - 16*len(value.Dims)
	if s.Lent(l) {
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
func (s *fileState) createAttr(l h5.Lib, object h5.ID, name string, a *newAttr) (err error) {
	if err := s.checkAttrFits(l, object, name, a.Layout); err != nil {
		return err
	}
	stored := false
	defer func() {
		if err != nil && stored {
			err = errors.Join(err, s.Lost(l.Adelete(object, name)))
		}
	}()
	datatype, err := l.NewType(a.Type)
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
	stored, err = l.Aput(object, name, datatype, space, a.buf.Bytes)
	return err
}

// replaceAttr gives an attribute another type or shape. It stores a temporary
// copy before it deletes anything. It then stores the value again, because
// renaming the copy would break the index of an object that tracks the order
// of its attributes, as all do in netCDF-4.
func (s *fileState) replaceAttr(l h5.Lib, object h5.ID, a *newAttr) error {
	temporary := a.name + "~new"
	for n := 2; ; n++ {
		taken, err := l.Aexists(object, temporary)
		if err != nil {
			return err
		}
		if !taken {
			break
		}
		temporary = fmt.Sprint(a.name, "~new", n)
	}
	if err := s.createAttr(l, object, temporary, a); err != nil {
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
	if failures = l.Adelete(object, a.name); failures != nil || twice(func() error { return s.createAttr(l, object, a.name, a) }) {
		if twice(func() error { return l.Adelete(object, temporary) }) {
			return failures
		}
	}
	return fmt.Errorf("the new value is in the attribute %q: %w", temporary, failures)
}
