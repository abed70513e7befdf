package hdf5x

import (
	"errors"

	"golang.org/x/sys/unix"
)

func preallocate(int, int64, int64) error { return errors.ErrUnsupported }

func machineMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize") // always present
	return int64(size)
}
