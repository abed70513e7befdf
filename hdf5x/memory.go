package hdf5x

import (
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// CreateInMemory creates a file that is never on disk. [File.Bytes] returns
// its contents, and Close drops them.
func CreateInMemory(opts ...FileOption) (*File, error) {
	return inMemory("create", nil, opts, h5.Lib.Fcreate)
}

// OpenBytes opens a copy of the contents of a file, in memory, for reading
// and writing.
func OpenBytes(contents []byte, opts ...FileOption) (*File, error) {
	return inMemory("open", contents, opts, func(l h5.Lib, name string, access h5.ID) (h5.ID, error) {
		if len(contents) == 0 {
			return 0, errEmptyFile
		}
		return l.Fopen(name, true, access)
	})
}

func inMemory(op string, image []byte, opts []FileOption, open func(l h5.Lib, name string, access h5.ID) (h5.ID, error)) (*File, error) {
	s := &fileState{fileOptions: applyOptions(opts), name: "(memory)", writable: true}
	return s.newFile(op, func() (h5.ID, error) {
		err := h5.Do(func(l h5.Lib) error {
			access, err := l.MemoryAccess(image)
			if err != nil {
				return err
			}
			s.id, err = open(l, l.MemoryName(), access)
			isOpen := err == nil
			if l.Pclose(access, &err); err != nil && isOpen {
				l.Fclose(s.id, &err)
			}
			return err
		})
		return s.id, err
	})
}

// Bytes flushes the file and returns a copy of its contents, without any user block.
func (f *File) Bytes() (contents []byte, err error) {
	err = f.do("copy to memory", "", func(l h5.Lib, id h5.ID) error {
		if err := f.file.flush(l); err != nil {
			return err
		}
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
	})
	if err != nil {
		return nil, err
	}
	sealSuperblock(contents)
	return contents, nil
}
