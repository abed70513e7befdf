//go:build cgo

// Package txn joins libhdf5 to package disk. It decides when libhdf5 is flushed
// and when the disk commits, and what closing or discarding a file does.
package txn

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A File is one user's open of a file in libhdf5. Files on one inode share a
// disk.File, and libhdf5's caches. It is safe for concurrent use.
type File struct {
	ID       h5.ID
	Disk     *disk.File // nil if other code has opened the file with another driver
	Writable bool       // by this user

	noSync  bool
	created bool

	// Under the gate's lock.
	formatAs   string     // the name that libhdf5 created the file under, if it did
	root       store.Root // the settings that it was created with
	lent       bool       // other code has had one of the file's ids
	changedFor uint64     // the number of the commit that will have this user's last change

	loss atomic.Pointer[error] // the first failure that may have lost data
}

// Options say how a file is written.
type Options struct {
	Overwrite, NoSync, InPlace bool
	Root                       store.Root // of a new file
}

// Create creates a file, and commits it while it is empty, so that it is an HDF5
// file from the start. The path is absolute, as for all of these functions.
func Create(path string, o Options) (*File, error) {
	d, err := disk.Create(path, o.Overwrite, o.InPlace)
	if err != nil {
		return nil, err
	}
	f := &File{Disk: d, Writable: true, noSync: o.NoSync, created: true}
	d.ExpectSuperblock(int64(len(o.Root.UserBlock)))
	if err := h5.Do(func(l h5.Lib) error { return f.format(l, path, o.Root) }); err != nil {
		return nil, errors.Join(err, d.Remove(), d.Drop())
	}
	if len(o.Root.UserBlock) > 0 { // write it second: a crash must not leave only a user block
		if err := f.commitAfter(disk.Kill, f.flush); err != nil {
			return f.orDiscard(err)
		}
		d.Write(o.Root.UserBlock, 0)
	}
	return f.orDiscard(f.commitAfter(disk.Kill, f.flush))
}

// orDiscard returns f, unless the last step of opening it has failed.
func (f *File) orDiscard(err error) (*File, error) {
	if err == nil {
		return f, nil
	}
	if closeErr := f.Close(Discard); !errors.Is(err, closeErr) {
		err = join(err, closeErr)
	}
	return nil, err
}

// OpenWritable opens a file for reading and writing.
func OpenWritable(path string, o Options) (*File, error) {
	d, err := disk.OpenWritable(path, o.InPlace)
	if err != nil {
		return nil, err
	}
	return (&File{Disk: d, Writable: true, noSync: o.NoSync}).attach(path)
}

// OpenReadOnly takes over a reference to d, and opens it for a user who only reads.
func OpenReadOnly(d *disk.File, path string) (*File, error) { return (&File{Disk: d}).attach(path) }

// noFolder is where libhdf5 looks for the files that one in memory names.
const noFolder = "/dev/null/memory"

// CreateInMemory creates a file that is never on disk.
func CreateInMemory(o Options) (*File, error) {
	f := &File{Disk: disk.Memory(nil), Writable: true}
	err := h5.Do(func(l h5.Lib) error { return f.format(l, noFolder, o.Root) })
	f.Disk.Write(o.Root.UserBlock, 0)
	return f, err
}

// format makes an HDF5 file of an empty disk. It only leaves room for the user block.
func (f *File) format(l h5.Lib, path string, root store.Root) (err error) {
	if disk.HasSuperblock(root.UserBlock) {
		return errors.New("the user block holds HDF5's signature, so readers would take it for the file")
	}
	if f.ID, err = l.Fcreate(f.Disk, path, root); err == nil {
		f.formatAs, f.root = path, root
	} else if f.ID > 0 {
		l.Fclose(f.ID, &err)
	}
	return err
}

// OpenBytes opens a copy of a file's contents, and finishes a commit that was cut short.
func OpenBytes(contents []byte) (*File, error) {
	finished, err := disk.ThroughLog(bytes.NewReader(contents), int64(len(contents)))
	if finished != nil {
		contents = make([]byte, finished.Size())
		_, err = finished.ReadAt(contents, 0)
	}
	if err != nil {
		return nil, err
	}
	return (&File{Disk: disk.Memory(contents), Writable: true}).attach(noFolder)
}

var errEmpty = errors.New("not an HDF5 file: it is empty")

// attach opens f.Disk in libhdf5, which takes a reference of its own.
func (f *File) attach(path string) (*File, error) {
	d := f.Disk
	err := h5.Do(func(l h5.Lib) (err error) {
		if d.Size() == 0 { // libhdf5 would make it one
			return errEmpty
		}
		if err := forgetFreeSpace(d); err != nil {
			return err
		}
		// Even a reader joins the writer as a writer: libhdf5 keeps the mode of the first to come.
		f.ID, err = l.Fopen(d, path, d.Writable(), d.HadSWMRFormat())
		return err
	})
	if err != nil {
		return nil, errors.Join(err, d.Drop())
	}
	return f, nil
}

// A file can keep a list of its free space, but libhdf5 brings that up to date
// only at close. After a Flush and a crash, the list would offer space that is in
// use. So whenever libhdf5 is about to read the list, it is taken out of the file.
func forgetFreeSpace(d *disk.File) error {
	if !d.Writable() || d.Attached() {
		return nil
	}
	patch, at, err := format.ForgetFreeSpace(d, d.Size())
	if patch != nil {
		d.Write(patch, at)
	}
	if errors.Is(err, errors.ErrUnsupported) { // libhdf5 may know better
		return nil
	}
	return err
}

// Adopt makes a File of an id that other code has opened.
func Adopt(l h5.Lib, id h5.ID, o Options) (*File, error) {
	writable, err := l.Fwritable(id)
	if err != nil {
		return nil, err
	}
	s, err := l.Fstorage(id)
	if err != nil {
		return nil, err
	}
	f := &File{ID: id, Writable: writable, noSync: o.NoSync, lent: true}
	if f.Disk, _ = s.(*disk.File); f.Disk != nil { // the id was lent by us
		f.Disk.Join()
	}
	return f, nil
}

func init() {
	h5.OpenByName = func(name string, writable, create bool) (_ h5.Storage, err error) {
		var d *disk.File
		switch {
		case create:
			if d, err = disk.Create(name, false, false); errors.Is(err, fs.ErrExist) {
				err = fmt.Errorf("the access list of an hdf5x file cannot truncate another: %w", err)
			}
		case writable:
			if d, err = disk.OpenWritable(name, false); err == nil {
				if err = forgetFreeSpace(d); err != nil {
					err = errors.Join(err, d.Drop())
				}
			}
		default:
			d, err = disk.Open(name)
		}
		return d, err
	}
}
