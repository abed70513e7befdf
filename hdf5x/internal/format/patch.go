package format

import (
	"bytes"
	"encoding/binary"
	"io"
)

const fileSpaceMessage messageType = 0x17

// ForgetFreeSpace returns the bytes to put at an offset so that the file in r
// no longer lists its free space. It returns none for the usual file, which
// never does.
func ForgetFreeSpace(r io.ReaderAt, size int64) (patch []byte, offset int64, err error) {
	f, err := Open(r, func() (int64, error) { return size, nil }, 0)
	if err != nil || f.extension == nil || f.extension.find(fileSpaceMessage) == nil {
		return nil, 0, err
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
		return nil, 0, nil
	}
	for _, part := range h.chunks() {
		chunk, err := f.copyOf(part.place, part.size)
		if err != nil {
			return nil, 0, err
		}
		if at := bytes.Index(chunk, m.data); at >= 0 {
			copy(chunk[at+from:], bytes.Repeat([]byte{0xff}, addresses*c.addressSize))
			if h.version == 2 {
				seal(chunk)
			}
			return chunk, int64(f.base + part.offset), nil
		}
	}
	return nil, 0, c.damaged("it has changed while it was read")
}

type span struct {
	place
	size uint64
}

// chunks returns where h's chunks are, each from its signature to its checksum.
func (h *header) chunks() []span {
	spans := []span{{place{"object header", h.address}, h.firstSize}}
	for i, m := range h.messages {
		if c := h.body(&h.messages[i]); m.kind == continuationMessage {
			spans = append(spans, span{place{"object header continuation", c.address()}, c.length()})
		}
	}
	return spans
}

// seal puts the checksum of a structure at its end.
func seal(structure []byte) {
	end := len(structure) - checksumSize
	binary.LittleEndian.PutUint32(structure[end:], lookup3(structure[:end]))
}

// SealSuperblock recomputes the checksum of the superblock at the start of b,
// if it has one, and returns the superblock.
func SealSuperblock(b []byte) []byte {
	const versionAt, addressSizeAt, addressesAt = 8, 9, 12
	if len(b) < addressesAt || b[versionAt] < 2 {
		return nil
	}
	b = b[:min(len(b), addressesAt+4*int(b[addressSizeAt])+checksumSize)]
	seal(b)
	return b
}
