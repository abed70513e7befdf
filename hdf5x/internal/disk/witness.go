package disk

import (
	"errors"
	"io"
	"os"
)

var errRewritten = errors.New("another program has emptied or rewritten the file while it was open, so what was written to it is lost")

// A witness is a copy of the start of the superblock, as this process left it on
// the disk. Locks do not protect a file from everyone: cp ignores them, and
// libhdf5 empties a file that it is to replace before it asks for the lock.
type witness struct {
	at    int64
	bytes [64]byte
}

// wrote follows a write of our own.
func (w *witness) wrote(p []byte, off int64) {
	if start := max(off, w.at); start < min(off+int64(len(p)), w.at+int64(len(w.bytes))) {
		copy(w.bytes[start-w.at:], p[start-off:])
	}
}

// cut follows a truncation of our own.
func (w *witness) cut(size int64) {
	clear(w.bytes[min(max(size-w.at, 0), int64(len(w.bytes))):])
}

func readWitness(r io.ReaderAt, at int64) (w witness, err error) {
	w.at = at
	if _, err = r.ReadAt(w.bytes[:], at); errors.Is(err, io.EOF) {
		err = nil
	}
	return w, err
}

// checkOurs returns errRewritten if someone else has changed the superblock.
// A file in memory has no descriptor, and no one else.
func (d *descriptor) checkOurs() error {
	if d == nil {
		return nil
	}
	now, err := readWitness(faulty{d}, d.witness.at)
	if err == nil && now != d.witness {
		return errRewritten
	}
	return err
}

var errSupplanted = errors.New("another program has put a file in its place while it was open, so what was written to it is lost")

// CheckName returns an error if another file has this one's name, and no other name
// leads to this one. Merely to remove it is no error: scratch files are used so.
func (f *File) CheckName() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.fd == nil || !hasNoName(f.fd.File) {
		return nil
	}
	path := f.fd.Name()
	if f.draft != nil {
		path = f.draft.path
	}
	if _, err := os.Stat(path); err == nil {
		return errSupplanted
	}
	return nil
}
