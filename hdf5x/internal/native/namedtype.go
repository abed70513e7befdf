//go:build cgo

package native

import (
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

type namedType struct {
	object
	counted bool // it has no name of ours, so it counts us as one link until Close
}

func (*namedType) Kind() store.Kind { return store.KindNamedType }

func (n *namedType) Type() (t *dtype.Type, err error) {
	err = n.file.do(func(l h5.Lib) error {
		t, err = l.Describe(n.id)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t.Stored(), nil
}

func (n *namedType) Close() (err error) {
	if n.counted {
		err = n.uncount()
	}
	return errors.Join(err, n.object.Close())
}

func (n *namedType) uncount() error {
	n.counted = false
	return h5.Do(func(l h5.Lib) (err error) {
		l.OdecrRefcount(n.id, &err)
		return err
	})
}

func (g *group) CreateUnnamedType(t *dtype.Type, tracks store.Tracking) (store.Object, error) {
	n := &namedType{object{file: g.file}, true}
	err := g.file.change(int64(len(t.Encode())), func(l h5.Lib) (err error) {
		n.id, err = l.TcommitAnon(g.id, t, tracks)
		return err
	})
	if err != nil {
		return nil, err
	}
	return n, nil
}

func (g *group) CreateType(path string, t *dtype.Type) (store.Object, error) {
	n, err := g.CreateUnnamedType(t, 0)
	if err != nil {
		return nil, err
	}
	if err = errors.Join(g.LinkObject(n, path), n.(*namedType).uncount()); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (g *group) LinkObject(o store.Object, path string) error {
	id := o.(interface{ base() *object }).base().id
	return g.file.change(int64(len(path)), func(l h5.Lib) error {
		if err := g.checkVacant(l, path); err != nil {
			return err
		}
		return g.withParents(l, path, func() error { return l.Olink(id, g.id, path) })
	})
}

// typeID returns an id for t, to be closed with Tclose. Unless named is zero, it
// is that of the named type there.
func (f *file) typeID(l h5.Lib, t *dtype.Type, named store.Address) (h5.ID, error) {
	if named == 0 {
		return l.NewType(t)
	}
	id, err := f.openAt(l, named)
	if err != nil {
		return 0, err
	}
	// libhdf5 will take the values to be of this type, whatever they are.
	found, err := l.Describe(id)
	if err == nil && !found.Equal(t) {
		err = errors.New("the named type has been replaced")
	}
	if err != nil {
		l.Oclose(id, &err)
		return 0, err
	}
	return id, nil
}

// namedAt returns the address of the named type that an id stands for.
func namedAt(l h5.Lib, datatype h5.ID) (store.Address, error) {
	info, err := l.Ostat(datatype, ".")
	return info.Address(), err
}
