package disk

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/safehandle/safehandle/handle/fault"
)

// split cuts p, which belongs at off, at each multiple of unit.
func split(p []byte, off, unit int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for len(p) > 0 {
			n := min(int64(len(p)), unit-off%unit)
			if !yield(off, p[:n]) {
				return
			}
			p, off = p[n:], off+n
		}
	}
}

// An extent is a run of held bytes. It lies within one zone of the file.
type extent struct {
	off, end int64 // in the file
	pos      int64 // in the tape
}

// zone keeps each list of extents short, and each extent small enough to buffer.
const zone = 256 << 10

// held is the changes that wait for a commit. Their bytes are on a tape, in the
// order of their first writing, which becomes the body of the log.
type held struct {
	tape
	zones   map[int64][]extent // each in order, with no overlap
	extents int64
}

// from returns the place of the first extent that ends after off.
func from(extents []extent, off int64) int {
	return sort.Search(len(extents), func(i int) bool { return extents[i].end > off })
}

// put holds p for the place off. The file's own bytes reach up to floor.
func (h *held) put(p []byte, off, floor int64) error {
	if h.zones == nil {
		h.zones = make(map[int64][]extent)
	}
	for off, p := range split(p, off, zone) {
		extents := h.zones[off/zone]
		for i, end := from(extents, off), off+int64(len(p)); off < end; i++ {
			var n int64
			var err error
			if i < len(extents) && extents[i].off <= off {
				n = min(end, extents[i].end) - off
				err = h.overwrite(p[:n], extents[i].pos+off-extents[i].off)
			} else {
				if n = end - off; i < len(extents) {
					n = min(n, extents[i].off-off)
				}
				if i > 0 && extents[i-1].end == off && extents[i-1].pos+off-extents[i-1].off == h.length() {
					i--
					extents[i].end += n
				} else {
					extents = slices.Insert(extents, i, extent{off, off + n, h.length()})
					h.zones[off/zone] = extents
					h.extents++
				}
				err = h.append(p[:n], floor)
			}
			if err != nil {
				return err
			}
			p, off = p[n:], off+n
		}
	}
	return nil
}

// overlaps reports whether any of n bytes at off is held.
func (h *held) overlaps(off, n int64) bool {
	for z := off / zone; h.extents > 0 && z*zone < off+n; z++ {
		extents := h.zones[z]
		if i := from(extents, off); i < len(extents) && extents[i].off < off+n {
			return true
		}
	}
	return false
}

// overlay puts what is held over p, which has the file's bytes from off.
func (h *held) overlay(p []byte, off int64) error {
	if h.extents == 0 {
		return nil
	}
	for off, p := range split(p, off, zone) {
		extents, end := h.zones[off/zone], off+int64(len(p))
		for _, e := range extents[from(extents, off):] {
			if e.off >= end {
				break
			}
			start := max(e.off, off)
			if err := h.read(p[start-off:min(e.end, end)-off], e.pos+start-e.off); err != nil {
				return err
			}
		}
	}
	return nil
}

// below returns the extents in the order of the file, cut off at size.
func (h *held) below(size int64) []extent {
	all := make([]extent, 0, h.extents)
	for _, z := range slices.Sorted(maps.Keys(h.zones)) {
		for _, e := range h.zones[z] {
			if e.end = min(e.end, size); e.off < e.end {
				all = append(all, e)
			}
		}
	}
	return all
}

func (h *held) reset() {
	clear(h.zones)
	h.extents, h.base, h.stored = 0, 0, 0
	if h.recent = h.recent[:0]; cap(h.recent) > 4*zone {
		h.recent = nil
	}
}

// A tape is a growing run of bytes. The recent ones are in memory, and the
// older ones are stored in the file, some way past its end.
type tape struct {
	medium
	base, stored int64
	recent       []byte
}

// Tests lower these.
var (
	memoryBound int64 = 8 << 20  // of tape.recent, while the disk takes the rest
	tapeGap     int64 = 64 << 20 // lets the file grow before the tape has to move
)

// lastResort is how much stays in memory while the disk refuses it.
const lastResort = 64 << 20

func (t *tape) length() int64 { return t.stored + int64(len(t.recent)) }

// end returns where the stored part ends in the file, or 0 if there is none.
func (t *tape) end() int64 {
	if t.stored == 0 {
		return 0
	}
	return t.base + t.stored
}

// cut divides p, which belongs at pos, into its stored part and its recent one.
func (t *tape) cut(p []byte, pos int64) (stored, recent, inMemory []byte) {
	n := min(max(t.stored-pos, 0), int64(len(p)))
	return p[:n], p[n:], t.recent[max(pos-t.stored, 0):]
}

func (t *tape) read(p []byte, pos int64) error {
	stored, recent, inMemory := t.cut(p, pos)
	copy(recent, inMemory)
	return readFull(t.medium, stored, t.base+pos)
}

func (t *tape) overwrite(p []byte, pos int64) error {
	stored, recent, inMemory := t.cut(p, pos)
	if copy(inMemory, recent); len(stored) == 0 {
		return nil
	}
	return t.write(earlyWriteSite, stored, t.base+pos)
}

func (t *tape) append(p []byte, floor int64) error {
	var err error
	large := len(p) == zone && t.stored > 0 // it can go straight to the file
	if large || int64(len(t.recent)+len(p)) > memoryBound {
		if t.stored == 0 {
			t.base = (floor + tapeGap) &^ (4<<10 - 1)
		}
		if err = t.store(earlyWriteSite); err == nil && large {
			if err = t.write(earlyWriteSite, p, t.end()); err == nil {
				t.stored += int64(len(p))
				return nil
			}
		}
	}
	if t.recent = append(t.recent, p...); len(t.recent) > lastResort {
		return fmt.Errorf("the disk has refused more than %d MiB: %w", lastResort>>20, err)
	}
	return nil
}

// store moves the recent bytes to the file.
func (t *tape) store(site fault.Site) error {
	if len(t.recent) == 0 {
		return nil
	}
	err := t.write(site, t.recent, t.base+t.stored)
	if err == nil {
		t.stored, t.recent = t.length(), t.recent[:0]
	}
	return err
}

// moveAbove moves the stored bytes, if they lie below end. It leaves a gap as large
// as they are. The file must fill that gap before the next move, so all the moves
// together copy no more than the file has grown.
func (t *tape) moveAbove(site fault.Site, end int64) error {
	if t.stored == 0 || end <= t.base {
		return nil
	}
	to := max(end, t.end()) + t.stored
	buf := make([]byte, zone)
	for pos := int64(0); pos < t.stored; pos += zone {
		part := buf[:min(zone, t.stored-pos)]
		err := readFull(t.medium, part, t.base+pos)
		if err == nil {
			err = t.write(site, part, to+pos)
		}
		if err != nil {
			return errors.Join(err, t.truncate(t.end()))
		}
	}
	// The file grows over the old place, where what is never written must read as zeros.
	old := t.base
	t.base = to
	clear(buf)
	for pos := int64(0); pos < t.stored; pos += zone {
		if err := t.write(site, buf[:min(zone, t.stored-pos)], old+pos); err != nil {
			return err
		}
	}
	return nil
}
