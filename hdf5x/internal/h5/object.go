package h5

// #include "shim.h"
import "C"

import (
	"encoding/binary"
	"unsafe"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	gcreate        = acquire("H5Gcreate2")
	oopen          = acquire("H5Oopen")
	oclose         = release("H5Oclose")
	ogetInfo       = call("H5Oget_info_by_name")
	ogetNativeInfo = call("H5Oget_native_info")
	ogetComment    = call("H5Oget_comment")
	osetComment    = call("H5Oset_comment")
	gcreateAnon    = acquire("H5Gcreate_anon")
	igetType       = call("H5Iget_type")
	iincRef        = acquire("H5Iinc_ref")
	idecRef        = release("H5Idec_ref")
	pcreate        = acquire("H5Pcreate")
	pclose         = release("H5Pclose")
)

// A Kind is what an id stands for.
type Kind int

// The kinds that hdf5x hands to users.
const (
	File     Kind = C.H5I_FILE
	Group    Kind = C.H5I_GROUP
	Dataset  Kind = C.H5I_DATASET
	Datatype Kind = C.H5I_DATATYPE
)

// Gcreate creates a group.
func (l Lib) Gcreate(at ID, path string, tracks store.Tracking) (ID, error) {
	c := &C.sh_constants
	return l.id(gcreate, func() C.hid_t {
		return C.H5Gcreate2(at.c(), l.str(path), linkCreation(path), c.group_create[tracks], c.group_access)
	})
}

// GcreateAnon is DcreateAnon for a group.
func (l Lib) GcreateAnon(at ID) (ID, error) {
	return l.Counted(l.id(gcreateAnon, func() C.hid_t { return C.H5Gcreate_anon(at.c(), C.sh_constants.group_create[0], C.H5P_DEFAULT) }))
}

// Oopen opens a group, dataset or named type in the same file.
func (l Lib) Oopen(at ID, path string) (ID, error) {
	return l.id(oopen, func() C.hid_t { return C.H5Oopen(at.c(), l.str(path), C.sh_constants.link_access) })
}

// Oclose closes a group, dataset or named type.
func (l Lib) Oclose(object ID, err *error) {
	l.free(oclose, err, func() C.herr_t { return C.H5Oclose(object.c()) })
}

// An Identity is the same for every id of one object.
type Identity struct {
	File  uint64
	token [16]byte
}

// Address returns where the object's header is. The native token starts with that.
func (i Identity) Address() store.Address {
	return store.Address(binary.LittleEndian.Uint64(i.token[:]))
}

// An Info describes an object.
type Info struct {
	Identity
	IsGroup bool
	Links   int // the hard ones that lead to it
}

// Ostat describes the object at path without opening it.
func (l Lib) Ostat(at ID, path string) (Info, error) {
	o := &out.object
	err := l.status(ogetInfo, func() C.herr_t { return C.sh_object_info(at.c(), l.str(path), o) })
	who := Identity{uint64(o.file), *(*[16]byte)(unsafe.Pointer(&o.token))}
	return Info{who, o._type == C.H5O_TYPE_GROUP, int(o.links)}, err
}

// OisOld reports whether an object has the header of HDF5 1.6.
func (l Lib) OisOld(object ID) (bool, error) {
	version, err := invoke(ogetNativeInfo, func() C.int { return C.sh_header_version(object.c()) })
	return version == 1, err
}

// Ocomment returns an object's comment, or "".
func (l Lib) Ocomment(object ID) (string, error) {
	size, err := invoke(ogetComment, func() C.ssize_t { return C.H5Oget_comment(object.c(), nil, 0) })
	if size <= 0 {
		return "", err
	}
	return l.text(ogetComment, func(buf *C.char, size C.size_t) C.ssize_t { return C.H5Oget_comment(object.c(), buf, size) })
}

// OsetComment replaces an object's comment. An empty one removes it.
func (l Lib) OsetComment(object ID, text string) error {
	return l.status(osetComment, func() C.herr_t { return C.H5Oset_comment(object.c(), l.str(text)) })
}

// Ikind returns what id stands for. It fails if id is not open.
func (l Lib) Ikind(id ID) (Kind, error) {
	kind, err := invoke(igetType, func() int32 { return int32(C.H5Iget_type(id.c())) })
	return Kind(kind), err
}

// text calls a function that fills a buffer and returns the full length.
func (Lib) text(site fault.Site, f func(buf *C.char, size C.size_t) C.ssize_t) (string, error) {
	for size := 256; ; {
		buf := make([]byte, size)
		n, err := invoke(site, func() C.ssize_t { return f((*C.char)(data(buf)), C.size_t(size)) })
		if err != nil || int(n) < size {
			return string(buf[:max(n, 0)]), err
		}
		size = int(n) + 1
	}
}

// IincRef adds a reference to id.
func (l Lib) IincRef(id ID) error {
	return l.status(iincRef, func() C.herr_t { return C.H5Iinc_ref(id.c()) })
}

// IdecRef drops a reference to id, and closes it if that was the last.
func (l Lib) IdecRef(id ID, err *error) {
	l.free(idecRef, err, func() C.herr_t { return C.H5Idec_ref(id.c()) })
}

// Pcreate returns a new property list of the given class.
func (l Lib) Pcreate(class ID) (ID, error) {
	return l.id(pcreate, func() C.hid_t { return C.H5Pcreate(class.c()) })
}

// Pclose closes a property list, unless it is the shared one for plain datasets.
func (l Lib) Pclose(list ID, err *error) {
	if list.c() != C.sh_constants.dataset_create {
		l.free(pclose, err, func() C.herr_t { return C.H5Pclose(list.c()) })
	}
}
