package h5

// #include "shim.h"
import "C"

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

var (
	tencode  = call("H5Tencode")
	tdecode  = acquire("H5Tdecode")
	tclose   = release("H5Tclose")
	treclaim = release("H5Treclaim")

	tcommitAnon = acquire("H5Tcommit_anon")
	tcommitted  = call("H5Tcommitted")
)

// maxTypeSize is the longest description of a type that a file can hold.
const maxTypeSize = 1<<16 - 1

var errTypeSize = errors.New("the type has too many fields for HDF5: its description exceeds 64 KiB")

// encodingHeader is what H5Tencode writes beyond the room that it is told of.
const encodingHeader = 2

var encodedType []byte

// Describe returns what a datatype is.
func (l Lib) Describe(datatype ID) (*dtype.Type, error) {
	// H5Tencode gives the size only when the buffer is too small, so start
	// with one that fits all simple types.
	for size := 32; ; size = int(out.size) {
		encodedType = append(encodedType[:0], make([]byte, size+encodingHeader)...)
		out.size = C.size_t(size)
		err := l.status(tencode, func() C.herr_t { return C.H5Tencode(datatype.c(), data(encodedType), &out.size) })
		if err != nil {
			return nil, err
		}
		if int(out.size) <= size {
			return dtype.Parse(encodedType)
		}
	}
}

// NewType returns an id for t, to be closed with Tclose.
func (l Lib) NewType(t *dtype.Type) (ID, error) {
	if id := predefined(t); id != 0 {
		return id, nil
	}
	return l.decodeType(t)
}

// CheckType refuses a type that this libhdf5 cannot store.
func (l Lib) CheckType(t *dtype.Type) error {
	switch {
	case len(t.Encode()) > maxTypeSize:
		return errTypeSize
	case t.Contains((*dtype.Type).IsReferenceSequence):
		return dtype.ErrReferenceSequence
	case !hasNewReferences && t.HasNewReferences():
		return store.Errorf(errors.ErrUnsupported, "the type %v needs libhdf5 1.12, and this is %s", t, l.Version())
	case C.H5_VERS_MAJOR == 1 && t.HasNativeComplex():
		return store.Errorf(errors.ErrUnsupported, "the type %v needs libhdf5 2, and this is %s", t, l.Version())
	}
	return nil
}

func (l Lib) decodeType(t *dtype.Type) (ID, error) {
	if err := l.CheckType(t); err != nil {
		return 0, err
	}
	b := t.Encode()
	return l.id(tdecode, func() C.hid_t { return C.sh_decode_type(data(b), C.size_t(len(b))) })
}

// TcommitAnon stores t as an object. Like DcreateAnon, it leaves it with no name
// and a count of one link.
func (l Lib) TcommitAnon(at ID, t *dtype.Type, tracks store.Tracking) (ID, error) {
	id, err := l.decodeType(t)
	if err != nil {
		return 0, err
	}
	err = l.status(tcommitAnon, func() C.herr_t {
		return C.H5Tcommit_anon(at.c(), id.c(), C.sh_constants.type_create[tracks/store.AttrOrder], C.H5P_DEFAULT)
	})
	if err == nil {
		err = l.status(oincrRefcount, func() C.herr_t { return C.H5Oincr_refcount(id.c()) })
	}
	if err != nil {
		l.Tclose(id, &err)
		return 0, err
	}
	return id, nil
}

// Tcommitted reports whether a datatype is a named one.
func (l Lib) Tcommitted(datatype ID) (bool, error) {
	return l.test(tcommitted, func() C.htri_t { return C.H5Tcommitted(datatype.c()) })
}

// predefined returns the shared id for a plain number or string, or zero.
func predefined(t *dtype.Type) ID {
	c := &C.sh_constants
	switch {
	case t.Class == dtype.VarString && t.Equal(dtype.Text):
		return ID(c.text)
	case t.BigEndian || t.Precision != 8*t.Size || t.Size > 8 || bits.OnesCount(uint(t.Size)) != 1:
	case t.Class == dtype.Integer && t.Signed:
		return ID(c.integers[1][bits.TrailingZeros(uint(t.Size))])
	case t.Class == dtype.Integer:
		return ID(c.integers[0][bits.TrailingZeros(uint(t.Size))])
	case t.Size == 4 && t.Format == dtype.IEEE32:
		return ID(c.float32)
	case t.Size == 8 && t.Format == dtype.IEEE64:
		return ID(c.float64)
	}
	return 0
}

// Tclose closes a datatype, unless its id is shared.
func (l Lib) Tclose(datatype ID, err *error) {
	c, id := &C.sh_constants, datatype.c()
	if id == c.text || id == c.float32 || id == c.float64 || slices.Contains(c.integers[0][:], id) || slices.Contains(c.integers[1][:], id) {
		return
	}
	l.free(tclose, err, func() C.herr_t { return C.H5Tclose(id) })
}

// Reclaim frees the strings and sequences that a read has put in buf.
func (l Lib) Reclaim(datatype, space ID, buf []byte, err *error) {
	l.free(treclaim, err, func() C.herr_t { return C.sh_reclaim(datatype.c(), space.c(), data(buf)) })
}
