//go:build cgo

package txn

import (
	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// Reserve comes before each change. It refuses one that writes size bytes,
// besides its metadata, if the disk could not take the next commit.
func (f *File) Reserve(_ h5.Lib, size int64) error {
	if f.Disk == nil {
		return nil
	}
	if err := f.Disk.Reserve(size, (*caches)(f)); err != nil {
		return err
	}
	f.changedFor = f.Disk.Commits() + 1
	return nil
}

// caches are libhdf5's, while the gate's lock is held.
type caches File

func (c *caches) Bound() (int64, error) { return h5.Lib{}.Fcached(c.ID) }
func (c *caches) Empty() error          { return (*File)(c).flush(h5.Lib{}) }

// BeginCall keeps commits out of a change that takes the gate's lock more than
// once, until EndCall. Such changes do not nest.
func (f *File) BeginCall() {
	if f.Disk != nil {
		f.Disk.Calls.RLock()
	}
}

// EndCall ends what BeginCall began.
func (f *File) EndCall() {
	if f.Disk != nil {
		f.Disk.Calls.RUnlock()
	}
}

// Lend notes that other code has one of the file's ids, and may write through it.
// It is called when a loan begins, and again when it ends.
func (f *File) Lend(h5.Lib) {
	if f.lent = true; f.Disk != nil && f.Writable {
		f.Disk.Unreserved()
		f.changedFor = f.Disk.Commits() + 1
	}
}

// Lent reports whether other code has had one of the file's ids.
func (f *File) Lent(h5.Lib) bool { return f.lent }

// isShared reports whether libhdf5 may have the file open under other ids.
func (f *File) isShared() bool { return f.lent || f.Disk.Joined() }

// Lost records that err, unless it is nil, may have lost data, and returns it.
// There are no more commits after that: libhdf5 can fail to write a dataset and
// then flush its file without complaint.
func (f *File) Lost(err error) error {
	if err != nil {
		first := err
		if f.loss.CompareAndSwap(nil, &first); f.Disk != nil && f.Writable {
			f.Disk.Abandon(err)
		}
	}
	return err
}

// Loss returns the first error given to Lost.
func (f *File) Loss() error {
	if err := f.loss.Load(); err != nil {
		return *err
	}
	return nil
}

// Revoked returns an error if another user has rolled the file back, so that
// libhdf5's caches show what the file no longer has. Each operation asks first.
func (f *File) Revoked() error {
	if f.Disk == nil {
		return nil
	}
	return f.Disk.Revoked()
}

// flush has libhdf5 write all that it holds. That is not yet a commit.
func (f *File) flush(l h5.Lib) error {
	if f.isShared() {
		if err := l.DflushAll(f.ID); err != nil {
			return f.Lost(err)
		}
	}
	return f.Lost(l.Fflush(f.ID))
}

// Flush commits the file. It reports an earlier loss of data too.
func (f *File) Flush() error { return f.FlushThen(func(h5.Lib, h5.ID) error { return nil }) }

// FlushThen is Flush, and calls look while libhdf5 has just written everything.
func (f *File) FlushThen(look func(h5.Lib, h5.ID) error) error {
	step := func(l h5.Lib) error {
		if f.Writable || f.Disk != nil && f.Disk.Writable() {
			_ = f.flush(l) // returned below, unless there is an earlier loss
		}
		if err := f.Loss(); err != nil {
			return err
		}
		return look(l, f.ID)
	}
	if f.Disk == nil || !f.Writable {
		return h5.Do(step)
	}
	if err := f.Disk.Err(); err != nil {
		return err
	}
	return f.commitAfter(f.durability(disk.PowerCut), step)
}

func (f *File) durability(synced disk.Durability) disk.Durability {
	if f.noSync {
		return disk.Kill
	}
	return synced
}

// commitAfter commits what libhdf5 has written once step has run. Other files
// can use libhdf5 while this one waits for the disk.
func (f *File) commitAfter(d disk.Durability, step func(h5.Lib) error) error {
	f.Disk.Calls.Lock()
	defer f.Disk.Calls.Unlock()
	var c disk.Commit
	err := h5.Do(func(l h5.Lib) error {
		err := step(l)
		if err == nil {
			c = f.Disk.BeginCommit()
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.Finish(d)
}
