package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
)

// A busyError says that someone else is using the file.
type busyError string

func (e busyError) Error() string { return string(e) }
func (busyError) Unwrap() error   { return syscall.EWOULDBLOCK }

const (
	errBeingWritten busyError = "the file is open for writing, here or in another process"
	errInUse        busyError = "the file is open already, here or in another process, so it cannot be locked for writing"
	errOpenInPlace  busyError = "the file is open with InPlace, so its commits would not be safe"

	// errMarked reports a superblock whose open-for-write flags are set.
	errMarked busyError = "the file is marked as open for writing: another program is writing it, " +
		"or died while it was (h5clear -s removes the mark)"
)

// Open opens a file for reading, and changes nothing. If a commit was cut
// short, the File reads as if it had been finished. If this process is writing
// the file, it returns the writer's File.
func Open(path string) (*File, error) {
	info, err := statRegular(path)
	if err != nil {
		return nil, err
	}
	for w := writers.find(info); w != nil; w = writers.find(info) {
		if w.Join() {
			return w, nil
		}
	}
	fd, err := openDescriptor(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	f := newFile(fd, 0)
	if err = lock(fd.File, false); errors.Is(err, syscall.EWOULDBLOCK) {
		err = errBeingWritten
	} else if err == nil {
		_, err = f.load()
	}
	if err != nil {
		return nil, errors.Join(err, fd.close())
	}
	return f, nil
}

// OpenWritable opens a file for writing, and finishes a commit that was cut
// short. With inPlace, writes are not held back.
func OpenWritable(path string, inPlace bool) (*File, error) {
	f, err := openWritable(path, inPlace, false)
	if errors.Is(err, errMarkedSWMR) && hasNoWriter(path) {
		return openWritable(path, inPlace, true)
	}
	return f, err
}

func openWritable(path string, inPlace, noWriter bool) (*File, error) {
	for {
		if _, err := statRegular(path); err != nil {
			return nil, err
		}
		fd, err := openDescriptor(path, os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		f, err := claim(fd, inPlace, func(f *File) error {
			if !fd.isAt(path) {
				return errReplaced
			}
			return f.recover(noWriter)
		})
		if !errors.Is(err, errReplaced) {
			return f, err
		}
	}
}

// errReplaced means that the file lost its name before it was locked, so that
// whatever was written to it would vanish.
var errReplaced = errors.New("the file has been replaced")

// claim takes over fd, and returns the process's one writable File on that inode.
// If there was none yet, claim locks and prepares it before anyone else can join it.
func claim(fd *descriptor, inPlace bool, prepare func(*File) error) (*File, error) {
	f := newFile(fd, 0)
	f.writable, f.inPlace = true, inPlace
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := writers.add(f); w != nil; w = writers.add(f) {
		if w.Join() {
			err := fd.Close()
			if w.inPlace && !inPlace {
				err = errOpenInPlace
			}
			if err != nil {
				return nil, errors.Join(err, w.Release())
			}
			return w, nil
		}
	}
	err := lock(fd.File, true)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = errInUse
	} else if err == nil {
		err = prepare(f)
	}
	if err != nil {
		return nil, errors.Join(err, f.close(err))
	}
	return f, nil
}

// Join adds a reference for one more user, unless the file has been closed meanwhile.
func (f *File) Join() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed.Load() {
		return false
	}
	f.refs, f.joined = f.refs+1, true
	return true
}

// statRegular refuses what opening or reading could hang on, such as a pipe.
func statRegular(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	return info, withoutPath(err)
}

// writers lists the files that this process is writing.
var writers registry

type registry struct {
	mu    sync.Mutex
	files []*File
}

func (r *registry) find(info fs.FileInfo) *File {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.findLocked(info)
}

func (r *registry) findLocked(info fs.FileInfo) *File {
	for _, f := range r.files {
		if os.SameFile(f.fd.info, info) {
			return f
		}
	}
	return nil
}

// add lists f, or else returns the File that has its inode.
func (r *registry) add(f *File) *File {
	r.mu.Lock()
	defer r.mu.Unlock()
	other := r.findLocked(f.fd.info)
	if other == nil {
		r.files = append(r.files, f)
	}
	return other
}

func (r *registry) remove(f *File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files = slices.DeleteFunc(r.files, func(other *File) bool { return other == f })
}
