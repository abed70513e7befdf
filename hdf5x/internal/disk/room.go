package disk

import (
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/safehandle/safehandle/internal/diskhook"
)

// A call that has returned nil must fit in the next commit, although libhdf5 may
// keep its bytes in a cache until then. So each call first asks for disk space.
// While the disk has plenty, we set aside a generous estimate of what those caches
// hold. When space is short, we empty the caches before each call instead, so that
// we know exactly what is needed.

// A Cache is what libhdf5 has accepted and not yet written.
type Cache interface {
	// Bound returns the most bytes that it can be holding.
	Bound() (int64, error)
	// Empty has it write them all.
	Empty() error
}

const (
	// perCall covers the metadata that one call adds: its largest block is 64 KiB.
	perCall = 128 << 10
	// An object's ninth attribute makes libhdf5 move the other eight out of its
	// header, and start an index for them. moved and perCall together cover that.
	moved = (8*64+32)<<10 - perCall
	// plenty is so much free space that a new file need not set any aside.
	plenty = 1 << 30
)

type room struct {
	cached int64 // the most that libhdf5 can be holding
	credit int64 // how much more can be accepted without looking again
	block  int64 // the largest block of metadata so far
}

func (r *room) committed(fd *descriptor) {
	if r.cached, r.credit = 0, 0; fd != nil && fd.margin.size > lastResort {
		fd.margin.release()
	}
}

// Reserve accepts a call that writes up to n bytes besides its metadata, or
// refuses it, so that the calls before it can still be committed. The caller
// must keep libhdf5 to itself.
func (f *File) Reserve(n int64, c Cache) error {
	n = min(n, math.MaxInt64/8) + perCall
	f.mu.Lock()
	defer f.mu.Unlock()
	r := &f.room
	if f.failure != nil || f.fd == nil {
		return f.failure
	}
	// Once the margin has been spent, the credit is worth nothing.
	if n <= r.credit && !f.fd.margin.spent {
		r.credit, r.cached = r.credit-n, r.cached+n
		return nil
	}
	if err := perform(reserveSite, f.fd.op(diskhook.Reserve, n), func() error { return f.renew(n, c) }); err != nil {
		return fmt.Errorf("making room for %d bytes: %w", n, err)
	}
	r.cached += n
	return nil
}

func (f *File) renew(n int64, c Cache) (err error) {
	// libhdf5 calls back into the file.
	unlocked := func(call func()) {
		f.mu.Unlock()
		defer f.mu.Lock()
		call()
	}
	r := &f.room
	if r.credit = 0; r.cached > 0 {
		var bound int64
		if unlocked(func() { bound, err = c.Bound() }); err != nil {
			return err
		}
		r.cached = min(r.cached, bound)
	}
	credit := max(r.cached/4, 2<<20)
	if extra, err := f.secure(r.cached + n + credit); err == nil {
		r.credit = credit + extra
		return nil
	}
	if r.cached > 0 {
		if unlocked(func() { err = c.Empty() }); err != nil {
			return err
		}
		r.cached = 0
	}
	_, err = f.secure(n)
	return err
}

// Unreserved notes that libhdf5 may have been given bytes without a Reserve.
func (f *File) Unreserved() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.room.cached, f.room.credit = math.MaxInt64/8, 0
}

// SawMetadata notes the size of a block of metadata that libhdf5 has read or written.
func (f *File) SawMetadata(size int) {
	if 2*size <= moved {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.room.block = max(f.room.block, int64(size))
}

// secure makes sure that n more bytes can be written, and then committed. It
// returns how many bytes beyond n are safe as well. That is half of the spare
// margin, because a byte can take room both in the log and in its place.
func (f *File) secure(n int64) (extra int64, err error) {
	// One call can also move what exists: eight attributes out of their object's
	// header, or a group's names into a heap of twice the size.
	n += min(2*f.size, max(moved, 2*f.room.block))
	logged := n + f.held.length()
	n += int64(len(f.held.recent)) + logged/64 + 2*entrySize*f.held.extents
	end := f.end() + n + padUnit
	if f.held.stored > 0 && end > f.held.base {
		n += f.held.stored // to move the tape
	}
	if !f.inPlace && f.held.length()+min(logged, f.committed) > memoryBound {
		end = max(end+tapeGap, f.held.end()+n) + 2*f.held.stored
	}
	limit := sizeLimit()
	if end > limit {
		return 0, syscall.EFBIG
	}
	if !f.inPlace && f.committed > sector { // a change to a hole takes room in the log, and again when it is applied
		n += min(logged, holes(f.fd.File, max(f.written, f.padded)+f.held.stored))
	}
	m := &f.fd.margin
	if m.spent = false; n <= m.size {
		return min(m.size-n, limit-end) / 2, nil
	}
	// Asking for more than there is would fill the disk for everyone first.
	free := freeSpace(f.fd.File)
	switch {
	case n-m.size > free:
		return 0, syscall.ENOSPC
	case f.unsynced && f.commits <= 1 && m.size == 0 && free-n > plenty:
		// Setting blocks aside would double the cost of a small file.
		return min(plenty/16, limit-end), nil
	}
	if free/8 > n { // so that the next calls need not ask again
		extra = min(n, 16<<20, limit-end)
	}
	return extra / 2, m.grow(f.fd.Name(), n+extra)
}

// A margin is disk space that is set aside for the next commit, in a file with no
// name. Where there can be no such file, free space is only checked.
type margin struct {
	file        *os.File
	size        int64
	spent       bool
	unsupported bool
}

func (m *margin) grow(beside string, size int64) (err error) {
	if m.unsupported {
		return nil
	}
	if m.file == nil {
		m.file, err = openUnnamed(folderOf(beside))
	}
	if err == nil {
		err = allocate(m.file, m.size, size-m.size)
	}
	switch {
	case err == nil:
		m.size = size
	case m.file != nil && isFull(err):
		_ = m.file.Truncate(m.size) // if this fails, the margin is only larger
		return withoutPath(err)
	default:
		m.release()
		m.unsupported = true
	}
	return nil
}

// spend frees enough of the margin to write n bytes, and reports whether there was
// any to free. It keeps the rest, which another program could take otherwise.
func (m *margin) spend(n int64) bool {
	const partBlocks = 8 << 10 // at both ends of the write
	if m.size == 0 {
		return false
	}
	m.size, m.spent = max(m.size-n-partBlocks, 0), true
	return m.file.Truncate(m.size) == nil
}

// release gives all of the space back.
func (m *margin) release() {
	if m.file != nil {
		_ = m.file.Truncate(0) // at once, even if a child process shares the descriptor
		_ = m.file.Close()     // it holds nothing
	}
	m.file, m.size, m.spent = nil, 0, m.size > 0
}
