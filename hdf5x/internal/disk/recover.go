package disk

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/safehandle/safehandle/handle/fault"
)

var errEditedHalfway = errors.New("the file is damaged: a commit was cut short, and something else has changed it since")

// load measures a file that has just been locked. If a commit was cut short, its
// changes are held again. It returns any whole log, even one that must not be applied.
func (f *File) load() (*foundLog, error) {
	length, err := f.fd.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, withoutPath(err)
	}
	if f.settle(length); !f.writable && isAnnounced(f.fd.File, swmrWriter) { // its commits come and go, and are safe to watch
		return nil, nil
	}
	return f.followLog()
}

// followLog is load for a file that has been measured.
func (f *File) followLog() (*foundLog, error) {
	log, err := findLog(faulty{f.medium}, f.length)
	switch {
	case err != nil || log == nil:
		return nil, err
	case log.applied && log.pending && log.edited:
		return nil, errEditedHalfway
	case !log.applied || log.edited:
		return log, nil
	}
	f.size, f.held.base, f.held.stored = log.size, log.base, log.body
	f.held.zones, f.held.extents = make(map[int64][]extent), int64(len(log.changes))
	for _, e := range log.changes {
		f.held.zones[e.off/zone] = append(f.held.zones[e.off/zone], e)
	}
	if !f.writable {
		f.log = &followedLog{trailer: log.trailer, at: f.length - trailerSize}
	}
	return log, nil
}

// ThroughLog returns the file in r as if its unfinished commit had been finished.
// If it has none, the result is nil. The File only reads, and needs no Release.
func ThroughLog(r io.ReaderAt, length int64) (*File, error) {
	f := newFile(borrowed{r}, length)
	if _, err := f.followLog(); errors.Is(err, errTruncated) { // a SWMR writer has just cut the end off
		return nil, nil
	} else if err != nil || f.log == nil {
		return nil, err
	}
	return f, nil
}

// borrowed is a medium that can only be read.
type borrowed struct{ io.ReaderAt }

func (borrowed) write(fault.Site, []byte, int64) error { return errors.ErrUnsupported }
func (borrowed) truncate(int64) error                  { return errors.ErrUnsupported }
func (borrowed) sync() error                           { return errors.ErrUnsupported }

// A followedLog is one that a reader reads through. A reader of a SWMR file keeps
// no writer out, so a new writer may apply the log and use its space for data.
// The writer cuts the trailer off in between. So what was read from the log is
// good if the trailer is still there afterwards, and once the trailer is gone,
// the file needs no log.
type followedLog struct {
	trailer [trailerSize]byte
	at      int64
	gone    atomic.Bool
}

func (log *followedLog) remainsIn(r io.ReaderAt) (bool, error) {
	if log == nil || log.gone.Load() {
		return false, nil
	}
	var now [trailerSize]byte
	if _, err := r.ReadAt(now[:], log.at); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if now != log.trailer {
		log.gone.Store(true)
	}
	return now == log.trailer, nil
}

// recover readies a file for writing. It leaves no log behind, since later
// changes could make an ignored one look half applied.
// noWriter says that the system has just found no one else writing the file.
func (f *File) recover(noWriter bool) error {
	log, err := f.load()
	if err != nil {
		return err
	}
	if f.held.extents > 0 {
		err = f.redo(log.changes)
	} else if log != nil {
		err = f.truncate(log.base)
		f.settle(log.base)
	}
	if err != nil {
		return err
	}
	s, err := readSuperblock(faulty{f.medium}, f.size)
	if err == nil {
		f.fd.witness, err = readWitness(faulty{f.medium}, s.at)
	}
	if err != nil {
		return err
	}
	switch f.hadSWMRFormat = s.version >= 3; {
	case s.swmr && noWriter: // SWMR keeps a file sound, so only the mark is left of its writer's death
		return f.unmark()
	case s.swmr:
		return errMarkedSWMR
	case s.marked:
		return errMarked
	}
	// What lies past the end belongs to no commit, and must not show in new data.
	// Some programs leave a few bytes there, which stay until there is a commit.
	const fewBytes = 16 << 10
	if tail := f.size - s.end; tail <= fewBytes {
		f.size = s.end
		return f.hold(zeros[:tail], s.end)
	}
	f.fd.untidy = true
	f.settle(s.end)
	return nil
}

// redo finishes the commit of a log that was found.
func (f *File) redo(changes []extent) error {
	s, err := readSuperblock(faulty{f.medium}, f.length)
	if err == nil && s.swmr { // the dead writer's readers may still be watching
		defer func() { f.swmr = nil }()
		f.swmr, err = guessOrder(&f.held.tape, changes)
	}
	if err != nil {
		return err
	}
	return f.finish(plan{changes: changes}, true)
}
