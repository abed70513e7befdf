package hdf5x_test

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func datasetOfShape(f *hdf5x.File, name string, dims ...int) *hdf5x.Dataset {
	return must(hdf5x.CreateDataset[int8](f, name, hdf5x.Shape(dims...)))
}

func scalePaths(t *testing.T, d *hdf5x.Dataset, dim int) (paths []string) {
	for _, scale := range must(d.OpenScales(dim)) {
		paths = append(paths, scale.Path())
		check(t, scale.Close())
	}
	return paths
}

func TestH5pyFindsOurScales(t *testing.T) {
	f := newFile(t)
	data, x, y, z := datasetOfShape(f, "data", 2, 2, 2), datasetOfShape(f, "x", 2), datasetOfShape(f, "y", 2), datasetOfShape(f, "z", 2)
	lone := datasetOfShape(f, "lone", 2)
	check(t, errors.Join(x.MakeScale("a longer name"), x.MakeScale("east"), data.SetLabel(2, "depth"), data.SetLabel(0, "row"),
		data.AttachScale(0, x), data.AttachScale(0, y), data.AttachScale(0, x), data.AttachScale(2, x),
		data.AttachScale(1, z), data.DetachScale(1, z), lone.AttachScale(0, z), lone.DetachScale(0, z)))
	wantEqual(t, must(x.ScaleInfo()), &hdf5x.ScaleInfo{Name: "east", Uses: []hdf5x.ScaleUse{{must(data.Ref()), 0}, {must(data.Ref()), 2}}})
	wantEqual(t, must(data.ScaleInfo()), (*hdf5x.ScaleInfo)(nil))

	wantError(t, data.DetachScale(1, x), fs.ErrNotExist, "not attached")
	wantError(t, data.AttachScale(3, x), nil, "no dimension 3")
	wantError(t, data.SetLabel(-1, "x"), nil, "no dimension -1")
	wantError(t, x.AttachScale(0, y), nil, "scales of its own")
	wantError(t, lone.AttachScale(0, lone), nil, "scales of its own")
	wantError(t, lone.AttachScale(0, data), nil, "has scales")
	wantError(t, lone.AttachScale(0, nil), nil, "closed")
	wantError(t, lone.AttachScale(0, datasetOfShape(newFile(t), "x", 2)), nil, "the scale is in another file")
	h5pyCheck(t, f, `
data = f["data"]
assert [[s.name for s in d.values()] for d in data.dims] == [["/x", "/y"], [], ["/x"]]
assert [d.label for d in data.dims] == ["row", "", "depth"] and data.dims[0].keys() == ["east", ""]
assert [h5py.h5ds.is_attached(data.id, f["x"].id, d) for d in range(3)] == [True, False, True]
assert list(f["lone"].attrs) == [] and list(f["z"].attrs) == ["CLASS"] and h5py.h5ds.is_scale(f["z"].id)
f.close()
with h5py.File(sys.argv[1], "r+") as f:
    f["data"].dims[0].detach_scale(f["x"])
    f["data"].dims[1].attach_scale(f["x"])
    f["data"].dims[1].label = "theirs"`)

	f = closing(t, must(hdf5x.Open(f.Name())))
	data = must(f.OpenDataset("data"))
	wantEqual(t, [][]string{scalePaths(t, data, 0), scalePaths(t, data, 1)}, [][]string{{"/y"}, {"/x"}})
	wantEqual(t, must(data.Label(1)), "theirs")
	wantError(t, data.AttachScale(1, must(f.OpenDataset("y"))), fs.ErrPermission, "reading only")
}

func TestConcurrentAttachmentsAreAllKept(t *testing.T) {
	const n = 12
	f := newFile(t, hdf5x.TrackOrder())
	var data, scales [n]*hdf5x.Dataset
	for i := range n {
		data[i], scales[i] = datasetOfShape(f, fmt.Sprint("d", i), 1), datasetOfShape(f, fmt.Sprint("s", i), 1)
	}
	var wg sync.WaitGroup
	for i := range n * n {
		wg.Go(func() {
			if err := data[i/n].AttachScale(0, scales[i%n]); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	h5pyCheck(t, f, `assert all(h5py.h5ds.is_attached(f[f"d{i}"].id, f[f"s{k}"].id, 0) for i in range(12) for k in range(12))`)
}

func TestCopyWithinAFileKeepsScalesAndDatasetsInAgreement(t *testing.T) {
	f := newFile(t)
	outer, inner := datasetOfShape(f, "outer", 2), datasetOfShape(f, "g/inner", 2)
	data, other, odd := datasetOfShape(f, "g/data", 2, 2), datasetOfShape(f, "other", 2), datasetOfShape(f, "g/odd", 2)
	check(t, errors.Join(data.AttachScale(0, inner), data.AttachScale(0, outer), data.AttachScale(1, outer), other.AttachScale(0, inner),
		odd.SetAttr("DIMENSION_LIST", must(outer.Ref())))) // which is not the convention's
	check(t, errors.Join(f.Copy(must(f.OpenGroup("g")), "h"), f.Copy(data, "lone data"), f.Copy(inner, "lone scale")))
	wantError(t, f.Copy(data, "other/below"), nil, "")
	h5pyCheck(t, f, `
def uses(name): return sorted((f[ref].name, dim) for ref, dim in f[name].attrs.get("REFERENCE_LIST", []))
assert uses("outer") == [(name, dim) for name in ("/g/data", "/h/data", "/lone data") for dim in (0, 1)], uses("outer")
assert uses("g/inner") == [("/g/data", 0), ("/lone data", 0), ("/other", 0)]
assert uses("h/inner") == [("/h/data", 0)] and uses("lone scale") == []
assert h5py.h5ds.is_attached(f["lone data"].id, f["outer"].id, 1) and h5py.h5ds.is_attached(f["h/data"].id, f["h/inner"].id, 0)`)
}
