//go:build cgo

package native

import (
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (g *group) CreateDataset(path string, spec *store.NewDataset, write func(store.Object) error) (store.Object, error) {
	f := g.file
	d := &dataset{object: object{file: f}, created: true}
	err := f.changeHeap(spec.Virtual, int64(len(path))+headerRoom(spec), func(l h5.Lib) (err error) {
		if err = checkVacant(l, g.id, path); err != nil {
			return err
		}
		inherited, err := g.inherited(l, path)
		if err == nil {
			spec.Tracks |= inherited
			d.id, err = f.createUnnamed(l, g.id, spec)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if spec.Chunk == nil && !spec.Compact && !spec.Virtual && spec.External == nil && spec.Type.IsVerbatim() { // there is nothing that we would have to ask libhdf5
		st := store.Storage{Type: spec.Type, Named: spec.Named, Dims: spec.Dims, MaxDims: spec.MaxDims, Null: spec.Null, Layout: store.Contiguous, Fill: spec.Fill}
		d.described.Store(&description{h5.Creation{Storage: st, HasFill: spec.Fill != nil}, spec.Type, true})
	}
	if err = write(d); err == nil {
		err = f.change(int64(len(path)), func(l h5.Lib) error {
			return g.withParents(l, path, func() error { return l.Olink(d.id, g.id, path) })
		})
	}
	err = errors.Join(err, h5.Do(func(l h5.Lib) (err error) {
		l.OdecrRefcount(d.id, &err)
		return err
	}))
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// checkVacant saves writing a dataset that could not be given its name.
func checkVacant(l h5.Lib, at h5.ID, path string) error {
	if path == "" {
		return store.ErrNoName
	}
	taken, err := l.Lexists(at, path)
	if taken {
		return errTaken
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *file) createUnnamed(l h5.Lib, at h5.ID, d *store.NewDataset) (id h5.ID, err error) {
	defer func() {
		if err != nil && id > 0 { // made, but something else failed to close
			l.OdecrRefcount(id, &err)
			l.Oclose(id, &err)
		}
	}()
	if err := l.Zregister(d.Filters); err != nil {
		return 0, err
	}
	if !d.Filters.CanEncode() { // libhdf5 would leave out a filter that it lacks
		if err := checkFilters(l, &store.Storage{Filters: d.Filters, FilterNames: make([]string, len(d.Filters))}); err != nil {
			return 0, err
		}
	}
	datatype, err := f.typeID(l, d.Type, d.Named)
	if err != nil {
		return 0, err
	}
	defer l.Tclose(datatype, &err)
	var space h5.ID
	if d.Null {
		space, err = l.ScreateNull()
	} else {
		space, err = l.ScreateGrowing(d.Dims, d.MaxDims)
	}
	if err != nil {
		return 0, err
	}
	defer l.Sclose(space, &err)
	list, err := l.PcreateDataset(datatype, d)
	if err != nil {
		return 0, err
	}
	defer l.Pclose(list, &err)
	return l.DcreateAnon(at, datatype, space, list)
}
