package format

import "bytes"

// A localHeap holds the names of an old-style group, or of external files. It is
// read a page at a time, since a group may have millions.
type localHeap struct {
	place
	data, size uint64
}

func (f *File) localHeap(address uint64) (localHeap, error) {
	c := f.view(place{"local heap", address}, uint64(8+2*f.lengthSize+f.addressSize))
	c.signature("HEAP")
	c.version(0, 0)
	c.take(3)
	h := localHeap{place: c.place, size: c.length()}
	_, h.data = c.length(), c.address() // after the list of free blocks
	c.require(f.holds(h.data, h.size), "its data lies beyond the end of the file")
	return h, c.err
}

// heapText returns the text at an offset in h. It may be part of a page.
func (f *File) heapText(h *localHeap, offset uint64) ([]byte, error) {
	if offset >= h.size {
		return nil, h.damaged("a name lies outside it")
	}
	at, room := place{"data of a local heap", h.data + offset}, h.size-offset
	if page, err := f.page(at); err != nil {
		return nil, err
	} else if end := bytes.IndexByte(page, 0); uint64(end) < room {
		return page[:end], nil
	}
	for n := uint64(64); ; n *= 4 {
		c := f.view(at, min(n, room))
		if end := bytes.IndexByte(c.rest, 0); end >= 0 {
			return c.rest[:end], nil
		}
		if !c.require(n < room, "a name has no end") {
			return nil, c.err
		}
	}
}
