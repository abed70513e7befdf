package disk

import (
	"hash/maphash"
	"io/fs"
)

var identitySeed = maphash.MakeSeed()

// Identity returns a number that is the same for every open of one inode, and
// in practice for nothing else.
func (f *File) Identity() uint64 {
	if f.fd == nil {
		return f.serial
	}
	return IdentityOf(f.fd.info)
}

// IdentityOf is Identity for a file that something else has open.
func IdentityOf(info fs.FileInfo) uint64 {
	device, number, ok := inode(info)
	if !ok {
		return maphash.String(identitySeed, info.Name())
	}
	return maphash.Comparable(identitySeed, [2]uint64{device, number})
}

// NewIdentity returns one for a file that has no inode.
func NewIdentity() uint64 { return serials.Add(1) }
