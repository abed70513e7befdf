package hdf5x

import "golang.org/x/sys/unix"

// preallocate sets blocks aside without changing the file's size.
func preallocate(fd int, offset, size int64) error {
	for {
		if err := unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, offset, size); err != unix.EINTR {
			return err
		}
	}
}

func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}
