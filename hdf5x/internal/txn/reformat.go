//go:build cgo

package txn

import (
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Reformat creates the file again, with the settings of root added to its own, as
// part of the next commit. That changes ID, so it calls changed under the gate's lock.
// It does nothing unless the file is new and unchanged, has no open object, and is
// not in SWMR mode.
func (f *File) Reformat(root store.Root, changed func()) error {
	return h5.Do(func(l h5.Lib) error {
		if f.formatAs == "" || f.Disk.InSWMR() || f.changedFor > 0 || f.isShared() {
			return nil
		}
		root.SWMR = f.root.SWMR
		if root.Tracks |= f.root.Tracks; len(f.root.UserBlock) > 0 {
			root.UserBlock = f.root.UserBlock
		}
		if root.Tracks == f.root.Tracks && len(root.UserBlock) == len(f.root.UserBlock) {
			return nil
		}
		if open, err := l.FobjectCount(f.ID); err != nil || open > 1 {
			return err
		}
		if err := f.Reserve(l, 2*int64(len(root.UserBlock))); err != nil {
			return err
		}
		defer changed()
		err := f.closeID(l)
		if f.ID = 0; err != nil {
			return err
		}
		f.Disk.Write(make([]byte, f.Disk.Size()), 0)
		f.Disk.Resize(0)
		if err := f.format(l, f.formatAs, root); err != nil {
			f.ID = 0
			return f.Lost(err)
		}
		f.Disk.Write(root.UserBlock, 0)
		return f.flush(l)
	})
}
