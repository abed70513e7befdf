package format

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/safehandle/safehandle/handle/fault"
)

// A page is what is read to get at a small structure: its neighbours are usually
// wanted next, and an object store charges by the request. Each page overlaps the
// next, so that a small structure lies wholly in the page where it starts.
const pageSize, pageOverlap = 16 << 10, 4 << 10

var readSite = fault.Declare("ReadAt", fault.Call)

// holds reports whether n bytes at an address lie within the file.
func (f *File) holds(address, n uint64) bool {
	end := sum(address, n)
	return end <= f.size.Load() || f.live && f.measure() == nil && end <= f.size.Load()
}

// readAt fills p with one read, for the sake of the structure at.
func (f *File) readAt(p []byte, address uint64, at place) error {
	n, err := 0, readSite.Point()
	if err == nil {
		n, err = f.source.ReadAt(p, int64(min(sum(f.base, address), math.MaxInt64)))
	}
	switch {
	case n == len(p):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("%w: %w", at.damaged("the file has been truncated"), io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("reading the %v: %w", at, readError{err})
}

// page returns the file's bytes from at to the end of their page. It returns
// none if they may change, if at is past the end of the file, or if f reads no pages.
func (f *File) page(at place) ([]byte, error) {
	size := f.size.Load()
	if f.live || at.offset >= size {
		return nil, nil
	}
	k := key{at.offset &^ (pageSize - 1), 0, f.generation, cachedPage}
	e := f.cache.get(k)
	if e == nil && f.unpaged {
		return nil, nil
	} else if e == nil {
		e = &entry{key: k, data: make([]byte, min(pageSize+pageOverlap, size-k.address))}
		if err := f.readAt(e.data, k.address, at); err != nil {
			return nil, err
		}
		f.cache.put(e)
	}
	return e.data[min(at.offset-k.address, uint64(len(e.data))):], nil
}

// inPage reports whether n bytes at an address lie in one page.
func inPage(address, n uint64) bool { return n <= pageSize+pageOverlap-address%pageSize }

// fill copies the file's bytes to p: from a page, if they lie in one.
func (f *File) fill(p []byte, at place) error {
	if inPage(at.offset, uint64(len(p))) {
		if page, err := f.page(at); err != nil || copy(p, page) == len(p) {
			return err
		}
	}
	return f.readAt(p, at.offset, at)
}

// rawData reads elements and chunks, past the cache.
type rawData struct{ file *File }

func (d rawData) ReadAt(p []byte, offset int64) (int, error) {
	return allOrNothing(p, d.file.readAt(p, uint64(offset), place{"data", uint64(offset)}))
}

// nearData reads bytes that are likely to share their page with other things.
type nearData struct{ file *File }

func (d nearData) ReadAt(p []byte, offset int64) (int, error) {
	return allOrNothing(p, d.file.fill(p, place{"data", uint64(offset)}))
}

func allOrNothing(p []byte, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// data returns the reader for a contiguous dataset of size bytes.
func (f *File) data(size uint64) io.ReaderAt {
	if size <= pageOverlap {
		return nearData{f}
	}
	return rawData{f}
}

// check refuses n bytes that the file does not hold, or that exceed the limit.
func (f *File) check(at place, n uint64) error {
	if !f.holds(at.offset, n) {
		return at.damaged("it lies beyond the end of the file")
	}
	return f.allow(at, n)
}

// copyOf returns n bytes of the file, for the caller to keep.
func (f *File) copyOf(at place, n uint64) ([]byte, error) {
	if err := f.check(at, n); err != nil {
		return nil, err
	}
	b := make([]byte, n)
	return b, f.fill(b, at)
}

// view returns a cursor over n bytes of the file. They may be part of a page,
// so nothing in the cache may keep them.
func (f *File) view(at place, n uint64) cursor {
	c := cursor{place: at, widths: f.widths}
	if inPage(at.offset, n) {
		if c.rest, c.err = f.page(at); c.err != nil || n <= uint64(len(c.rest)) {
			c.rest = c.rest[:min(n, uint64(len(c.rest)))]
			return c
		}
	}
	b, err := f.copyOf(at, n)
	c.rest = b
	c.fail(err)
	return c
}

// peek is view for the start of a structure whose size is not known yet. It
// gives fewer than n bytes at the end of the file.
func (f *File) peek(at place, n uint64) cursor {
	if !f.holds(at.offset, n) && f.holds(at.offset, 1) {
		n = min(n, f.size.Load()-at.offset)
	}
	return f.view(at, n)
}

// verified returns a copy of the n bytes that start with a signature and end
// with their checksum, less that checksum.
func (f *File) verified(at place, signature string, n uint64) ([]byte, error) {
	// A writer may be halfway through the structure. It has about 25 ms to finish.
	const firstWait, lastWait = 100 * time.Microsecond, 20 * time.Millisecond
	for wait := firstWait; ; wait *= 2 {
		b, err := f.copyOf(at, n)
		switch {
		case err != nil:
			return nil, err
		case len(b) < len(signature)+checksumSize || string(b[:len(signature)]) != signature:
			return nil, at.damaged("it has the wrong signature")
		case f.sealed(b):
			return b[:len(b)-checksumSize], nil
		case !f.live || wait > lastWait:
			return nil, at.damaged("its checksum is wrong")
		}
		time.Sleep(wait)
	}
}

// block returns a cursor over a verified structure that has n bytes before its
// checksum, placed after the signature. The structure stays in the cache.
func (f *File) block(at place, signature string, n uint64) (c cursor) {
	c.place, c.widths = at, f.widths
	k := key{at.offset, n, f.generation, cachedBlock}
	if e := f.cache.get(k); e != nil {
		c.rest = e.data
	} else if c.rest, c.err = f.verified(at, signature, sum(n, checksumSize)); c.err == nil {
		f.cache.put(&entry{key: k, data: c.rest})
	}
	c.signature(signature)
	return c
}

// A budget ends a traversal that a damaged file would keep going. The parts of a
// sound structure do not overlap, so together they are no larger than the file,
// however they point at each other.
type budget struct {
	file       *File
	read, kept uint64
}

// visit charges for n bytes of the file.
func (b *budget) visit(at place, n uint64) error {
	if b.read = sum(b.read, n); !b.file.holds(0, b.read) {
		return at.damaged("it leads to more bytes than the file has")
	}
	return nil
}

// keep charges for n bytes of memory.
func (b *budget) keep(at place, n int) error {
	b.kept = sum(b.kept, uint64(n))
	return b.file.allow(at, b.kept)
}
