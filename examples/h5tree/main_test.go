package main

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func TestPrintsTreeTypesAndAttributes(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	t.Chdir(t.TempDir())
	f, err := hdf5x.Create("run.h5")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	root, err := f.Ref()
	if err := errors.Join(err,
		hdf5x.WriteDataset(f, "fields/E", make([]float32, 6), hdf5x.Shape(2, 3), hdf5x.Deflate(4)),
		f.CreateHardLink("fields", "fields/cycle"),
		f.CreateSoftLink("/fields/E", "latest\n"),
		f.CreateExternalLink("other.h5", "/x", "other"),
		f.SetAttr("author", strings.Repeat("long ", 9)),
		f.SetAttr("home", struct {
			At   hdf5x.Ref
			Size [2]int8
		}{root, [2]int8{1, 2}}),
		f.SetAttr("none", nil),
		f.Close(),
	); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := printFile(&out, "run.h5", 25); err != nil {
		t.Fatal(err)
	}
	const want = `run.h5
  @author  string = "long long long long long...
  @home  struct{At reference; Size [2]int8} = {At: &/, Size: [1 2]}
  @none  float64 null
  fields/
    E  float32 [2 3], chunks [2 3], deflate
    cycle = /fields
  latest\n -> /fields/E
  other -> other.h5:/x
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestBrokenReferenceIsReported(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "small.h5")
	small, err := hdf5x.Create(path)
	check(err)
	check(small.Close())
	large, err := hdf5x.OpenReadWrite(path)
	check(err)
	defer large.Close()
	check(hdf5x.WriteDataset(large, "filler", make([]int64, 1<<16)))
	var far hdf5x.Ref // beyond the end of the file, once the changes are discarded
	for i := range 50 {
		g, err := large.CreateGroup(strconv.Itoa(i))
		check(err)
		far, err = g.Ref()
		check(err)
	}
	check(large.Discard())
	small, err = hdf5x.OpenReadWrite(path)
	check(err)
	check(errors.Join(small.SetAttr("refs", []hdf5x.Ref{{}, far}), small.Close()))

	var out strings.Builder
	if err := printFile(&out, path, 0); err == nil || !strings.Contains(out.String(), "[&nothing   error: ") {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
