package format

// An extensible array has its first elements in an index block, and the rest in
// tiers of data blocks. Each tier is twice as large as the last: by turns, its
// blocks are twice as long, or twice as many. The index block points at the data
// blocks of the first few tiers, and at a secondary block for each of the others.
type extensibleArray struct {
	arrayShape
	index      uint64 // the address of the index block
	inIndex    uint64 // elements
	end        uint64 // no element from here on has been set
	firstBits  int    // the logarithm of the elements in the first data block
	tiers      int
	nearTiers  int    // with no secondary block
	nearBlocks uint64 // in those tiers
	offsetSize uint64 // of a field that says where in the array a block starts
}

func (f *File) readExtensibleArray(address uint64) (*extensibleArray, int, error) {
	c := f.block(place{"extensible array", address}, "EAHD", uint64(12+6*f.lengthSize+f.addressSize))
	c.version(0, 0)
	c.u8()
	elementSize, bits, inIndex, first, fewestBlocks, pageBits := c.uint(1), c.u8(), c.uint(1), c.uint(1), c.uint(1), c.u8()
	c.take(4 * f.lengthSize) // statistics
	end, _, index := c.length(), c.length(), c.address()
	a := &extensibleArray{
		arrayShape: arrayShape{address, elementSize, 1 << pageBits}, index: index, inIndex: inIndex, end: end,
		firstBits: log2(first), tiers: 1 + bits - log2(first),
		nearTiers: 2 * log2(fewestBlocks), nearBlocks: 2 * (fewestBlocks - 1), offsetSize: uint64(bits+7) / 8,
	}
	c.require(isPowerOfTwo(first) && isPowerOfTwo(fewestBlocks) && bits <= 64 && a.nearTiers <= a.tiers && a.hasSanePages() && end < 1<<62,
		"it has an impossible shape")
	return a, 0, c.err
}

// extensibleElement returns the i'th element, or else how many from there on were never written.
func (f *File) extensibleElement(address, i uint64) (element cursor, absent uint64) {
	a, err := cached(f, cachedExtensibleArray, address, (*File).readExtensibleArray)
	if err != nil || i >= a.end || a.index == undefined {
		return cursor{err: err}, undefined
	}
	addressSize := uint64(f.addressSize)
	c := f.arrayBlock(a.arrayShape, place{"index block of an extensible array", a.index}, "EAIB",
		a.inIndex*a.elementSize+(a.nearBlocks+uint64(a.tiers-a.nearTiers))*addressSize)
	if i < a.inIndex {
		return a.element(c, i), 0
	}
	c.skip(a.inIndex * a.elementSize)
	i -= a.inIndex

	tier := log2(i>>a.firstBits + 1)
	i -= (1<<tier - 1) << a.firstBits
	blocks, perBlock := uint64(1)<<(tier/2), uint64(1)<<((tier+1)/2+a.firstBits)
	block, pages, written := i/perBlock, perBlock/a.perPage, true
	if tier < a.nearTiers {
		for earlier := range tier {
			c.skip(addressSize << (earlier / 2))
		}
	} else {
		c.skip((a.nearBlocks + uint64(tier-a.nearTiers)) * addressSize)
		at := place{"secondary block of an extensible array", c.address()}
		if c.err != nil || at.offset == undefined {
			return c, blocks*perBlock - i
		}
		mapSize := uint64(0)
		if pages > 1 {
			mapSize = blocks * ((pages + 7) / 8)
		}
		c = f.arrayBlock(a.arrayShape, at, "EASB", a.offsetSize+mapSize+blocks*addressSize)
		c.skip(a.offsetSize)
		written = pages <= 1 || bit(&c, i/a.perPage)
		c.skip(mapSize)
	}
	c.skip(block * addressSize)
	at := place{"data block of an extensible array", c.address()}
	switch i %= perBlock; {
	case c.err != nil || at.offset == undefined:
		return c, perBlock - i
	case !written:
		return c, a.perPage - i%a.perPage
	case pages > 1:
		return f.pagedElement(a.arrayShape, "page of an extensible array", sum(at.offset, f.arrayPrefix()+a.offsetSize+checksumSize), i, perBlock), 0
	}
	c = f.arrayBlock(a.arrayShape, at, "EADB", a.offsetSize+perBlock*a.elementSize)
	c.skip(a.offsetSize)
	return a.element(c, i), 0
}
