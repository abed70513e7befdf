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
	if owesSync := synced && (f.unsynced || f.noSync); !f.changed && !owesSync {
		return nil
	}
	changes, err := f.prepare()
	if err != nil {
		err = fmt.Errorf("committing: %w", err)
		f.fd.untidy = true // there may be part of a log; memory does not fail
		return errors.Join(err, f.tidy())
	}
	// After a failed sync the system may have dropped the bytes, so a retry would lie.
	if synced && len(changes) > 0 {
		err = f.medium.sync() // the log
	}
	if err == nil {
		err = f.finish(changes, synced && (len(changes) > 0 || f.unsynced || f.noSync || f.inPlace || f.size > f.length))
	}
	if err != nil {
		f.failure = fmt.Errorf("committing: %w", err)
	}
	return f.failure
}

// prepare puts all that a commit needs on the medium, but changes no committed
// byte. It returns the held extents that differ from what the medium has.
func (f *File) prepare() (changes []extent, err error) {
	if err := f.tidy(); err != nil {
		return nil, err
	}
	if err := f.makeWay(writeSite, f.size); err != nil {
		return nil, err
	}
	t := &f.held.tape
	if t.stored == 0 {
		t.base = max(f.size, f.written)
	}
	buf := getBuffer()
	defer buffers.Put(buf)
	index, indexSum, end := buf.index[:0], uint32(0), t.base+t.length()
	for run := range runs(f.swmr.separate(f.held.below(f.size))) {
		start := run[0].off
		if err := errors.Join(readSite.Point(), f.readMedium(buf.a[:run[len(run)-1].end-start], start)); err != nil {
			return nil, err
		}
		for _, e := range run {
			before, after := buf.a[e.off-start:e.end-start], buf.b[:e.end-e.off]
			if err := t.read(after, e.pos); err != nil {
				return nil, err
			}
			if !bytes.Equal(before, after) {
				changes, index = append(changes, e), appendEntry(index, e, before, after)
			}
		}
		if len(index) >= zone {
			if err := f.medium.write(writeSite, index, end); err != nil {
				return nil, err
			}
			index, indexSum, end = index[:0], crc32.Update(indexSum, castagnoli, index), end+int64(len(index))
		}
	}
	if inOneSector(changes) { // which the disk writes whole, so it needs no log
		reachesEnd := len(changes) > 0 && changes[len(changes)-1].end == f.size
		if max(f.written, t.end()) < f.size && !reachesEnd {
			err = f.medium.truncate(f.size)
			if err == nil {
				f.written = f.size
			}
		}
		return changes, err
	}
	// The trailer goes last, in one write with the body if that is still in memory.
	index = appendTrailer(index, indexSum, t.base, t.length(), f.size)
	last := t.recent
	if end == t.base+t.length() {
		last, index = append(last, index...), nil
	}
	if err = f.medium.write(writeSite, last, t.base+t.stored); err == nil && index != nil {
		err = f.medium.write(writeSite, index, end)
	}
	return changes, err
}

func inOneSector(changes []extent) bool {
	return len(changes) == 0 || changes[0].off/sector == (changes[len(changes)-1].end-1)/sector
}

// finish applies the changes, and cuts the log off.
func (f *File) finish(changes []extent, synced bool) error {
	mustCut := !inOneSector(changes) || f.held.stored > 0 || f.written > f.size
	f.applying = true
	apply := f.apply
	if f.swmr != nil && !inOneSector(changes) {
		apply = f.applyInOrder
	}
	if err := apply(changes); err != nil {
		return err
	}
	if synced {
		if err := f.medium.sync(); err != nil { // the changes
			return err
		}
	}
	if mustCut {
		if err := f.medium.truncate(f.size); err != nil {
			return err
		}
	}
	f.applying, f.changed = false, false
	f.held.reset()
	f.swmr.reset()
	f.settle(f.size)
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
