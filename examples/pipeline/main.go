// Pipeline reads a field from an openPMD-style HDF5 file, computes its energy
// density on an OpenCL device, and stores the result. Then it runs the same code
// again and again, failing each native call in turn, and checks that nothing
// leaks. Last it crashes the code at each disk operation, and checks the files.
// It is what "make demo" runs.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"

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
	err = errors.Join(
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
	if err != nil {
		return err
	}
	return sweepCrashes(w, d)
}

// sweepCrashes runs the pipeline over the files of an earlier run. Whenever it
// stops, each file must be whole: the old one or the new.
func sweepCrashes(w io.Writer, d *device) error {
	fmt.Fprintln(w, "\nKilling it, and cutting the power, at every disk operation:")
	var stored [2]run // the old one and the new
	report, err := hdf5fuzz.RunCrashSweep(hdf5fuzz.CrashScenario{
		Setup: func(dir string) error {
			stored[0] = run{Device: "an earlier run"}
			return errors.Join(
				writeMesh(filepath.Join(dir, inputFile), electricField, make([]float32, cells*cells), run{}),
				writeMesh(filepath.Join(dir, resultFile), energyDensity, make([]float32, cells*cells), stored[0]))
		},
		Run: func(dir string, reached func()) (err error) {
			stored[1], err = pipeline(d, dir)
			reached()
			return err
		},
		Check: func(c hdf5fuzz.Crash) error {
			_, _, inputErr := readMesh(filepath.Join(c.Dir, inputFile), electricField)
			_, r, err := readMesh(filepath.Join(c.Dir, resultFile), energyDensity)
			if err == nil && !slices.Contains(stored[c.Reached:], r) {
				err = fmt.Errorf("the result is that of %v", r)
			}
			return errors.Join(inputErr, err)
		},
	})
	if err == nil {
		fmt.Fprintf(w, "  %-36s %v, every file whole\n", "write, read, compute, store, check", report)
	}
	return err
}

func sweep(w io.Writer, what string, scenario func() error) error {
	report, err := fuzz.RunSweep(scenario, hdf5fuzz.Ledger(), clfuzz.Ledger())
	fmt.Fprintf(w, "  %-36s %v\n", what, report)
	return err
}
