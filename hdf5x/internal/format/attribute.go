package format

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"io/fs"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// An attribute is a message with a name, a datatype, a dataspace and the elements.
// A few lie in their object's header. Many, or large ones, are dense.

var errNoAttr = store.Errorf(fs.ErrNotExist, "there is no such attribute")

// attrFront is the most bytes that can precede an attribute's elements.
const attrFront = 16 + 3<<16

// attrParts is an attribute message, cut up.
type attrParts struct {
	name            []byte
	form            []byte // the datatype, then the dataspace
	typeSize, flags int
}

// split leaves c at the elements.
func (a *attrParts) split(c *cursor) {
	version, flags := c.version(1, 3), c.u8()
	nameSize, typeSize, spaceSize := c.u16(), c.u16(), c.u16()
	switch version {
	case 1: // it has no flags
		flags, nameSize, typeSize, spaceSize = 0, padded(nameSize), padded(typeSize), padded(spaceSize)
	case 3:
		c.u8() // the name's character set
	}
	a.name, a.form, a.typeSize, a.flags = c.take(nameSize), c.take(typeSize+spaceSize), typeSize, flags
	end := bytes.IndexByte(a.name, 0)
	if c.require(end >= 0, "its name has no end") {
		a.name = a.name[:end]
	}
}

// mayBeNamed rules out most attribute messages at a glance.
func (m *message) mayBeNamed(name string) bool {
	at := 8
	if len(m.data) > 0 && m.data[0] == 3 {
		at++
	}
	return m.flags&isShared != 0 || len(m.data) < at+len(name) || string(m.data[at:at+len(name)]) == name
}

// readAttrInfo decodes the message that says where dense attributes are.
func readAttrInfo(c *cursor) densePlace {
	const tracksOrder = 1
	if c.version(0, 0); c.u8()&tracksOrder != 0 {
		c.u16()
	}
	return readDensePlace(c)
}

// denseAttr points c at the message of a record, or at its first most bytes.
func (h *header) denseAttr(c *cursor, index *denseIndex, record []byte, most uint64) {
	h.point(c, attributeMessage, nil)
	if id, flags := record[:8], record[8]; flags&isShared != 0 {
		h.file.fetchShared(c, attributeMessage, id, most)
	} else {
		c.rest, c.err = index.file.heapObject(index.heap, id, most, &index.last)
	}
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
	var c cursor
	var names namePool
	add := func(created uint64) error {
		var a attrParts
		a.split(&c)
		if c.fail(spent.keep(c.place, len(a.name)+128)); c.err == nil {
			attrs = append(attrs, attr{names.add(a.name), created})
		}
		return c.err
	}
	index, err := h.file.denseIndex(&h.denseAttrs, &attrNames)
	var records recordList
	if err == nil {
		records, err = index.all(spent)
	}
	for i := 0; err == nil && i < len(records.order); i++ {
		h.denseAttr(&c, &index, records.at(i), attrFront)
		err = add(littleEndian(records.at(i)[9:13]))
	}
	for i := 0; err == nil && index.heap == nil && i < len(h.messages); i++ {
		if m := &h.messages[i]; m.kind == attributeMessage {
			h.follow(&c, m, attrFront)
			err = add(uint64(m.order))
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
	sorted := make([]string, len(attrs))
	for i, a := range attrs {
		sorted[i] = a.name
	}
	return sorted, nil
}

func (h *header) Attr(name string, withData bool) (a store.Attr, err error) {
	most := uint64(attrFront)
	if withData {
		most = undefined
	}
	var c cursor
	var parts attrParts
	if h.denseAttrs.isNone() {
		err = h.findAttr(&c, &parts, name, most)
	} else {
		err = h.findDenseAttr(&c, &parts, name, most)
	}
	if err != nil {
		return store.Attr{}, err
	}
	form, err := h.file.attrForm(&parts, c.place)
	if err != nil {
		return store.Attr{}, err
	}
	if withData {
		if form.bytes > uint64(len(c.rest)) {
			return store.Attr{}, c.damaged("it has fewer elements than its shape")
		}
		a.Data = c.take(int(form.bytes))
	}
	a.Type, a.Dims, a.Null, a.Named = form.datatype, form.dims, form.null, form.named
	if form.usesHeap {
		a.Heap = h.file.heap
	}
	return a, nil
}

// findAttr splits the message of an attribute that is in the header, and leaves c at its elements.
func (h *header) findAttr(c *cursor, a *attrParts, name string, most uint64) error {
	for i := range h.messages {
		if m := &h.messages[i]; m.kind == attributeMessage && m.mayBeNamed(name) {
			h.follow(c, m, most)
			if a.split(c); c.err != nil || string(a.name) == name {
				return c.err
			}
		}
	}
	return errNoAttr
}

// findDenseAttr does the same for a dense one.
func (h *header) findDenseAttr(c *cursor, a *attrParts, name string, most uint64) error {
	index, err := h.file.denseIndex(&h.denseAttrs, &attrNames)
	if err != nil {
		return err
	}
	found, err := index.search(name, func(record []byte) bool {
		h.denseAttr(c, &index, record, most)
		a.split(c)
		return c.err != nil || string(a.name) == name
	})
	if !found {
		return cmp.Or(err, errNoAttr)
	}
	return c.err
}

// An attrForm is the type and the shape of an attribute. Most attributes of a
// file have one of a few forms, so each form is decoded once and then cached.
type attrForm struct {
	dataspace
	datatype *dtype.Type
	named    store.Address
	usesHeap bool
	bytes    uint64 // of all the elements
}

var formSeed = maphash.MakeSeed()

func (f *File) attrForm(parts *attrParts, at place) (*attrForm, error) {
	k := key{maphash.Bytes(formSeed, parts.form), uint64(parts.typeSize<<8 | parts.flags), f.generation, cachedAttrForm}
	if e := f.cache.get(k); e != nil && bytes.Equal(e.data, parts.form) {
		return e.value.(*attrForm), nil
	}
	const sharedType, sharedSpace = 1, 2
	form, c := new(attrForm), cursor{at, f.widths, parts.form[:parts.typeSize], nil}
	if parts.flags&sharedType != 0 {
		form.named = f.unshare(&c, datatypeMessage, undefined)
	}
	typeBytes := typeGrowth * len(c.rest)
	form.datatype = f.decodeDatatype(&c)
	c = cursor{at, f.widths, parts.form[parts.typeSize:], c.err}
	if parts.flags&sharedSpace != 0 {
		f.unshare(&c, dataspaceMessage, undefined)
	}
	if form.dataspace = decodeDataspace(&c); c.err != nil {
		return nil, c.err
	}
	form.bytes, form.usesHeap = form.dataspace.bytes(form.datatype), form.datatype.UsesHeap()
	f.cache.put(&entry{key: k, data: bytes.Clone(parts.form), value: form, bytes: typeBytes + 16*len(form.dims)})
	return form, nil
}
