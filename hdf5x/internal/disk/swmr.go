package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/format"
)

// In SWMR mode (single writer, many readers), other processes read the file while
// a commit is applied. So it is applied in an order in which nothing points to
// bytes that are not there yet. A mark in the superblock tells readers of the mode.

// A rank is a write's place in that order.
type rank int

const (
	elements rank = iota
	index         // and other metadata
	header        // of an object, which has a dataset's shape
	super         // the superblock, whose mark goes when the file is closed
	ranks
)

func rankOf(metadata []byte) rank {
	switch {
	case bytes.HasPrefix(metadata, []byte("OHDR")), bytes.HasPrefix(metadata, []byte("OCHK")):
		return header
	case bytes.HasPrefix(metadata, []byte(signature)):
		return super
	}
	return index
}

// swmr remembers the writes that are held. Within a rank they keep libhdf5's
// order, in which a node of an index comes after those that it leads to.
type swmr struct {
	writes [ranks]map[extent]int // the turn of the last write of each
	turn   int
}

func (s *swmr) note(r rank, off, n int64) {
	if s == nil || n == 0 {
		return
	}
	if s.writes[r] == nil {
		s.writes[r] = make(map[extent]int)
	}
	s.turn++
	s.writes[r][extent{off: off, end: off + n}] = s.turn
}

// guessOrder orders the changes of a log, which records no ranks. Headers show by
// their signature, and go last. For the rest, the tape has libhdf5's own order.
func guessOrder(t *tape, changes []extent) (*swmr, error) {
	s := new(swmr)
	for _, e := range slices.SortedFunc(slices.Values(changes), func(a, b extent) int { return cmp.Compare(a.pos, b.pos) }) {
		start := make([]byte, min(e.end-e.off, int64(len(signature))))
		if err := t.read(start, e.pos); err != nil {
			return nil, err
		}
		s.note(rankOf(start), e.off, e.end-e.off)
	}
	return s, nil
}

func (s *swmr) reset() {
	if s != nil {
		*s = swmr{}
	}
}

// separate cuts extents wherever a write began or ended. Recovery expects each
// entry of a log to be applied a whole sector at a time.
func (s *swmr) separate(extents []extent) (parts []extent) {
	if s == nil {
		return extents
	}
	var edges []int64
	for _, writes := range s.writes {
		for w := range writes {
			edges = append(edges, w.off, w.end)
		}
	}
	slices.Sort(edges)
	for _, e := range extents {
		for ; len(edges) > 0 && edges[0] < e.end; edges = edges[1:] {
			if at := edges[0]; at > e.off {
				parts = append(parts, extent{e.off, at, e.pos})
				e = extent{at, e.end, e.pos + at - e.off}
			}
		}
		parts = append(parts, e)
	}
	return parts
}

// completeMark returns a superblock with both flags that SWMR readers require.
// libhdf5 sets the other one only for a driver that lets it lock the file.
func completeMark(b []byte) []byte {
	if len(b) <= flagsAt || b[versionAt] < 3 || b[flagsAt]&swmrWriting == 0 {
		return b
	}
	b = slices.Clone(b)
	b[flagsAt] |= writing
	format.SealSuperblock(b)
	return b
}

func (f *File) applyInOrder([]extent) error {
	for _, writes := range f.swmr.writes {
		for _, e := range slices.SortedFunc(maps.Keys(writes), func(a, b extent) int { return writes[a] - writes[b] }) {
			for off, end := e.off, min(e.end, f.size); off < end; off += zone {
				if err := f.apply([]extent{{off: off, end: min(end, off+zone)}}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

var (
	errMarkedSWMR = fmt.Errorf("%w", errMarked)
	errOldFormat  = errors.New("SWMR needs the format of HDF5 1.10: create the file with ForSWMR, or copy it into one that was")
)

// BeginSWMR notes that libhdf5 is about to enter SWMR mode, unless the file cannot.
func (f *File) BeginSWMR() error {
	if f.fd == nil {
		return errors.New("no other process can read a file in memory")
	}
	s, err := readSuperblock(f, f.Size())
	if err == nil && s.version < 3 {
		return errOldFormat
	}
	f.inSWMR.Store(err == nil)
	return err
}

// HadSWMRFormat reports whether OpenWritable found the format that SWMR needs.
func (f *File) HadSWMRFormat() bool { return f.hadSWMRFormat }

// InSWMR reports whether BeginSWMR has succeeded.
func (f *File) InSWMR() bool { return f.inSWMR.Load() }

// HasReaders reports whether AdmitReaders has been called.
func (f *File) HasReaders() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.swmr != nil
}

// AdmitReaders follows the commit that has marked the file. Other writers stay locked out.
func (f *File) AdmitReaders() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.swmr, f.fd.announced = new(swmr), true
	for _, e := range f.held.below(f.size) { // another goroutine may have written since
		f.swmr.note(index, e.off, e.end-e.off)
	}
	if err := announce(f.fd.File, swmrWriter, true); err != nil {
		return err
	}
	return lock(f.fd.File, false)
}

// Unlock lets writers at a file that is open for reading.
func (f *File) Unlock() { unlock(f.fd.File) }

// hasNoWriter reports whether the system knows that no one has the file open for writing.
func hasNoWriter(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	open, known := isOpenForWriting(file)
	return known && !open
}

// unmark clears the mark of a SWMR writer that has not closed the file. Other
// programs record the file's length only at close, so it records the whole length.
func (f *File) unmark() error {
	s, err := readSuperblock(faulty{f.medium}, f.length)
	if err != nil || !s.marked {
		return err
	}
	b := make([]byte, min(addressesAt+4*32+4, f.length-s.at))
	if err := readFull(faulty{f.medium}, b, s.at); err != nil {
		return err
	}
	width := int(b[widthAt])
	if addressesAt+4*width+4 > len(b) || !bytes.HasPrefix(b, format.SealSuperblock(slices.Clone(b))) {
		return errors.New("the superblock is damaged")
	}
	var base [8]byte
	copy(base[:], b[addressesAt:][:width])
	copy(b[addressesAt+2*width:][:width], le.AppendUint64(nil, le.Uint64(base[:])+uint64(f.length-s.at)))
	b[flagsAt] = 0
	// If a power cut brought back a log that was cut off, this write could pass for the start of it.
	if err := f.medium.sync(); err != nil {
		return err
	}
	return f.medium.write(writeSite, format.SealSuperblock(b), s.at)
}
