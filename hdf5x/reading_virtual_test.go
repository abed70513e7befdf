package hdf5x_test

import (
	"bufio"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func TestReadingBeyondAVirtualDatasetsSourceIsAnError(t *testing.T) {
	path := h5pyFile(t, `
f["source"], f["secret"] = np.arange(16).reshape(4, 4), np.full(100, 99)
for name, part in ("all", np.s_[...]), ("slab", np.s_[:6, :6]):
    layout = h5py.VirtualLayout((6, 6), "i8")
    layout[...] = h5py.VirtualSource(".", "source", (8, 8))[part] if name == "slab" else h5py.VirtualSource(".", "source", (6, 6))
    f.create_virtual_dataset(name, layout, fillvalue=-1)`)
	eachWayToOpen(t, path, func(f *hdf5x.File) {
		for _, name := range []string{"all", "slab"} {
			d := must(f.OpenDataset(name))
			wantError(t, errorOf(hdf5x.Read[int](d, nil, nil)), nil, "its shape [4 4] does not hold what is mapped")
			wantError(t, errorOf(hdf5x.ReadStrided[int](d, []int{1, 1}, nil, []int{2, 2})), nil, "does not hold")
		}
	})
}

func TestReadingFillsOnlyForASourceThatIsMissing(t *testing.T) {
	dir := t.TempDir()
	holder := pythonCommand(t.Context(), `
import os
os.chdir(sys.argv[1])
open("damaged", "w").write("not HDF5")
h5py.File("empty", "w").close()
with h5py.File("main.h5", "w") as f:
    for name in "absent", "empty", "damaged", "locked":
        layout = h5py.VirtualLayout((1,), "i8"); layout[:] = h5py.VirtualSource(name, "d", (1,))
        f.create_virtual_dataset(name, layout, fillvalue=-1)
locked = h5py.File("locked", "w"); locked["d"] = [1]; locked.flush()
print(flush=True); sys.stdin.read()`, dir)
	in, out := must(holder.StdinPipe()), bufio.NewReader(must(holder.StdoutPipe()))
	check(t, holder.Start())
	must(out.ReadString('\n'))
	eachWayToOpen(t, filepath.Join(dir, "main.h5"), func(f *hdf5x.File) {
		wantEqual(t, must(hdf5x.ReadDataset[int](f, "absent")), []int{-1})
		wantEqual(t, must(hdf5x.ReadDataset[int](f, "empty")), []int{-1})
		wantError(t, errorOf(hdf5x.ReadDataset[int](f, "damaged")), nil, "not an HDF5 file")
		wantError(t, errorOf(hdf5x.ReadDataset[int](f, "locked")), nil, "open for writing")
	}, hdf5x.AllowFolder())
	check(t, errors.Join(in.Close(), holder.Wait()))
}

// The mappings are strided, irregular, reshaped, growing and numbered.
func TestReadingRandomVirtualDatasets(t *testing.T) {
	dir := t.TempDir()
	python(t, "import os, runpy; os.chdir(sys.argv[1]); runpy.run_path(sys.argv[2])", dir, must(filepath.Abs("testdata/make_virtual.py")))
	if unreadable := compareWithH5py(t, dir); unreadable > 0 {
		t.Errorf("h5py cannot read %d of its own values", unreadable)
	}
}

// Each level maps the one below many times, so the paths to the bottom are past counting.
func TestReadingAFanOfVirtualDatasetsEnds(t *testing.T) {
	path := h5pyFile(t, `
from h5py import h5d, h5p, h5s, h5t
def virtual(name, sources, grows=False):
    p, s = h5p.create(h5p.DATASET_CREATE), h5s.create_simple((2,), (h5s.UNLIMITED if grows else 2,))
    s.select_hyperslab((0,), (h5s.UNLIMITED if grows else 2,))
    for source in sources:
        p.set_virtual(s, b".", source.encode(), s)
    h5d.create(f.id, name.encode(), h5t.NATIVE_INT64, s, dcpl=p)
f["fan0"] = f["chain0"] = [1, 2]
for i in range(12):
    f.create_dataset(f"grows0.{i}", data=[1, 2], maxshape=(None,))
for level in range(1, 16):
    virtual(f"fan{level}", [f"fan{level-1}"] * 8)
    virtual(f"chain{level}", [f"chain{level-1}"])
    for i in range(12):
        virtual(f"grows{level}.{i}", [f"grows{level-1}.{k}" for k in range(12)], True)`)
	f := closing(t, must(hdf5x.Open(path, hdf5x.MaxRead(1<<50))))
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "chain15")), []int{1, 2})
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "fan3")), []int{1, 2})
	wantError(t, errorOf(hdf5x.ReadDataset[int](f, "fan15")), nil, "many times over")
	d := must(f.OpenDataset("grows15.0"))
	wantEqual(t, must(d.Dims()), []int{2})
	wantError(t, errorOf(hdf5x.Read[int](d, nil, nil)), nil, "many times over")
}

// A nested dataset is read in as many pieces as the one above has rows.
func TestReadingNestedVirtualDatasetsInManyPiecesNeedsLittleMemory(t *testing.T) {
	path := h5pyFile(t, `
f["source"] = np.arange(20000)
for name, shape, source in ("flat", (20000,), "source"), ("rows", (10000, 2), "flat"):
    layout = h5py.VirtualLayout(shape, "i8"); layout[...] = h5py.VirtualSource(f[source])
    f.create_virtual_dataset(name, layout)`)
	f := closing(t, must(hdf5x.Open(path, hdf5x.MaxRead(1<<20))))
	column := must(hdf5x.Read[int](must(f.OpenDataset("rows")), []int{0, 1}, nil))
	wantEqual(t, len(column), 10000)
	for i, v := range column {
		wantEqual(t, v, 2*i+1)
	}
}

func TestReadingManyOverlappingMappingsEnds(t *testing.T) {
	path := h5pyFile(t, `
from h5py import h5d, h5p, h5s, h5t
f.create_dataset("source", (1 << 16,), "u1", fillvalue=7)
for name, times in (b"few", 60), (b"many", 70):
    p, s = h5p.create(h5p.DATASET_CREATE), h5s.create_simple((1 << 16,))
    for _ in range(times):
        p.set_virtual(s, b".", b"source", s)
    h5d.create(f.id, name, h5t.NATIVE_UINT8, s, dcpl=p)`)
	f := closing(t, must(hdf5x.Open(path)))
	wantEqual(t, must(hdf5x.ReadDataset[uint8](f, "few")), slices.Repeat([]uint8{7}, 1<<16))
	wantError(t, errorOf(hdf5x.ReadDataset[uint8](f, "many")), nil, "many times over")
}
