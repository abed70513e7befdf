package h5

// #include "batch.h"
// #include "reference.h"
import "C"

import (
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	aexists   = call("H5Aexists")
	acreate   = acquire("H5Acreate2")
	aopen     = acquire("H5Aopen")
	aclose    = release("H5Aclose")
	agetType  = acquire("H5Aget_type")
	agetSpace = acquire("H5Aget_space")
	aread     = call("H5Aread")
	awrite    = call("H5Awrite")
	adelete   = call("H5Adelete")
	aiterate  = call("H5Aiterate2")
)

// Aexists reports whether the object has the attribute.
func (l Lib) Aexists(object ID, name string) (bool, error) {
	return l.test(aexists, func() C.htri_t { return C.H5Aexists(object.c(), l.str(name)) })
}

// An Attr is an open attribute, with its type as it is laid out in memory.
type Attr struct {
	ID, Datatype, Space ID

	Type  *dtype.Type
	Dims  []int
	Null  bool
	Named bool // its type is a named one
}

var (
	openAttr  = []fault.Site{aopen, agetType, agetSpace, tencode, sgetExtent, tcommitted}
	closeAttr = []fault.Site{sclose, tclose, aclose}
	opened    C.attr_t
)

// Aopen opens and describes an attribute.
func (l Lib) Aopen(object ID, name string) (Attr, error) {
	const room = C.size_t(len(opened.encoded) - encodingHeader)
	opened.encoded_size = room
	clear(opened.encoded[:])
	_, err := batch(openAttr, func(b *C.batch_t) { C.attr_open(b, object.c(), l.str(name), &opened) })
	a := Attr{ID: ID(opened.id), Datatype: ID(opened._type), Space: ID(opened.space), Null: opened.null != 0, Named: opened.named > 0}
	if err == nil && opened.encoded_size <= room {
		a.Type, err = dtype.Parse(bytesOf(opened.encoded[:]))
	} else if err == nil {
		a.Type, err = l.Describe(a.Datatype)
	}
	if err == nil && opened.rank > 0 {
		a.Dims, err = toInts(opened.dims[:opened.rank])
	}
	if err != nil && a.ID >= 0 {
		l.Aclose(a, &err)
	}
	return a, err
}

// Aclose closes an attribute, and adds any failure to *err.
func (l Lib) Aclose(a Attr, err *error) {
	_, closeErr := batch(closeAttr, func(b *C.batch_t) { C.attr_close(b, a.ID.c(), a.Datatype.c(), a.Space.c()) })
	addError(err, closeErr)
}

func bytesOf(b []C.uchar) []byte { return unsafe.Slice((*byte)(&b[0]), len(b)) }

var putAttr = []fault.Site{acreate, awrite, aclose}

// Aput creates an attribute and writes buf to it. It may have been created
// even if there is an error. If the name is taken, that matches fs.ErrExist.
func (l Lib) Aput(object ID, name string, datatype, space ID, buf []byte) (created bool, err error) {
	var value *C.char // not a void pointer, which cgo would look up in the heap
	if len(buf) > 0 {
		value = (*C.char)(data(buf))
	}
	result, err := batch(putAttr, func(b *C.batch_t) {
		C.attr_put(b, object.c(), l.str(name), datatype.c(), space.c(), named(name, C.sh_constants.attr_create), value)
	})
	return result != 0, err
}

// Aread reads a whole attribute into buf, which must be large enough.
func (l Lib) Aread(attr, datatype ID, buf []byte) error {
	return l.status(aread, func() C.herr_t { return C.H5Aread(attr.c(), datatype.c(), data(buf)) })
}

// Awrite writes a whole attribute from buf, which must be large enough.
func (l Lib) Awrite(attr, datatype ID, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	return l.status(awrite, func() C.herr_t { return C.sh_attr_write(attr.c(), datatype.c(), data(buf)) })
}

// Adelete removes an attribute.
func (l Lib) Adelete(object ID, name string) error {
	return l.status(adelete, func() C.herr_t { return C.H5Adelete(object.c(), l.str(name)) })
}

// Anames returns the names of an object's attributes.
func (l Lib) Anames(object ID, order store.Order) ([]string, error) {
	entries, err := l.list(aiterate, order, func() C.herr_t { return C.sh_attr_names(object.c(), &listed) })
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names, err
}
