package hdf5x

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A File is an open HDF5 file, and stands for its root group. Every object
// opened through it is closed with it. It is safe for concurrent use.
type File struct{ container }

// fileState is what a file's objects share. Releases use it, so it must not
// lead back to any handle.
type fileState struct {
	fileOptions
	name     string // as the user gave it
	path     string // absolute; empty in memory
	top      string // the path of the file that the user opened
	writable bool

	id    h5.ID        // valid while any object is; zero after an external link
	fd    int          // libhdf5's, if we opened the file on disk; else zero
	space *reservation // nil unless we write the file on disk
	draft *draft       // nil unless we created it there

	// Under the gate's lock.
	replacing bool // the last SetAttr found an old value
	shared    bool // other code has had one of the file's ids

	loss atomic.Pointer[error] // the first failure that may have lost data
}

// Create creates a file. If there is one at path, the error matches
// [fs.ErrExist], unless [Overwrite] is given.
func Create(path string, opts ...FileOption) (*File, error) {
	return openPath("create", path, true, opts, func(s *fileState) (h5.ID, error) {
		var err error
		if s.draft, err = newDraft(s.path, s.overwrite); err != nil {
			return 0, err
		}
		id, err := s.attach(func(l h5.Lib) (h5.ID, error) { return l.Fcreate(s.draft.path, l.DiskAccess()) })
		if err != nil && !errors.Is(err, fs.ErrExist) {
			err = errors.Join(err, s.draft.remove())
		}
		return id, err
	})
}

// Open opens a file for reading.
func Open(path string, opts ...FileOption) (*File, error) {
	return openPath("open", path, false, opts, (*fileState).openExisting)
}

// OpenReadWrite opens an existing file for reading and writing.
func OpenReadWrite(path string, opts ...FileOption) (*File, error) {
	return openPath("open", path, true, opts, (*fileState).openExisting)
}

func openPath(op, path string, writable bool, opts []FileOption, open func(*fileState) (h5.ID, error)) (*File, error) {
	s := &fileState{fileOptions: applyOptions(opts), name: path, writable: writable}
	return s.newFile(op, func() (_ h5.ID, err error) {
		if path == "" {
			return 0, syscall.ENOENT
		}
		if err := checkNames(path); err != nil {
			return 0, err
		}
		if s.path, err = absolute(path); err != nil {
			return 0, err
		}
		s.top = s.path
		return open(s)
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

func (s *fileState) newFile(op string, open func() (h5.ID, error)) (*File, error) {
	h, err := handle.New(open, s.closeFile, handle.Name("HDF5 file "+s.name))
	return s.file(op, h, err)
}

func (s *fileState) file(op string, h *handle.Owned[h5.ID], err error) (*File, error) {
	if err != nil {
		return nil, &Error{Op: op, File: s.name, Err: err}
	}
	return &File{container{object{h: h, root: h, file: s, path: "/"}}}, nil
}

func (s *fileState) openExisting() (h5.ID, error) {
	if info, err := statRegular(s.path); err != nil {
		return 0, err
	} else if info.Size() == 0 { // libhdf5 would make it one
		return 0, errEmptyFile
	}
	return s.attach(func(l h5.Lib) (h5.ID, error) { return l.Fopen(s.path, s.writable, l.DiskAccess()) })
}

// attach opens the file on disk.
func (s *fileState) attach(open func(h5.Lib) (h5.ID, error)) (h5.ID, error) {
	err := h5.Do(func(l h5.Lib) error {
		var err error
		if s.id, s.fd, err = openOnDisk(l, func() (h5.ID, error) { return open(l) }); err != nil || !s.writable {
			return err
		}
		if s.draft != nil {
			if err = s.draft.inherit(s.fd); err != nil {
				l.Fclose(s.id, &err)
				return err
			}
		}
		s.space = joinReservation(s.fd, s.draft != nil)
		return err
	})
	return s.id, err
}

// openOnDisk keeps the descriptor that open makes from child processes, which
// would hold libhdf5's lock on the file for as long as they ran.
func openOnDisk(l h5.Lib, open func() (h5.ID, error)) (id h5.ID, fd int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if id, err = open(); err != nil {
		return 0, 0, err
	}
	if fd, err = l.Fdescriptor(id); err != nil {
		l.Fclose(id, &err)
		return 0, 0, err
	}
	syscall.CloseOnExec(fd)
	return id, fd, nil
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
	if s.id != 0 {
		return l.Fsize(s.id)
	}
	var info syscall.Stat_t
	err := syscall.Fstat(s.fd, &info) // its path may name another file by now
	return info.Size, err
}

// Flush hands all that has been written to the operating system, so that it
// outlives the process. Like Close, it reports any earlier loss of data.
func (f *File) Flush() error {
	return f.wrap("flush", "", f.locked("", func(l h5.Lib, _ h5.ID) error { return f.file.flush(l) }))
}

func (s *fileState) flush(l h5.Lib) error {
	if s.writable {
		_ = s.lost(l.Fflush(s.id)) // returned below, unless there is an earlier one
		s.space.flushed()
	}
	return s.firstLoss()
}

// Close closes the file's open objects, waits for calls in flight, flushes
// and closes the file. If it returns nil, all that was written is in the
// file. Otherwise it returns the first failure that may have lost data, and
// does so each time it is called. Closing a nil File does nothing.
func (f *File) Close() error { return f.end(keep) }

// Discard is Close for a file that is no longer wanted. If [Create] made it,
// it is removed, and a file that it was to overwrite stays. After Close it
// does nothing, so it can be deferred to clean up after any failure.
func (f *File) Discard() error { return f.end(discard) }

func (f *File) end(fate fate) error {
	if f == nil || f.file == nil {
		return nil
	}
	f.file.draft.decide(fate)
	_ = f.h.Close() // Wait returns this error too
	err := f.h.Wait(context.Background())
	if loss := f.file.firstLoss(); loss != nil {
		err = loss
	}
	if err != nil {
		return &Error{Op: "close", File: f.file.name, Err: err}
	}
	return nil
}

// closeFile is the release of a file.
func (s *fileState) closeFile(id h5.ID) error {
	_ = s.lost(h5.Do(func(l h5.Lib) (err error) {
		// Closing flushes too, but not if other code still has an id open,
		// and too late to give spare blocks back.
		if s.shared || s.space != nil && s.space.allocated {
			_ = s.flush(l)
			s.space.giveBack()
		}
		l.Fclose(id, &err)
		s.space.leave()
		reservations[s.fd].forget()
		return err
	}))
	_ = s.lost(s.draft.finish(s.firstLoss() == nil))
	return s.firstLoss()
}

// closeObject is the release of everything else.
func (s *fileState) closeObject(id h5.ID) error {
	return s.lost(h5.Do(func(l h5.Lib) (err error) {
		l.Oclose(id, &err)
		if s.space != nil {
			s.space.caches.closed(id)
		}
		return err
	}))
}

// lost records that err, unless it is nil, may have lost data. libhdf5 can
// fail to close a dataset and then close its file without complaint.
func (s *fileState) lost(err error) error {
	if err != nil {
		first := err
		s.loss.CompareAndSwap(nil, &first)
	}
	return err
}

func (s *fileState) firstLoss() error {
	if err := s.loss.Load(); err != nil {
		return *err
	}
	return nil
}

// Version returns the release of libhdf5 in use, such as "1.14.6".
func Version() (version string) {
	_ = h5.Do(func(l h5.Lib) error { // a library that cannot start has no version
		version = l.Version()
		return nil
	})
	return version
}
