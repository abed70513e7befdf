package hdf5x

import (
	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// TrackOrder makes a new file record the order in which its links and attributes
// are created, as netCDF-4 needs. It is h5py's track_order, but for the whole
// file: a new group or dataset tracks the order if the group that holds it does.
func TrackOrder() FileOption { return func(o *fileOptions) { o.Root.Tracks = store.BothOrders } }

// CreateOrderedGroup is CreateGroup for a group that tracks creation order, as
// [TrackOrder] describes, even if the one that holds it does not.
func (c *container) CreateOrderedGroup(path string) (*Group, error) {
	return c.createGroup(path, store.BothOrders)
}

// NamesInOrder returns the names in the group in the order of their creation,
// or sorted if the group does not track that. A name that was moved counts as new.
func (c *container) NamesInOrder() ([]string, error) { return c.names(store.ByCreation) }

// AttrNamesInOrder returns the names of the attributes in the order of their
// creation, or sorted if the object does not track that. An attribute that is
// given another type or shape counts as new.
func (o *object) AttrNamesInOrder() ([]string, error) {
	return get(o, "list attributes", "", func(b *backend.Object) ([]string, error) { return b.AttrNames(store.ByCreation) })
}
