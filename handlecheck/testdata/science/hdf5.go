// Package science is what users of hdf5x and clx write.
package science

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func fileNeverClosed(path string) ([]float64, error) {
	f, err := hdf5x.Open(path) // want `f is neither closed`
	if err != nil {
		return nil, err
	}
	if _, err := hdf5x.Attr[string](f, "unit"); err != nil {
		return nil, err
	}
	return hdf5x.ReadDataset[float64](f, "x")
}

func fileLeftOpenOnError(path string) error {
	f, err := hdf5x.Create(path, hdf5x.Overwrite()) // want `f is neither closed`
	if err != nil {
		return err
	}
	if err := hdf5x.WriteDataset(f, "x", []int{1}); err != nil {
		return err
	}
	return f.Close()
}

func groupOutlivesItsFile(path string) error {
	f, _ := hdf5x.OpenReadWrite(path)
	g, _ := f.CreateGroup("g")
	f.Close()
	f.Names()                // want `use of f after Close`
	return g.SetAttr("a", 1) // want `use of g after Close of f`
}

func objectAfterClose(o hdf5x.Object, d *hdf5x.Dataset) {
	o.Close()
	o.AttrNames()           // want `use of o after Close`
	hdf5x.Attr[int](o, "a") // want `use of o after Close`
	d.Close()
	hdf5x.ReadInto(d, []int{0}, nil, nil) // want `use of d after Close`
}

func idEscapes(o hdf5x.Object) (id int64) {
	o.WithID(func(lent int64) error {
		id = lent // want `borrowed from WithID escapes`
		return nil
	})
	return id
}

// All that follows is fine.

func groupsBelongToTheFile(path string) (err error) {
	f, err := hdf5x.OpenReadWrite(path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = hdf5x.Create(path)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	outer, err := f.CreateGroup("outer")
	if err != nil {
		return err
	}
	inner, _ := outer.CreateGroup("inner")
	outer.Close()
	return inner.SetAttr("a", 1)
}

func discardedUnlessClosed(path string) (string, error) {
	f, err := hdf5x.Create(path)
	if err != nil {
		return "", err
	}
	defer f.Discard()
	g, _ := f.CreateGroup("g")
	err = f.Close()
	return f.Name() + g.Path(), err
}

func tempFile(t *testing.T) *hdf5x.File {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func browse(t *testing.T) (entries []hdf5x.Entry) {
	f := tempFile(t)
	for child := range f.Children() {
		child.AttrNames()
		child.Close()
	}
	f.Walk(func(e hdf5x.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries
}
