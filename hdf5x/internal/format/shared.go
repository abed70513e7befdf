package format

import "github.com/safehandle/safehandle/hdf5x/internal/store"

// A sharedIndex is a heap of messages that several objects have in common.
type sharedIndex struct {
	kinds int // has the bit of each messageType that it holds
	heap  uint64
}

// readSharedTable follows the superblock's message to the list of such heaps.
func (f *File) readSharedTable(m cursor) error {
	m.version(0, 0)
	at, n := place{"shared message table", m.address()}, m.u8()
	if m.err != nil {
		return m.err
	}
	c := f.block(at, "SMTB", uint64(4+n*(14+2*f.addressSize)))
	for range n {
		c.version(0, 0)
		c.u8() // how a writer finds a message by its content
		kinds := c.u16()
		c.take(10 + f.addressSize)
		f.shared = append(f.shared, sharedIndex{kinds, c.address()})
	}
	return c.err
}

// unshare moves c from a note of where a shared message is to that message.
// It may leave out the bytes past the first most. It returns the object that
// has the message, or zero if a heap has it.
func (f *File) unshare(c *cursor, kind messageType, most uint64) store.Address {
	const inHeap = 1
	switch version, where := c.version(1, 3), c.u8(); {
	case version == 1:
		c.take(6 + f.lengthSize)
	case version == 3 && where == inHeap:
		f.fetchShared(c, kind, c.take(8), most)
		return 0
	}
	owner := c.address()
	if c.err != nil {
		return 0
	}
	h, err := f.header(owner)
	if c.fail(err); err != nil {
		return 0
	}
	if m := h.find(kind); c.require(m != nil && m.flags&isShared == 0, "it is shared with an object that lacks it") {
		*c = h.body(m)
	}
	return store.Address(owner)
}

// fetchShared moves c to the message with an id in the heap for its kind.
func (f *File) fetchShared(c *cursor, kind messageType, id []byte, most uint64) {
	if kind == oldFillMessage {
		kind = fillMessage
	}
	for _, index := range f.shared {
		if c.err == nil && index.kinds>>kind&1 != 0 {
			heap, err := f.fractalHeap(index.heap)
			if c.fail(err); err == nil {
				c.rest, c.err = f.heapObject(heap, id, most, new(lastBlock))
			}
			return
		}
	}
	c.require(false, "it is shared, and the file has no heap for that")
}
