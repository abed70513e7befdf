package wrapper

import (
	"unsafe"

	"github.com/safehandle/safehandle/handle"
)

// A Query is a child that does not point at its parent's wrapper.
type Query struct{ h *handle.Owned[unsafe.Pointer] }

func (d *Device) Query() (*Query, error) {
	h, err := handle.New(create, release, handle.Parent(d.h))
	if err != nil {
		return nil, err
	}
	return &Query{h}, nil
}

func (q *Query) Inner() (*Query, error) {
	return handle.Get(q.h, func(unsafe.Pointer) (*Query, error) {
		inner := new(Query)
		var err error
		inner.h, err = handle.From(create()).Adopt(release, handle.Parent(q.h))
		return inner, err
	})
}

// Clone makes no child.
func (q *Query) Clone() (*Query, error) {
	return handle.Get(q.h, func(unsafe.Pointer) (*Query, error) {
		h, err := own()
		return &Query{h}, err
	})
}

// Either makes a child only sometimes.
func (d *Device) Either(child bool) (*Query, error) {
	if child {
		return d.Query()
	}
	return Default().Query()
}

func (q *Query) Step() error  { return q.h.Use(func(unsafe.Pointer) error { return nil }) }
func (q *Query) Close() error { return q.h.Close() }

// A Node's children belong to its tree, and outlive it.
type Node struct{ h, tree *handle.Owned[unsafe.Pointer] }

func (n *Node) Query() (*Query, error) {
	h, err := own(handle.Parent(n.tree))
	return &Query{h}, err
}

func (n *Node) Close() error { return n.h.Close() }
