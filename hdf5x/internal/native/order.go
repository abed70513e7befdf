//go:build cgo

package native

import (
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (o *object) Tracks() (orders store.Tracking, err error) {
	err = o.file.do(func(l h5.Lib) error {
		orders, err = l.Otracking(o.id, ".")
		return err
	})
	return orders, err
}

// inherited returns the orders that a new object at path takes from the nearest
// group above it.
func (g *group) inherited(l h5.Lib, path string) (orders store.Tracking, err error) {
	if err := checkPath(path); err != nil || g.staged {
		return 0, err
	}
	for dir, _ := store.Split(path); dir != "."; dir, _ = store.Split(dir) {
		if orders, err = l.Otracking(g.id, dir); !errors.Is(err, fs.ErrNotExist) || store.Join("/", dir) == "/" {
			return orders, err
		}
	}
	if g.knowsOrders {
		return g.orders, nil
	}
	g.orders, err = l.Otracking(g.id, ".")
	g.knowsOrders = err == nil
	return g.orders, err
}
