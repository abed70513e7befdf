package hdf5x

import (
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
)

// CreateInMemory creates a file that is never on disk. [File.Bytes] returns
// its contents, and Close drops them.
func CreateInMemory(opts ...FileOption) (*File, error) {
	return inMemory("create", opts, txn.CreateInMemory)
}

// OpenBytes opens a copy of the contents of a file, in memory, for reading
// and writing.
func OpenBytes(contents []byte, opts ...FileOption) (*File, error) {
	return inMemory("open", opts, func() (*txn.File, error) { return txn.OpenBytes(contents) })
}

func inMemory(op string, opts []FileOption, open func() (*txn.File, error)) (*File, error) {
	return (&fileState{fileOptions: applyOptions(opts), name: "(memory)"}).newFile(op, open)
}

// Bytes returns a copy of the file's contents as they are now, without any user
// block. Like [File.Flush], it commits them.
func (f *File) Bytes() (contents []byte, err error) {
	image := func(l h5.Lib, id h5.ID) error {
		size, err := l.Fimage(id, nil)
		if err == nil {
			err = f.file.checkSize(size, 1)
		}
		if err != nil {
			return err
		}
		contents = make([]byte, size)
		_, err = l.Fimage(id, contents)
		return err
	}
	if err := f.h.Use(func(h5.ID) error { return f.file.FlushThen(image) }); err != nil {
		return nil, f.wrap("copy to memory", "", err)
	}
	sealSuperblock(contents)
	return contents, nil
}
