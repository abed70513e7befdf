package hdf5x

import (
	"iter"
	"reflect"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

//go:generate go run ./internal/genmethods

// An Object is a [*Group], a [*Dataset], a [*NamedType], or a [*File] as its
// root group. Each of those types documents the methods.
//
// Objects are safe for concurrent use. A nil or zero one acts as if it were closed.
type Object interface {
	SetAttr(name string, value any) error
	DeleteAttr(name string) error
	AttrNames() ([]string, error)
	AttrNamesInOrder() ([]string, error)
	AttrInfo(name string) (AttrInfo, error)
	Attrs() iter.Seq2[Attribute, error]

	Path() string
	Ref() (Ref, error)
	Deref(r Ref) (Object, error)
	DerefRegion(r RegionRef) (*Dataset, []Box, error)
	WithID(use func(id int64) error) error
	Close() error

	base() *object
}

// owned is the handle of a file or an object.
type owned = handle.Owned[*backend.Object]

// object is what all Objects share. The public types reach its methods, and those
// of container, through methods.go: after changing one, run go generate.
type object struct {
	h    *owned
	root *owned // of the File that the user opened; its parent
	file string // the name of the one that it is in: not root's, after an external link
	path string // empty if it was not opened by name
}

func (o *object) base() *object { return o }

// baseOf returns what o shares with all objects. A nil one acts as closed.
func baseOf(o Object) *object {
	if isNil(o) {
		return &object{}
	}
	return o.base()
}

// containerOf is baseOf for a file or a group.
func containerOf(c Container) *container {
	if isNil(c) {
		return &container{}
	}
	return c.asContainer()
}

func isNil(o any) bool {
	v := reflect.ValueOf(o)
	return o == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// Path returns the absolute path by which the object was opened. If it was not opened
// by name, Path searches the file for one, and returns "" if that fails.
func (o *object) Path() string {
	found := o.path
	if found == "" {
		_ = o.h.Use(func(b *backend.Object) (err error) {
			found, err = b.Path()
			return err
		})
	}
	return found
}

// Close closes the object. Any objects that were opened through it stay open,
// because they belong to the [File]. Closing a nil or closed object does nothing.
func (o *object) Close() error { return o.wrap("close", "", o.h.Close()) }

// wrap says where err happened, unless it is nil.
func (o *object) wrap(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: op, File: o.file, Path: o.path, Name: name, Err: err}
}

// use borrows the object for one operation, on the attribute or path called name.
func (o *object) use(op, name string, f func(*backend.Object) error) error {
	return o.wrap(op, name, o.borrow(name, f))
}

func (o *object) borrow(name string, f func(*backend.Object) error) error {
	if err := store.CheckNames(name); err != nil {
		return err
	}
	return o.h.Use(f)
}

// get is use for an operation that has a result.
func get[T any](o *object, op, name string, f func(*backend.Object) (T, error)) (result T, err error) {
	err = o.use(op, name, func(b *backend.Object) error {
		value, err := f(b)
		if err == nil {
			result = value
		}
		return err
	})
	return result, err
}

// editor returns the means to change b.
func editor[E store.Editor](b *backend.Object) (E, error) {
	e, ok := b.Object.(E)
	if !ok {
		return e, store.ErrReadOnly
	}
	return e, nil
}

// edit is use for a change.
func edit[E store.Editor](o *object, op, name string, f func(E) error) error {
	return o.use(op, name, func(b *backend.Object) error {
		e, err := editor[E](b)
		if err != nil {
			return err
		}
		return f(e)
	})
}

// anyKind, as the kind wanted, accepts every object.
const anyKind store.Kind = 0

// child makes what open returns a child of the File, if it is of the kind wanted.
// If name is not empty, it is the path from o.
func (o *object) child(op, name string, want store.Kind, open func(*backend.Object) (tree.Node, error)) (c object, kind store.Kind, err error) {
	c = object{root: o.root, path: store.Join(o.path, name)}
	c.h, err = handle.New(func() (made *backend.Object, err error) {
		err = o.borrow(name, func(b *backend.Object) error {
			n, err := open(b)
			if err == nil {
				c.file, kind = n.File.Name, n.Kind()
				made, err = backend.New(n, want, tools)
			}
			return err
		})
		return made, err
	}, (*backend.Object).Close, handle.Parent(o.root), handle.Name("HDF5 object "+c.path))
	return c, kind, o.wrap(op, name, err)
}

// typed gives a child its public type, or passes on the failure to open it.
func typed(o object, kind store.Kind, err error) (Object, error) {
	switch {
	case err != nil:
		return nil, err
	case kind == store.KindGroup:
		return &Group{container{o}}, nil
	case kind == store.KindDataset:
		return &Dataset{o}, nil
	}
	return &NamedType{o}, nil
}

// asGroup is typed for a child that is known to be a group.
func asGroup(o object, _ store.Kind, err error) (*Group, error) {
	if err != nil {
		return nil, err
	}
	return &Group{container{o}}, nil
}

// asDataset is typed for a child that is known to be a dataset.
func asDataset(o object, _ store.Kind, err error) (*Dataset, error) {
	if err != nil {
		return nil, err
	}
	return &Dataset{o}, nil
}
