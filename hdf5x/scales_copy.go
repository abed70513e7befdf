package hdf5x

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/clone"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// scalesAnnouncer keeps datasets and their scales in agreement when only one side is
// copied within the file. A scale that was not copied learns of the new datasets. A
// new scale forgets the datasets that were not copied, since they do not list it.
func scalesAnnouncer(file *tree.File) clone.Announcer {
	return func(referrers []store.Address, isOutside func(store.Address) bool, publish func() error) (err error) {
		scaleEdits.Lock()
		defer scaleEdits.Unlock()
		added := make(map[store.Address][]ScaleUse) // by scale
		for _, at := range referrers {
			err := withObjectAt(file, at, func(b *backend.Object) error {
				return errors.Join(forgetOutsideUses(b, isOutside), findOutsideScales(b, isOutside, added))
			})
			if err != nil {
				return err
			}
		}
		before := make(map[store.Address][]ScaleUse)
		defer func() {
			if err != nil {
				for at, uses := range before {
					err = errors.Join(err, withObjectAt(file, at, func(scale *backend.Object) error { return setUses(scale, uses) }))
				}
			}
		}()
		for _, at := range slices.Sorted(maps.Keys(added)) {
			err := withObjectAt(file, at, func(scale *backend.Object) error {
				if class, err := optionalAttr[any](scale, classAttr); err != nil || class != scaleClass {
					return err
				}
				uses, err := optionalAttr[[]ScaleUse](scale, usesAttr)
				if err != nil {
					return err
				}
				before[at] = uses
				return setUses(scale, slices.Concat(uses, added[at]))
			})
			if err != nil {
				return err
			}
		}
		return publish()
	}
}

func forgetOutsideUses(scale *backend.Object, isOutside func(store.Address) bool) error {
	if class, err := optionalAttr[any](scale, classAttr); err != nil || class != scaleClass {
		return err
	}
	uses, err := optionalAttr[[]ScaleUse](scale, usesAttr)
	kept := slices.DeleteFunc(uses, func(u ScaleUse) bool { return isOutside(u.Dataset.to.At) })
	if err != nil || len(kept) == len(uses) {
		return err
	}
	return setUses(scale, kept)
}

// findOutsideScales adds each dimension of a dataset to the uses of its scales that were not copied.
func findOutsideScales(data *backend.Object, isOutside func(store.Address) bool, uses map[store.Address][]ScaleUse) error {
	// Other programs may mean something else by the attribute's name.
	switch a, err := data.Attr(scalesAttr, false); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || data.Array == nil || len(a.Dims) != 1 || a.Type.Class != dtype.Sequence || a.Type.Base.Class != dtype.Reference:
		return err
	}
	lists, err := optionalAttr[[][]Ref](data, scalesAttr)
	if err != nil {
		return err
	}
	self, err := refTo(data.Node)
	for dim, list := range lists {
		for _, scale := range list {
			if at := scale.to.At; isOutside(at) {
				uses[at] = append(uses[at], ScaleUse{self, dim})
			}
		}
	}
	return err
}

func withObjectAt(file *tree.File, at store.Address, f func(*backend.Object) error) error {
	n, err := file.Object(at)
	if err != nil {
		return err
	}
	b, err := backend.New(n, anyKind, tools)
	if err != nil {
		return err
	}
	return errors.Join(f(b), b.Close())
}
