package hdf5x

import (
	"errors"
	"fmt"
	"math"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// libhdf5 hands out addresses at once and writes to them later. If the disk
// has filled by then, the whole file fails to open, however much of it had
// been flushed. So each change first has the file system set aside the blocks
// that it could need, and is refused, with the file untouched, if it cannot.

// slack covers the metadata of one change: its largest block is 64 KiB.
const slack = 128 << 10

// A reservation is the disk space set aside for a file, beyond its size.
// It is used under the gate's lock.
type reservation struct {
	fd  int
	end int64 // blocks are allocated up to here
	// stale says that the file may have been truncated, which frees them.
	stale bool
	used  bool
}

// reserve checks that the file may be changed, and can grow by size bytes.
func (s *fileState) reserve(l h5.Lib, size int64) error {
	if !s.writable {
		return errReadOnly
	}
	if s.space == nil {
		return nil
	}
	end, err := l.Fsize(s.id)
	if err != nil {
		return err
	}
	// The indexes and heaps of a large file grow in larger steps.
	margin := slack + min(end/32, 16<<20)
	if err := s.space.extend(end + margin + min(size, math.MaxInt64/2)); err != nil {
		return fmt.Errorf("making room for %d bytes: %w", size+margin, err)
	}
	return nil
}

func (r *reservation) extend(end int64) error {
	if r.stale || !r.used {
		var info unix.Stat_t
		if err := unix.Fstat(r.fd, &info); err != nil {
			return err
		}
		r.end, r.stale, r.used = info.Size, false, true
	}
	if end <= r.end {
		return nil
	}
	// Ask for more than is needed, so that small changes rarely ask at all.
	if r.allocate(end+min(end/8, 16<<20)) == nil {
		return nil
	}
	return r.allocate(end)
}

func (r *reservation) allocate(end int64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err == nil && uint64(end) > limit.Cur {
		return syscall.EFBIG
	}
	// A request that is bound to fail would fill the disk for everyone first.
	var disk unix.Statfs_t
	if err := unix.Fstatfs(r.fd, &disk); err == nil && !hasRoom(&disk, end-r.end) {
		return syscall.ENOSPC
	}
	// Where blocks cannot be set aside, that check is all there is.
	if err := preallocate(r.fd, r.end, end-r.end); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	r.end = end
	return nil
}

// hasRoom reports whether size bytes are free, or the file system does not count.
func hasRoom(disk *unix.Statfs_t, size int64) bool {
	return disk.Blocks == 0 || disk.Bsize == 0 || uint64(size)/uint64(disk.Bsize) <= disk.Bfree
}

// recheck is called after a flush, which sets the file's length.
func (r *reservation) recheck() {
	if r != nil {
		r.stale = true
	}
}

// giveBack frees the blocks beyond the end of a flushed file. If it fails,
// the file only takes more room than it needs.
func (r *reservation) giveBack() {
	var info unix.Stat_t
	if r != nil && r.used && unix.Fstat(r.fd, &info) == nil {
		_ = unix.Ftruncate(r.fd, info.Size)
	}
}
