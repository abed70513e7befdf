package hdf5x

import (
	"errors"
	"fmt"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A FileOption changes how a file is created or opened.
type FileOption func(*fileOptions)

type fileOptions struct {
	overwrite     bool
	allowExternal bool
	maxRead       int64
}

// Overwrite lets [Create] replace a file. The old one stays as it is until
// [File.Close] succeeds: meanwhile the new one has a temporary name beside it.
// The old one may be open for reading, but not for writing.
func Overwrite() FileOption { return func(o *fileOptions) { o.overwrite = true } }

// AllowExternal lets the file lead to any other that the process can read,
// through external links, virtual datasets and external storage. Without it,
// links and virtual datasets are followed only within the file's folder tree.
func AllowExternal() FileOption { return func(o *fileOptions) { o.allowExternal = true } }

// MaxRead sets the most bytes that one read may allocate. A larger one gives
// [ErrTooLarge]. The default is half the machine's memory.
func MaxRead(bytes int64) FileOption { return func(o *fileOptions) { o.maxRead = max(bytes, 0) } }

var defaultMaxRead = sync.OnceValue(func() int64 { return machineMemory() / 2 })

func applyOptions(opts []FileOption) fileOptions {
	o := fileOptions{maxRead: defaultMaxRead()}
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
