package hdf5x_test

import (
	"cmp"
	"errors"
	"os"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// generate runs a script of testdata with a new folder, and returns that.
func generate(t *testing.T, script string, args ...string) string {
	dir := t.TempDir()
	python(t, "import runpy; runpy.run_path('testdata/"+script+"')", append([]string{dir}, args...)...)
	return dir
}

// TestRandomFiles takes $SAFEHANDLE_RANDOM_FILES files, from the seed $SAFEHANDLE_RANDOM_SEED on.
func TestRandomFiles(t *testing.T) {
	seed, count := cmp.Or(os.Getenv("SAFEHANDLE_RANDOM_SEED"), "0"), cmp.Or(os.Getenv("SAFEHANDLE_RANDOM_FILES"), "24")
	if unreadable := compareWithH5py(t, generate(t, "make_random.py", seed, count, "300")); unreadable > 0 {
		t.Errorf("h5py cannot read %d of its own values", unreadable)
	}
}

func TestRareStructures(t *testing.T) {
	if unreadable := compareWithH5py(t, generate(t, "make_rare.py")); unreadable > 0 {
		t.Errorf("h5py cannot read %d of its own values", unreadable)
	}
}

func TestRevisedReferences(t *testing.T) {
	if os.Getenv("SAFEHANDLE_HDF5PLUGIN") == "" {
		t.Skip("make test-hdf5plugin runs this, with an h5py that has HDF5 2")
	}
	path := h5pyFile(t, `
import ctypes
lib, hid = ctypes.CDLL(h5py.h5p.__file__), ctypes.c_int64
grid = f.create_dataset("grid", data=np.arange(30).reshape(5, 6))
grid.attrs["unit"] = "m"
other = h5py.File(sys.argv[1] + ".other", "w")
refs, file, default = [ctypes.create_string_buffer(64) for _ in range(7)], hid(f.id.id), hid(0)
assert lib.H5Rcreate_object(file, b"grid", default, refs[0]) >= 0
assert lib.H5Rcreate_attr(file, b"grid", b"unit", default, refs[1]) >= 0
slab, boxes, points = [grid.id.get_space() for _ in range(3)]
slab.select_hyperslab((1, 0), (2, 2), (2, 3))
boxes.select_hyperslab((0, 0), (1, 2))
boxes.select_hyperslab((4, 5), (1, 1), op=h5py.h5s.SELECT_OR)
points.select_elements([(3, 1), (0, 2)])
for space, ref in zip([slab, boxes, points], refs[2:]):
    assert lib.H5Rcreate_region(file, b"grid", hid(space.id), default, ref) >= 0
assert lib.H5Rcreate_object(hid(other.id.id), b"/", default, refs[6]) >= 0
t = h5py.h5t.typewrap(hid.in_dll(lib, "H5T_STD_REF_g").value)
lib.H5Iinc_ref(hid(t.id))
d = h5py.h5d.create(f.id, b"refs", t, h5py.h5s.create_simple((7,)))
assert lib.H5Dwrite(hid(d.id), hid(t.id), default, default, default, b"".join(r.raw for r in refs)) >= 0
for ref in refs[:5] + refs[6:]:
    lib.H5Rdestroy(ref)
other.close()`)
	f := closing(t, must(hdf5x.Open(path)))
	d := must(f.OpenDataset("refs"))
	refs := must(hdf5x.Read[hdf5x.Ref](d, []int{0}, []int{6}))
	for _, ref := range refs[:5] {
		wantEqual(t, must(f.Deref(ref)).Path(), "/grid")
	}
	wantEqual(t, refs[5], hdf5x.Ref{})
	var got [][]int
	for _, region := range must(hdf5x.Read[hdf5x.RegionRef](d, []int{2}, []int{3})) {
		got = append(got, must(hdf5x.ReadRegion[int](f, region)))
	}
	wantEqual(t, got, [][]int{{6, 9, 18, 21}, {0, 1, 29}, {19, 2}})
	wantError(t, errorOf(hdf5x.Read[hdf5x.Ref](d, []int{6}, []int{1})), errors.ErrUnsupported, "another file")
}
