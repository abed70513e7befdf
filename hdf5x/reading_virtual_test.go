package hdf5x_test

import (
	"bufio"
	"errors"
	"path/filepath"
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
