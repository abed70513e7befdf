package convert

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
)

// Revised, in the last byte of a RegionRef, marks one that was read from a
// reference of HDF5 1.12. No index in a heap is high enough to set it.
const Revised = 0x80

// SplitRegion returns the bytes of a RegionRef without that mark, and whether it had it.
func SplitRegion(ref [dtype.RegionRefSize]byte) (plain []byte, revised bool) {
	last := &ref[len(ref)-1]
	revised, *last = *last&Revised != 0, *last&^Revised
	return ref[:], revised
}

var (
	// ErrNewReference refuses what cannot be done with a type that IsNewReference.
	ErrNewReference = fmt.Errorf("references in the format of HDF5 1.12: %w", errors.ErrUnsupported)

	errFarReference = fmt.Errorf("a reference to another file: %w", errors.ErrUnsupported)
	errBadReference = errors.New("damaged reference")
)

func (c compiler) reference(t *dtype.Type, g reflect.Type) (*plan, error) {
	switch {
	case t.IsNewReference() && c.encode:
		return nil, ErrNewReference
	case t.IsNewReference() && (g == c.Ref || g == c.RegionRef || isAny(g)):
		return c.newReference(t, g), nil
	case (t.Ref != dtype.ObjectRef || g != c.Ref) && (t.Ref != dtype.RegionRef || g != c.RegionRef):
		return nil, c.mismatch(t, g)
	case t.Size == int(g.Size()) && (!c.encode || g == c.Ref):
		return verbatim(t.Size, g), nil
	case t.Size > int(g.Size()):
		return nil, fmt.Errorf("references of %d bytes: %w", t.Size, errors.ErrUnsupported)
	}
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			stored, value := file.bytes(i, t.Size), mem.bytes(i, int(g.Size()))
			if !j.encode {
				clear(value[copy(value, stored):])
			} else if copy(stored, value); value[len(value)-1]&Revised != 0 {
				return ErrNewReference
			}
		}
		return nil
	}}, nil
}

// A reference of HDF5 1.12 starts with its kind and its flags. One to an object
// of the same file goes on with a token: a length, and an address. Any other goes on
// with a gheap.ID, whose object starts with that token.
const (
	newObject    = 2
	newRegion    = 3
	newAttribute = 4
	isExternal   = 1
)

// newReference decodes into a Ref, which points at the object of any kind, into
// a RegionRef, or into an interface, which gets a RegionRef where it can.
func (c compiler) newReference(t *dtype.Type, g reflect.Type) *plan {
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			stored, to, at := file.bytes(i, t.Size), g, mem.at(i)
			var err error
			if isAny(g) {
				if to = c.Ref; stored[0] == newRegion {
					to = c.RegionRef
				}
				if at, err = j.newValues(to, 1); err != nil {
					return err
				}
			}
			if err := decodeNewReference(j, column{base: at}.bytes(0, int(to.Size())), stored); err != nil {
				return err
			}
			if isAny(g) {
				*(*any)(mem.at(i)) = valueAt(to, at).Interface()
			}
		}
		return nil
	}}
}

func decodeNewReference(j *job, value, stored []byte) (err error) {
	clear(value)
	kind := stored[0]
	switch {
	case kind == 0: // null
		return nil
	case kind < newObject || kind > newAttribute || len(stored) < 12 || len(stored) > 18:
		return errBadReference
	case stored[1]&isExternal != 0:
		return errFarReference
	case len(value) == dtype.RegionRefSize && kind != newRegion:
		return errors.New("the reference is not to a region")
	case len(value) == dtype.RegionRefSize:
		copy(value, stored[6:])
		value[len(value)-1] |= Revised
		return nil
	}
	token := stored[2:]
	if kind != newObject {
		if token, err = j.objects.Object(gheap.ID(token), 1); err != nil {
			return err
		}
	}
	if len(token) == 0 || int(token[0]) >= len(token) {
		return errBadReference
	}
	copy(value, token[1:][:token[0]])
	return nil
}
