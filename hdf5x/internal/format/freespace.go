package format

import (
	"bytes"
	"encoding/binary"
	"io"
)

const fileSpaceMessage messageType = 0x17

// ForgetFreeSpace returns the bytes to put at an offset so that the file in r
// no longer lists its free space. It returns none for the usual file, which
// never does, and for one that it cannot read.
func ForgetFreeSpace(r io.ReaderAt, size int64) (patch []byte, offset int64) {
	f, err := Open(r, func() (int64, error) { return size, nil }, 0)
	if err != nil || f.extension == nil || f.extension.find(fileSpaceMessage) == nil {
		return nil, 0
	}
	h := f.extension
	m := h.find(fileSpaceMessage)
	c, addresses := h.body(m), 6
	if c.u8() == 0 {
		c.require(c.u8() == 1, "the list is not kept")
		c.length()
	} else {
		c.u8()
		c.require(c.u8() != 0, "the list is not kept")
		c.take(2*c.lengthSize + 2)
		addresses = 1 + 12 // the end of the file before the list was added, then its parts
	}
	from := len(m.data) - len(c.rest)
	if c.take(addresses * c.addressSize); c.err != nil {
		return nil, 0
	}
	for address, chunk := range h.chunks {
		if at := bytes.Index(chunk, m.data); at >= 0 {
			copy(chunk[at+from:], bytes.Repeat([]byte{0xff}, addresses*c.addressSize))
			if end := len(chunk) - checksumSize; h.version == 2 {
				binary.LittleEndian.PutUint32(chunk[end:], lookup3(chunk[:end]))
			}
			return chunk, int64(f.base + address)
		}
	}
	return nil, 0
}

// chunks yields the address and a copy of each of h's chunks, from its signature to its checksum.
func (h *header) chunks(yield func(uint64, []byte) bool) {
	const longestPrefix = 34
	f := h.file
	messages := f.firstChunk(&header{address: h.address}).rest
	first, _ := f.copyOf(place{offset: h.address}, min(uint64(longestPrefix+len(messages)+checksumSize), f.size.Load()-h.address))
	end := bytes.Index(first, messages) + len(messages) + (h.version-1)*checksumSize
	if end <= len(first) && !yield(h.address, first[:end]) {
		return
	}
	for i, m := range h.messages {
		if c := h.body(&h.messages[i]); m.kind == continuationMessage {
			at := place{offset: c.address()}
			if chunk, err := f.copyOf(at, c.length()); err == nil && !yield(at.offset, chunk) {
				return
			}
		}
	}
}
