package disk

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"sync"
)

// Durability is what a commit must survive.
type Durability int

const (
	// Kill is the death of the process. It needs no sync.
	Kill Durability = iota
	// PowerCut is the death of the machine.
	PowerCut
	// PowerCutUnlessNew is PowerCut for a file that has been synced before, or
	// that Create did not make. A new file has nothing older to lose.
	PowerCutUnlessNew
)

// A Commit is the state of a file at one instant. All other use of the file
// waits until Finish returns.
type Commit struct{ f *File }

// BeginCommit is quick, so it can run under the lock that keeps libhdf5 from
// writing more, and leave the slow part for afterwards.
func (f *File) BeginCommit() Commit {
	f.mu.Lock()
	return Commit{f}
}

// Commits returns how many commits there have been since the file was opened.
// Like Reserve, it is for the holder of libhdf5's lock.
func (f *File) Commits() uint64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.commits
}

// Finish makes the commit. If it fails and [File.Err] is still nil, nothing is
// lost, and a later commit may succeed.
func (c Commit) Finish(d Durability) error {
	f := c.f
	defer f.mu.Unlock()
	if f.failure != nil {
		return f.failure
	}
	synced := d == PowerCut || d == PowerCutUnlessNew && !f.unsynced
	if err := f.commit(synced); err != nil {
		return err
	}
	f.commits, f.noSync = f.commits+1, d == Kill
	f.unsynced = f.unsynced && !synced
	f.room.committed(f.fd)
	return nil
}

func (f *File) commit(synced bool) error {
	if err := f.fd.checkOurs(); err != nil {
		f.failure = fmt.Errorf("committing: %w", err)
		return f.failure
	}
	owesSync := f.unsynced || f.noSync
	if needed := f.changed || synced && owesSync; !needed {
		return nil
	}
	p, err := f.prepare()
	if err != nil {
		err = fmt.Errorf("committing: %w", err)
		f.fd.untidy = true // there may be part of a log; memory does not fail
		return errors.Join(err, f.tidy())
	}
	// After a failed sync the system may have dropped the bytes, so a retry would lie.
	if synced && len(p.changes) > 0 {
		err = f.medium.sync() // the log
	}
	if err == nil {
		err = f.finish(p, synced && (len(p.changes) > 0 || owesSync || f.inPlace || f.size > f.length))
	}
	if err != nil {
		f.failure = fmt.Errorf("committing: %w", err)
	}
	return f.failure
}

// Changing a file's length costs more than the rest of a small commit, and makes
// each sync wait for the file system's journal. So a small log is erased with
// zeros, which stay as padding at the end of the file until it is closed. The
// next log is written there.
const (
	smallLog = 64 << 10
	padUnit  = 16 << 10 // padding ends at a multiple of this
)

// A plan is a commit that is ready to be applied.
type plan struct {
	changes  []extent // the held extents that differ from what the medium has
	smallLog extent   // where the log is, if there is a small one
}

// prepare puts all that a commit needs on the medium, but changes no committed byte.
func (f *File) prepare() (p plan, err error) {
	if err := f.tidy(); err != nil {
		return p, err
	}
	if err := f.makeWay(writeSite, f.size); err != nil {
		return p, err
	}
	t := &f.held.tape
	if t.stored == 0 {
		t.base = f.end()
	}
	buf := getBuffer()
	defer buffers.Put(buf)
	index, indexSum, end := buf.index[:0], uint32(0), t.base+t.length()
	for run := range runs(f.swmr.separate(f.held.below(f.size))) {
		start := run[0].off
		if err := errors.Join(readSite.Point(), f.readMedium(buf.a[:run[len(run)-1].end-start], start)); err != nil {
			return p, err
		}
		for _, e := range run {
			before, after := buf.a[e.off-start:e.end-start], buf.b[:e.end-e.off]
			if err := t.read(after, e.pos); err != nil {
				return p, err
			}
			if !bytes.Equal(before, after) {
				p.changes, index = append(p.changes, e), appendEntry(index, e, before, after)
			}
		}
		if len(index) >= zone {
			if err := f.medium.write(writeSite, index, end); err != nil {
				return p, err
			}
			index, indexSum, end = index[:0], crc32.Update(indexSum, castagnoli, index), end+int64(len(index))
		}
	}
	if inOneSector(p.changes) { // which the disk writes whole, so it needs no log
		reachesEnd := len(p.changes) > 0 && p.changes[len(p.changes)-1].end == f.size
		if max(f.written, f.padded, t.end()) < f.size && !reachesEnd {
			if err = f.truncate(f.size); err == nil {
				f.written = f.size
			}
		}
		return p, err
	}
	indexInMemory := end == t.base+t.length()
	if n := end - t.base + int64(len(index)) + trailerSize; t.stored == 0 && n <= smallLog {
		padded := max(f.padded, (max(f.size, f.written)+n+padUnit-1)/padUnit*padUnit)
		t.base, p.smallLog = padded-n, extent{off: padded - n, end: padded}
	}
	// The trailer goes last, in one write with the body if that is still in memory.
	index = appendTrailer(index, indexSum, t.base, t.length(), f.size)
	last := t.recent
	if indexInMemory {
		last, index = append(last, index...), nil
	}
	if err = f.medium.write(writeSite, last, t.base+t.stored); err == nil && index != nil {
		err = f.medium.write(writeSite, index, end)
	}
	return p, err
}

func inOneSector(changes []extent) bool {
	return len(changes) == 0 || changes[0].off/sector == (changes[len(changes)-1].end-1)/sector
}

// finish applies the changes, and removes the log.
func (f *File) finish(p plan, synced bool) error {
	f.applying = true
	apply := f.apply
	if f.swmr != nil && !inOneSector(p.changes) {
		apply = f.applyInOrder
	}
	if err := apply(p.changes); err != nil {
		return err
	}
	if synced {
		if err := f.medium.sync(); err != nil { // the changes
			return err
		}
	}
	if err := f.clearTail(p); err != nil {
		return err
	}
	f.applying, f.changed = false, false
	f.held.reset()
	f.swmr.reset()
	f.settle(f.size)
	return nil
}

// clearTail leaves nothing but zeros past the end of a commit that has been applied.
func (f *File) clearTail(p plan) error {
	switch log := p.smallLog; {
	case f.held.stored > 0, f.written > f.size, !inOneSector(p.changes) && log.end == 0:
		return f.truncate(f.size)
	case log.end > 0:
		f.padded = log.end
		return f.medium.write(writeSite, zeros[:log.end-log.off], log.off)
	}
	return nil
}

// runs groups extents that are so close that one system call should serve them.
func runs(extents []extent) iter.Seq[[]extent] {
	const near = 8 << 10
	return func(yield func([]extent) bool) {
		for len(extents) > 0 {
			n := 1
			for n < len(extents) && extents[n].off-extents[n-1].end < near && extents[n].off/zone == extents[0].off/zone {
				n++
			}
			if !yield(extents[:n]) {
				return
			}
			extents = extents[n:]
		}
	}
}

// apply writes the changes. The bytes between those of one run are written as they are.
func (f *File) apply(changes []extent) error {
	buf := getBuffer()
	defer buffers.Put(buf)
	for run := range runs(changes) {
		off, read := run[0].off, f.held.overlay
		if len(run) > 1 {
			read = f.readCurrent
		}
		p := buf.a[:run[len(run)-1].end-off]
		if err := errors.Join(readSite.Point(), read(p, off)); err != nil {
			return err
		}
		if err := f.medium.write(writeSite, p, off); err != nil {
			return err
		}
	}
	return nil
}

// settle notes that the medium is exactly one commit, of the given length.
func (f *File) settle(length int64) {
	f.size, f.committed, f.written, f.length = length, length, length, length
}

// A buffer has room for an extent's old bytes and its new ones.
type buffer struct {
	a, b  [zone]byte
	index [16 << 10]byte
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer { return buffers.Get().(*buffer) }
