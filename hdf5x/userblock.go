package hdf5x

import (
	"math/bits"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
)

// UserBlock makes a new file start with contents, which HDF5 itself ignores.
// MATLAB keeps its header there. The block is padded with zeros to 512 bytes, or
// to the next power of two above that. With no contents there is no block.
func UserBlock(contents []byte) FileOption {
	var block []byte
	if len(contents) > 0 {
		block = make([]byte, max(1<<bits.Len(uint(len(contents)-1)), 512))
		copy(block, contents)
	}
	return func(o *fileOptions) { o.Root.UserBlock = block }
}

// UserBlock returns the bytes that come before the HDF5 data. Most files have none.
func (f *File) UserBlock() ([]byte, error) {
	return get(baseOf(f), "read user block", "", func(b *backend.Object) ([]byte, error) { return b.File.UserBlock() })
}
