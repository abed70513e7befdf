package format

import (
	"bytes"
	"math"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// readLayout completes s, whose elements take size bytes, with where they are.
func (h *header) readLayout(s *store.Storage, size uint64) (err error) {
	c := h.open(layoutMessage)
	version := c.version(1, 5)
	rank := 0
	if version < 3 {
		rank = c.u8()
	}
	s.Layout = store.Layout(c.u8())
	if version < 3 {
		c.take(5)
	}
	switch {
	case c.err != nil:
	case s.Layout == store.Compact:
		sizeSize := 2
		if version < 3 {
			c.take(4 * rank)
			sizeSize = 4
		}
		data := c.take(c.int(sizeSize))
		c.require(size <= uint64(len(data)), "it has no room for all the elements")
		s.Data = bytes.NewReader(data)
	case s.Layout == store.Contiguous && h.find(externalMessage) != nil:
		s.External, c.err = h.readExternal(size)
	case s.Layout == store.Contiguous:
		if address := c.address(); address != undefined {
			c.require(version < 3 || size <= c.length(), "it has no room for all the elements")
			c.require(h.file.holds(address, size) || size == 0, "its elements lie beyond the end of the file")
			s.Data, s.Offset = h.file.data(size), int64(min(address, math.MaxInt64))
		}
	case s.Layout == store.Chunked:
		h.readChunked(s, &c, version, rank)
	case s.Layout == store.Virtual && version >= 4:
		if address, index := c.address(), c.int(4); c.err == nil && address != undefined {
			s.Mappings, c.err = h.file.readMappings(address, index)
		}
	default:
		c.require(false, "it is of an unknown kind")
	}
	return c.err
}

// The kinds of chunk index. Before version 4 of the layout there was only the first.
const (
	btree1Index = iota
	singleIndex
	implicitIndex
	fixedArrayIndex
	extensibleArrayIndex
	btree2Index
)

// readChunked decodes the rest of a chunked layout. The rank there counts the
// bytes of an element as a dimension.
func (h *header) readChunked(s *store.Storage, c *cursor, version, rank int) {
	const plainEdges, filteredSingle = 1, 2
	x := &chunkIndex{file: h.file, place: c.place, dims: s.Dims, maxDims: s.MaxDims}
	flags, dimSize := 0, 4
	switch {
	case version >= 4:
		flags, rank, dimSize = c.u8(), c.u8(), c.u8()
	case version == 3:
		rank = c.u8()
		fallthrough
	default:
		x.address = c.address()
	}
	if !c.require(rank == len(s.Dims)+1 && rank > 1 && dimSize <= 8, "its chunks have another rank than the dataset") {
		return
	}
	x.shape = make([]int, rank-1)
	for d := range x.shape {
		x.shape[d] = c.int(dimSize)
	}
	x.bytes = volume(x.shape, s.Type.Size)
	c.require(c.int(dimSize) == s.Type.Size, "its elements have another size than the dataset's")
	c.require(x.bytes > 0 && x.bytes <= math.MaxInt>>2, "its chunks have an impossible size")
	if h.find(filtersMessage) != nil {
		m := h.open(filtersMessage)
		s.Filters, s.FilterNames = decodeFilters(&m)
		c.fail(m.err)
	}
	x.filtered, x.single.size = len(s.Filters) > 0, x.bytes
	if version >= 4 {
		// The parameters of an array or a B-tree are in its own header too.
		switch x.kind = c.u8(); x.kind {
		case singleIndex:
			if flags&filteredSingle != 0 {
				x.single.size, x.single.skipped = c.length(), c.u32()
			}
		case implicitIndex:
		case fixedArrayIndex:
			c.take(1)
		case extensibleArrayIndex:
			c.take(5)
		case btree2Index:
			c.take(6)
		default:
			c.require(false, "its chunk index is of an unknown kind")
		}
		x.address = c.address()
	}
	if c.err == nil {
		c.fail(x.prepare())
	}
	s.Chunk, s.PlainEdges, s.Index, s.Data = x.shape, flags&plainEdges != 0, x, rawData{h.file}
}
