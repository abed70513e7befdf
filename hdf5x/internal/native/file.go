//go:build cgo

package native

import (
	"errors"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
)

// A file is one user's open of a file in libhdf5.
type file struct {
	*txn.File
	id    disk.Identity
	limit store.Limit
	fate  atomic.Int32 // a txn.Fate
	heap  *sharedHeap
	top   group // its id changes under the gate's lock

	// Under the gate's lock.
	replacing bool // the last SetAttr found an old value
	view      heapView
}

func newFile(t *txn.File, err error, limit store.Limit, isNew bool) (store.Changing, error) {
	if err != nil {
		return nil, err
	}
	f := &file{File: t, limit: limit, heap: joinHeap(t.Disk, isNew)}
	f.top.object = object{file: f, id: t.ID}
	return f, nil
}

func (f *file) Identity() store.FileID { return store.FileID(f.id.Of(f.Disk)) }

func writing(o store.Options) txn.Options {
	return txn.Options{Overwrite: o.Overwrite, NoSync: o.NoSync, InPlace: o.InPlace, Root: o.Root}
}

// Create creates a file. Like the others here, it takes an absolute path.
func Create(path string, o store.Options) (store.Changing, error) {
	t, err := txn.Create(path, writing(o))
	return newFile(t, err, o.MaxRead, true)
}

// OpenWritable opens a file for reading and writing.
func OpenWritable(path string, o store.Options) (store.Changing, error) {
	t, err := txn.OpenWritable(path, writing(o))
	return newFile(t, err, o.MaxRead, false)
}

// OpenReadOnly takes over a reference to d, and opens it for a user who only reads.
func OpenReadOnly(d *disk.File, path string, limit store.Limit) (store.Changing, error) {
	t, err := txn.OpenReadOnly(d, path)
	return newFile(t, err, limit, false)
}

// CreateInMemory creates a file that is never on disk.
func CreateInMemory(o store.Options) (store.Changing, error) {
	t, err := txn.CreateInMemory(writing(o))
	return newFile(t, err, o.MaxRead, true)
}

// OpenBytes opens a copy of a file's contents.
func OpenBytes(contents []byte, o store.Options) (store.Changing, error) {
	t, err := txn.OpenBytes(contents)
	return newFile(t, err, o.MaxRead, false)
}

// do runs f with libhdf5 to itself.
func (f *file) do(step func(h5.Lib) error) error {
	if err := f.Revoked(); err != nil {
		return err
	}
	return h5.Do(step)
}

// reserve checks that the file may be changed, and can grow by size bytes.
func (f *file) reserve(l h5.Lib, size int64) error {
	if !f.Writable {
		return store.ErrReadOnly
	}
	return f.Reserve(l, size)
}

// noRoom is the size of a change to a dataset's elements or shape, which calls reserve itself.
const noRoom = -1

// change runs a step that adds up to size bytes to the file.
func (f *file) change(size int64, step func(h5.Lib) error) error {
	return f.do(func(l h5.Lib) error {
		if size != noRoom {
			if err := f.CheckStructure(); err != nil {
				return err
			}
			if err := f.reserve(l, size); err != nil {
				return err
			}
		}
		return step(l)
	})
}

func (f *file) Top() store.Object { return &f.top }

func (f *file) Root() (store.Object, error) {
	return f.open(func(l h5.Lib) (h5.ID, error) { return l.Oopen(f.ID, "/") })
}

func (f *file) Object(at store.Address) (store.Object, error) {
	return f.open(func(l h5.Lib) (h5.ID, error) { return f.openAt(l, at) })
}

func (f *file) Region(ref []byte, revised bool) (at store.Address, s store.Selection, err error) {
	if revised {
		return f.revisedRegion(ref)
	}
	var stored [dtype.RegionRefSize]byte
	copy(stored[:], ref)
	err = f.do(func(l h5.Lib) (err error) {
		id, err := l.Rdereference(f.ID, stored[:])
		if err != nil {
			return err
		}
		defer l.Oclose(id, &err)
		info, err := l.Ostat(id, ".")
		if err != nil {
			return err
		}
		space, err := l.Rregion(f.ID, &stored)
		if err != nil {
			return err
		}
		defer l.Sclose(space, &err)
		at = info.Address()
		s, err = l.Sselection(space, f.limit)
		return err
	})
	return at, s, err
}

func (f *file) UserBlock() (block []byte, err error) {
	err = f.do(func(l h5.Lib) error {
		if _, err := f.hasUsualSizes(l); err != nil || f.view.base == 0 {
			return err
		}
		if f.Disk == nil {
			return store.Errorf(errors.ErrUnsupported, "libhdf5 cannot read the user block of an adopted file")
		}
		block, err = store.ReadUserBlock(f.Disk, f.view.base, f.limit)
		return err
	})
	return block, err
}

func (f *file) Image() (image []byte, err error) {
	err = f.FlushThen(func(l h5.Lib, id h5.ID) error {
		size, err := l.Fimage(id, nil)
		if err == nil {
			err = f.limit.Check(size, 1)
		}
		if err != nil {
			return err
		}
		image = make([]byte, size)
		_, err = l.Fimage(id, image)
		return err
	})
	if err != nil {
		return nil, err
	}
	// In 1.10, H5Fget_file_image clears the open-for-write flags but keeps the old checksum.
	format.SealSuperblock(image)
	return image, nil
}

func (f *file) Decide(keep bool) {
	fate := txn.Discard
	if keep {
		fate = txn.Keep
	}
	f.fate.CompareAndSwap(int32(txn.Forgotten), int32(fate))
}

func (f *file) Close() error {
	defer f.heap.leave()
	return f.File.Close(txn.Fate(f.fate.Load()))
}

// Version returns the release of libhdf5 in use.
func Version() (version string) {
	_ = h5.Do(func(l h5.Lib) error { // a library that cannot start has no version
		version = l.Version()
		return nil
	})
	return version
}
