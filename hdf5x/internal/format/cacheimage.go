package format

import (
	"cmp"
	"io"
	"slices"
	"sort"
)

// A cacheImage is the file, with the structures that its writer saved in one block
// when it closed. Their own places in the file may never have been written.
type cacheImage struct {
	file    io.ReaderAt
	entries []imageEntry // in order, with no overlap
}

type imageEntry struct {
	offset int64
	data   []byte
}

func (e imageEntry) end() int64 { return e.offset + int64(len(e.data)) }

// readCacheImage follows the superblock's message, and makes later reads see the image.
func (f *File) readCacheImage(m cursor) error {
	m.version(0, 0)
	c, size := cursor{place: place{"cache image", m.address()}, widths: f.widths}, m.length()
	if m.err != nil {
		return m.err
	}
	const signature, entryBytes = "MDCI", 4 * 32 // with the slices that it outgrows
	c.rest, c.err = f.verified(c.place, signature, size)
	c.signature(signature)
	c.version(0, 0)
	c.take(1 + f.lengthSize) // flags, and its size again
	image, spent := &cacheImage{file: f.source}, budget{file: f, kept: size}
	for n := c.u32(); n > 0 && c.err == nil; n-- {
		c.take(8) // its place in the writer's cache, as are the fields that are skipped below
		parents, _, address, length := c.u16(), c.u32(), c.address(), c.int(f.lengthSize)
		c.take(parents * f.addressSize)
		image.entries = append(image.entries, imageEntry{int64(f.base + address), c.take(length)})
		c.require(f.holds(address, uint64(length)), "a structure lies beyond the end of the file")
		c.fail(spent.keep(c.place, entryBytes))
	}
	slices.SortFunc(image.entries, func(a, b imageEntry) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(image.entries); i++ {
		c.require(image.entries[i-1].end() <= image.entries[i].offset, "its structures overlap")
	}
	f.source, f.generation = image, f.generations.Add(1)
	return c.err
}

func (x *cacheImage) ReadAt(p []byte, offset int64) (int, error) {
	n, err := x.file.ReadAt(p, offset)
	first := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].end() > offset })
	for _, e := range x.entries[first:] {
		if e.offset-offset >= int64(len(p)) {
			break
		}
		copy(p[max(e.offset-offset, 0):], e.data[max(offset-e.offset, 0):])
	}
	return n, err
}
