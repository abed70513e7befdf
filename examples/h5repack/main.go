// H5repack copies an HDF5 file to a new one, which drops its unused space, and can
// compress it on the way.
//
// Usage:
//
//	h5repack [-deflate level | -zstd level] [-shuffle] [-checksum] [-chunks n,n...] [-f] in.h5 out.h5
//
// With no flags, every dataset is stored as it was. The output exists only if the
// copy succeeds, and with -f it may be the input itself.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x"
)

func main() {
	var create []hdf5x.FileOption
	var recode []hdf5x.DatasetOption
	level := func(option func(int) hdf5x.DatasetOption) func(string) error {
		return func(text string) error {
			n, err := strconv.Atoi(text)
			recode = append(recode, option(n))
			return err
		}
	}
	flag.Func("deflate", "compress with deflate, at a `level` from 0 to 9", level(hdf5x.Deflate))
	flag.Func("zstd", "compress with zstd, at this `level`", level(hdf5x.Zstd))
	flag.Func("chunks", "give datasets of this rank chunks of this `shape`, such as 64,64", func(text string) error {
		var dims []int
		for size := range strings.SplitSeq(text, ",") {
			n, err := strconv.Atoi(size)
			if err != nil {
				return err
			}
			dims = append(dims, n)
		}
		recode = append(recode, hdf5x.Chunks(dims...))
		return nil
	})
	shuffle := flag.Bool("shuffle", false, "shuffle bytes before compressing")
	checksum := flag.Bool("checksum", false, "store a checksum with each chunk")
	force := flag.Bool("f", false, "replace the output if it exists")
	if flag.Parse(); flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: h5repack [flags] in.h5 out.h5")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if *shuffle {
		recode = append(recode, hdf5x.Shuffle())
	}
	if *checksum {
		recode = append(recode, hdf5x.Checksum())
	}
	if *force {
		create = append(create, hdf5x.Overwrite())
	}
	if err := repack(os.Stderr, flag.Arg(0), flag.Arg(1), create, recode); err != nil {
		fmt.Fprintln(os.Stderr, "h5repack:", err)
		os.Exit(1)
	}
}

func repack(progress io.Writer, from, to string, create []hdf5x.FileOption, recode []hdf5x.DatasetOption) error {
	src, err := hdf5x.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	total, err := measure(src)
	if err != nil {
		return err
	}
	dst, err := hdf5x.Create(to, create...)
	if err != nil {
		return err
	}
	defer dst.Discard()

	shown := -1
	show := func(done int64) {
		percent := 100
		if float64(done) < total {
			percent = int(100 * float64(done) / total)
		}
		if percent != shown {
			shown = percent
			fmt.Fprintf(progress, "\r%3d%% of %.1f MiB", percent, total/(1<<20))
		}
	}
	show(0)
	defer fmt.Fprintln(progress)
	if err := dst.Copy(src, "/", append(recode, hdf5x.Progress(show))...); err != nil {
		return err
	}
	return dst.Close()
}

// measure returns the bytes that Progress will count up to.
func measure(f *hdf5x.File) (total float64, err error) {
	err = f.Walk(func(e hdf5x.Entry) error {
		d, ok := e.Object.(*hdf5x.Dataset)
		if !ok {
			return nil
		}
		info, err := d.Info()
		if errors.Is(err, hdf5x.ErrExternal) || info.Virtual || info.External { // its elements stay where they are
			return nil
		} else if err != nil {
			return err
		}
		size := float64(info.Type.Size())
		for _, n := range info.Dims {
			size *= float64(n)
		}
		total += size
		return nil
	})
	return total, err
}
