package hdf5x

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
)

// WithID lends the object's hid_t to f, for calls that this package lacks.
// For a [File] it is the id of the file.
//
// WithID adds a reference to the id and drops it when f returns, so the id
// stays valid even if the object is closed meanwhile. f must not close it. To
// keep it, f calls H5Iinc_ref and later closes it once; the file then stays
// open until that close. No lock is held: see [Exclusive].
//
// What f writes is part of the file's next commit. H5Fflush does not commit.
func (o *object) WithID(f func(id int64) error) (err error) {
	var lent h5.ID
	err = o.do("lend id", "", func(l h5.Lib, id h5.ID) error {
		lent = id //handlecheck:ignore the reference added below keeps it valid
		o.file.Lend(l)
		return l.IincRef(id)
	})
	if err != nil {
		return err
	}
	defer func() {
		if dropErr := o.file.Lost(o.file.takeBack(lent)); dropErr != nil {
			err = errors.Join(err, o.wrap("take back id", "", dropErr))
		}
	}()
	return f(int64(lent))
}

func (s *fileState) takeBack(id h5.ID) error {
	return h5.Do(func(l h5.Lib) (err error) {
		s.Lend(l)
		l.IdecRef(id, &err)
		return err
	})
}

// Exclusive runs f while this package makes no call to libhdf5, on one thread,
// with the library's error printing off. Unless libhdf5 was built thread-safe,
// other code must make its calls this way. f must not use this package.
func Exclusive(f func() error) error {
	return h5.Do(func(l h5.Lib) error {
		l.Silence()
		return f()
	})
}

// AdoptFile takes over one reference to the id of a file that other code has
// opened. The reference is dropped when the File is closed, or at once if
// AdoptFile fails. To share the id instead, call H5Iinc_ref first.
//
// The file keeps the driver that opened it. So it has no commits: a crash or a
// full disk can damage it, and Discard undoes nothing.
func AdoptFile(id int64, opts ...FileOption) (*File, error) {
	s := &fileState{fileOptions: applyOptions(opts)}
	err := inspectID(h5.ID(id), func(l h5.Lib, kind h5.Kind) (err error) {
		if kind != h5.File {
			return fmt.Errorf("the id %d is not a file's", id)
		}
		if s.name, err = l.Fname(h5.ID(id)); err != nil {
			return err
		}
		if s.path, err = absolute(s.name); err != nil {
			return err
		}
		s.top = s.path
		s.File, err = txn.Adopt(l, h5.ID(id), s.writing)
		return err
	})
	if err != nil {
		return s.file("adopt", nil, err)
	}
	h, err := handle.Adopt(s.ID, s.closeFile, handle.Name("HDF5 file "+s.name))
	return s.file("adopt", h, err)
}

// Adopt takes over one reference to the id of a group, dataset or named type
// of this file, as [AdoptFile] does for a file.
func (f *File) Adopt(id int64) (Object, error) {
	o := object{root: f.root, file: f.file}
	var kind h5.Kind
	var home h5.Info
	homeErr := f.locked("", func(l h5.Lib, file h5.ID) (err error) {
		f.file.Lend(l)
		home, err = l.Ostat(file, ".")
		return err
	})
	err := inspectID(h5.ID(id), func(l h5.Lib, k h5.Kind) error {
		if kind = k; homeErr != nil {
			return homeErr
		}
		if kind != h5.Group && kind != h5.Dataset && kind != h5.Datatype {
			return fmt.Errorf("the id %d is not an object's", id)
		}
		who, err := l.Ostat(h5.ID(id), ".")
		if err == nil && who.File != home.File {
			err = fmt.Errorf("the id %d belongs to another file", id)
		}
		return err
	})
	if err == nil {
		o.h, err = handle.Adopt(h5.ID(id), f.file.closeObject, handle.Parent(f.root), handle.Name("HDF5 object"))
	}
	return typed(o, kind, f.wrap("adopt", "", err))
}

// inspectID calls check with the kind of id, and drops the id if that fails.
func inspectID(id h5.ID, check func(h5.Lib, h5.Kind) error) error {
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
