package hdf5x_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// backwards returns enough names to need an index, in the reverse of their sorted order.
func backwards() (names []string) {
	for i := 30; i > 10; i-- {
		names = append(names, fmt.Sprint("n", i))
	}
	return names
}

func TestNewObjectsFollowTheirParentsCreationOrder(t *testing.T) {
	for name, open := range map[string]func() *hdf5x.File{
		"TrackOrder": func() *hdf5x.File { return newFile(t, hdf5x.TrackOrder()) },
		"CreateOrderedGroup": func() *hdf5x.File {
			f := newFile(t)
			must(f.CreateOrderedGroup("top"))
			return f
		},
		"h5py": func() *hdf5x.File {
			return closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `f.create_group("top", track_order=True)`))))
		},
	} {
		t.Log(name)
		f := open()
		check(t, f.CreateSoftLink("/", "top/linked/up"))
		check(t, hdf5x.WriteDataset(f, "/top/above/data", []int{1}))
		must(must(f.OpenGroup("top")).CreateGroup("made"))
		paths := []string{"top/linked", "top/above", "top/made", "top/above/data"}
		for _, path := range paths {
			o := must(f.OpenObject(path))
			for _, name := range backwards() {
				check(t, o.SetAttr(name, 1))
				if g, ok := o.(*hdf5x.Group); ok {
					check(t, g.CreateSoftLink("/", name))
				}
			}
		}
		list := func(f *hdf5x.File) {
			wantEqual(t, must(must(f.OpenGroup("top")).NamesInOrder()), []string{"linked", "above", "made"})
			wantEqual(t, must(must(f.OpenGroup("top/made")).NamesInOrder()), backwards())
			for _, path := range paths {
				wantEqual(t, must(must(f.OpenObject(path)).AttrNamesInOrder()), backwards())
			}
		}
		list(f)
		h5pyCheck(t, f, `
names = ["n%d" % i for i in range(30, 10, -1)]
for path in "linked", "above", "made":
    assert list(f["top"][path])[-20:] == names and list(f["top"][path].attrs) == names, path
assert list(f["top/above/data"].attrs) == names`)
		f = must(hdf5x.Open(f.Name()))
		list(f)
		check(t, f.Close())
	}
}

func TestUntrackedOrderIsByName(t *testing.T) {
	f := newFile(t)
	g := must(f.CreateGroup("g"))
	for _, name := range backwards() {
		check(t, errors.Join(g.SetAttr(name, 1), g.CreateSoftLink("/", name)))
	}
	sorted := slices.Sorted(slices.Values(backwards()))
	wantEqual(t, must(g.NamesInOrder()), sorted)
	wantEqual(t, must(g.AttrNamesInOrder()), sorted)
}

func TestUserBlock(t *testing.T) {
	for size, padded := range map[int]int{1: 512, 512: 512, 513: 1024, 300_000: 1 << 19} {
		contents := bytes.Repeat([]byte{'u'}, size)
		want := append(slices.Clone(contents), make([]byte, padded-size)...)
		f := newFile(t, hdf5x.UserBlock(contents))
		wantEqual(t, must(f.UserBlock()), want)
		check(t, f.SetAttr("a", "text"))
		h5pyCheck(t, f, fmt.Sprintf(`assert f.userblock_size == %d and f.attrs["a"] == "text"`, padded))
		for _, open := range []func(string, ...hdf5x.FileOption) (*hdf5x.File, error){hdf5x.OpenReadWrite, hdf5x.Open} {
			f = must(open(f.Name()))
			wantEqual(t, must(f.UserBlock()), want)
			check(t, f.Close())
		}
		wantEqual(t, must(os.ReadFile(f.Name()))[:padded], want)
	}
	wantEqual(t, len(must(newFile(t).UserBlock())), 0)
	path := tempPath(t)
	wantError(t, errorOf(hdf5x.Create(path, hdf5x.UserBlock(must(newFile(t).Bytes())))), nil, "signature")
	if _, err := os.Stat(path); err == nil {
		t.Error("the refused file exists")
	}
}

func TestCreateVirtualDatasets(t *testing.T) {
	f := newFile(t, hdf5x.AllowFolder())
	for i := range 3 {
		part := must(hdf5x.Create(fmt.Sprint(f.Name(), i)))
		check(t, errors.Join(hdf5x.WriteDataset(part, "row", []int32{int32(i), 7}), part.Close()))
	}
	check(t, hdf5x.WriteDataset(f, "own", []int32{1, 2, 3, 4}))
	create := func(path string, opts ...hdf5x.DatasetOption) error {
		d, err := hdf5x.CreateDataset[int32](f, path, opts...)
		return errors.Join(err, d.Close())
	}
	check(t, create("mixed", hdf5x.Shape(3, 2), hdf5x.Fill(-1), hdf5x.Virtual(
		hdf5x.Source{File: "test.h52", Dataset: "row", To: hdf5x.Slab{Count: []int{1, 2}}},
		hdf5x.Source{Dataset: "own", From: hdf5x.Slab{Start: []int{1}, Count: []int{2}, Stride: []int{2}}, To: hdf5x.Slab{Start: []int{2, 0}, Count: []int{1, 2}}})))
	check(t, create("series", hdf5x.Shape(0, 2), hdf5x.Virtual(
		hdf5x.Source{File: "test.h5%b", Dataset: "row", To: hdf5x.Slab{Count: []int{hdf5x.Unlimited, 1}, Block: []int{1, 2}}})))
	check(t, create("whole", hdf5x.Shape(2, 2), hdf5x.Virtual(hdf5x.Source{Dataset: "own"})))
	for path, want := range map[string][]int{"mixed": {2, 7, -1, -1, 2, 4}, "series": {0, 7, 1, 7, 2, 7}, "whole": {1, 2, 3, 4}} {
		wantEqual(t, must(hdf5x.ReadDataset[int](f, path)), want)
	}
	for text, source := range map[string]hdf5x.Source{
		"does not fit": {Dataset: "own", To: hdf5x.Slab{Count: []int{5}}},
		"Count":        {Dataset: "own", To: hdf5x.Slab{Start: []int{1}}},
		"overlaps":     {Dataset: "own", From: hdf5x.Slab{Count: []int{2}, Stride: []int{1}, Block: []int{2}}},
		"numbers of":   {Dataset: "own", From: hdf5x.Slab{Count: []int{3}}},
		"empty":        {},
	} {
		wantError(t, create("bad", hdf5x.Shape(4), hdf5x.Virtual(source)), nil, text)
	}
	wantError(t, hdf5x.WriteDataset(f, "bad", []int{1}, hdf5x.Virtual()), errors.ErrUnsupported, "virtual")
	h5pyCheck(t, f, `
assert f["mixed"][:].tolist() == [[2, 7], [-1, -1], [2, 4]] and f["mixed"].is_virtual
assert f["series"][:].tolist() == [[0, 7], [1, 7], [2, 7]]
assert f["whole"][:].tolist() == [[1, 2], [3, 4]] and "bad" not in f`)
}
