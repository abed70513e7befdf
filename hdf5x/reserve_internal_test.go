package hdf5x

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestBlocksKeptForRootAreFreeOnlyForRoot(t *testing.T) {
	defer func(old func() bool) { isRoot = old }(isRoot)
	disk := unix.Statfs_t{Bsize: 4096, Blocks: 1 << 30, Bfree: 1 << 25}
	for _, root := range []bool{false, true} {
		isRoot = func() bool { return root }
		if got := hasRoom(&disk, plenty); got != root {
			t.Errorf("with root = %v, hasRoom = %v", root, got)
		}
	}
}
