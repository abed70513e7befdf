// Package backend chooses a file's store, and ties the two together: a file that
// package format reads is opened in libhdf5 as well, if other code asks for its ids.
package backend

import (
	"errors"
	"io"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/native"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A readOnly is a file that package format reads.
type readOnly struct {
	*format.File
	bytes io.ReaderAt
	size  func() (int64, error)
	limit store.Limit
	id    disk.Identity

	disk *disk.File // nil unless the bytes are there
	path string

	mu   sync.Mutex
	twin store.Changing // nil until it is needed
}

// Open opens a file for reading. libhdf5 reads it only if this process is
// writing it, for then libhdf5 has some of it in its caches.
func Open(path string, limit store.Limit) (tree.Backend, error) {
	d, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	if d.Writable() {
		return native.OpenReadOnly(d, path, limit)
	}
	f, err := (&readOnly{bytes: d, size: d.CurrentSize, limit: limit, disk: d, path: path}).open()
	if err != nil {
		return nil, errors.Join(err, d.Release())
	}
	if f.(*readOnly).Live() { // as libhdf5 does, so that the writer can start again
		d.Unlock()
	}
	return f, nil
}

// OpenReaderAt opens the first size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, limit store.Limit) (tree.Backend, error) {
	if r == nil || size < 0 {
		return nil, errors.New("the reader is nil, or its size is negative")
	}
	open := func(r io.ReaderAt, size int64) (tree.Backend, error) {
		return (&readOnly{bytes: r, size: func() (int64, error) { return size, nil }, limit: limit}).open()
	}
	// Each read may be a request, so look for an unfinished commit only if one can be there.
	f, err := open(r, size)
	if err == nil && !f.(*readOnly).HasTail() {
		return f, nil
	}
	switch finished, logErr := disk.ThroughLog(r, size); {
	case logErr != nil:
		return nil, format.ReadError(logErr)
	case finished != nil:
		return open(finished, finished.Size())
	}
	return f, err
}

func (f *readOnly) open() (_ tree.Backend, err error) {
	if f.File, err = format.Open(f.bytes, f.size, int64(f.limit)); err != nil {
		return nil, err
	}
	if f.disk != nil {
		f.SetLocal()
	}
	return f, nil
}

func (f *readOnly) Identity() store.FileID { return store.FileID(f.id.Of(f.disk)) }

func (f *readOnly) Close() error {
	err := f.File.Close()
	if f.twin != nil {
		err = errors.Join(err, f.twin.Close())
	}
	if f.disk != nil {
		err = errors.Join(err, f.disk.Release())
	}
	return err
}

var errNoDisk = store.Errorf(errors.ErrUnsupported, "this needs libhdf5, which cannot use an io.ReaderAt")

// library returns the file as libhdf5 has it.
func library(b tree.Backend) (_ store.Changing, err error) {
	f, ok := b.(*readOnly)
	if !ok {
		return b.(store.Changing), nil
	}
	if f.disk == nil {
		return nil, errNoDisk
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.twin == nil {
		f.disk.Retain()
		f.twin, err = native.OpenReadOnly(f.disk, f.path, f.limit)
	}
	return f.twin, err
}

// Image returns a copy of a file's bytes, without any user block.
func Image(b tree.Backend) ([]byte, error) {
	f, ok := b.(*readOnly)
	if !ok {
		return b.(store.Changing).Image()
	}
	size, err := f.size()
	if size -= f.Base(); err == nil {
		err = f.limit.Check(int(size), 1)
	}
	if err != nil {
		return nil, err
	}
	image := make([]byte, max(size, 0))
	if _, err := io.ReadFull(io.NewSectionReader(f.bytes, f.Base(), size), image); err != nil {
		return nil, err
	}
	return image, nil
}
