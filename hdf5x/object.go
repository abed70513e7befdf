package hdf5x

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// An Object is a [*Group], a [*Dataset], a [*NamedType], or a [*File] as its
// root group. Objects are safe for concurrent use.
type Object interface {
	SetAttr(name string, value any) error
	DeleteAttr(name string) error
	AttrNames() ([]string, error)
	AttrInfo(name string) (AttrInfo, error)
	Attrs() iter.Seq2[Attribute, error]

	Path() string
	Ref() (Ref, error)
	Deref(r Ref) (Object, error)
	DerefRegion(r RegionRef) (*Dataset, []Box, error)
	WithID(f func(id int64) error) error
	Close() error

	base() *object
}

// object is what all Objects share.
type object struct {
	h    *handle.Owned[h5.ID]
	root *handle.Owned[h5.ID] // of the File that the user opened; its parent
	file *fileState           // where it is stored: not root's, after an external link
	path string               // empty if it was not opened by name
}

func (o *object) base() *object { return o }

// Path returns the absolute path by which the object was opened. For one that
// was not opened by name it searches the file, and returns "" if that fails.
func (o *object) Path() string {
	found := o.path
	if found == "" {
		_ = o.do("", "", func(l h5.Lib, id h5.ID) (err error) {
			found, err = l.Iname(id)
			return err
		})
	}
	return found
}

// Close closes the object. Objects that were opened through it stay open, for
// they belong to the [File]. Closing again does nothing.
func (o *object) Close() error { return o.wrap("close", "", o.h.Close()) }

// wrap says where err happened, unless it is nil.
func (o *object) wrap(op, name string, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{Op: op, Path: o.path, Name: name, Err: err}
	if o.file != nil {
		e.File = o.file.name
	}
	return e
}

// locked borrows the object's id, and runs f with libhdf5 to itself.
func (o *object) locked(name string, f func(h5.Lib, h5.ID) error) error {
	if err := checkNames(name); err != nil {
		return err
	}
	return o.h.Use(func(id h5.ID) error {
		if err := o.file.Revoked(); err != nil {
			return err
		}
		return h5.Do(func(l h5.Lib) error { return f(l, id) })
	})
}

// do runs one operation that reads.
func (o *object) do(op, name string, f func(h5.Lib, h5.ID) error) error {
	return o.wrap(op, name, o.locked(name, f))
}

// modify runs one operation that adds up to size bytes to the file.
func (o *object) modify(op, name string, size int64, f func(h5.Lib, h5.ID) error) error {
	return o.do(op, name, func(l h5.Lib, id h5.ID) error {
		if err := o.file.reserve(l, size+int64(len(name))); err != nil {
			return err
		}
		return f(l, id)
	})
}

// An opened is an id fresh from libhdf5.
type opened struct {
	id   h5.ID
	kind h5.Kind
	file *fileState
}

// child makes the id that open returns a child of the File. If name is not
// empty, it is the path from o.
func (o *object) child(op, name string, open func(h5.Lib, h5.ID) (opened, error)) (object, h5.Kind, error) {
	c := object{root: o.root, path: o.join(name)}
	var got opened
	var err error
	c.h, err = handle.New(func() (h5.ID, error) {
		err := o.locked(name, func(l h5.Lib, id h5.ID) (err error) {
			got, err = open(l, id)
			return err
		})
		return got.id, err
	}, o.file.closeObject, handle.Parent(o.root), handle.Name("HDF5 object "+c.path))
	c.file = got.file
	return c, got.kind, o.wrap(op, name, err)
}

// join returns the absolute form of a path from o, or "" if that is unknown.
func (o *object) join(name string) string {
	if name == "" || o.path == "" && name[0] != '/' {
		return ""
	}
	full := name
	if name[0] != '/' {
		full = strings.TrimSuffix(o.path, "/") + "/" + name
	}
	if !strings.ContainsAny(name, "/.") {
		return full
	}
	// Not path.Clean: in HDF5, ".." is an ordinary name.
	parts := slices.DeleteFunc(strings.Split(full, "/"), func(part string) bool { return part == "" || part == "." })
	return "/" + strings.Join(parts, "/")
}

// anyKind, as the kind wanted, accepts every object.
const anyKind h5.Kind = 0

// identify finds the kind of an id, and closes it unless that is the one wanted.
func identify(l h5.Lib, id h5.ID, file *fileState, want h5.Kind) (opened, error) {
	kind, err := l.Ikind(id)
	if err == nil && want != anyKind && kind != want {
		err = fmt.Errorf("it is a %s, not a %s", kindNames[kind], kindNames[want])
	}
	if err != nil {
		l.Oclose(id, &err)
	}
	return opened{id, kind, file}, err
}

var kindNames = map[h5.Kind]string{h5.File: "file", h5.Group: "group", h5.Dataset: "dataset", h5.Datatype: "named type"}

// typed gives a child its public type, or passes on the failure to open it.
func typed(o object, kind h5.Kind, err error) (Object, error) {
	switch {
	case err != nil:
		return nil, err
	case kind == h5.Group:
		return &Group{container{o}}, nil
	case kind == h5.Datatype:
		return &NamedType{o}, nil
	case kind == h5.Dataset:
		return &Dataset{object: o}, nil
	}
	return nil, errors.Join(o.wrap("open", "", errors.ErrUnsupported), o.Close())
}

// baseOf returns what o shares with all objects. A nil one acts as closed.
func baseOf(o Object) *object {
	if o == nil || reflect.ValueOf(o).Kind() == reflect.Pointer && reflect.ValueOf(o).IsNil() {
		return &object{}
	}
	return o.base()
}
