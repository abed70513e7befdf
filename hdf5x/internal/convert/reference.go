package convert

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A Ref is the Go form of a reference to an object. The zero Ref is null.
type Ref struct {
	File store.FileID
	At   store.Address
	Attr string // the object's attribute, if a reference of HDF5 1.12 names one
}

// A RegionRef is the Go form of a reference to a part of a dataset. The zero
// RegionRef is null.
type RegionRef struct {
	File    store.FileID
	Stored  [dtype.RegionRefSize]byte // as [store.File.Region] takes it
	Revised bool                      // it was read from a reference of HDF5 1.12
}

// A File is the one that references point into.
type File interface {
	Identity() store.FileID
	Region(ref []byte, revised bool) (store.Address, store.Selection, error)
}

var (
	// ErrForeign refuses a reference that is used outside the file that it came from.
	ErrForeign = errors.New("the reference belongs to another file")

	errFarReference = fmt.Errorf("a reference to another file: %w", errors.ErrUnsupported)
	errBadReference = errors.New("damaged reference")
)

// A reference of HDF5 1.12 starts with its kind and its flags. One to an object
// of the same file goes on with a token: a length, and an address. Any other goes on
// with a gheap.ID, whose object starts with that token.
const (
	newObject    = 2
	newRegion    = 3
	newAttribute = 4
	isExternal   = 1
)

// isRegion reports whether a stored reference of type t is to a part of a dataset.
func isRegion(t *dtype.Type, stored []byte) bool {
	return t.Ref == dtype.RegionRef || t.IsNewReference() && stored[0] == newRegion
}

func (c compiler) reference(t *dtype.Type, g reflect.Type) (*plan, error) {
	var one func(j *job, stored []byte, mem column) error
	switch object, region := g == c.Ref && t.Ref != dtype.RegionRef, g == c.RegionRef && t.Ref != dtype.ObjectRef; {
	case object && c.encode:
		one = func(j *job, slot []byte, mem column) error { return j.encodeRef(t, slot, *(*Ref)(mem.base)) }
	case region && c.encode:
		one = func(j *job, slot []byte, mem column) error { return j.encodeRegion(t, slot, *(*RegionRef)(mem.base)) }
	case object:
		one = func(j *job, stored []byte, mem column) (err error) {
			*(*Ref)(mem.base), err = j.decodeRef(t, stored)
			return err
		}
	case region:
		one = func(j *job, stored []byte, mem column) (err error) {
			*(*RegionRef)(mem.base), err = j.decodeRegion(t, stored)
			return err
		}
	case isAny(g):
		return c.eitherReference(t, g), nil
	default:
		return nil, c.mismatch(t, g)
	}
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			if err := one(j, file.bytes(i, t.Size), mem.from(i)); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// eitherReference decodes references of HDF5 1.12 into interfaces, each of which
// gets a Ref or a RegionRef.
func (c compiler) eitherReference(t *dtype.Type, g reflect.Type) *plan {
	object, _ := c.reference(t, c.Ref) // such a type suits both
	region, _ := c.reference(t, c.RegionRef)
	object, region = boxed(object, g), boxed(region, g)
	return &plan{fileSize: t.Size, mem: g, run: func(j *job, file, mem column, n int) error {
		for i := range n {
			p := object
			if isRegion(t, file.bytes(i, t.Size)) {
				p = region
			}
			if err := p.run(j, file.from(i), mem.from(i), 1); err != nil {
				return err
			}
		}
		return nil
	}}
}

// checkNewReference refuses a reference of HDF5 1.12 that is not null, and that we cannot follow.
func checkNewReference(stored []byte) error {
	switch kind := stored[0]; {
	case kind < newObject || kind > newAttribute || len(stored) < 12 || len(stored) > dtype.StoredNewRefSize:
		return errBadReference
	case stored[1]&isExternal != 0:
		return errFarReference
	}
	return nil
}

func (j *job) decodeRef(t *dtype.Type, stored []byte) (r Ref, err error) {
	if t.IsNewReference() && stored[0] == 0 {
		return Ref{}, nil
	}
	if t.IsNewReference() {
		if stored, r.Attr, err = j.splitNewReference(stored); err != nil {
			return Ref{}, err
		}
	}
	if r.At = store.Address(gheap.Uint(stored)); r.At == 0 {
		return Ref{}, nil
	}
	r.File = j.file.Identity()
	return r, nil
}

// splitNewReference returns the address in a reference of HDF5 1.12, and the attribute that it names.
func (j *job) splitNewReference(stored []byte) (address []byte, attr string, err error) {
	if err := checkNewReference(stored); err != nil {
		return nil, "", err
	}
	token := stored[2:]
	if stored[0] != newObject {
		if token, err = j.objects.Object(gheap.ID(token), 1); err != nil {
			return nil, "", err
		}
	}
	if len(token) == 0 || int(token[0]) >= len(token) {
		return nil, "", errBadReference
	}
	address, rest := token[1:][:token[0]], token[1:][token[0]:]
	if stored[0] != newAttribute {
		return address, "", nil
	}
	if len(rest) < 2 || int(binary.LittleEndian.Uint16(rest)) > len(rest)-2 {
		return nil, "", errBadReference
	}
	name := beforeNUL(rest[2:][:binary.LittleEndian.Uint16(rest)])
	if err := j.spend(len(name), 1); err != nil {
		return nil, "", err
	}
	return address, string(name), nil
}

func (j *job) decodeRegion(t *dtype.Type, stored []byte) (r RegionRef, err error) {
	if r.Revised = t.IsNewReference(); r.Revised {
		if stored[0] == 0 {
			return RegionRef{}, nil
		}
		if err := checkNewReference(stored); err != nil {
			return RegionRef{}, err
		}
		if stored[0] != newRegion {
			return RegionRef{}, errors.New("the reference is not to a region")
		}
		stored = stored[6:]
	}
	if copy(r.Stored[:], stored) < len(stored) {
		return RegionRef{}, fmt.Errorf("references of %d bytes: %w", t.Size, errors.ErrUnsupported)
	}
	if r != (RegionRef{}) {
		r.File = j.file.Identity()
	}
	return r, nil
}

func (j *job) encodeRef(t *dtype.Type, slot []byte, r Ref) error {
	switch {
	case r == Ref{}:
		return nil
	case r.File != j.file.Identity():
		return ErrForeign
	}
	return j.refer(t, store.NewRef{Slot: slot, At: r.At, Attr: r.Attr})
}

func (j *job) encodeRegion(t *dtype.Type, slot []byte, r RegionRef) error {
	switch {
	case r == RegionRef{}:
		return nil
	case r.File != j.file.Identity():
		return ErrForeign
	case !r.Revised && !t.IsNewReference():
		copy(slot, r.Stored[:])
		return nil
	}
	at, region, err := j.file.Region(r.Stored[:], r.Revised)
	if err != nil {
		return err
	}
	return j.refer(t, store.NewRef{Slot: slot, At: at, Region: &region})
}

// refer writes a reference of type t if it is a plain address, and leaves any other to libhdf5.
func (j *job) refer(t *dtype.Type, r store.NewRef) error {
	switch {
	case t.Ref != dtype.ObjectRef:
		r.Type = t
		j.refs, j.heap = append(j.refs, r), j.heap+r.Size()
	case r.Attr != "":
		return fmt.Errorf("a reference to the attribute %q needs the reference type of HDF5 1.12", r.Attr)
	default:
		binary.LittleEndian.PutUint64(r.Slot, uint64(r.At))
	}
	return nil
}

// moveReference fills slot with the counterpart of a stored reference of type as.
func (j *job) moveReference(as *dtype.Type, slot, stored []byte, from *Origin) (err error) {
	r := store.NewRef{Slot: slot}
	var broken error
	if isRegion(as, stored) {
		var source RegionRef
		if source, broken = j.decodeRegion(as, stored); source != (RegionRef{}) {
			r.Region = new(store.Selection)
			r.At, *r.Region, broken = from.File.Region(source.Stored[:], source.Revised)
		}
	} else {
		var source Ref
		source, broken = j.decodeRef(as, stored)
		r.At, r.Attr = source.At, source.Attr
	}
	if r.At == 0 && broken == nil {
		return nil
	}
	if r.At, err = from.Follow(r.At, broken); err != nil || r.At == 0 {
		return err
	}
	return j.refer(as, r)
}
