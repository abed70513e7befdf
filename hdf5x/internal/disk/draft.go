package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/safehandle/safehandle/internal/diskhook"
)

// A draft is a file that Create has made. If it is to replace another, it has a
// temporary name until Publish.
type draft struct {
	path     string
	replaces string
	old      *descriptor // of the file that it replaces, locked against writers
}

// Create creates an empty file. If there is one at path, the error matches
// [fs.ErrExist], unless overwrite is set: then see [File.Publish].
func Create(path string, overwrite, inPlace bool) (*File, error) {
	for {
		d, err := newDraft(path, overwrite)
		if err != nil {
			return nil, err
		}
		f, err := d.create(inPlace)
		if !overwrite || !errors.Is(err, fs.ErrExist) { // else someone was quicker, and theirs is the old file
			return f, err
		}
	}
}

func newDraft(path string, overwrite bool) (*draft, error) {
	if !overwrite {
		return &draft{path: path}, nil
	}
	// As truncating would, go through a symbolic link.
	path, err := followLinks(path)
	d := &draft{path: path}
	if err == nil {
		d.old, err = keepFromWriters(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	}
	dir, name := filepath.Split(path)
	d.replaces = path
	d.path = dir + "." + strings.ToValidUTF8(name[:min(len(name), 100)], "") + "." + rand.Text()[:12] + ".tmp"
	return d, err
}

func (d *draft) create(inPlace bool) (*File, error) {
	perm := fs.FileMode(0o666)
	if d.old != nil {
		perm = 0o600 // until it has the old file's
	}
	fd, err := openDescriptor(d.path, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	f, err := claim(fd, inPlace, func(f *File) error {
		// With the superblock held, even the first commit appears all at once.
		f.draft, f.unsynced, f.committed = d, true, sector
		if d.old != nil {
			return inheritAccess(fd.File, d.old.File)
		}
		return nil
	})
	if err == nil && f.draft != d {
		err = errors.Join(errInUse, f.Release())
	}
	if err != nil {
		return nil, errors.Join(err, removeIfSame(fd, d.path), d.close())
	}
	return f, nil
}

// followLinks returns where a symbolic link at path leads, whether or not a
// file is there. The error matches fs.ErrNotExist if none is.
func followLinks(path string) (string, error) {
	for range 40 { // as Linux allows
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, withoutPath(err)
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

// keepFromWriters opens a file that is to be replaced, and locks writers out,
// since their work would vanish. It refuses one that is read-only.
func keepFromWriters(path string) (*descriptor, error) {
	if _, err := statRegular(path); err != nil {
		return nil, err
	}
	if err := checkWritable(path); err != nil {
		return nil, err
	}
	fd, err := openDescriptor(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	if err = lock(fd.File, false); errors.Is(err, syscall.EWOULDBLOCK) {
		err = errBeingWritten
	} else if err == nil {
		err = checkNoWriter(fd)
	}
	if err != nil {
		return nil, errors.Join(err, fd.close())
	}
	return fd, nil
}

// checkNoWriter looks for a writer that holds no lock: a SWMR writer, or one
// that has locking off.
func checkNoWriter(fd *descriptor) error {
	if writers.find(fd.info) != nil || isAnnounced(fd.File, swmrWriter) {
		return errBeingWritten
	}
	if open, known := isOpenForWriting(fd.File); open {
		return errBeingWritten
	} else if known {
		return nil
	}
	s, err := readSuperblock(faulty{fd}, fd.info.Size())
	if s.marked {
		return errMarked
	}
	return err
}

// Replaces reports whether the file is a draft that waits for Publish.
func (f *File) Replaces() bool { return f.draft != nil && f.draft.replaces != "" }

// Publish gives a committed draft the name of the file that it replaces. If it
// fails, both files stay, and the error says where.
func (f *File) Publish(d Durability) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Without this sync, a power cut could keep the rename and lose the data.
	if d != Kill && f.unsynced {
		if err := f.medium.sync(); err != nil { // the draft
			return errors.Join(err, removeIfSame(f.fd, f.draft.path))
		}
		f.unsynced = false
	}
	if !f.fd.isAt(f.draft.path) {
		return fmt.Errorf("the new file was at %s, but it or its folder has been moved or removed", f.draft.path)
	}
	if err := f.draft.rename(); err != nil {
		return fmt.Errorf("the new file is whole, and stays at %s: %w", f.draft.path, err)
	}
	f.draft.path, f.draft.replaces = f.draft.replaces, ""
	err := f.draft.close()
	if d != Kill {
		if err := syncFolder(f.draft.path); err != nil {
			return fmt.Errorf("the new file has replaced the old, but a power cut could undo that: %w", err)
		}
	}
	return err
}

const (
	errChanged       busyError = "another program has changed or replaced the old file meanwhile"
	errBeingReplaced busyError = "another program is replacing the old file"
)

// takeTurn makes d the only draft that is about to replace the old file. Without
// that, two could both find the file unchanged, and the second would replace the first.
// Readers rule out an exclusive lock, so each draft announces itself, and steps
// back if it then sees another.
func (d *draft) takeTurn() error {
	for wait := time.Millisecond; wait < 300*time.Millisecond; wait *= 2 {
		if err := announce(d.old.File, replacer, true); err != nil || !isAnnounced(d.old.File, replacer) {
			return err
		}
		d.endTurn()
		time.Sleep(wait/2 + mathrand.N(wait/2))
	}
	return errBeingReplaced
}

func (d *draft) endTurn() { _ = announce(d.old.File, replacer, false) } // closing does it too

func (d *draft) rename() error {
	if err := d.takeTurn(); err != nil {
		return err
	}
	defer d.endTurn()
	switch now, err := os.Stat(d.replaces); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !os.SameFile(now, d.old.info), now.Size() != d.old.info.Size(), !now.ModTime().Equal(d.old.info.ModTime()):
		return errChanged
	default:
		if err := checkNoWriter(d.old); err != nil {
			return err
		}
	}
	op := diskhook.Op{Kind: diskhook.Rename, Path: d.replaces}
	return perform(renameSite, op, func() error { return os.Rename(d.path, d.replaces) })
}

func syncFolder(path string) error {
	return perform(syncSite, diskhook.Op{Kind: diskhook.SyncFolder, Path: path}, func() error {
		dir, err := os.Open(folderOf(path))
		if err == nil {
			err = errors.Join(dir.Sync(), dir.Close())
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) { // this folder cannot be synced
			return nil
		}
		return err
	})
}

// Remove deletes a file that Create has made, unless its name is another's by now.
// It must come before the last Release, which lets the inode be used again.
func (f *File) Remove() error { return removeIfSame(f.fd, f.draft.path) }

func removeIfSame(fd *descriptor, path string) error {
	if !fd.isAt(path) {
		return nil
	}
	if err := diskhook.Before(diskhook.Op{Kind: diskhook.Remove, Path: path}); err != nil {
		return err
	}
	return os.Remove(path)
}

// close lets writers at the old file again.
func (d *draft) close() error {
	if d == nil || d.old == nil {
		return nil
	}
	old := d.old
	d.old = nil
	return old.close()
}
