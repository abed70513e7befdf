//go:build cgo

package txn

import (
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	errStillOpen = errors.New("close the file's groups and datasets, and other Files on it, first; open them again afterwards")
	errInSWMR    = store.Errorf(errors.ErrUnsupported, "in SWMR mode only the elements and shapes of datasets can change: do this before StartSWMR")
)

// StartSWMR commits, and lets other processes read the file from then on. libhdf5
// marks it, so that they know, and stops reusing space that they may be reading.
func (f *File) StartSWMR() error {
	switch {
	case !f.Writable:
		return store.ErrReadOnly
	case f.Disk == nil:
		return store.Errorf(errors.ErrUnsupported, "an adopted file has another driver")
	case f.Disk.InSWMR():
		return f.Flush()
	}
	durability := f.durability(disk.PowerCut)
	started := false
	err := f.commitAfter(durability, func(l h5.Lib) error {
		// libhdf5 would close and reopen them, which fails for one that is open twice.
		const oursAndLibhdf5s = 2
		if open, err := l.FobjectCount(f.ID); err != nil {
			return err
		} else if open > 1 || f.Disk.Refs() > oursAndLibhdf5s {
			return errStillOpen
		}
		if err := f.Disk.BeginSWMR(); err != nil {
			return err
		}
		started = true
		if err := l.FstartSWMR(f.ID); err != nil {
			return err
		}
		return f.flush(l)
	})
	if err == nil && f.Disk.Replaces() { // readers need its name now
		err = f.Disk.Publish(durability)
	}
	if err == nil {
		err = f.Disk.AdmitReaders()
	}
	if started {
		return f.Lost(err)
	}
	return err
}

// CheckStructure comes before each change other than to a dataset's elements or
// shape. In SWMR mode, libhdf5 can hang or fail half way through those.
func (f *File) CheckStructure() error {
	if f.Disk != nil && f.Disk.InSWMR() {
		return errInSWMR
	}
	return nil
}
