package disk

import (
	"hash/maphash"
	"io/fs"
	"os"
	"syscall"
)

var identitySeed = maphash.MakeSeed()

// Identity returns a number that is the same for every open of one inode, and
// in practice for nothing else.
func (f *File) Identity() uint64 {
	if f.fd == nil {
		return f.serial
	}
	return identity(f.fd.File, f.fd.info)
}

// IdentityOf is Identity for a file that something else has open.
func IdentityOf(path string) (uint64, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return identity(f, info), nil
}

func identity(f *os.File, info fs.FileInfo) uint64 {
	device, number, ok := inode(info)
	if !ok {
		return maphash.String(identitySeed, info.Name())
	}
	return maphash.Comparable(identitySeed, [3]uint64{device, number, generation(f)})
}

// NewIdentity returns one for a file that has no inode.
func NewIdentity() uint64 { return serials.Add(1) }
