package hdf5x

import (
	"errors"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/native"
)

// WithID lends the object's hid_t to use, for calls that this package lacks.
// For a [File] it is the id of the file.
//
// WithID adds a reference to the id and drops it when use returns, so the id
// stays valid even if the object is closed meanwhile. Do not close the id. To
// keep it, call H5Iinc_ref and later close it once; the file then stays
// open until that close. No lock is held while use runs: see [Exclusive].
//
// What use writes is part of the file's next commit. H5Fflush does not commit.
func (o *object) WithID(use func(id int64) error) (err error) {
	var id int64
	var takeBack func() error
	err = o.use("lend id", "", func(b *backend.Object) error {
		e, err := b.InLibrary()
		if err == nil {
			id, takeBack, err = e.Lend()
		}
		return err
	})
	if err != nil {
		return err
	}
	defer func() {
		if dropErr := takeBack(); dropErr != nil {
			err = errors.Join(err, o.wrap("take back id", "", dropErr))
		}
	}()
	return use(id)
}

// Exclusive runs f while this package makes no call to libhdf5. f stays on one
// thread, with the library's error printing turned off, and must not use this package.
//
// Unless libhdf5 was built thread-safe, other code must make all its calls this way.
func Exclusive(f func() error) error { return native.Exclusive(f) }

// AdoptFile takes over one reference to the id of a file that other code has
// opened. The reference is dropped when the File is closed, or at once if
// AdoptFile fails. To share the id instead, call H5Iinc_ref first.
//
// The file keeps the libhdf5 driver that opened it, so this package cannot protect
// it: a crash or a full disk can damage it, and Discard undoes nothing.
func AdoptFile(id int64, opts ...FileOption) (*File, error) {
	o := applyOptions(opts)
	adopted, name, err := native.AdoptFile(id, o.Options)
	f := o.newFile(name)
	if err != nil {
		return asFile("adopt", f, nil, err)
	}
	f.Backend = adopted
	_ = f.Locate(name) // without a path it is like a file in memory
	h, err := handle.From(backend.Top(f)).Adopt((*backend.Object).Close, handle.Name("HDF5 file "+name))
	return asFile("adopt", f, h, err)
}

// Adopt takes over one reference to the id of a group, dataset or named type
// of this file, as [AdoptFile] does for a file.
func (f *File) Adopt(id int64) (Object, error) {
	file := baseOf(f)
	o, kind := object{root: file.root, file: file.file}, anyKind
	err := file.h.Use(func(b *backend.Object) error {
		adopted, err := b.Adopt(id, tools)
		if err == nil {
			kind = adopted.Kind()
			o.h, err = handle.Adopt(adopted, (*backend.Object).Close, handle.Parent(file.root), handle.Name("HDF5 object"))
		}
		return file.wrap("adopt", "", err)
	})
	if err == handle.ErrClosed { //nolint:errorlint // from Use itself, so the id is still to be dropped
		err = file.wrap("adopt", "", errors.Join(err, native.Drop(id)))
	}
	return typed(o, kind, err)
}
