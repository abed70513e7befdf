package disk

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func openUnnamed(dir string) (*os.File, error) {
	return os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
}

// syncData is Sync that does not wait for the file's time stamps.
func syncData(f *os.File) error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func allocate(f *os.File, off, size int64) error {
	for {
		if err := unix.Fallocate(int(f.Fd()), 0, off, size); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// isOpenForWriting asks the kernel, which refuses a read lease on such a file.
// It answers only the file's owner, and only for a local disk.
func isOpenForWriting(f *os.File) (open, known bool) {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) != nil {
		return false, false
	}
	switch uint32(disk.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC: // these refuse for other reasons
		return false, false
	}
	// A child between fork and exec still has the descriptors that we have closed.
	for wait := time.Millisecond; wait < 300*time.Millisecond; wait *= 2 {
		_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
		if !errors.Is(err, unix.EAGAIN) {
			_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // fails only if there is none
			return false, err == nil
		}
		time.Sleep(wait)
	}
	return true, true
}

// announce shows others that f has the role, until f is closed or the process dies.
func announce(f *os.File, r role, on bool) error {
	l := unix.Flock_t{Type: unix.F_UNLCK, Start: int64(r), Len: 1}
	if on {
		l.Type = unix.F_RDLCK
	}
	if err := unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &l); !errors.Is(err, errors.ErrUnsupported) {
		return os.NewSyscallError("locking the file", err)
	}
	return nil
}

// isAnnounced reports whether another descriptor of f's file has the role.
func isAnnounced(f *os.File, r role) bool {
	l := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(r), Len: 1}
	// On NFS, a reader's flock shows here too, as a lock on the whole file.
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &l) == nil && l.Type != unix.F_UNLCK && l.Start == int64(r)
}
