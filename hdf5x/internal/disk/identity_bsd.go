//go:build darwin || freebsd || netbsd

package disk

import (
	"fmt"
	"os"
	"syscall"
)

// fingerprint adds the time of the file's creation to its inode.
func fingerprint(f *os.File) (string, bool) {
	var st syscall.Stat_t
	if syscall.Fstat(int(f.Fd()), &st) != nil || st.Birthtimespec.Sec <= 0 {
		return "", false
	}
	return fmt.Sprint(st.Dev, st.Ino, st.Gen, st.Birthtimespec), true
}
