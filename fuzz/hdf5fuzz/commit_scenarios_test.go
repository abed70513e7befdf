package hdf5fuzz_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{"commit": commitScenario, "two files": twoFilesScenario, "swmr": swmrScenario})
}

// oldFile runs body, which is to store ones, on a file that has 1,000 zeros in
// the dataset "d".
func oldFile(t *testing.T, body func(path string) error) func() error {
	path := filepath.Join(t.TempDir(), "old.h5")
	check(t, using(hdf5x.Create(path))(func(f *hdf5x.File) error { return hdf5x.WriteDataset(f, "d", make([]int, 1000)) }))
	contents, err := os.ReadFile(path)
	check(t, err)
	return func() error {
		check(t, os.WriteFile(path, contents, 0o600))
		if err := body(path); err != nil {
			return err
		}
		return using(hdf5x.Open(path))(func(f *hdf5x.File) error {
			values, err := hdf5x.ReadDataset[int](f, "d")
			if err == nil && (values[0] != 1 || values[999] != 1) {
				t.Errorf("no call failed, but the dataset has %d and %d", values[0], values[999])
			}
			return err
		})
	}
}

func setOnes(f *hdf5x.File) error {
	d, err := f.OpenDataset("d")
	if err != nil {
		return err
	}
	ones := make([]int, 1000)
	for i := range ones {
		ones[i] = 1
	}
	return errors.Join(hdf5x.Write(d, ones, nil, nil), d.Close())
}

func commitScenario(t *testing.T) func() error {
	return oldFile(t, func(path string) error {
		f, err := hdf5x.OpenReadWrite(path)
		if err != nil {
			return err
		}
		return errors.Join(inOrder(
			func() error { return setOnes(f) },
			func() error { return f.SetAttr("large", make([]byte, 3<<20)) }, // more than the first call's margin
			f.Flush,
			func() error { return f.Delete("d") },
		), f.Discard())
	})
}

func twoFilesScenario(t *testing.T) func() error {
	return oldFile(t, func(path string) error {
		return using(hdf5x.OpenReadWrite(path))(func(f *hdf5x.File) error {
			d, err := f.OpenDataset("d")
			if err != nil {
				return err
			}
			return errors.Join(using(hdf5x.OpenReadWrite(path))(setOnes), d.Close())
		})
	})
}

func swmrScenario(t *testing.T) func() error {
	path := filepath.Join(t.TempDir(), "log.h5")
	return func() error {
		err := using(hdf5x.Create(path, hdf5x.ForSWMR()))(func(f *hdf5x.File) error {
			return inOrder(func() error { return hdf5x.WriteDataset(f, "d", make([]int, 1000)) }, f.StartSWMR, func() error { return setOnes(f) }, f.Flush)
		})
		return errors.Join(err, os.RemoveAll(path))
	}
}
