package format

import (
	"cmp"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
)

// A fractalHeap holds the links or attributes of an object that has many, or
// shared messages. Its space is a table of blocks, of which the first two rows
// have the starting size and each later row twice that of the last. A block up to
// the largest direct size holds objects. A larger one is such a table itself.
type fractalHeap struct {
	place
	idSize, offsetSize, sizeSize int // of an id, and of the two fields in it
	checksummed                  bool
	filters                      codec.Pipeline

	widthBits, startBits int // the logarithms of the blocks in a row, and of their starting size
	directRows           int
	root                 storedBlock
	rootRows             int // zero if the root is a direct block
	hugeTree             uint64
}

// A storedBlock is bytes of the file that may have been through filters.
type storedBlock struct {
	address, size uint64
	skipped       uint32 // has the bit of each filter that was left out
}

func (f *File) fractalHeap(address uint64) (*fractalHeap, error) {
	return cached(f, cachedFractalHeap, address, (*File).readFractalHeap)
}

func (f *File) readFractalHeap(address uint64) (*fractalHeap, int, error) {
	const signature, checksumsBlocks = "FRHP", 2
	c := f.view(place{"fractal heap", address}, 9)
	c.signature(signature)
	c.take(3)
	filtersSize := c.u16()
	if c.err != nil {
		return nil, 0, c.err
	}
	size := 22 + 12*f.lengthSize + 3*f.addressSize
	if filtersSize > 0 {
		size += f.lengthSize + 4 + filtersSize
	}
	c = f.block(c.place, signature, uint64(size))
	c.version(0, 0)
	h := &fractalHeap{place: c.place, idSize: c.u16()}
	c.u16()
	h.checksummed = c.u8()&checksumsBlocks != 0
	largestObject := c.uint(4)
	_, h.hugeTree = c.length(), c.address()
	c.take(9*f.lengthSize + f.addressSize) // free space, and statistics
	width, start, largestDirect, offsetBits := c.uint(2), c.length(), c.length(), c.u16()
	c.u16()
	h.root.address, h.rootRows = c.address(), c.u16()
	if filtersSize > 0 {
		h.root.size, h.root.skipped = c.length(), c.u32()
		h.filters, _ = decodeFilters(&c)
	}
	h.widthBits, h.startBits = log2(width), log2(start)
	h.directRows = log2(largestDirect) - h.startBits + 2
	h.offsetSize, h.sizeSize = (offsetBits+7)/8, min((log2(largestDirect)+7)/8, sizeToHold(largestObject))
	c.require(isPowerOfTwo(width) && isPowerOfTwo(start) && isPowerOfTwo(largestDirect) && start <= largestDirect &&
		offsetBits <= 64 && h.widthBits+h.startBits+max(h.rootRows-1, 0) <= min(offsetBits, 63), "its table has an impossible shape")
	if c.err == nil && !h.filters.CanDecode() {
		c.fail(unsupported("the %v needs a filter plugin", c.place))
	}
	return h, 8 * size, c.err
}

// A lastBlock is the direct block that held the previous object. It saves a listing
// from searching for each.
type lastBlock struct {
	start uint64
	data  []byte
}

// heapObject returns the bytes that an id stands for. They must not be changed.
// It may leave out those past the first most.
func (f *File) heapObject(h *fractalHeap, id []byte, most uint64, last *lastBlock) ([]byte, error) {
	const managed, huge, tiny = 0, 1, 2 // with a version of zero above them
	var c cursor
	c.place, c.widths, c.rest = h.place, f.widths, id
	c.rest = c.take(h.idSize)
	switch first := c.u8(); {
	case c.err != nil:
	case first>>4 == managed:
		if offset, size := c.uint(h.offsetSize), c.uint(h.sizeSize); c.err == nil {
			return f.managedObject(h, offset, size, last)
		}
	case first>>4 == huge:
		return f.hugeObject(h, c, most)
	case first>>4 == tiny: // it lies in the id itself
		const longestShortID = 18
		size := first & 15
		if h.idSize > longestShortID {
			size = size<<8 | c.u8()
		}
		b := c.take(size + 1)
		return b, c.err
	default:
		c.require(false, "an id is of an unknown kind")
	}
	return nil, c.err
}

func (f *File) managedObject(h *fractalHeap, offset, size uint64, last *lastBlock) (_ []byte, err error) {
	if offset-last.start >= uint64(len(last.data)) {
		if last.data, last.start, err = f.blockAt(h, offset); err != nil {
			return nil, err
		}
	}
	if offset -= last.start; sum(offset, size) > uint64(len(last.data)) {
		return nil, h.damaged("an object lies outside its block")
	}
	return last.data[offset : offset+size], nil
}

// blockAt returns the direct block that holds an offset, and the offset of its start.
func (f *File) blockAt(h *fractalHeap, offset uint64) ([]byte, uint64, error) {
	block, start, sizeBits := h.root, uint64(0), h.startBits
	for rows := h.rootRows; rows > 0; {
		// Each row but the first starts where the space so far doubles.
		within, row, rowStart := offset-start, 0, uint64(0)
		if within>>(h.widthBits+h.startBits) != 0 {
			row, rowStart = log2(within)-h.widthBits-h.startBits+1, 1<<log2(within)
		}
		if row >= rows {
			return nil, 0, h.damaged("an object lies outside it")
		}
		sizeBits = h.startBits + max(row-1, 0)
		column := (within - rowStart) >> sizeBits
		var err error
		if block, err = f.indirectEntry(h, block.address, start, rows, row<<h.widthBits+int(column)); err != nil {
			return nil, 0, err
		}
		if start += rowStart + column<<sizeBits; row < h.directRows {
			break
		}
		if rows = row - h.widthBits; rows <= 0 {
			return nil, 0, h.damaged("its table has an impossible shape")
		}
	}
	data, err := f.directBlock(h, block, start, 1<<sizeBits)
	return data, start, err
}

// blockPrefix checks that a block is the one that starts at an offset in h.
func (h *fractalHeap) blockPrefix(c *cursor, start uint64) {
	c.version(0, 0)
	c.require(c.address() == h.offset && c.uint(h.offsetSize) == start, "it belongs somewhere else")
}

// indirectEntry returns the i'th child of an indirect block.
func (f *File) indirectEntry(h *fractalHeap, address, start uint64, rows, i int) (b storedBlock, err error) {
	extra := 0 // what a direct child has beside its address
	if h.filters != nil {
		extra = f.lengthSize + 4
	}
	direct := min(rows, h.directRows) << h.widthBits
	size := 5 + f.addressSize + h.offsetSize + rows<<h.widthBits*f.addressSize + direct*extra
	c := f.block(place{"indirect block of a fractal heap", address}, "FHIB", uint64(size))
	h.blockPrefix(&c, start)
	c.take(i*f.addressSize + min(i, direct)*extra)
	if b.address = c.address(); extra > 0 && i < direct {
		b.size, b.skipped = c.length(), c.u32()
	}
	return b, c.err
}

func (f *File) directBlock(h *fractalHeap, b storedBlock, start, size uint64) ([]byte, error) {
	k := key{b.address, size, f.generation, cachedDirectBlock}
	if e := f.cache.get(k); e != nil {
		return e.data, nil
	}
	at := place{"direct block of a fractal heap", b.address}
	data, err := f.unfiltered(h, at, b, size)
	if err != nil {
		return nil, err
	}
	c := cursor{at, f.widths, data, nil}
	c.signature("FHDB")
	h.blockPrefix(&c, start)
	if h.checksummed { // the sum is of the whole block, with zeros in its own place
		offset := len(data) - len(c.rest)
		field := c.take(checksumSize)
		stored := uint32(littleEndian(field))
		clear(field)
		c.require(f.matches(data, offset, stored), "its checksum is wrong")
	}
	if c.err != nil {
		return nil, c.err
	}
	f.cache.put(&entry{key: k, data: data})
	return data, nil
}

// unfiltered returns the size bytes that b decodes to.
func (f *File) unfiltered(h *fractalHeap, at place, b storedBlock, size uint64) ([]byte, error) {
	if h.filters == nil {
		return f.copyOf(at, size)
	}
	stored, err := f.copyOf(at, b.size)
	if err != nil {
		return nil, err
	}
	// Decoding takes two buffers beside the result.
	const enormous = 1 << 48
	if err := f.allow(at, 3*uint64(h.filters.Bound(int(min(size, enormous))))); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if err := h.filters.Decode(new(codec.Scratch), data, stored, b.skipped); err != nil {
		return nil, at.damaged(err.Error())
	}
	return data, nil
}

// hugeObject reads an object that has a place of its own in the file. The id says
// where if it has the room, and is otherwise a key to a record that does.
func (f *File) hugeObject(h *fractalHeap, id cursor, most uint64) (data []byte, err error) {
	kind, locationSize := hugeRecord, f.addressSize+f.lengthSize
	if h.filters != nil {
		kind, locationSize = filteredHugeRecord, locationSize+4+f.lengthSize
	}
	location := id
	if len(id.rest) < locationSize {
		t, err := f.btree2(h.hugeTree, kind, locationSize+f.lengthSize)
		if err != nil {
			return nil, err
		}
		want := littleEndian(id.rest)
		location.rest = nil // which is too short, unless a record is found
		if err := f.search2(t, query2{
			func(record []byte) int { return cmp.Compare(littleEndian(record[locationSize:][:f.lengthSize]), want) },
			func(at place, record []byte) error { location.place, location.rest = at, record; return nil },
		}); err != nil {
			return nil, err
		}
	}
	b := storedBlock{address: location.address(), size: location.length()}
	size := min(b.size, most)
	if h.filters != nil {
		b.skipped, size = location.u32(), location.length()
	}
	if location.err != nil {
		return nil, location.err
	}
	k := key{b.address, size, f.generation, cachedHugeObject}
	if e := f.cache.get(k); e != nil {
		return e.data, nil
	}
	data, err = f.unfiltered(h, place{"huge object of a fractal heap", b.address}, b, size)
	if err == nil && size <= cacheBytes/128 {
		f.cache.put(&entry{key: k, data: data})
	}
	return data, err
}
