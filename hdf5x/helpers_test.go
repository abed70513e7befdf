package hdf5x_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kept holds the objects that tests leave for their file to close. If the
// collector got to one first, it would count as a leak.
var kept sync.Map

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	switch o := any(v).(type) {
	case *hdf5x.Group, *hdf5x.Dataset, *hdf5x.NamedType:
		kept.Store(o, nil)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

// wantError requires an *Error that matches target, unless that is nil, and contains text.
func wantError(t testing.TB, err, target error, text string) {
	t.Helper()
	var e *hdf5x.Error
	if !errors.As(err, &e) || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v; want one that matches %v and contains %q", err, target, text)
	}
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.h5") }

// written returns the path of a new file with the given contents.
func written(t testing.TB, contents []byte) string {
	path := tempPath(t)
	check(t, os.WriteFile(path, contents, 0o600))
	return path
}

// closing closes f when the test ends.
func closing(t testing.TB, f *hdf5x.File) *hdf5x.File {
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

// newFile creates a file, and fails the test if anything leaks from here on.
func newFile(t testing.TB, opts ...hdf5x.FileOption) *hdf5x.File {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	return closing(t, must(hdf5x.Create(tempPath(t), opts...)))
}

type opener = func(string, ...hdf5x.FileOption) (*hdf5x.File, error)

// waysToOpen lists Open, with which Go parses a file, and, given cgo, OpenReadWrite,
// with which libhdf5 does.
func waysToOpen() []opener {
	if hdf5x.Version() == "" {
		return []opener{hdf5x.Open}
	}
	return []opener{hdf5x.Open, hdf5x.OpenReadWrite}
}

func eachWayToOpen(t *testing.T, path string, use func(*hdf5x.File), opts ...hdf5x.FileOption) {
	t.Helper()
	for _, open := range waysToOpen() {
		f := closing(t, must(open(path, opts...)))
		use(f)
		check(t, f.Close())
	}
}

func pythonCommand(ctx context.Context, script string, args ...string) *exec.Cmd {
	args = append([]string{"-c", "import sys, h5py, numpy as np\n" + script}, args...)
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), args...)
}

// python runs a script with h5py, np and sys imported, and returns its output.
func python(t testing.TB, script string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	out, err := pythonCommand(ctx, script, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("python: %v\n%s", err, out)
	}
	return string(out)
}

// h5pyFile runs a script that fills the new h5py.File f, and returns its path.
func h5pyFile(t testing.TB, script string) string {
	t.Helper()
	path := tempPath(t)
	python(t, "f = h5py.File(sys.argv[1], 'w')\n"+script+"\nf.close()", path)
	return path
}

// h5pyCheck closes file, and runs a script with it open in h5py as f.
func h5pyCheck(t testing.TB, file *hdf5x.File, script string) {
	t.Helper()
	check(t, file.Close())
	python(t, "f = h5py.File(sys.argv[1], 'r')\n"+script, file.Name())
}

// subprocess returns a command that runs just this test again, under the
// wrapper command if there is one, with inSubprocess returning arg.
func subprocess(t *testing.T, arg string, wrapper ...string) *exec.Cmd {
	args := append(wrapper, must(os.Executable()), "-test.run=^"+t.Name()+"$")
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "SAFEHANDLE_TEST_SUBPROCESS="+arg)
	return cmd
}

func inSubprocess() (arg string, ok bool) { return os.LookupEnv("SAFEHANDLE_TEST_SUBPROCESS") }

// onSmallDisk runs body in a process of its own, in which dir is a real file
// system of the given size, such as "2m". It must be all that the test does.
func onSmallDisk(t *testing.T, size string, body func(dir string)) {
	if dir, ok := inSubprocess(); ok {
		body(dir)
		return
	}
	dir := t.TempDir()
	mount := `mount -t tmpfs -o "size=$0" tmpfs "$1" && shift && exec "$@"`
	if out, err := subprocess(t, dir, "unshare", "-Urm", "sh", "-c", mount, size, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
