package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestOutputIsCurrent(t *testing.T) {
	want, err := generate("../..")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join("../..", output)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("hdf5x/%s is out of date (%v): run go generate ./hdf5x", output, err)
	}
}
