package hdf5x

import (
	"cmp"
	"context"
	"io"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/native"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A File is an open HDF5 file, and stands for its root group. Every object
// opened through it is closed with it. It is safe for concurrent use.
type File struct {
	container
	changing store.Changing // nil unless libhdf5 has the file; valid after Close too
}

// Create creates a file. If there is one at path, the error matches
// [fs.ErrExist], unless [Overwrite] is given.
func Create(path string, opts ...FileOption) (*File, error) {
	return openPath("create", path, opts, func(path string, o store.Options) (tree.Backend, error) { return native.Create(path, o) })
}

// Open opens a file for reading. It needs no cgo, and no damage in the file can
// crash it. Another program may be writing the file in SWMR mode: see [Dataset.Refresh].
func Open(path string, opts ...FileOption) (*File, error) {
	return openPath("open", path, opts, func(path string, o store.Options) (tree.Backend, error) { return backend.Open(path, o.MaxRead) })
}

// OpenReaderAt is [Open] for the size bytes of a file in r, which may be slow:
// reads are few and large, and may be concurrent. The caller closes r after the File.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...FileOption) (*File, error) {
	return newFile("open", "(reader)", opts, func(f *tree.File, o store.Options) (err error) {
		f.Backend, err = backend.OpenReaderAt(r, size, o.MaxRead)
		return err
	})
}

// OpenReadWrite opens an existing file for reading and writing. If a crash cut
// a commit short, it finishes that first.
func OpenReadWrite(path string, opts ...FileOption) (*File, error) {
	return openPath("open", path, opts, func(path string, o store.Options) (tree.Backend, error) { return native.OpenWritable(path, o) })
}

// CreateInMemory creates a file that is never on disk. [File.Bytes] returns
// its contents, and Close drops them.
func CreateInMemory(opts ...FileOption) (*File, error) {
	return newFile("create", "(memory)", opts, func(f *tree.File, o store.Options) (err error) {
		f.Backend, err = native.CreateInMemory(o)
		return err
	})
}

// OpenBytes opens a copy of the contents of a file, in memory, for reading and
// writing. To only read them, [OpenReaderAt] is faster and safer.
func OpenBytes(contents []byte, opts ...FileOption) (*File, error) {
	return newFile("open", "(memory)", opts, func(f *tree.File, o store.Options) (err error) {
		f.Backend, err = native.OpenBytes(contents, o)
		return err
	})
}

func openPath(op, path string, opts []FileOption, open func(string, store.Options) (tree.Backend, error)) (*File, error) {
	return newFile(op, path, opts, func(f *tree.File, o store.Options) (err error) {
		if err = f.Locate(path); err == nil {
			f.Backend, err = open(f.Path, o)
		}
		return err
	})
}

// newFile returns the File whose Backend open sets.
func newFile(op, name string, opts []FileOption, open func(*tree.File, store.Options) error) (*File, error) {
	o := applyOptions(opts)
	f := o.newFile(name)
	h, err := handle.New(func() (*backend.Object, error) {
		if err := open(f, o.Options); err != nil {
			return nil, err
		}
		return backend.Top(f)
	}, (*backend.Object).Close, handle.Name("HDF5 file "+name))
	return asFile(op, f, h, err)
}

func asFile(op string, f *tree.File, h *owned, err error) (*File, error) {
	if err != nil {
		return nil, &Error{Op: op, File: f.Name, Err: err}
	}
	changing, _ := f.Backend.(store.Changing)
	return &File{container{object{h: h, root: h, file: f.Name, path: "/"}}, changing}, nil
}

// Name returns the path that the file was opened with.
func (f *File) Name() string { return baseOf(f).file }

// Flush commits: every change so far enters the file at once, and stays there
// even after a kill or a power cut. It waits for the disk, unless the file was opened
// with [NoSync]. Like Close, it reports any earlier loss of data. A file that is
// to replace another (see [Overwrite]) keeps its temporary name until Close.
func (f *File) Flush() error {
	return baseOf(f).use("flush", "", func(*backend.Object) error {
		if f.changing == nil {
			return nil
		}
		return f.changing.Flush()
	})
}

// StartSWMR commits, and from then on lets other processes read the file while this
// one writes it: with [Open] and [Dataset.Refresh], or with h5py's swmr=True. They
// see each [File.Flush]. The file must have been created with [ForSWMR].
//
// Create all objects and attributes first, and close them. Afterwards, open the
// datasets again: only their elements and shapes can change. A file that was created
// with [Overwrite] replaces the old one now. After this, [File.Discard] removes no file.
func (f *File) StartSWMR() error {
	return baseOf(f).use("start SWMR", "", func(*backend.Object) error {
		if f.changing == nil {
			return store.ErrReadOnly
		}
		return f.changing.StartSWMR()
	})
}

// Bytes returns a copy of the file's contents as they are now, without any user
// block. Like [File.Flush], it commits them.
func (f *File) Bytes() ([]byte, error) {
	return get(baseOf(f), "copy to memory", "", func(b *backend.Object) ([]byte, error) { return backend.Image(b.File.Backend) })
}

// Close closes the file's open objects, and waits for calls that are using them.
// Then it commits, as [File.Flush] does, and closes the file. If it returns nil,
// everything that was written is in the file. If it fails, the file still holds one
// whole commit, and each later Close returns the same error.
//
// Closing a nil or discarded File does nothing.
func (f *File) Close() error { return f.end(true) }

// Discard closes the file, and undoes all changes since the last [File.Flush],
// or since it was opened. If [Create] made the file, Discard removes it, even after
// a Flush. With [Overwrite], the old file then stays as it was.
//
// After Close it does nothing, so you can defer it to clean up after any failure.
func (f *File) Discard() error { return f.end(false) }

func (f *File) end(keep bool) error {
	if f == nil || f.h == nil {
		return nil
	}
	if f.changing != nil {
		f.changing.Decide(keep)
	}
	_ = f.h.Close() // Wait returns this error too
	err := f.h.Wait(context.Background())
	if err == nil {
		return nil
	}
	if f.changing != nil {
		err = cmp.Or(f.changing.Loss(), err)
	}
	return &Error{Op: "close", File: f.file, Err: err}
}

// Version returns the release of libhdf5 in use, such as "1.14.6", or "" in a
// program that was built without cgo.
func Version() string { return native.Version() }
