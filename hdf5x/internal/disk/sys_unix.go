//go:build linux || darwin

package disk

import (
	"errors"
	"math"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// lock takes the lock that libhdf5 takes, and obeys the same variable.
func lock(f *os.File, exclusive bool) error {
	setting := os.Getenv("HDF5_USE_FILE_LOCKING")
	if setting == "FALSE" || setting == "0" {
		return nil
	}
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, errors.ErrUnsupported) && setting != "TRUE" && setting != "1" {
		return nil
	}
	return os.NewSyscallError("locking the file", err)
}

func unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) } // closing does it too

func checkWritable(path string) error { return unix.Access(path, unix.W_OK) }

// sizeLimit returns the length that no file of this process may exceed.
func sizeLimit() int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) // fails only for a bad argument
	return int64(min(limit.Cur, math.MaxInt64))
}

// freeSpace returns the bytes that anyone may still write to f's disk.
func freeSpace(f *os.File) int64 {
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &disk); err != nil || disk.Blocks == 0 {
		return math.MaxInt64 // this file system does not count
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the type differs by system
}

// holes returns how much less room f takes on the disk than size bytes would.
func holes(f *os.File, size int64) int64 {
	var info unix.Stat_t
	if unix.Fstat(int(f.Fd()), &info) != nil {
		return size
	}
	return max(size-512*info.Blocks, 0)
}

func hasNoName(f *os.File) bool {
	var info unix.Stat_t
	return unix.Fstat(int(f.Fd()), &info) == nil && info.Nlink == 0
}

const aclName = "system.posix_acl_access"

// inheritAccess gives a new file, which only its owner can use so far, the owner,
// permissions and extended attributes of old. At no step can anyone use it who
// cannot use old.
func inheritAccess(f, old *os.File) error {
	info, err := old.Stat()
	if err != nil {
		return err
	}
	attrs, err := extendedAttrs(old)
	if err != nil {
		return err
	}
	fd, perm, owner := int(f.Fd()), info.Mode().Perm(), info.Sys().(*syscall.Stat_t)
	acl := attrs[aclName]
	delete(attrs, aclName)
	for name, value := range attrs {
		// Some belong to the system, which refuses them or sets them itself.
		err := unix.Fsetxattr(fd, name, value, 0)
		if err != nil && !errors.Is(err, os.ErrPermission) && !errors.Is(err, errors.ErrUnsupported) {
			return os.NewSyscallError("copying the attribute "+name, err)
		}
	}
	_ = unix.Fremovexattr(fd, aclName) // which the folder may have given it
	if f.Chown(-1, int(owner.Gid)) != nil {
		// With another group, people change class. Allow them only what all had.
		common := perm >> 3 & perm & 0o7
		if acl != nil {
			common = 0
		}
		perm, acl = perm&0o700|common<<3|common, nil
	}
	if acl != nil {
		if err := unix.Fsetxattr(fd, aclName, acl, 0); err != nil {
			return os.NewSyscallError("copying the access list", err)
		}
	}
	if err := f.Chmod(perm); err != nil {
		return err
	}
	_ = f.Chown(int(owner.Uid), -1) // only root may give a file away
	return nil
}

func extendedAttrs(f *os.File) (map[string][]byte, error) {
	// read calls get for the size, and again for the bytes.
	read := func(get func([]byte) (int, error)) ([]byte, error) {
		n, err := get(nil)
		buf := make([]byte, max(n, 0))
		if n > 0 {
			n, err = get(buf)
		}
		return buf[:max(n, 0)], os.NewSyscallError("reading extended attributes", err)
	}
	names, err := read(func(buf []byte) (int, error) { return unix.Flistxattr(int(f.Fd()), buf) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	attrs := make(map[string][]byte)
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name != "" && err == nil {
			attrs[name], err = read(func(buf []byte) (int, error) { return unix.Fgetxattr(int(f.Fd()), name, buf) })
		}
	}
	return attrs, err
}
