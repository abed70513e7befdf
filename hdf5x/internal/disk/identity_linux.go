package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// fingerprint prefers the file's handle, which counts the uses of its inode.
// overlayfs has no handles, so there it takes the time of the file's creation.
func fingerprint(f *os.File) (string, bool) {
	fd := int(f.Fd())
	var st unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &st) != nil {
		return "", false
	}
	inode := fmt.Sprintln(st.Dev_major, st.Dev_minor, st.Ino)
	if h, _, err := unix.NameToHandleAt(fd, "", unix.AT_EMPTY_PATH); err == nil {
		return inode + string(h.Bytes()), true
	}
	if st.Mask&unix.STATX_BTIME == 0 {
		return "", false
	}
	born := st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	awaitTickAfter(born)
	return fmt.Sprint(inode, born), true
}

// awaitTickAfter waits until a new file would get a later time than born. The clock
// for files ticks at least every 10 ms, so a longer wait means that it has been set back.
func awaitTickAfter(born int64) {
	for range 20 {
		var now unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || now.Nano() > born {
			return
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 1e6}, nil) // time.Sleep would not wait inside package synctest
	}
}
