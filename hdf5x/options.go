package hdf5x

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
	"github.com/safehandle/safehandle/internal/memlimit"
)

// A FileOption changes how a file is created or opened.
type FileOption func(*fileOptions)

type fileOptions struct {
	writing       txn.Options
	allowExternal bool
	maxRead       int64
}

// Overwrite lets [Create] replace a file. The old one stays as it is until
// [File.Close] succeeds: meanwhile the new one has a temporary name beside it.
// The old one may be open for reading, but not for writing, and no writer can
// open it until the new one is closed.
func Overwrite() FileOption { return func(o *fileOptions) { o.writing.Overwrite = true } }

// NoSync makes [File.Flush] and [File.Close] return without waiting for the disk.
// Commits then survive the death of the process, but a power cut may damage the file.
func NoSync() FileOption { return func(o *fileOptions) { o.writing.NoSync = true } }

// InPlace writes each change straight into the file, as other HDF5 programs do.
// Overwriting old data is then faster and needs no spare disk space. In return,
// a crash or [File.Discard] after a change may damage the whole file.
func InPlace() FileOption { return func(o *fileOptions) { o.writing.InPlace = true } }

// AllowExternal lets the file lead to any other that the process can read,
// through external links, virtual datasets and external storage. Without it,
// links and virtual datasets are followed only within the file's folder tree.
func AllowExternal() FileOption { return func(o *fileOptions) { o.allowExternal = true } }

// MaxRead sets the most bytes that one read may allocate. A larger one gives
// [ErrTooLarge]. The default is half the memory that the process may use.
func MaxRead(bytes int64) FileOption { return func(o *fileOptions) { o.maxRead = max(bytes, 0) } }

func applyOptions(opts []FileOption) fileOptions {
	o := fileOptions{maxRead: memlimit.Bytes() / 2}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// explainLimit turns a refusal of the raw layers into ErrTooLarge.
func (o *fileOptions) explainLimit(err error) error {
	if errors.Is(err, h5.ErrLimit) || errors.Is(err, gheap.ErrLimit) {
		return fmt.Errorf("%w: its strings or sequences exceed MaxRead, which is %d bytes", ErrTooLarge, o.maxRead)
	}
	return err
}

// checkSize refuses to allocate n values of the given size beyond MaxRead.
func (o *fileOptions) checkSize(n, size int) error {
	if size > 0 && int64(n) > o.maxRead/int64(size) {
		return fmt.Errorf("%w: %d values of %d bytes exceed MaxRead, which is %d bytes", ErrTooLarge, n, size, o.maxRead)
	}
	return nil
}
