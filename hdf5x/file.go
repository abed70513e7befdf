package hdf5x

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
)

// A File is an open HDF5 file, and stands for its root group. Every object
// opened through it is closed with it. It is safe for concurrent use.
type File struct{ container }

// fileState is what a file's objects share. Releases use it, so it must not
// lead back to any handle.
type fileState struct {
	fileOptions
	*txn.File        // its ID is zero after an external link
	name      string // as the user gave it
	path      string // absolute; empty in memory
	top       string // the path of the file that the user opened
	created   bool
	fate      atomic.Int32 // a txn.Fate

	replacing bool // the last SetAttr found an old value; under the gate's lock
}

// Create creates a file. If there is one at path, the error matches
// [fs.ErrExist], unless [Overwrite] is given.
func Create(path string, opts ...FileOption) (*File, error) {
	return openPath("create", path, opts, txn.Create)
}

// Open opens a file for reading.
func Open(path string, opts ...FileOption) (*File, error) {
	return openPath("open", path, opts, func(path string, _ txn.Options) (*txn.File, error) {
		d, err := openUnmarked(path)
		if err != nil {
			return nil, err
		}
		return txn.OpenReadOnly(d, path)
	})
}

func openUnmarked(path string) (*disk.File, error) {
	d, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	if marked, err := d.Marked(); marked || err != nil {
		return nil, errors.Join(cmp.Or[error](err, disk.ErrMarked), d.Release())
	}
	return d, nil
}

// OpenReadWrite opens an existing file for reading and writing. If a crash cut
// a commit short, it finishes that first.
func OpenReadWrite(path string, opts ...FileOption) (*File, error) {
	return openPath("open", path, opts, txn.OpenWritable)
}

func openPath(op, path string, opts []FileOption, open func(string, txn.Options) (*txn.File, error)) (*File, error) {
	s := &fileState{fileOptions: applyOptions(opts), name: path, created: op == "create"}
	return s.newFile(op, func() (_ *txn.File, err error) {
		if path == "" {
			return nil, syscall.ENOENT
		}
		if err := checkNames(path); err != nil {
			return nil, err
		}
		if s.path, err = absolute(path); err != nil {
			return nil, err
		}
		s.top = s.path
		return open(s.path, s.writing)
	})
}

// absolute is filepath.Abs without cleaning, which would change the meaning
// of ".." after a symbolic link.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}

func (s *fileState) newFile(op string, open func() (*txn.File, error)) (*File, error) {
	h, err := handle.New(func() (_ h5.ID, err error) {
		if s.File, err = open(); err != nil {
			return 0, err
		}
		return s.ID, nil
	}, s.closeFile, handle.Name("HDF5 file "+s.name))
	return s.file(op, h, err)
}

func (s *fileState) file(op string, h *handle.Owned[h5.ID], err error) (*File, error) {
	if err != nil {
		return nil, &Error{Op: op, File: s.name, Err: err}
	}
	return &File{container{object{h: h, root: h, file: s, path: "/"}}}, nil
}

// Name returns the path that the file was opened with.
func (f *File) Name() string {
	if f == nil || f.file == nil {
		return ""
	}
	return f.file.name
}

// size returns the length of the file.
func (s *fileState) size(l h5.Lib) (int64, error) {
	if s.ID != 0 {
		return l.Fsize(s.ID)
	}
	return s.Disk.Size(), nil
}

// reserve checks that the file may be changed, and can grow by size bytes.
func (s *fileState) reserve(l h5.Lib, size int64) error {
	if !s.Writable {
		return errReadOnly
	}
	return s.Reserve(l, size)
}

// Flush commits all that has been written: from then on the file has it, even
// after a kill or a power cut. It waits for the disk, unless the file was opened
// with [NoSync]. Like Close, it reports any earlier loss of data.
func (f *File) Flush() error {
	return f.wrap("flush", "", f.h.Use(func(h5.ID) error { return f.file.Flush() }))
}

// Close closes the file's open objects, waits for calls in flight, commits
// and closes the file. If it returns nil, all that was written is in the
// file. Otherwise the file is still one whole commit, and Close returns the
// same error each time it is called. Closing a nil File does nothing.
func (f *File) Close() error { return f.end(txn.Keep) }

// Discard closes the file, and undoes all changes since the last [File.Flush],
// or since it was opened. If [Create] made it, it is removed, and a file that it
// was to overwrite stays. After Close it does nothing, so it can be deferred to
// clean up after any failure.
func (f *File) Discard() error { return f.end(txn.Discard) }

func (f *File) end(fate txn.Fate) error {
	if f == nil || f.file == nil {
		return nil
	}
	f.file.fate.CompareAndSwap(int32(txn.Forgotten), int32(fate))
	_ = f.h.Close() // Wait returns this error too
	if err := f.h.Wait(context.Background()); err != nil {
		return &Error{Op: "close", File: f.file.name, Err: cmp.Or(f.file.Loss(), err)}
	}
	return nil
}

// closeFile is the release of a file.
func (s *fileState) closeFile(h5.ID) error { return s.Close(txn.Fate(s.fate.Load())) }

// closeObject is the release of everything else.
func (s *fileState) closeObject(id h5.ID) error {
	return s.Lost(h5.Do(func(l h5.Lib) (err error) {
		l.Oclose(id, &err)
		return err
	}))
}

// Version returns the release of libhdf5 in use, such as "1.14.6".
func Version() (version string) {
	_ = h5.Do(func(l h5.Lib) error { // a library that cannot start has no version
		version = l.Version()
		return nil
	})
	return version
}
