package disk

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/handle/fault"
)

// A File is the bytes of an HDF5 file as this process sees them: the last
// commit, and what has been written since. All who open a file while the
// process is writing it get the same File. It is safe for concurrent use.
type File struct {
	medium        medium
	fd            *descriptor // the medium, unless that is memory
	serial        uint64
	writable      bool
	hadSWMRFormat bool
	inPlace       bool // nothing is held back on purpose

	// Calls is for the layer above. A call that changes the file in several
	// steps holds it for reading, so that no commit falls between them.
	Calls sync.RWMutex

	mu     sync.RWMutex
	refs   int
	opens  int  // how many of them are libhdf5's
	joined bool // it has been opened more than once
	closed atomic.Bool
	inSWMR atomic.Bool

	size      int64 // as the writer sees it
	committed int64 // changes below this are held
	written   int64 // past this the medium has only zeros, and the tape
	length    int64 // of the medium at the last commit, without padding
	padded    int64 // where the padding ends, if there is any: see smallLog
	held      held
	changed   bool   // it has been written to since the last commit
	commits   uint64 // how many there have been
	unsynced  bool   // it is new, and has never been synced
	noSync    bool   // the last commit did not have to survive a power cut
	applying  bool   // a log may be half applied, so it must stay

	failure error // why there can be no more commits
	blind   bool  // writes have been dropped, so reads would be wrong

	room  room
	log   *followedLog // nil unless the file is only read, and through a log
	swmr  *swmr        // nil unless other processes may be reading
	draft *draft       // nil unless Create made the file
}

var serials atomic.Uint64

func newFile(m medium, size int64) *File {
	f := &File{medium: m, serial: serials.Add(1), refs: 1, size: size, committed: size, written: size, length: size}
	f.fd, _ = m.(*descriptor)
	f.held.medium = m
	return f
}

// Serial returns a number that no other File has.
func (f *File) Serial() uint64 { return f.serial }

// Writable reports whether this process has the file open for writing. The
// bytes here then lack whatever libhdf5 still has in its caches.
func (f *File) Writable() bool { return f.writable }

// Size returns the length of the file. For one that is not writable, that is
// its length when it was opened.
func (f *File) Size() int64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.size
}

// CurrentSize is Size for a file that another process may be adding to.
func (f *File) CurrentSize() (int64, error) {
	if remains, err := f.log.remainsIn(f.medium); f.writable || remains || err != nil {
		return f.Size(), err
	}
	info, err := f.fd.Stat()
	if err != nil {
		return 0, withoutPath(err)
	}
	return info.Size(), nil
}

// ReadAt implements [io.ReaderAt]. It takes no lock unless the file is writable.
func (f *File) ReadAt(p []byte, off int64) (int, error) {
	if err := readSite.Point(); err != nil {
		return 0, err
	}
	return f.Fetch(p, off)
}

// Fetch is ReadAt for libhdf5, and is no fault point. The native call that it
// serves is one already, and a fault here would only test libhdf5's own error
// paths, some of which crash.
func (f *File) Fetch(p []byte, off int64) (int, error) {
	if f.writable {
		f.mu.RLock()
		defer f.mu.RUnlock()
		return f.fetchCurrent(p, off)
	}
	if f.log != nil && !f.log.gone.Load() {
		n, err := f.fetchCurrent(p, off)
		if remains, checkErr := f.log.remainsIn(f.medium); checkErr != nil {
			return 0, checkErr
		} else if remains {
			return n, err
		}
	}
	return f.medium.ReadAt(p, off)
}

func (f *File) fetchCurrent(p []byte, off int64) (int, error) {
	if f.blind {
		return 0, f.failure
	}
	n := min(int64(len(p)), max(f.size-off, 0))
	if err := f.readCurrent(p[:n], off); err != nil {
		return 0, err
	}
	if int(n) < len(p) {
		return int(n), io.EOF
	}
	return len(p), nil
}

// readCurrent reads the medium, and what is held over it.
func (f *File) readCurrent(p []byte, off int64) error {
	if err := f.readMedium(p, off); err != nil {
		return err
	}
	return f.held.overlay(p, off)
}

func (f *File) readMedium(p []byte, off int64) error {
	n := min(int64(len(p)), max(f.written-off, 0))
	clear(p[n:])
	return readFull(f.medium, p[:n], off)
}

// Write changes the file. It cannot fail: bytes that the disk refuses are held
// until the commit, and if even that is impossible, [File.Err] says so.
func (f *File) Write(p []byte, off int64) { f.write(p, off, elements) }

// WriteMetadata is Write for bytes that are not the elements of a dataset.
func (f *File) WriteMetadata(p []byte, off int64) {
	f.SawMetadata(len(p))
	r := rankOf(p)
	if r == super {
		p = completeMark(p)
	}
	f.write(p, off, r)
}

func (f *File) write(p []byte, off int64, r rank) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.blind = f.blind || f.applying; f.blind {
		return
	}
	f.changed, f.size = true, max(f.size, off+int64(len(p)))
	var below int64
	if !f.inPlace {
		below = min(max(f.committed-off, 0), int64(len(p)))
	}
	err := f.hold(p[:below], off)
	f.swmr.note(r, off, below)
	if p, off = p[below:], off+below; err == nil && !f.writeThrough(p, off) {
		err = f.hold(p, off)
		f.swmr.note(r, off, int64(len(p)))
	}
	if err != nil {
		f.failure, f.blind = cmp.Or(f.failure, err), true
	}
}

func (f *File) hold(p []byte, off int64) error {
	if err := f.tidy(); err != nil {
		return err
	}
	return f.held.put(p, off, f.end())
}

// end returns an offset beyond everything in the file but the tape.
func (f *File) end() int64 { return max(f.size, f.written, f.padded) }

func (f *File) truncate(size int64) error {
	err := f.medium.truncate(size)
	if err == nil {
		f.padded = 0
	}
	return err
}

// tidy cuts stray bytes off the end of the file. Otherwise they could show where
// new data has a hole, or lie beyond a log, whose trailer must come last.
func (f *File) tidy() error {
	if f.fd == nil || !f.fd.untidy {
		return nil
	}
	err := f.truncate(max(f.written, f.held.end()))
	f.fd.untidy = err != nil
	return err
}

// writeThrough writes to the medium, and reports whether it could.
func (f *File) writeThrough(p []byte, off int64) bool {
	end := off + int64(len(p))
	switch {
	case len(p) == 0:
		return true
	case f.held.overlaps(off, int64(len(p))), f.tidy() != nil, f.makeWay(earlyWriteSite, end) != nil:
		return false
	case off >= f.written && isHole(p):
		return true
	case f.medium.write(earlyWriteSite, p, off) != nil:
		if f.held.stored > 0 { // part may have been written, and tidy cannot cut below the tape
			f.written = max(f.written, end)
		}
		return false
	}
	f.written = max(f.written, end)
	return true
}

// makeWay moves the tape, if the file is about to grow into it.
func (f *File) makeWay(site fault.Site, end int64) error {
	base, oldEnd := f.held.base, f.held.end()
	err := f.held.moveAbove(site, end)
	if f.held.base != base {
		if f.written = max(f.written, oldEnd); err != nil { // its old bytes would show as data
			f.failure, f.blind = cmp.Or(f.failure, err), true
		}
	}
	return err
}

var zeros [smallLog]byte

// isHole reports whether p is a long run of zeros, as libhdf5 writes to fill a new dataset.
func isHole(p []byte) bool {
	if len(p) < 16<<10 {
		return false
	}
	for _, part := range split(p, 0, int64(len(zeros))) {
		if !bytes.Equal(part, zeros[:len(part)]) {
			return false
		}
	}
	return true
}

// Resize sets the length that the file has at the next commit.
func (f *File) Resize(size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed, f.size = f.changed || size != f.size, size
}

// Abandon refuses all further commits, for the given reason: what has been
// written since the last one cannot be trusted.
func (f *File) Abandon(reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writable {
		f.failure = cmp.Or(f.failure, reason)
	}
}

// Err returns why the file can take no more commits, or nil if it can.
func (f *File) Err() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.failure
}

// Joined reports whether the file has been opened more than once.
func (f *File) Joined() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.joined
}

// Retain adds a reference, which Release drops. Opening a file gives one.
func (f *File) Retain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refs++
}

// Attach notes that one of the references now belongs to libhdf5.
func (f *File) Attach() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opens++
}

// Detach is Release for a reference that belongs to libhdf5.
func (f *File) Detach() error {
	f.mu.Lock()
	f.opens--
	f.mu.Unlock()
	return f.Release()
}

// Attached reports whether libhdf5 has the file open.
func (f *File) Attached() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.opens > 0
}

// Refs returns the number of references.
func (f *File) Refs() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.refs
}

// Release drops a reference. The last one commits what has been written, as
// durably as the commit before it, and closes the file.
func (f *File) Release() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refs--; f.refs > 0 {
		return nil
	}
	var err error
	if f.changed && f.failure == nil && f.fd != nil {
		err = f.commit(!f.noSync && !f.unsynced)
	}
	return errors.Join(err, f.close(errClosed))
}

// Drop is Release with no commit.
func (f *File) Drop() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refs--; f.refs > 0 {
		return nil
	}
	return f.close(errClosed)
}

var errClosed = errors.New("the file has been closed")

// Revoke closes the file at its last commit now, whoever still has a reference.
// They get reason from every read and commit.
func (f *File) Revoke(reason error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.close(reason)
}

// Revoked returns why the file cannot even be read any more, or nil if it can.
func (f *File) Revoked() error {
	if !f.closed.Load() {
		return nil
	}
	return f.Err()
}

func (f *File) close(reason error) error {
	if f.closed.Swap(true) {
		return nil
	}
	f.blind, f.failure = true, cmp.Or(f.failure, reason)
	if f.fd == nil {
		f.medium, f.held = nil, held{}
		return nil
	}
	var err error
	if f.writable {
		defer writers.remove(f)
		err = f.leave()
		f.held = held{}
	}
	return errors.Join(err, f.draft.close(), f.fd.close())
}

// leave makes the medium just its last commit, unless a log is still needed, or
// the bytes there are now another program's.
func (f *File) leave() error {
	hasTail := f.changed || f.padded > f.length
	if f.applying || errors.Is(f.failure, errRewritten) || !hasTail && !f.InSWMR() {
		return nil
	}
	err := f.fd.checkOurs()
	if err != nil {
		return err
	}
	length := f.length
	if f.inPlace { // what was written in place cannot be undone, and may lead past the last commit
		length = max(f.size, length)
	}
	if hasTail {
		err = f.truncate(length)
	}
	if f.InSWMR() {
		err = errors.Join(err, f.unmark())
	}
	return err
}
