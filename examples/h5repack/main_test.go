package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

func TestRepack(t *testing.T) {
	in, out := filepath.Join(t.TempDir(), "in.h5"), filepath.Join(t.TempDir(), "out.h5")
	values := make([]int32, 2<<20)
	for i := range values {
		values[i] = int32(i / 100)
	}
	f, err := hdf5x.Create(in, hdf5x.NoSync())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(hdf5x.WriteDataset(f, "g/d", values), f.SetAttr("title", "run"), f.Close()); err != nil {
		t.Fatal(err)
	}
	var progress strings.Builder
	recode := []hdf5x.DatasetOption{hdf5x.Deflate(1)}
	if err := repack(&progress, in, out, nil, recode); err != nil {
		t.Fatal(err)
	}
	if got := progress.String(); !strings.Contains(got, " 50% of") || !strings.HasSuffix(got, "\r100% of 8.0 MiB\n") {
		t.Errorf("the progress line was %q", got)
	}
	if err := repack(&progress, in, out, nil, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("without -f, an existing output gave %v", err)
	}
	if err := repack(&progress, out, out, []hdf5x.FileOption{hdf5x.Overwrite()}, nil); err != nil {
		t.Errorf("in place: %v", err)
	}
	if info, err := os.Stat(out); err != nil || info.Size() > 1<<20 {
		t.Errorf("the output is not compressed: %v", err)
	}
	if differences, err := exec.Command("h5diff", in, out).CombinedOutput(); err != nil {
		t.Errorf("h5diff: %v\n%s", err, differences)
	}
}
