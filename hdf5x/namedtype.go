package hdf5x

import (
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A NamedType is a type that is stored in a file as an object of its own, so that
// attributes and datasets can share it. It is safe for concurrent use.
type NamedType struct{ object }

// Type returns the type. Attributes and datasets that are created with it in
// the same file share the named type.
func (n *NamedType) Type() (Type, error) {
	return get(baseOf(n), "read type", "", func(b *backend.Object) (Type, error) {
		t, err := b.Object.(store.NamedType).Type()
		if err != nil {
			return Type{}, err
		}
		at, _, err := b.Stat()
		return typeIn(b.File, t, at), err
	})
}

// CreateNamedType stores t at path, and creates any missing groups above it. If
// path is taken, the error matches [fs.ErrExist].
func (c *container) CreateNamedType(path string, t Type) (*NamedType, error) {
	o, _, err := c.child("create named type", path, anyKind, func(b *backend.Object) (tree.Node, error) {
		g, err := editor[store.GroupEditor](b)
		switch {
		case err != nil:
			return tree.Node{}, err
		case path == "":
			return tree.Node{}, store.ErrNoName
		case t.Err() != nil:
			return tree.Node{}, t.Err()
		}
		return b.File.Node(g.CreateType(path, t.t.Memory()))
	})
	if err != nil {
		return nil, err
	}
	return &NamedType{o}, nil
}

// Named returns a reference to the [NamedType] that t came from, or a null Ref if there is none.
func (t Type) Named() Ref { return t.named }

// typeIn returns a type of f. It is the named type at that address, unless named is zero.
func typeIn(f *tree.File, t *dtype.Type, named store.Address) Type {
	if named == 0 {
		return Type{t: t}
	}
	return Type{t: t, named: Ref{convert.Ref{File: f.Identity(), At: named}}}
}

// storedIn returns t in the form for writing to n's file, and the address of the named type
// to share, if any. One that has been deleted is not shared, since its space may be reused.
func (t Type) storedIn(n tree.Node) (_ *dtype.Type, named store.Address, err error) {
	if err := t.Err(); err != nil {
		return nil, 0, err
	}
	if at := t.named.to.At; at != 0 && t.named.to.File == n.File.Identity() {
		var path string
		if path, err = n.PathOf(at); path != "" {
			named = at
		}
	}
	return t.t.Memory(), named, err
}
