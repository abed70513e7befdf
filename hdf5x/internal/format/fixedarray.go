package format

// A fixed array is a header and one data block. If it has more elements than a
// page holds, the block has only a map of the pages that were written, and they follow it.

// An arrayShape is what the header of either kind of array says of its blocks.
type arrayShape struct {
	header      uint64
	elementSize uint64
	perPage     uint64
}

// hasSanePages reports whether the cache can hold a page. libhdf5 gives one 1,024 elements.
func (a arrayShape) hasSanePages() bool { return 0 < a.perPage && a.perPage <= 1<<16 }

// arrayBlock returns a cursor over the n bytes that follow the prefix of a block.
func (f *File) arrayBlock(a arrayShape, at place, signature string, n uint64) cursor {
	c := f.block(at, signature, sum(f.arrayPrefix(), n))
	c.version(0, 0)
	c.u8() // whether the chunks have filters, which the size of an element shows
	c.require(c.address() == a.header, "it belongs to another array")
	return c
}

func (f *File) arrayPrefix() uint64 { return uint64(6 + f.addressSize) }

// element narrows c, which is at a list of elements, to the i'th.
func (a arrayShape) element(c cursor, i uint64) cursor {
	c.skip(product(i, a.elementSize))
	return c.part(int(a.elementSize))
}

// pagedElement returns the i'th of n elements, whose pages start at an address.
func (f *File) pagedElement(a arrayShape, structure string, address, i, n uint64) cursor {
	page := i / a.perPage
	at := place{structure, sum(address, product(page, sum(product(a.perPage, a.elementSize), checksumSize)))}
	return a.element(f.block(at, "", product(min(a.perPage, n-page*a.perPage), a.elementSize)), i%a.perPage)
}

// bit reads the i'th bit of the map at c, and leaves c where it is.
func bit(c *cursor, i uint64) bool {
	return c.require(i/8 < uint64(len(c.rest)), "it is cut short") && c.rest[i/8]<<(i%8)&0x80 != 0
}

// fixedElement returns the i'th element, or else how many from there on were never written.
func (f *File) fixedElement(address, i uint64) (element cursor, absent uint64) {
	c := f.block(place{"fixed array", address}, "FAHD", uint64(8+f.lengthSize+f.addressSize))
	c.version(0, 0)
	c.u8()
	a := arrayShape{address, c.uint(1), 1 << c.u8()}
	n, block := c.length(), c.address()
	if !c.require(a.hasSanePages() && i < n, "its shape does not suit its dataset") || block == undefined {
		return c, undefined
	}
	at := place{"data block of a fixed array", block}
	if n <= a.perPage {
		return a.element(f.arrayBlock(a, at, "FADB", product(n, a.elementSize)), i), 0
	}
	mapSize := (n-1)/a.perPage/8 + 1
	if c = f.arrayBlock(a, at, "FADB", mapSize); !bit(&c, i/a.perPage) {
		return c, a.perPage - i%a.perPage
	}
	return f.pagedElement(a, "page of a fixed array", block+f.arrayPrefix()+mapSize+checksumSize, i, n), 0
}
