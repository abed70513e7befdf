package format

import (
	"bytes"
	"math"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/codec"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A dataset is its header, which Refresh replaces.
type dataset struct{ now atomic.Pointer[header] }

func (d *dataset) Kind() store.Kind                  { return store.KindDataset }
func (d *dataset) Close() error                      { return nil }
func (d *dataset) Stat() (store.Address, int, error) { return d.now.Load().Stat() }

func (d *dataset) Tracks() (store.Tracking, error) { return d.now.Load().Tracks() }

func (d *dataset) AttrNames(order store.Order) ([]string, error) {
	return d.now.Load().AttrNames(order)
}

func (d *dataset) Attr(name string, withData bool) (store.Attr, error) {
	return d.now.Load().Attr(name, withData)
}

func (d *dataset) Refresh() error {
	for {
		old := d.now.Load()
		if err := old.file.measure(); err != nil {
			return err
		}
		// A writer may have started since the superblock was read.
		h, err := old.file.anew(old.file.allowsSWMR).header(old.address)
		if err != nil || d.now.CompareAndSwap(old, h) { // an older look must not replace a newer one
			return err
		}
	}
}

func (d *dataset) Storage() (*store.Storage, error) {
	h := d.now.Load()
	c := h.open(datatypeMessage)
	t := h.file.decodeDatatype(&c)
	if c.err != nil {
		return nil, c.err
	}
	c = h.open(dataspaceMessage)
	space := decodeDataspace(&c)
	if c.err != nil {
		return nil, c.err
	}
	s := &store.Storage{Type: t, Dims: space.dims, MaxDims: space.maxDims, Null: space.null}
	if m := h.find(datatypeMessage); m.flags&isShared != 0 {
		c = h.body(m)
		if s.Named = h.file.unshare(&c, datatypeMessage, undefined); c.err != nil {
			return nil, c.err
		}
	}
	if t.UsesHeap() {
		s.Heap = h.file.heap
	}
	if err := h.readFill(s); err != nil {
		return nil, err
	}
	if err := h.readLayout(s, space.bytes(t)); err != nil {
		return nil, err
	}
	return s, nil
}

func (d *dataset) StoredSize() (size int64, err error) {
	s, err := d.Storage()
	switch {
	case err != nil:
		return 0, err
	case s.Layout == store.Chunked:
		for chunk, err := range s.Index.All() {
			if err != nil {
				return 0, err
			}
			size += min(chunk.Size, math.MaxInt64-size)
		}
	case !s.Null && (s.Data != nil || s.External != nil):
		size = int64(volume(s.Dims, s.Type.Size))
	}
	return size, nil
}

// readFill sets s.Fill, if the dataset has one.
func (h *header) readFill(s *store.Storage) error {
	const hasValue = 0x20
	var c cursor
	switch {
	case h.find(fillMessage) != nil:
		c = h.open(fillMessage)
		if c.version(1, 3) < 3 {
			if c.take(2); c.u8() == 0 { // when to allocate and to fill, then whether there is a value
				return c.err
			}
		} else if c.u8()&hasValue == 0 {
			return c.err
		}
	case h.find(oldFillMessage) != nil:
		c = h.open(oldFillMessage)
	default:
		return nil
	}
	if size := int(int32(c.u32())); size > 0 && c.require(size == s.Type.Size, "it has another size than an element") {
		s.Fill = c.take(size)
	}
	return c.err
}

// decodeFilters reads a filter pipeline message.
func decodeFilters(c *cursor) (filters codec.Pipeline, names []string) {
	const mostFilters, firstNamed = 32, 256
	version, n := c.version(1, 2), c.u8()
	if version == 1 {
		c.take(6)
	}
	c.require(n <= mostFilters, "it has too many filters")
	for ; n > 0 && c.err == nil; n-- {
		f, nameSize := codec.Filter{ID: c.u16()}, 0
		if version == 1 || f.ID >= firstNamed {
			nameSize = c.u16()
		}
		c.u16() // whether a writer may skip it
		count := c.u16()
		name, _, _ := bytes.Cut(c.take(nameSize), []byte{0})
		params := c.part(4 * count)
		f.Params = make([]uint32, len(params.rest)/4)
		for i := range f.Params {
			f.Params[i] = params.u32()
		}
		if version == 1 {
			c.take(count % 2 * 4)
		}
		filters, names = append(filters, f), append(names, string(name))
	}
	return filters, names
}

// readExternal lists the raw files that hold a dataset of size bytes.
func (h *header) readExternal(size uint64) (segments []store.Segment, err error) {
	c := h.open(externalMessage)
	c.version(1, 1)
	c.take(5) // and the number of slots that there is room for
	n, address := c.u16(), c.address()
	if c.err != nil {
		return nil, c.err
	}
	names, err := h.file.localHeap(address)
	c.fail(err)
	spent, room := budget{file: h.file}, uint64(0)
	for ; n > 0 && c.err == nil; n-- {
		at, offset, length := c.length(), c.int(c.lengthSize), min(c.optional(c.lengthSize), math.MaxInt64)
		name, err := h.file.heapText(&names, at)
		c.fail(err)
		c.fail(spent.keep(c.place, len(name)))
		segments, room = append(segments, store.Segment{File: string(name), Offset: int64(offset), Size: int64(length)}), sum(room, length)
	}
	c.require(size <= min(room, math.MaxInt64), "the files have no room for all the elements")
	return segments, c.err
}
