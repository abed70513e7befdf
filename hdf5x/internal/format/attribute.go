package format

import (
	"bytes"
	"cmp"
	"io/fs"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// An attribute is a message with a name, a datatype, a dataspace and the elements.
// A few lie in their object's header. Many, or large ones, are dense.

var errNoAttr = store.Errorf(fs.ErrNotExist, "there is no such attribute")

// attrFront is the most bytes that can precede an attribute's elements.
const attrFront = 16 + 3<<16

// attrParts is an attribute message, cut up.
type attrParts struct {
	name, datatype, dataspace []byte
	flags                     int
}

// splitAttr leaves c at the elements.
func splitAttr(c *cursor) (a attrParts) {
	version, flags := c.version(1, 3), c.u8()
	nameSize, typeSize, spaceSize := c.u16(), c.u16(), c.u16()
	switch version {
	case 1: // it has no flags
		flags, nameSize, typeSize, spaceSize = 0, padded(nameSize), padded(typeSize), padded(spaceSize)
	case 3:
		c.u8() // the name's character set
	}
	a = attrParts{c.take(nameSize), c.take(typeSize), c.take(spaceSize), flags}
	end := bytes.IndexByte(a.name, 0)
	if c.require(end >= 0, "its name has no end") {
		a.name = a.name[:end]
	}
	return a
}

// mayBeNamed rules out most attribute messages at a glance.
func (m *message) mayBeNamed(name string) bool {
	at := 8
	if len(m.data) > 0 && m.data[0] == 3 {
		at++
	}
	return m.flags&isShared != 0 || len(m.data) < at+len(name) || string(m.data[at:at+len(name)]) == name
}

// denseAttrs returns an index with no heap if the attributes are in the header.
func (h *header) denseAttrs() (denseIndex, error) {
	const tracksOrder = 1
	m := h.find(attrInfoMessage)
	if m == nil {
		return denseIndex{}, nil
	}
	c := h.body(m)
	if c.version(0, 0); c.u8()&tracksOrder != 0 {
		c.u16()
	}
	return h.file.denseIndex(&c, attrNames)
}

// denseAttr returns a cursor over the message of a record, or over its first most bytes.
func (h *header) denseAttr(index *denseIndex, record []byte, most uint64) cursor {
	c := h.body(&message{kind: attributeMessage})
	if id, flags := record[:8], record[8]; flags&isShared != 0 {
		h.file.fetchShared(&c, attributeMessage, id, most)
	} else {
		c.rest, c.err = index.file.heapObject(index.heap, id, most, &index.last)
	}
	return c
}

func (h *header) AttrNames(order store.Order) ([]string, error) {
	names, err := cachedList(h, cachedAttrNames, order, h.listAttrs)
	return slices.Clone(names), err
}

func (h *header) listAttrs(order store.Order, spent *budget) ([]string, error) {
	type attr struct {
		name  string
		order uint64
	}
	attrs := make([]attr, 0, 16)
	add := func(c cursor, created uint64) error {
		name := splitAttr(&c).name
		if c.fail(spent.keep(c.place, len(name)+128)); c.err == nil {
			attrs = append(attrs, attr{string(name), created})
		}
		return c.err
	}
	index, err := h.denseAttrs()
	var records recordList
	if err == nil {
		records, err = index.all(spent)
	}
	for i := 0; err == nil && i < len(records.order); i++ {
		err = add(h.denseAttr(&index, records.at(i), attrFront), littleEndian(records.at(i)[9:13]))
	}
	for i := 0; err == nil && index.heap == nil && i < len(h.messages); i++ {
		if m := &h.messages[i]; m.kind == attributeMessage {
			err = add(h.follow(m, attrFront), uint64(m.order))
		}
	}
	if err != nil {
		return nil, err
	}
	byCreation := order == store.ByCreation && h.flags&tracksAttrOrder != 0
	if byCreation { // Some writers give them all one number. Then the order is that of the header.
		slices.SortStableFunc(attrs, func(a, b attr) int { return cmp.Compare(a.order, b.order) })
	} else {
		slices.SortFunc(attrs, func(a, b attr) int { return cmp.Compare(a.name, b.name) })
	}
	names := make([]string, len(attrs))
	for i, a := range attrs {
		names[i] = a.name
	}
	return names, nil
}

func (h *header) Attr(name string, withData bool) (store.Attr, error) {
	most := uint64(attrFront)
	if withData {
		most = undefined
	}
	index, err := h.denseAttrs()
	if err != nil {
		return store.Attr{}, err
	}
	if index.heap != nil {
		var c cursor
		var a attrParts
		found, err := index.search(name, func(record []byte) bool {
			c = h.denseAttr(&index, record, most)
			a = splitAttr(&c)
			return c.err != nil || string(a.name) == name
		})
		if !found {
			return store.Attr{}, cmp.Or(err, errNoAttr)
		}
		return h.file.decodeAttr(a, &c, withData)
	}
	for i := range h.messages {
		if m := &h.messages[i]; m.kind == attributeMessage && m.mayBeNamed(name) {
			c := h.follow(m, most)
			if a := splitAttr(&c); c.err != nil || string(a.name) == name {
				return h.file.decodeAttr(a, &c, withData)
			}
		}
	}
	return store.Attr{}, errNoAttr
}

// decodeAttr finishes what splitAttr began.
func (f *File) decodeAttr(parts attrParts, c *cursor, withData bool) (store.Attr, error) {
	const sharedType, sharedSpace = 1, 2
	typeField := cursor{c.place, c.widths, parts.datatype, c.err}
	var named store.Address
	if parts.flags&sharedType != 0 {
		named = f.unshare(&typeField, datatypeMessage, undefined)
	}
	t := f.decodeDatatype(&typeField)
	spaceField := cursor{c.place, c.widths, parts.dataspace, typeField.err}
	if parts.flags&sharedSpace != 0 {
		f.unshare(&spaceField, dataspaceMessage, undefined)
	}
	space := decodeDataspace(&spaceField)
	if spaceField.err != nil {
		return store.Attr{}, spaceField.err
	}
	a := store.Attr{Type: t, Dims: space.dims, Null: space.null, Named: named}
	if withData {
		size := space.bytes(t)
		if !c.require(size <= uint64(len(c.rest)), "it has fewer elements than its shape") {
			return store.Attr{}, c.err
		}
		a.Data = c.take(int(size))
	}
	if t.UsesHeap() {
		a.Heap = f.heap
	}
	return a, nil
}
