// Httprange prints part of a dataset from an HDF5 file on a web server or in an
// object store, and fetches only the bytes that it needs. It builds without cgo.
//
//	go run ./examples/httprange URL DATASET [INDEX...]
//
// The indices choose the first dimensions, and all of the others is printed.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/safehandle/safehandle/hdf5x"
)

func main() {
	if err := run(context.Background(), os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "httprange:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	if len(args) < 2 {
		return errors.New("usage: httprange URL DATASET [INDEX...]")
	}
	remote, err := openRemote(ctx, args[0])
	if err != nil {
		return err
	}
	f, err := hdf5x.OpenReaderAt(remote, remote.size)
	if err != nil {
		return err
	}
	defer f.Close()
	d, err := f.OpenDataset(args[1])
	if err != nil {
		return err
	}
	defer d.Close()
	count, err := d.Dims()
	if err != nil {
		return err
	}
	start := make([]int, len(count))
	if len(args[2:]) > len(count) {
		return fmt.Errorf("too many indices for the shape %v", count)
	}
	for i, index := range args[2:] {
		if start[i], err = strconv.Atoi(index); err != nil {
			return err
		}
		count[i] = 1
	}
	values, err := hdf5x.Read[any](d, start, count)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, values...)
	return err
}
