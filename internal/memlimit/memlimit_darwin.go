package memlimit

import "golang.org/x/sys/unix"

func lookUp() int64 {
	size, _ := unix.SysctlUint64("hw.memsize") // always present
	return int64(size)
}
