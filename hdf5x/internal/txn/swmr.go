//go:build cgo

package txn

import (
	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// startSWMR lets other processes read the file while it is written. libhdf5 marks
// it, so that they know, and stops reusing space that they may still be reading.
func (f *File) startSWMR() error {
	if needed, err := f.Disk.BeginSWMR(); !needed {
		return err
	}
	durability := f.durability(disk.PowerCutUnlessNew)
	err := f.commitAfter(durability, func(l h5.Lib) error {
		if err := l.FstartSWMR(f.ID); err != nil {
			return err
		}
		return f.flush(l)
	})
	if err == nil && f.Disk.Replaces() { // readers need its name now
		err = f.Disk.Publish(durability)
	}
	if err != nil {
		return err
	}
	return f.Disk.AdmitReaders()
}
