package format

import (
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A messageType says what a message of an object header describes.
type messageType uint16

const (
	nilMessage          messageType = 0x00
	dataspaceMessage    messageType = 0x01
	linkInfoMessage     messageType = 0x02
	datatypeMessage     messageType = 0x03
	oldFillMessage      messageType = 0x04
	fillMessage         messageType = 0x05
	linkMessage         messageType = 0x06
	externalMessage     messageType = 0x07
	layoutMessage       messageType = 0x08
	filtersMessage      messageType = 0x0b
	attributeMessage    messageType = 0x0c
	sharedTableMessage  messageType = 0x0f
	continuationMessage messageType = 0x10
	symbolTableMessage  messageType = 0x11
	driverInfoMessage   messageType = 0x14
	attrInfoMessage     messageType = 0x15
	refCountMessage     messageType = 0x16
	cacheImageMessage   messageType = 0x18
	lastKnownMessage                = cacheImageMessage
)

// messageNames are for errors, which give the address of the message's header.
var messageNames = [lastKnownMessage + 1]string{
	dataspaceMessage:    "dataspace of the object",
	linkInfoMessage:     "link index of the group",
	datatypeMessage:     "datatype of the object",
	oldFillMessage:      "fill value of the dataset",
	fillMessage:         "fill value of the dataset",
	linkMessage:         "link in the group",
	externalMessage:     "list of external files of the dataset",
	layoutMessage:       "layout of the dataset",
	filtersMessage:      "filter pipeline of the dataset",
	attributeMessage:    "attribute of the object",
	sharedTableMessage:  "superblock extension",
	cacheImageMessage:   "superblock extension",
	continuationMessage: "continuation of the object header",
	symbolTableMessage:  "symbol table of the group",
	attrInfoMessage:     "attribute index of the object",
	refCountMessage:     "reference count of the object",
}

// The flags of a message.
const (
	isShared    = 0x02 // its data says where the real message is
	isEssential = 0x80 // a reader that does not know it must give up
)

type message struct {
	data  []byte
	kind  messageType
	order uint16 // of creation, for an attribute
	flags uint8
}

// A header is all that the file says of one object.
type header struct {
	file     *File
	address  uint64
	kind     store.Kind
	messages []message
	version  int
	flags    int
	links    uint32 // how many hard links lead here

	firstSize  uint64 // of its first chunk
	denseAttrs densePlace
}

// The flags of a header of version 2. The low two give the width of its size.
const (
	tracksAttrOrder = 0x04
	hasAttrLimits   = 0x10
	hasTimes        = 0x20
)

// find returns the first message of a kind, or nil.
func (h *header) find(kind messageType) *message {
	for i := range h.messages {
		if h.messages[i].kind == kind {
			return &h.messages[i]
		}
	}
	return nil
}

func (f *File) header(address uint64) (*header, error) {
	return cached(f, cachedObject, address, (*File).readHeader)
}

func (f *File) readHeader(address uint64) (*header, int, error) {
	h := &header{file: f, address: address, links: 1, denseAttrs: densePlace{heap: undefined}}
	spent := budget{file: f}
	var room [16]message
	messages, err := h.decode(room[:0], f.firstChunk(h), &spent)

	// Each continuation adds its messages to those that are still to be seen.
	var seen map[uint64]bool
	for i := 0; err == nil && i < len(messages); i++ {
		switch c := h.body(&messages[i]); messages[i].kind {
		case refCountMessage:
			c.version(0, 0)
			h.links, err = c.u32(), c.err
		case attrInfoMessage:
			h.denseAttrs = readAttrInfo(&c)
		case continuationMessage:
			at, size := place{"object header continuation", c.address()}, c.length()
			if seen == nil {
				seen = make(map[uint64]bool)
			}
			if !c.require(!seen[at.offset], "it forms a loop") {
				return nil, 0, c.err
			}
			seen[at.offset] = true
			messages, err = h.decode(messages, f.laterChunk(h, at, size), &spent)
		}
	}
	h.messages = slices.Clone(messages)
	h.kind = h.classify()
	return h, int(spent.kept), err
}

// firstChunk decodes the start of h, and returns the messages that follow it.
func (f *File) firstChunk(h *header) cursor {
	const signature, longestPrefix = "OHDR", 34
	c := f.peek(place{"object header", h.address}, longestPrefix)
	whole := len(c.rest)
	if whole == 0 || c.rest[0] != signature[0] {
		h.version = c.version(1, 1)
		c.take(3) // the number of messages, which old writers got wrong
		h.links = c.u32()
		const prefix = 16
		if size := uint64(c.u32()); c.err == nil {
			h.firstSize = prefix + size
			b, err := f.copyOf(c.place, h.firstSize)
			c.rest = b
			c.fail(err)
			c.take(prefix)
		}
		return c
	}
	c.signature(signature)
	h.version, h.flags = c.version(2, 2), c.u8()
	if h.flags&hasTimes != 0 {
		c.take(16)
	}
	if h.flags&hasAttrLimits != 0 {
		c.take(4)
	}
	if size := c.uint(1 << (h.flags & 3)); c.err == nil {
		prefix := whole - len(c.rest)
		h.firstSize = sum(uint64(prefix+checksumSize), size)
		c.rest, c.err = f.verified(c.place, signature, h.firstSize)
		c.take(prefix)
	}
	return c
}

func (f *File) laterChunk(h *header, at place, size uint64) cursor {
	const signature = "OCHK"
	c := cursor{place: at, widths: f.widths}
	if h.version == 1 {
		c.rest, c.err = f.copyOf(at, size)
	} else {
		c.rest, c.err = f.verified(at, signature, size)
		c.signature(signature)
	}
	return c
}

// decode appends the messages of one chunk.
func (h *header) decode(messages []message, c cursor, spent *budget) ([]message, error) {
	const messageBytes = 4 * 32 // with the slices that it outgrows
	typeSize, prefix := 2, 8
	if h.version == 2 {
		typeSize, prefix = 1, 4+h.flags&tracksAttrOrder/2
	}
	c.fail(spent.visit(c.place, uint64(len(c.rest))))
	c.fail(spent.keep(c.place, len(c.rest)))
	for c.err == nil && len(c.rest) >= prefix { // anything shorter is a gap
		m := message{kind: messageType(c.uint(typeSize))}
		size := c.u16()
		m.flags, m.order = uint8(c.u8()), uint16(c.uint(prefix-typeSize-3))
		m.data = c.take(size)
		switch {
		case m.kind > lastKnownMessage && m.flags&isEssential != 0:
			c.fail(unsupported("the %v has a message of the unknown type %d", c.place, m.kind))
		case m.kind != nilMessage && m.kind <= lastKnownMessage:
			messages = append(messages, m)
			c.fail(spent.keep(c.place, messageBytes))
		}
	}
	return messages, c.err
}

// point makes c a cursor over the data of one of h's messages.
func (h *header) point(c *cursor, kind messageType, data []byte) {
	c.structure, c.offset, c.widths, c.rest, c.err = messageNames[kind], h.address, h.file.widths, data, nil
}

// body returns a new cursor over that data.
func (h *header) body(m *message) (c cursor) {
	h.point(&c, m.kind, m.data)
	return c
}

// follow is point for a message that may be shared. It may leave out the bytes past the first most.
func (h *header) follow(c *cursor, m *message, most uint64) {
	if h.point(c, m.kind, m.data); m.flags&isShared != 0 {
		h.file.unshare(c, m.kind, most)
	}
}

// open follows a message that h must have.
func (h *header) open(kind messageType) (c cursor) {
	if m := h.find(kind); m != nil {
		h.follow(&c, m, undefined)
		return c
	}
	return cursor{err: place{messageNames[kind], h.address}.damaged("it is missing")}
}
