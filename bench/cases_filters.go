package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/safehandle/safehandle/hdf5x"
)

// addFilter adds reading t once hdf5plugin has stored it with a filter, which is a
// Python expression, and writing it with the same filter unless option is nil.
func addFilter[T any](t table[T], name, choice string, option hdf5x.DatasetOption) {
	t.title += ", " + name + ", beside hdf5plugin"
	read := t.newCase("read", readAll[T](t.n), Python("filters", "read").Faster(2))
	read.Input = func(path string) {
		plain := t
		plain.opts = []hdf5x.DatasetOption{hdf5x.Checksum()} // for the default chunks
		plain.writeFile(path, t.values())
		script := `import sys, h5py
from hdf5plugin import *
with h5py.File(sys.argv[1]) as f: values, chunks = f["data"][...], f["data"].chunks
with h5py.File(sys.argv[1], "w") as f: f.create_dataset("data", data=values, chunks=chunks, **` + choice + ")"
		if out, err := exec.Command(os.Getenv("PYTHON"), "-c", script, path).CombinedOutput(); err != nil {
			check(fmt.Errorf("%w: %s", err, out))
		}
	}
	add(read)
	if option == nil {
		return
	}
	t.opts = []hdf5x.DatasetOption{option}
	add(t.newCase("write", func(b *B) {
		values := t.values()
		eachNewFile(b, func(path string) { t.writeFile(path, values) })
	}, Python("filters", "write", choice).Faster(2)))
}

func init() {
	if os.Getenv("SAFEHANDLE_HDF5PLUGIN") == "" { // see scripts/hdf5plugin-test
		return
	}
	for _, f := range []struct {
		name, choice string
		option       hdf5x.DatasetOption
	}{
		{"zstd", "Zstd()", hdf5x.Zstd(3)},
		{"LZ4", "LZ4()", hdf5x.LZ4()},
		{"bitshuffle+LZ4", "Bitshuffle()", hdf5x.BitshuffleLZ4()},
		{"bitshuffle+zstd", "Bitshuffle(cname='zstd')", hdf5x.BitshuffleZstd(3)},
		{"blosc", "Blosc()", hdf5x.BloscLZ4()},
		{"LZF", "dict(compression='lzf')", hdf5x.LZF()},
		{"bzip2", "BZip2()", nil},
	} {
		addFilter(table[uint16]{"8 MiB uint16", 8 << 19, 2, pixel, nil}, f.name, f.choice, f.option)
		if f.option != nil {
			addFilter(table[float32]{"40 MiB float32", 40 << 18, 4, signal, nil}, f.name, f.choice, f.option)
		}
	}
}
