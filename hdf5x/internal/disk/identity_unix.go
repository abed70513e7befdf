//go:build unix

package disk

import (
	"io/fs"
	"syscall"
)

// inode returns the device and the number that identify a file.
func inode(info fs.FileInfo) (device, number uint64, ok bool) {
	st, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0, false
	}
	return uint64(st.Dev), st.Ino, true //nolint:unconvert // its type differs by system
}
