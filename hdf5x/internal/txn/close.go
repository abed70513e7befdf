//go:build cgo

package txn

import (
	"cmp"
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A Fate is what the user has asked to happen to a file.
type Fate int32

const (
	// Forgotten means that the garbage collector is closing the file. That commits.
	// But a file that is to replace another may be unfinished, so it is removed.
	Forgotten Fate = iota
	// Keep commits.
	Keep
	// Discard returns to the last commit, and removes a file that Create made.
	Discard
)

var (
	errDiscarded = errors.New("another File on the same path has discarded the changes since the last commit: open the file again")
	errStuck     = errors.New("libhdf5 could not close the file after an earlier failure, so the changes since the last commit are lost")
)

// Close closes the file, after its objects. If the error is not nil, the file
// holds one whole commit, but that may not be the one that Close was to make.
func (f *File) Close(fate Fate) error {
	d := f.Disk
	switch {
	case d == nil:
		_ = f.Flush() // other code may keep the file open
		_ = h5.Do(f.closeID)
		return f.Loss()
	case !f.Writable:
		_ = h5.Do(f.closeID)
		return errors.Join(f.Loss(), d.Release())
	case fate == Discard, fate == Forgotten && d.Replaces():
		return f.discard()
	}
	durability := f.durability(disk.PowerCutUnlessNew)
	changed := false
	err := f.commitAfter(durability, func(l h5.Lib) error {
		changed = f.changedFor > 0
		if f.isShared() { // then closing this id may write nothing
			_ = f.flush(l)
		}
		if f.closeID(l) == nil && !f.isShared() && d.Attached() {
			_ = f.Lost(errStuck)
		}
		return f.Loss()
	})
	if err == nil && changed {
		err = d.CheckName()
	}
	if f.created && d.Replaces() {
		if err == nil {
			err = d.Publish(durability)
		} else {
			err = join(err, d.Remove())
		}
	}
	// Others may still commit, if the disk was only full.
	if err != nil && d.Err() != nil {
		err = join(err, d.Revoke(err))
	}
	return join(err, d.Drop())
}

func (f *File) closeID(l h5.Lib) (err error) {
	l.Fclose(f.ID, &err)
	return f.Lost(err)
}

func (f *File) discard() error {
	d := f.Disk
	d.Calls.Lock()
	defer d.Calls.Unlock()
	earlier := f.Loss()
	remove := f.created && !d.HasReaders()
	var err error
	rollBack, letGo := true, d.Drop
	_ = h5.Do(func(l h5.Lib) error {
		// With nothing of its own to undo, it must not disturb other users, even
		// one who is opening the file at this moment.
		if rollBack = f.created || f.changedFor > d.Commits() || earlier != nil; rollBack {
			if f.isShared() && d.Err() == nil { // so that they can close without reading
				err = f.flush(l)
			}
			d.Abandon(errDiscarded)
		} else if f.isShared() {
			letGo = d.Release // which commits their work, if they have all left
		}
		err = join(err, f.closeID(l))
		return nil
	})
	if remove {
		err = join(err, d.Remove())
	}
	if rollBack {
		err = join(err, d.Revoke(errDiscarded))
	}
	return cmp.Or(earlier, join(err, letGo()))
}

// join is errors.Join that leaves a lone error as it is.
func join(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return errors.Join(a, b)
}
