package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/diskhook"
)

// A medium holds a file's bytes: a descriptor, or memory.
type medium interface {
	io.ReaderAt
	write(site fault.Site, p []byte, off int64) error
	truncate(size int64) error
	sync() error
}

var (
	openSite     = fault.Declare("disk open", fault.Acquire)
	readSite     = fault.Declare("disk read", fault.Call)
	writeSite    = fault.Declare("disk write", fault.Call)
	truncateSite = fault.Declare("disk truncate", fault.Call)
	syncSite     = fault.Declare("disk sync", fault.Call)
	renameSite   = fault.Declare("disk rename", fault.Call)
	reserveSite  = fault.Declare("disk reserve", fault.Call)

	// The bytes of such a write stay in memory if it fails, and the commit
	// tries again. So its failure need not reach the caller.
	earlyWriteSite = fault.Declare("disk write before commit", fault.Diagnostic)
)

// perform runs one operation that changes the disk.
func perform(site fault.Site, op diskhook.Op, do func() error) error {
	err := site.Point()
	if err == nil {
		err = diskhook.Before(op)
	}
	switch {
	case err == nil:
		return withoutPath(do())
	case errors.Is(err, diskhook.ErrDone):
		return nil
	}
	return err
}

// withoutPath drops the path from an error, since hdf5x adds it.
func withoutPath(err error) error {
	if e, ok := err.(*fs.PathError); ok { //nolint:errorlint // straight from package os
		return e.Err
	}
	return err
}

// A descriptor is an open file on disk.
type descriptor struct {
	*os.File
	info      fs.FileInfo // when it was opened; this is its identity
	margin    margin
	witness   witness // kept only while writing
	isNew     bool    // it was created, and has not been synced since
	announced bool    // as a SWMR writer
	untidy    bool    // the end of the file has bytes that count for nothing, such as part of a failed write
}

// A role is what a descriptor can announce to other processes. It does so by
// locking the byte at this offset, which no file reaches.
type role int64

const (
	swmrWriter role = 1<<63 - 2
	replacer   role = 1<<63 - 4 // it is about to rename another file over this one
)

func openDescriptor(path string, flags int, perm fs.FileMode) (*descriptor, error) {
	if err := openSite.Point(); err != nil {
		return nil, err
	}
	if flags&os.O_CREATE != 0 {
		if err := diskhook.Before(diskhook.Op{Kind: diskhook.Create, Path: path}); err != nil {
			return nil, err
		}
	}
	// O_NONBLOCK means nothing to a regular file, but spares package os four system calls.
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK, perm)
	if err != nil {
		return nil, withoutPath(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &descriptor{File: file, info: info, isNew: flags&os.O_CREATE != 0}, nil
}

func (d *descriptor) op(kind diskhook.Kind, end int64) diskhook.Op {
	return diskhook.Op{Kind: kind, Path: d.Name(), File: d.File, End: end}
}

func (d *descriptor) ReadAt(p []byte, off int64) (int, error) {
	n, err := d.File.ReadAt(p, off)
	return n, withoutPath(err)
}

// faulty makes each read a fault point.
type faulty struct{ io.ReaderAt }

func (r faulty) ReadAt(p []byte, off int64) (int, error) {
	if err := readSite.Point(); err != nil {
		return 0, err
	}
	return r.ReaderAt.ReadAt(p, off)
}

// write spends the margin if the disk is full.
func (d *descriptor) write(site fault.Site, p []byte, off int64) error {
	err := perform(site, d.op(diskhook.Write, off+int64(len(p))), func() error {
		_, err := d.WriteAt(p, off)
		for isFull(err) && d.margin.spend(int64(len(p))) {
			_, err = d.WriteAt(p, off)
		}
		return err
	})
	if err != nil {
		d.untidy = true
		return err
	}
	d.witness.wrote(p, off)
	return nil
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (d *descriptor) truncate(size int64) error {
	err := perform(truncateSite, d.op(diskhook.Truncate, size), func() error { return d.Truncate(size) })
	if err == nil {
		d.witness.cut(size)
	}
	return err
}

func (d *descriptor) sync() error {
	return perform(syncSite, d.op(diskhook.Sync, 0), func() error {
		if d.isNew { // its name and permissions must reach the disk too
			d.isNew = false
			return d.Sync()
		}
		return syncData(d.File)
	})
}

// isAt reports whether path still names this file.
func (d *descriptor) isAt(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, d.info)
}

func (d *descriptor) close() error {
	d.margin.release()
	// A child between fork and exec shares the lock, so closing is not enough.
	unlock(d.File)
	if d.announced {
		_ = announce(d.File, swmrWriter, false) // closing does it too
	}
	return withoutPath(d.Close())
}

// folderOf does not clean the path, which would change the meaning of ".."
// after a symbolic link.
func folderOf(path string) string {
	dir, _ := filepath.Split(path)
	return dir + "."
}

var errTruncated = errors.New("the file is truncated")

// readFull reads bytes that must be there.
func readFull(r io.ReaderAt, p []byte, off int64) error {
	if len(p) == 0 {
		return nil
	}
	switch n, err := r.ReadAt(p, off); {
	case !errors.Is(err, io.EOF):
		return err
	case n < len(p):
		return errTruncated
	}
	return nil // a reader may report the end along with its last bytes
}
