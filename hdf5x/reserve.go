package hdf5x

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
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

// plenty is so much free space that a new file need not hold any.
const plenty = 1 << 30

// A reservation is the disk space set aside for a file, beyond its size.
// It is used under the gate's lock.
type reservation struct {
	fd    int
	users int   // Files
	end   int64 // there is room up to here; zero if that is unknown
	spare int64 // the least of it that is still unused

	// Setting blocks aside doubles the cost of a small file. One that has
	// never been flushed has nothing to lose, so it does that only when room
	// is getting short.
	unflushed bool
	allocated bool

	caches dirtyCaches
}

// reservations holds those in use, by descriptor: libhdf5 has one for each file,
// however often it is opened. It is used under the gate's lock.
var reservations = make(map[int]*reservation)

func joinReservation(fd int, isNew bool) *reservation {
	r := reservations[fd]
	if r == nil {
		r = &reservation{fd: fd, unflushed: isNew}
		reservations[fd] = r
	}
	r.users++
	return r
}

func (r *reservation) leave() {
	if r != nil {
		if r.users--; r.users == 0 {
			delete(reservations, r.fd)
		}
	}
}

// reserve checks that the file may be changed, and can grow by size bytes.
func (s *fileState) reserve(l h5.Lib, size int64) error {
	if !s.writable {
		return errReadOnly
	}
	r := s.space
	if r == nil {
		return nil
	}
	size = min(size, math.MaxInt64/4)
	if most := size + slack; most <= r.spare {
		r.spare -= most
		return nil
	}
	used, err := l.Fsize(s.id)
	if err != nil {
		return err
	}
	// The indexes and heaps of a large file now and then take a larger step.
	size += slack + min(used/32, 16<<20) + r.caches.total
	if err := r.extend(used + size); err != nil {
		return fmt.Errorf("making room for %d bytes: %w", size, err)
	}
	r.spare = r.end - used - size
	return nil
}

func (r *reservation) extend(end int64) error {
	if r.end == 0 {
		var info unix.Stat_t
		if err := unix.Fstat(r.fd, &info); err != nil {
			return err
		}
		r.end = info.Size
	}
	if end <= r.end {
		return nil
	}
	// Ask for more than is needed, so that small changes rarely ask at all.
	if r.allocate(end+min(end/4, 64<<20)) == nil {
		return nil
	}
	return r.allocate(end)
}

func (r *reservation) allocate(end int64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return err
	} else if uint64(end) > limit.Cur {
		return syscall.EFBIG
	}
	var disk unix.Statfs_t
	_ = unix.Fstatfs(r.fd, &disk) // left empty, it counts nothing
	start := r.end
	if r.unflushed && !r.allocated {
		if hasRoom(&disk, end+plenty) {
			r.end = min(end+16<<20, int64(min(limit.Cur, math.MaxInt64)))
			return nil
		}
		start = 0
	}
	// A request that is bound to fail would fill the disk for everyone first.
	if !hasRoom(&disk, end-r.end) {
		return syscall.ENOSPC
	}
	// Where blocks cannot be set aside, that check is all there is.
	if err := preallocate(r.fd, start, end-start); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	r.end, r.allocated = end, true
	return nil
}

var isRoot = sync.OnceValue(func() bool { return os.Geteuid() == 0 })

// hasRoom reports whether size bytes are free, or the file system does not count.
func hasRoom(disk *unix.Statfs_t, size int64) bool {
	free := disk.Bavail
	if isRoot() {
		free = disk.Bfree // with the blocks that others may not use
	}
	return disk.Blocks == 0 || disk.Bsize == 0 || uint64(size)/uint64(disk.Bsize) <= free
}

// forget notes that the file may have been flushed, which can truncate it and
// free the blocks. libhdf5 does that when any id of the file is closed.
func (r *reservation) forget() {
	if r != nil {
		r.end, r.spare, r.unflushed = 0, 0, false
	}
}

// flushed notes a flush.
func (r *reservation) flushed() {
	if r != nil {
		r.forget()
		r.caches.flushed()
	}
}

// giveBack frees the blocks beyond the end of a flushed file. If it fails,
// the file only takes more room than it needs.
func (r *reservation) giveBack() {
	var info unix.Stat_t
	if r != nil && r.allocated && unix.Fstat(r.fd, &info) == nil {
		_ = unix.Ftruncate(r.fd, info.Size)
	}
}
