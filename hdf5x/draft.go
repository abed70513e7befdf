package hdf5x

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
	var err error
	if overwrite {
		err = d.standIn()
	} else if _, err = os.Lstat(path); err == nil {
		err = fs.ErrExist
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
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

// standIn gives d a temporary name beside the file at its path. As truncating
// would, it goes through a symbolic link, and respects a read-only file.
func (d *draft) standIn() (err error) {
	if d.path, err = followLinks(d.path); err != nil {
		return err
	}
	if d.old, err = statRegular(d.path); err != nil {
		return err
	}
	if err := checkReplaceable(d.path); err != nil {
		return err
	}
	dir, name := filepath.Split(d.path)
	d.replaces = d.path
	d.path = dir + "." + strings.ToValidUTF8(name[:min(len(name), 100)], "") + "." + rand.Text()[:12] + ".tmp"
	return nil
}

// followLinks returns where a symbolic link at path leads, whether or not a
// file is there. The error matches fs.ErrNotExist if none is.
func followLinks(path string) (string, error) {
	for range 40 { // as Linux allows
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, err
		}
		target, err := os.Readlink(path)
		if err != nil {
			return path, err
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	return path, syscall.ELOOP
}

var errBeingWritten = &kindError{"the file is open for writing, here or in another process", syscall.EWOULDBLOCK}

// checkReplaceable refuses a read-only file, and one that libhdf5 has locked
// for a writer, whose work would vanish without an error.
func checkReplaceable(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	// Any other failure means that the file system has no locks.
	if errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		err = errBeingWritten
	}
	return errors.Join(err, f.Close())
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
	if err != nil {
		return errors.Join(err, d.remove())
	}
	if err := os.Rename(d.path, d.replaces); err != nil {
		return fmt.Errorf("the new file is whole, and stays at %s: %w", d.path, err)
	}
	return nil
}

func (d *draft) remove() error {
	if err := os.Remove(d.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
