package hdf5x

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A draft is a file that Create has made, until it is closed.
type draft struct {
	path     string
	replaces string      // the file to overwrite, if any
	old      fs.FileInfo // of that file
	fate     atomic.Int32
}

// A fate is what the user has asked to happen to a draft. One that was
// forgotten has none: it may be unfinished, so it replaces nothing.
type fate = int32

const (
	forgotten fate = iota
	keep
	discard
)

func newDraft(path string, overwrite bool) (*draft, error) {
	d := &draft{path: path}
	if _, err := os.Lstat(path); err == nil && !overwrite {
		return nil, fs.ErrExist
	} else if err == nil {
		// Write through a symbolic link, and respect a read-only file, as
		// truncating would.
		if d.replaces, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		if d.old, err = statRegular(d.replaces); err != nil {
			return nil, err
		}
		if err := unix.Access(d.replaces, unix.W_OK); err != nil {
			return nil, err
		}
		dir, name := filepath.Split(d.replaces)
		d.path = dir + "." + name[:min(len(name), 100)] + "." + rand.Text()[:12] + ".tmp"
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A new file that cannot be flushed cannot be closed either.
	dir, _ := filepath.Split(d.path)
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err == nil && !hasRoom(&disk, slack) {
		return nil, syscall.ENOSPC
	}
	return d, nil
}

// inherit gives the draft the owner and permissions of the file that it replaces.
func (d *draft) inherit(fd int) error {
	if d.old == nil {
		return nil
	}
	if old, ok := d.old.Sys().(*syscall.Stat_t); ok {
		// Only root may give a file away; others may at least keep its group.
		_ = unix.Fchown(fd, -1, int(old.Gid))
		_ = unix.Fchown(fd, int(old.Uid), -1)
	}
	return unix.Fchmod(fd, uint32(d.old.Mode().Perm()))
}

// decide sets the draft's fate, unless it has one.
func (d *draft) decide(f fate) {
	if d != nil {
		d.fate.CompareAndSwap(forgotten, f)
	}
}

// finish carries out the fate of a draft that has been closed.
func (d *draft) finish(intact bool) error {
	switch {
	case d == nil || d.replaces == "" && d.fate.Load() != discard:
		return nil
	case d.fate.Load() != keep || !intact:
		return d.remove()
	}
	// Without the sync, a power cut could keep the rename and lose the data.
	f, err := os.Open(d.path)
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	if err == nil {
		err = os.Rename(d.path, d.replaces)
	}
	if err != nil {
		return errors.Join(err, d.remove())
	}
	return nil
}

func (d *draft) remove() error {
	if err := os.Remove(d.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
