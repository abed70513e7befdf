package hdf5x

import (
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
	"github.com/safehandle/safehandle/internal/memlimit"
)

// A FileOption changes how a file is created or opened.
type FileOption func(*fileOptions)

type fileOptions struct {
	store.Options
	reach tree.Reach
}

// Overwrite lets [Create] replace a file. The old one stays as it is until
// [File.Close] succeeds: meanwhile the new one has a temporary name beside it.
// Create fails if the old one is open for writing. Readers may keep using it, but
// no writer can open it until the new one is closed.
func Overwrite() FileOption { return func(o *fileOptions) { o.Overwrite = true } }

// NoSync makes [File.Flush] and [File.Close] return without waiting for the disk.
// Commits then survive the death of the process, but a power cut may damage the file.
func NoSync() FileOption { return func(o *fileOptions) { o.NoSync = true } }

// InPlace writes each change straight into the file, as other HDF5 programs do.
// Overwriting old data is then faster and needs no spare disk space. In return,
// a crash or [File.Discard] after a change may damage the whole file.
func InPlace() FileOption { return func(o *fileOptions) { o.InPlace = true } }

// ForSWMR makes [Create] use the format of HDF5 1.10, which [File.StartSWMR] needs.
func ForSWMR() FileOption { return func(o *fileOptions) { o.Root.SWMR = true } }

// AllowFolder lets the file lead to others in its folder and the folders below,
// through external links and virtual datasets. By default, following those gives
// [ErrExternal], because a file from a stranger could name any file on your machine.
// A name that points outside the folder gives that error even with this option.
func AllowFolder() FileOption { return func(o *fileOptions) { o.reach = max(o.reach, tree.Folder) } }

// AllowExternal lets the file lead to any other that the process can read,
// through external links, virtual datasets and external storage.
func AllowExternal() FileOption { return func(o *fileOptions) { o.reach = tree.Anywhere } }

// MaxRead sets the most bytes that one read may allocate. A larger one gives
// [ErrTooLarge]. The default is half the memory that the process may use.
func MaxRead(bytes int64) FileOption {
	return func(o *fileOptions) { o.MaxRead = store.Limit(max(bytes, 0)) }
}

func applyOptions(opts []FileOption) (o fileOptions) {
	o.MaxRead = store.Limit(memlimit.Bytes() / 2)
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// newFile returns a file that has no Backend yet.
func (o fileOptions) newFile(name string) *tree.File {
	return &tree.File{Name: name, Rules: &tree.Rules{MaxRead: o.MaxRead, Reach: o.reach, OpenOther: backend.Open}}
}
