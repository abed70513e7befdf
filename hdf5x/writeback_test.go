package hdf5x_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func TestCorpusCanBeWrittenBack(t *testing.T) {
	corpus := os.Getenv("SAFEHANDLE_CORPUS")
	if corpus == "" {
		t.Skip("SAFEHANDLE_CORPUS names no folder of HDF5 files")
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(corpus)))
	writeBackAll(t, dir)
}

func TestEveryKindCanBeWrittenBack(t *testing.T) {
	dir := t.TempDir()
	python(t, "import os, runpy; os.chdir(sys.argv[1]); runpy.run_path(sys.argv[2])", dir, must(filepath.Abs("testdata/make_kinds.py")))
	if unread := writeBackAll(t, dir); unread > 0 {
		t.Errorf("%d values were not read", unread)
	}
}

// writeBackAll has h5py judge writeBack on a copy of each file that h5py opens.
func writeBackAll(t *testing.T, dir string) (unread int) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	var all, paths []string
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			all = append(all, path)
		}
		return err
	}))
	for path := range strings.Lines(python(t, "for p in sys.argv[1:]: h5py.is_hdf5(p) and print(p)", all...)) {
		path = strings.TrimSpace(path)
		check(t, os.WriteFile(path+".back", must(os.ReadFile(path)), 0o600))
		f, err := hdf5x.OpenReadWrite(path+".back", hdf5x.AllowExternal(), hdf5x.NoSync())
		if err == nil {
			if err = f.CreateSoftLink("/", "writable"); err != nil {
				check(t, f.Close())
			}
		}
		if err != nil { // such as a file that libhdf5 will not change
			t.Log(err)
			unread++
			continue
		}
		unread += writeBack(t, f)
		check(t, f.Close())
		paths = append(paths, path)
	}
	script := "import runpy, warnings; warnings.simplefilter('ignore'); runpy.run_path('testdata/compare_written_back.py')"
	compared := must(strconv.Atoi(strings.TrimSpace(python(t, script, paths...))))
	if t.Logf("h5py compared %d values in %d files; %d could not be read", compared, len(paths), unread); compared == 0 {
		t.Error("nothing was compared")
	}
	return unread
}

// writeBack stores each attribute over itself as a plain value, and makes a twin
// of each object under /back. It counts the values that it cannot read.
func writeBack(t *testing.T, f *hdf5x.File) (unread int) {
	skip := func(err error) {
		t.Log(err)
		unread++
	}
	var paths []string
	if err := f.Walk(func(e hdf5x.Entry) error {
		if e.Object != nil {
			paths = append(paths, e.Object.Path())
		}
		return nil
	}); err != nil {
		skip(err)
	}
	back := must(f.CreateGroup("back"))
	for i, path := range append(paths, "/") {
		o := must(f.OpenObject(path))
		twin, err := makeTwin(back, strconv.Itoa(i), o, skip)
		if err != nil {
			t.Errorf("%s: %v", path, err)
			continue
		}
		check(t, twin.SetAttr("original path", []byte(path)))
		for a, err := range o.Attrs() {
			if err != nil {
				skip(err)
			} else if err := errors.Join(twin.SetAttr(a.Name, a), o.SetAttr(a.Name, a.Value)); err != nil {
				t.Error(err)
			}
		}
		check(t, errors.Join(twin.Close(), o.Close()))
	}
	return unread
}

func makeTwin(in *hdf5x.Group, name string, o hdf5x.Object, skip func(error)) (hdf5x.Object, error) {
	switch o := o.(type) {
	case *hdf5x.NamedType:
		return in.CreateNamedType(name, must(o.Type()))
	case *hdf5x.Dataset:
		values, err := hdf5x.Read[any](o, nil, nil)
		if err != nil {
			skip(err)
			break
		}
		info := must(o.Info())
		if info.Null {
			return hdf5x.CreateDataset[any](in, name, hdf5x.OfType(info.Type), hdf5x.Null())
		}
		if err := hdf5x.WriteDataset(in, name, values, hdf5x.OfType(info.Type), hdf5x.Shape(info.Dims...)); err != nil {
			return nil, err
		}
		return in.OpenDataset(name)
	}
	return in.CreateGroup(name)
}
