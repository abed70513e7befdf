package hdf5fuzz_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{"named type": namedTypeScenario, "scales": scalesScenario})
	if hasNewReferences() {
		addScenarios(map[string]scenario{"new references": newReferencesScenario})
	}
}

func hasNewReferences() bool { return !strings.HasPrefix(hdf5x.Version(), "1.10.") }

func namedTypeScenario(*testing.T) func() error {
	mood := hdf5x.EnumType(map[string]uint8{"calm": 1, "angry": 2})
	return func() error {
		return using(hdf5x.CreateInMemory())(func(f *hdf5x.File) error {
			n, err := f.CreateNamedType("types/mood", mood)
			if err != nil {
				return err
			}
			shared, err := n.Type()
			if err := errors.Join(err, n.Close()); err != nil {
				return err
			}
			return inOrder(
				func() error { return f.SetAttr("mood", hdf5x.As(shared, []string{"calm"})) },
				func() error { return f.SetAttr("mood", []uint8{1, 2}) },
				func() error {
					return hdf5x.WriteDataset(f, "moods", []any{"angry", 1}, hdf5x.OfType(shared), hdf5x.Chunks(1))
				},
			)
		})
	}
}

func scalesScenario(t *testing.T) func() error {
	f, err := hdf5x.CreateInMemory()
	check(t, err)
	check(t, errors.Join(hdf5x.WriteDataset(f, "data", []int{1}), hdf5x.WriteDataset(f, "x", []int{2}), hdf5x.WriteDataset(f, "y", []int{3})))
	image, err := f.Bytes()
	check(t, errors.Join(err, f.Close()))
	with := func(f *hdf5x.File, name string, body func(*hdf5x.Dataset) error) error {
		d, err := f.OpenDataset(name)
		if err != nil {
			return err
		}
		return errors.Join(body(d), d.Close())
	}
	return func() error {
		return using(hdf5x.OpenBytes(image))(func(f *hdf5x.File) error {
			return with(f, "data", func(d *hdf5x.Dataset) error {
				attach := func(scale *hdf5x.Dataset) error { return d.AttachScale(0, scale) }
				return inOrder(
					func() error { return with(f, "x", attach) },
					func() error { return with(f, "y", attach) },
					func() error {
						scales, err := d.OpenScales(0)
						for _, scale := range scales {
							err = errors.Join(err, scale.Close())
						}
						return err
					},
					func() error { return with(f, "x", func(x *hdf5x.Dataset) error { return d.DetachScale(0, x) }) },
				)
			})
		})
	}
}

func newReferencesScenario(t *testing.T) func() error {
	image, err := os.ReadFile(fixture(t))
	check(t, err)
	return func() error {
		return using(hdf5x.OpenBytes(image))(func(f *hdf5x.File) error {
			root, err := f.Ref()
			if err != nil {
				return err
			}
			points, err := hdf5x.Attr[hdf5x.RegionRef](f, "points")
			if err != nil {
				return err
			}
			if err := f.SetAttr("new", hdf5x.As(hdf5x.AnyRefType(), []any{root, points})); err != nil {
				return err
			}
			refs, err := hdf5x.Attr[[]any](f, "new")
			if err != nil {
				return err
			}
			return f.SetAttr("old", refs[1])
		})
	}
}
