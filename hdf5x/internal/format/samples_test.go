package format

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// python runs Python with h5py and a new folder, and returns the files that it leaves there.
func python(t testing.TB, script string, args ...string) (files [][]byte) {
	t.Helper()
	dir := t.TempDir()
	args = append([]string{"-c", "import h5py, numpy as np, os, runpy, sys\n" + script, dir}, args...)
	if out, err := exec.Command(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	entries, err := os.ReadDir(dir)
	for i := 0; err == nil && i < len(entries); i++ {
		files = append(files, nil)
		files[i], err = os.ReadFile(filepath.Join(dir, entries[i].Name()))
	}
	if err != nil || files == nil {
		t.Fatalf("Python made %d files: %v", len(files), err)
	}
	return files
}

// h5pyFile runs a script that fills f, which is open with the given options.
func h5pyFile(t testing.TB, options, script string) []byte {
	t.Helper()
	return python(t, "f = h5py.File(sys.argv[1] + '/f.h5', 'w', "+options+")\n"+script+"\nf.close()")[0]
}

func randomFiles(t testing.TB, count, size string) [][]byte {
	return python(t, "runpy.run_path('../../testdata/make_random.py')", "0", count, size)
}

// everyStructure is a small file that has most of those with a checksum.
func everyStructure(t testing.TB) []byte {
	return h5pyFile(t, "libver='latest'", `
for name, shape, most in [("fixed", (3,), None), ("paged", (2000,), None), ("growing", (300,), (None,)), ("tree", (1, 99), (None, None))]:
    d = f.create_dataset(name, shape, "u1", maxshape=most, chunks=(1,) * len(shape))
    d[..., -(99 if name == "tree" else 1):] = 1
for i in range(30):
    f[f"{i:040}"] = h5py.SoftLink("/fixed")
for i in range(9):
    f["fixed"].attrs[str(i)] = ["text"]
    f["paged"].attrs[str(i % 5)] = np.arange(9)
f.attrs["region"] = d.regionref[0, 2:9:3]
f["fixed"].attrs["huge"] = np.arange(520)
layout = h5py.VirtualLayout((3,), "u1")
layout[:] = h5py.VirtualSource(f["fixed"])
f.create_virtual_dataset("virtual", layout)`)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
