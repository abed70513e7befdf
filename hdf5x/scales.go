package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// Dimension scales are a convention of these attributes, which HDF5's H5DS functions define.
const (
	classAttr  = "CLASS"            // on a scale: scaleClass
	nameAttr   = "NAME"             // on a scale, if it has one
	usesAttr   = "REFERENCE_LIST"   // on a scale: where it is attached
	scalesAttr = "DIMENSION_LIST"   // on a dataset: the scales of each dimension
	labelsAttr = "DIMENSION_LABELS" // on a dataset: a string for each dimension

	scaleClass = "DIMENSION_SCALE"
)

// scaleEdits is held from reading those attributes until they have been rewritten.
var scaleEdits sync.Mutex

// A ScaleUse is one dimension that a scale is attached to.
type ScaleUse struct {
	Dataset Ref `h5:"dataset"`
	Dim     int `h5:"dimension"`
}

// ScaleInfo describes a dimension scale.
type ScaleInfo struct {
	Name string
	Uses []ScaleUse
}

// MakeScale marks the dataset as a dimension scale, which gives coordinates to
// dimensions of other datasets. The name may be empty, and replaces any earlier one.
func (d *Dataset) MakeScale(name string) error {
	return baseOf(d).use("make scale", "", func(b *backend.Object) error {
		scaleEdits.Lock()
		defer scaleEdits.Unlock()
		if err := checkScale(b); err != nil {
			return err
		}
		err := store.CheckNames(name)
		if err == nil && name != "" {
			err = setAttr(b, nameAttr, cString(name))
		} else if err == nil {
			err = dropAttr(b, nameAttr)
		}
		if err != nil {
			return err
		}
		return setAttr(b, classAttr, cString(scaleClass))
	})
}

// ScaleInfo describes the dataset as a dimension scale, or returns nil if it is not one.
func (d *Dataset) ScaleInfo() (*ScaleInfo, error) {
	return get(baseOf(d), "describe scale", "", func(b *backend.Object) (*ScaleInfo, error) {
		if class, err := optionalAttr[any](b, classAttr); err != nil || class != scaleClass {
			return nil, err
		}
		name, nameErr := optionalAttr[string](b, nameAttr)
		uses, err := optionalAttr[[]ScaleUse](b, usesAttr)
		return &ScaleInfo{name, uses}, errors.Join(nameErr, err)
	})
}

// AttachScale adds scale, which must be in the same file, to those of the dimension
// dim, counted from zero. It becomes a dimension scale if it is not one yet.
// Attaching it again does nothing.
func (d *Dataset) AttachScale(dim int, scale *Dataset) error {
	return d.editScales("attach scale", dim, scale, func(a *attachment) error {
		if class, err := optionalAttr[any](a.data, classAttr); err != nil {
			return err
		} else if class == scaleClass || a.use.Dataset == a.ref {
			return errors.New("a dimension scale cannot have scales of its own")
		}
		if err := checkScale(a.scale); err != nil {
			return err
		}
		if err := setAttr(a.scale, classAttr, cString(scaleClass)); err != nil {
			return err
		}
		return a.save(including(a.lists[dim], a.ref), including(a.uses, a.use))
	})
}

// DetachScale undoes [Dataset.AttachScale]. If the scale is not attached to that
// dimension, the error matches [fs.ErrNotExist]. Detach a scale before deleting
// either dataset, or the other keeps a reference that leads nowhere.
func (d *Dataset) DetachScale(dim int, scale *Dataset) error {
	return d.editScales("detach scale", dim, scale, func(a *attachment) error {
		if !slices.Contains(a.lists[dim], a.ref) && !slices.Contains(a.uses, a.use) {
			return store.Errorf(fs.ErrNotExist, "the scale is not attached to dimension %d", dim)
		}
		return a.save(without(a.lists[dim], a.ref), without(a.uses, a.use))
	})
}

// OpenScales opens the scales of the dimension dim, in the order that they were attached.
// The caller closes them.
func (d *Dataset) OpenScales(dim int) (scales []*Dataset, err error) {
	const op = "open scales"
	lists, err := get(baseOf(d), op, "", func(b *backend.Object) ([][]Ref, error) { return perDimension[[]Ref](b, scalesAttr, dim) })
	if err != nil {
		return nil, err
	}
	for _, ref := range lists[dim] {
		scale, err := asDataset(d.deref(op, ref, store.KindDataset))
		if err != nil {
			for _, s := range scales {
				err = errors.Join(err, s.Close())
			}
			return nil, err
		}
		scales = append(scales, scale)
	}
	return scales, nil
}

// SetLabel names the dimension dim. That needs no scale.
func (d *Dataset) SetLabel(dim int, label string) error {
	return baseOf(d).use("set label", "", func(b *backend.Object) error {
		scaleEdits.Lock()
		defer scaleEdits.Unlock()
		labels, err := perDimension[string](b, labelsAttr, dim)
		if err != nil {
			return err
		}
		labels[dim] = label
		return setAttr(b, labelsAttr, As(TypeFor[string]().WithCharset(ASCII), labels))
	})
}

// Label returns the name of the dimension dim, or "" if it has none.
func (d *Dataset) Label(dim int) (string, error) {
	return get(baseOf(d), "read label", "", func(b *backend.Object) (string, error) {
		labels, err := perDimension[string](b, labelsAttr, dim)
		if err != nil {
			return "", err
		}
		return labels[dim], nil
	})
}

// An attachment is a dimension and a scale, with what each of the two datasets records.
type attachment struct {
	data, scale *backend.Object
	use         ScaleUse // of data
	ref         Ref      // of scale
	lists       [][]Ref  // from data
	uses        []ScaleUse
}

func (d *Dataset) editScales(op string, dim int, scale *Dataset, change func(*attachment) error) error {
	return baseOf(d).use(op, "", func(data *backend.Object) error {
		return baseOf(scale).h.Use(func(scale *backend.Object) (err error) {
			if data.File.Identity() != scale.File.Identity() {
				return errors.New("the scale is in another file")
			}
			scaleEdits.Lock()
			defer scaleEdits.Unlock()
			a := attachment{data: data, scale: scale, use: ScaleUse{Dim: dim}}
			if a.use.Dataset, err = refTo(data.Node); err != nil {
				return err
			}
			if a.ref, err = refTo(scale.Node); err != nil {
				return err
			}
			if a.lists, err = perDimension[[]Ref](data, scalesAttr, dim); err != nil {
				return err
			}
			if a.uses, err = optionalAttr[[]ScaleUse](scale, usesAttr); err != nil {
				return err
			}
			return change(&a)
		})
	})
}

// save gives the dimension its new scales, and the scale its new uses. The two must agree,
// so the first change is undone if the second fails.
func (a *attachment) save(scales []Ref, uses []ScaleUse) error {
	if err := setUses(a.scale, uses); err != nil {
		return err
	}
	a.lists[a.use.Dim] = scales
	hasScales := slices.ContainsFunc(a.lists, func(list []Ref) bool { return len(list) > 0 })
	if err := setList(a.data, scalesAttr, SequenceType(TypeFor[Ref]()), a.lists, hasScales); err != nil {
		return errors.Join(err, setUses(a.scale, a.uses))
	}
	return nil
}

func setUses(scale *backend.Object, uses []ScaleUse) error {
	t := CompoundType(Field{"dataset", TypeFor[Ref]()}, Field{"dimension", TypeFor[int32]()}).WithOffsets(16, 0, 8)
	return setList(scale, usesAttr, t, uses, len(uses) > 0)
}

// setList stores a list as the type t or that which it already has, or else removes it.
func setList(b *backend.Object, name string, t Type, list any, wanted bool) error {
	if !wanted {
		return dropAttr(b, name)
	}
	if old, err := b.Attr(name, false); err == nil {
		t = Type{t: old.Type}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return setAttr(b, name, As(t, list))
}

// checkScale refuses a dataset that cannot be a dimension scale.
func checkScale(b *backend.Object) error {
	class, err := optionalAttr[any](b, classAttr)
	if err != nil {
		return err
	}
	if class != nil && class != scaleClass {
		return fmt.Errorf("a dataset of the class %v cannot be a dimension scale", class)
	}
	lists, err := optionalAttr[any](b, scalesAttr)
	if lists != nil {
		return errors.New("a dataset that has scales cannot be a dimension scale")
	}
	return err
}

// perDimension reads an attribute that has one value for each dimension, of which dim must be one.
func perDimension[T any](b *backend.Object, name string, dim int) ([]T, error) {
	st, err := b.Array.Storage()
	if err != nil {
		return nil, err
	}
	rank := len(st.Dims)
	if dim < 0 || dim >= rank {
		return nil, fmt.Errorf("there is no dimension %d among %d", dim, rank)
	}
	values, err := optionalAttr[[]T](b, name)
	if values == nil {
		values = make([]T, rank)
	}
	if err == nil && len(values) != rank {
		err = fmt.Errorf("the attribute %s has %d values for %d dimensions", name, len(values), rank)
	}
	return values, err
}

// optionalAttr reads an attribute, or returns zero if there is none.
func optionalAttr[T any](b *backend.Object, name string) (T, error) {
	value, err := attr[T](b, name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	return value, fmt.Errorf("the attribute %s: %w", name, err)
}

// dropAttr removes an attribute, if there is one.
func dropAttr(b *backend.Object, name string) error {
	e, err := editor[store.Editor](b)
	if err == nil {
		err = e.DeleteAttr(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// cString returns text with its terminator, which readers in C rely on.
func cString(text string) Attribute { return As(FixedStringType(len(text)+1, NullTerminated), text) }

func including[T comparable](list []T, v T) []T {
	if slices.Contains(list, v) {
		return list
	}
	return append(slices.Clip(list), v)
}

func without[T comparable](list []T, v T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == v })
}
