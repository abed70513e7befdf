package hdf5fuzz_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz/internal/raw"
	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/hdf5x"
)

// These scenarios have libhdf5 allocate memory that hdf5x must free.
func TestEachScenarioLeaksNothingOnTheCHeap(t *testing.T) {
	for _, name := range []string{"attributes", "read dataset", "write dataset", "listing", "tree", "foreign chunks"} {
		t.Run(name, func(t *testing.T) { check(t, stopsGrowing(scenarios[name](t))) })
	}
}

func TestLongTextLeaksNothing(t *testing.T) {
	text := []string{strings.Repeat("a", 100_000), "b"}
	check(t, stopsGrowing(onDisk(t, func(f *hdf5x.File) error {
		d, err := hdf5x.CreateDataset[string](f, "d", hdf5x.Shape(2))
		if err != nil {
			return err
		}
		return errors.Join(hdf5x.Write(d, text, nil, nil), errorOf(hdf5x.Read[string](d, nil, nil)), d.Close())
	})))
	awaitPinners()
}

func TestPluginLeaksNothing(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("in.h5", "w") as f:
    f.create_dataset("d", (2,), "u1", compression=40001, allow_unknown_filter=True).id.write_direct_chunk((0,), b"ab")`)
	build := `cc -shared -fPIC $(pkg-config --cflags hdf5) -o "$0/libswapcase.so" ../../hdf5x/testdata/swapcase.c`
	if out, err := exec.Command("sh", "-c", build, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if !native(func() bool { return raw.AddPluginFolder(dir) }) {
		t.Fatal("libhdf5 refused the plugin's folder")
	}
	check(t, stopsGrowing(bothWays(filepath.Join(dir, "in.h5"), func(f *hdf5x.File) error {
		return errorOf(hdf5x.ReadDataset[byte](f, "d"))
	})))
}

// stopsGrowing allows a few runs for libhdf5 to fill its free lists.
func stopsGrowing(run func() error) (leaks error) {
	for range 8 {
		watch := fuzz.Watch(malloc.Heap(), malloc.Handles())
		err := run()
		if leaks = watch(); err != nil || leaks == nil {
			return err
		}
	}
	return leaks
}
