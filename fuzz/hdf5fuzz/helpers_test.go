package hdf5fuzz_test

import (
	"cmp"
	"os"
	"os/exec"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// native makes a call of package raw.
func native[T any](f func() T) (v T) {
	_ = hdf5x.Exclusive(func() error { // f cannot fail
		v = f()
		return nil
	})
	return v
}

// python runs a script with h5py and numpy imported, in dir.
func python(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), "-c", "import h5py, numpy as np\n"+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("python: %v\n%s", err, out)
	}
}
