//go:build cgo

package native

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (g *group) CreateDataset(path string, spec *store.NewDataset, write func(store.Object) error) (store.Object, error) {
	f := g.file
	d := &dataset{object: object{file: f, staged: g.staged}, created: true}
	err := f.changeHeap(spec.Virtual, int64(len(path))+headerRoom(spec), func(l h5.Lib) (err error) {
		if err = g.checkVacant(l, path); err != nil {
			return err
		}
		inherited, err := g.inherited(l, path)
		if err == nil {
			spec.Tracks |= inherited
			d.id, err = g.createUnnamed(l, spec)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if spec.IsContiguous() && spec.Type.IsVerbatim() { // there is nothing that we would have to ask libhdf5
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
func (g *group) checkVacant(l h5.Lib, path string) error {
	if g.staged {
		return nil
	}
	if path == "" {
		return store.ErrNoName
	}
	taken, err := l.Lexists(g.id, path)
	if taken {
		return errTaken
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (g *group) createUnnamed(l h5.Lib, d *store.NewDataset) (id h5.ID, err error) {
	defer func() {
		if err != nil && id > 0 { // made, but something else failed to close
			l.OdecrRefcount(id, &err)
			l.Oclose(id, &err)
		}
	}()
	if err := l.Zregister(d.Filters); err != nil {
		return 0, err
	}
	// libhdf5 would leave out a filter that it lacks. The chunks of a copy may not need it.
	if !d.Filters.CanEncode() && !g.staged {
		if err := checkFilters(l, &store.Storage{Filters: d.Filters, FilterNames: make([]string, len(d.Filters))}); err != nil {
			return 0, err
		}
	}
	datatype, err := g.file.typeID(l, d.Type, d.Named)
	if err != nil {
		return 0, err
	}
	defer l.Tclose(datatype, &err)
	// Other writers make chunks that are larger than the dataset can become.
	// libhdf5 takes those only while the dataset is empty.
	dims := d.Dims
	for i, n := range d.Chunk {
		if d.MaxDims[i] != store.Unlimited && n > d.MaxDims[i] {
			dims = make([]int, len(dims))
		}
	}
	var space h5.ID
	if d.Null {
		space, err = l.ScreateNull()
	} else {
		space, err = l.ScreateGrowing(dims, d.MaxDims)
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
	if id, err = l.DcreateAnon(g.id, datatype, space, list); err == nil && !slices.Equal(dims, d.Dims) {
		err = l.DsetExtent(id, d.Dims)
	}
	return id, err
}
