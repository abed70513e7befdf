package hdf5x_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// corpusCopy returns a folder with the files under $SAFEHANDLE_CORPUS, to be changed at will.
func corpusCopy(t *testing.T) string {
	corpus, dir := os.Getenv("SAFEHANDLE_CORPUS"), t.TempDir()
	if corpus == "" {
		t.Skip("SAFEHANDLE_CORPUS names no folder of HDF5 files")
	}
	check(t, os.CopyFS(dir, os.DirFS(corpus)))
	return dir
}

// hdf5Files lists the files under dir that Open takes.
func hdf5Files(t *testing.T, dir string) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if f, openErr := hdf5x.Open(path); openErr == nil {
			paths, err = append(paths, path), f.Close()
		}
		return err
	}))
	return paths
}

func copyFile(open opener, from, to string, opts ...hdf5x.DatasetOption) error {
	src, err := open(from, hdf5x.NoSync())
	if err != nil {
		return err
	}
	defer src.Discard()
	dst, err := hdf5x.Create(to, hdf5x.NoSync())
	if err != nil {
		return err
	}
	defer dst.Discard()
	if err := dst.Copy(src, "/", opts...); err != nil {
		return err
	}
	return dst.Close()
}

func runScript(t *testing.T, name string, args ...string) string {
	return python(t, "import runpy; runpy.run_path('testdata/"+name+"')", args...)
}

func wantSameFiles(t *testing.T, triples ...string) {
	t.Helper()
	for batch := range slices.Chunk(triples, 3*80) { // each run has a time limit
		if differences := runScript(t, "compare_copies.py", batch...); differences != "" {
			t.Error(differences)
		}
	}
}

var recompress = []hdf5x.DatasetOption{hdf5x.Shuffle(), hdf5x.Deflate(1), hdf5x.Checksum()}

// copyAll copies each file in dir through both back ends, as it is and recompressed.
func copyAll(t *testing.T, dir string) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	var triples []string
	for _, path := range hdf5Files(t, dir) {
		for name, open := range map[string]opener{".read": hdf5x.Open, ".written": hdf5x.OpenReadWrite} {
			for filter, opts := range map[string][]hdf5x.DatasetOption{"0": nil, "1": recompress} {
				switch err := copyFile(open, path, path+name+filter, opts...); {
				case err == nil:
					triples = append(triples, path, path+name+filter, filter)
				case errors.Is(err, errors.ErrUnsupported) && strings.Contains(err.Error(), "HDF5 "):
					t.Log(err) // it needs a later libhdf5
				default:
					t.Errorf("%s%s: %v", name, filter, err)
				}
			}
		}
	}
	wantSameFiles(t, triples...)
	t.Logf("%d copies", len(triples)/3)
}

func TestCopyCorpus(t *testing.T) { copyAll(t, corpusCopy(t)) }

func TestCopyEveryKindThatH5pyWrites(t *testing.T) {
	dir := t.TempDir()
	python(t, "import os, runpy; os.chdir(sys.argv[1]); runpy.run_path(sys.argv[2])", dir, must(filepath.Abs("testdata/make_kinds.py")))
	copyAll(t, dir)
}

func TestCopyRareStructures(t *testing.T) { copyAll(t, generate(t, "make_rare.py")) }

func TestCopyRandomFiles(t *testing.T) {
	copyAll(t, generate(t, "make_random.py", "0", cmp.Or(os.Getenv("SAFEHANDLE_RANDOM_FILES"), "6"), "300"))
}

// TestEditCorpus makes every kind of change to each file, and takes it back.
func TestEditCorpus(t *testing.T) {
	dir := corpusCopy(t)
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	var triples []string
	for _, path := range hdf5Files(t, dir) {
		edited := path + ".edited"
		check(t, os.WriteFile(edited, must(os.ReadFile(path)), 0o600))
		f := must(hdf5x.OpenReadWrite(edited, hdf5x.NoSync()))
		// An error is an answer too, so long as it changes nothing.
		if err := editAndUndo(f); err != nil {
			t.Log(errors.Join(err, f.Close()))
		} else {
			check(t, f.Close())
		}
		triples = append(triples, path, edited, "0")
	}
	wantSameFiles(t, triples...)
}

func editAndUndo(f *hdf5x.File) error {
	var paths []string
	if err := f.Walk(func(e hdf5x.Entry) error {
		if e.Object != nil && len(paths) < 40 {
			paths = append(paths, e.Path)
		}
		return nil
	}); err != nil {
		return err
	}
	var refusals error
	try := func(err error, undo func() error) {
		if err == nil {
			err = undo()
		}
		refusals = errors.Join(refusals, err)
	}
	remove := func(path string) func() error { return func() error { return f.Delete(path) } }
	for _, path := range paths {
		o, err := f.OpenObject(path)
		if err != nil {
			return err
		}
		try(o.SetAttr("~", "text"), func() error { return o.DeleteAttr("~") })
		try(f.CreateHardLink(path, "~a/b"), func() error { return errors.Join(f.Move("~a/b", "~a/c"), f.Delete("~a")) })
		try(f.Copy(o, "~"), func() error { return errors.Join(detachScales(f, "~"), f.Delete("~")) })
		switch o := o.(type) {
		case *hdf5x.Group:
			try(hdf5x.WriteDataset(o, "~", []string{"a"}), remove(path+"/~"))
		case *hdf5x.Dataset:
			if info, err := o.Info(); err == nil && info.Chunks != nil && info.MaxDims[0] == hdf5x.Unlimited {
				try(o.Resize(slices.Concat([]int{info.Dims[0] + 3}, info.Dims[1:])...), func() error { return o.Resize(info.Dims...) })
			}
		}
		refusals = errors.Join(refusals, o.Close())
	}
	return refusals
}

// detachScales frees each dataset at or under path from its scales, to which Copy has attached it.
func detachScales(f *hdf5x.File, path string) error {
	detach := func(e hdf5x.Entry) error {
		d, ok := e.Object.(*hdf5x.Dataset)
		if !ok {
			return nil
		}
		info, err := d.Info()
		if info.Null {
			return err
		}
		for dim := range info.Dims {
			scales, openErr := d.OpenScales(dim)
			err = errors.Join(err, openErr)
			for _, scale := range scales {
				err = errors.Join(err, d.DetachScale(dim, scale), scale.Close())
			}
		}
		return err
	}
	o, err := f.OpenObject(path)
	if err != nil {
		return err
	}
	defer o.Close()
	if g, ok := o.(*hdf5x.Group); ok {
		return g.Walk(detach)
	}
	return detach(hdf5x.Entry{Object: o})
}

// TestCopiesOpenInTheirOwnReaders is run by scripts/readers-test.
func TestCopiesOpenInTheirOwnReaders(t *testing.T) {
	if os.Getenv("SAFEHANDLE_READERS") == "" {
		t.Skip("scripts/readers-test installs the readers")
	}
	dir, kinds := t.TempDir(), []string{".nc", ".pandas", ".h5ad"}
	if os.Getenv("SAFEHANDLE_CORPUS") != "" {
		dir, kinds = corpusCopy(t), append(kinds, ".nwb", ".mat")
	}
	runScript(t, "own_readers.py", dir)
	var pairs []string
	for _, path := range hdf5Files(t, dir) {
		if kind := filepath.Ext(path); slices.Contains(kinds, kind) {
			plain, small := path+".plain"+kind, path+".small"+kind
			check(t, errors.Join(copyFile(hdf5x.Open, path, plain), copyFile(hdf5x.Open, path, small, recompress...)))
			pairs = append(pairs, path, plain, path, small)
		}
	}
	report := runScript(t, "own_readers.py", pairs...)
	t.Log(report)
	for _, kind := range kinds {
		if !strings.Contains(report, ".small"+kind+"\n") || strings.Contains(report, "different") {
			t.Fatalf("a copy differs, or no %s file was compared", kind)
		}
	}
}
