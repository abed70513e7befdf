package gheap

import (
	"bytes"
	"encoding/binary"
	"io"
)

// privateAddress is where a private heap has its one collection.
const privateAddress = 1

// NewPrivate returns a heap that is in no file, and has only what Add puts there.
func NewPrivate() *Heap {
	h := New(io.NewSectionReader(bytes.NewReader(nil), 0, 0), 8, 0)
	h.private = &collection{lengthSize: 8, data: make([]byte, 1), offsets: make([]int, 1)}
	return h
}

// Add copies an object of n elements to a private heap, and sets the 16 bytes of id.
func (h *Heap) Add(id ID, n int, object []byte) {
	c := h.private
	binary.LittleEndian.PutUint32(id, uint32(n))
	binary.LittleEndian.PutUint64(id[4:], privateAddress)
	binary.LittleEndian.PutUint32(id[12:], uint32(len(c.offsets)))
	c.offsets = append(c.offsets, len(c.data))
	c.data = binary.LittleEndian.AppendUint64(append(c.data, make([]byte, 8)...), uint64(len(object)))
	c.data = append(c.data, object...)
}
