//go:build !unix

package disk

import "io/fs"

// inode would identify a file, but this system does not say how.
func inode(fs.FileInfo) (device, number uint64, ok bool) { return 0, 0, false }
