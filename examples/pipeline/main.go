// Pipeline reads a field from an openPMD-style HDF5 file, computes its energy
// density on an OpenCL device, and stores the result. Then it runs the same code
// again and again, failing each native call in turn, and checks that nothing
// leaks. It is what "make demo" runs.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
)

func main() {
	dir := flag.String("dir", ".", "the `folder` for input.h5 and result.h5")
	flag.Parse()
	log.SetFlags(0)
	if err := demo(os.Stdout, *dir); err != nil {
		log.Fatal(err)
	}
}

func demo(w io.Writer, dir string) (err error) {
	d, err := openDevice()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()

	r, err := pipeline(d, dir)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Computed %d values on %s in %.1f µs.\n", cells*cells, r.Device, r.KernelSeconds*1e6)
	fmt.Fprintf(w, "Wrote %s, and read it back.\n\n", filepath.Join(dir, resultFile))

	scratch, err := os.MkdirTemp("", "pipeline")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	// Building the kernel is slow, so it has a sweep of its own.
	fmt.Fprintln(w, "Failing every native call in turn, once and from there on:")
	return errors.Join(
		sweep(w, "open the device, build the kernel", func() error {
			d, err := openDevice()
			if err != nil {
				return err
			}
			return d.Close()
		}),
		sweep(w, "write, read, compute, store, check", func() error {
			_, err := pipeline(d, scratch)
			return err
		}),
	)
}

func sweep(w io.Writer, what string, scenario func() error) error {
	report, err := fuzz.RunSweep(scenario, hdf5fuzz.Ledger(), clfuzz.Ledger())
	fmt.Fprintf(w, "  %-36s %v\n", what, report)
	return err
}
