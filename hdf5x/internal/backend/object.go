package backend

import (
	"errors"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/native"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// An Object is what one of the user's handles owns.
type Object struct {
	tree.Node
	Array *array.Dataset // nil unless it is a dataset
	top   bool           // it stands for the file, and closes it

	mu   sync.Mutex
	twin store.Object // the same in libhdf5, once that is needed, if Node is not there
}

// Top returns the root group that stands for f. It takes over f, whatever happens.
func Top(f *tree.File) (*Object, error) {
	if c, ok := f.Backend.(store.Changing); ok {
		return &Object{Node: tree.Node{Object: c.Top(), File: f}, top: true}, nil
	}
	root, err := f.Root()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Object{Node: root, top: true}, nil
}

// New takes over n, and refuses it unless it is of the kind wanted. Zero accepts any.
func New(n tree.Node, want store.Kind, tools *array.Tools) (*Object, error) {
	if err := n.Want(want); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	o := &Object{Node: n}
	if n.Kind() == store.KindDataset {
		o.Array = array.New(n, tools)
	}
	return o, nil
}

// Close closes the object.
func (o *Object) Close() (err error) {
	if o.twin != nil {
		err = o.twin.Close()
	}
	if o.Array != nil {
		return errors.Join(err, o.Array.Close())
	}
	if err = errors.Join(err, o.Node.Close()); o.top {
		err = errors.Join(err, o.File.Close())
	}
	return err
}

// InLibrary returns the object as libhdf5 has it.
func (o *Object) InLibrary() (store.Editor, error) {
	if e, ok := o.Object.(store.Editor); ok {
		return e, nil
	}
	f, err := library(o.File.Backend)
	if err != nil {
		return nil, err
	}
	if o.top {
		return f.Top().(store.Editor), nil
	}
	at, _, err := o.Stat()
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.twin == nil {
		if o.twin, err = f.Object(at); err != nil {
			return nil, err
		}
	}
	return o.twin.(store.Editor), nil
}

// Adopt takes over one reference to the id of an object in o's file, whatever happens.
func (o *Object) Adopt(id int64, tools *array.Tools) (*Object, error) {
	f, err := library(o.File.Backend)
	if err != nil {
		return nil, errors.Join(err, native.Drop(id))
	}
	adopted, err := f.Adopt(id)
	if err != nil {
		return nil, err
	}
	if f == o.File.Backend {
		return New(tree.Node{Object: adopted, File: o.File}, 0, tools)
	}
	var n tree.Node
	at, _, err := adopted.Stat()
	if err == nil {
		n, err = o.File.Object(at)
	}
	if err != nil {
		return nil, errors.Join(err, adopted.Close())
	}
	same, err := New(n, 0, tools)
	same.twin = adopted
	return same, err
}
