//go:build linux && cgo

package hdf5test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/fuzz/malloc/internal/rate"
	"github.com/safehandle/safehandle/hdf5x"
)

var deep = flag.Bool("deep", false, "turn off libhdf5's free lists, and also fail every call from the Nth on")

func sweep(t *testing.T, scenario func() error, opts ...malloc.Option) {
	if *deep {
		if err := hdf5x.Exclusive(dropFreeLists); err != nil {
			t.Fatal(err)
		}
		opts = append(opts, malloc.Onward())
	}
	malloc.Sweep(t, scenario, append(opts, malloc.Ledgers(hdf5fuzz.Ledger()), malloc.TolerateLibraryLeaks(), malloc.Tolerate(keptByLibrary))...)
}

var (
	closeCall = regexp.MustCompile(`\bH5[A-Z]close\b`)
	openCall  = regexp.MustCompile(`\bH5F(open|create): `)
	finding   = regexp.MustCompile(`(?m)^\S.*`) // its stack is indented
)

// keptByLibrary accepts what hdf5x can do nothing about but return an error: an id
// whose close has failed, since closing it again can crash; one that HDF5 1.14
// registers for a file and does not return when the open fails; and a file that
// libhdf5 keeps open for an object that it failed to make.
func keptByLibrary(run malloc.Run) bool {
	closeFailed := closeCall.MatchString(fmt.Sprint(run.Err, run.FaultStack))
	openFailed := openCall.MatchString(run.Err)
	stuck := strings.Contains(run.Err, "libhdf5 could not close the file")
	if run.Outcome != malloc.Leak || run.Err == "" || !closeFailed && !openFailed && !stuck {
		return false
	}
	// With a file, libhdf5 keeps our driver's record of it: one block and one cgo.Handle.
	records := 0
	for _, b := range run.Blocks {
		if b.Origin.ThirdParty() {
			continue
		}
		if records += b.Count; records > 1 || len(b.Stack) < 2 || b.Stack[1].Function != "H5FD_open" {
			return false
		}
	}
	files := 0
	for _, line := range finding.FindAllString(run.Held, -1) {
		switch {
		case records == 1 && strings.HasSuffix(line, "leak: 1 cgo.Handle"):
			records--
		case closeFailed && strings.Contains(line, "libhdf5 still holds"):
		case openFailed && files == 0 && strings.Contains(line, "libhdf5 still holds file "):
			files++
		default:
			return false
		}
	}
	return records == 0
}

// withFile calls use on a file that was just opened, and closes it.
func withFile(open func(string, ...hdf5x.FileOption) (*hdf5x.File, error), path string, use func(*hdf5x.File) error) error {
	f, err := open(path)
	if err != nil {
		return err
	}
	err = use(f)
	return errors.Join(err, f.Close())
}

// same passes on a failed read, and turns a wrong one into ErrWrongResult.
func same[T any](want T) func(T, error) error {
	return func(got T, err error) error {
		if err == nil && !reflect.DeepEqual(got, want) {
			return fmt.Errorf("%w: read %v, want %v", malloc.ErrWrongResult, got, want)
		}
		return err
	}
}

// inTurn runs steps as far as the first error.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

type particle struct {
	Kind   int8
	Mass   float64
	Label  string
	Weight hdf5x.LongDouble
}

var electron = particle{1, 9.1e-31, "electron", 1e80}

func writeAttrs(f *hdf5x.File) (err error) {
	g, err := f.CreateGroup("data/0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	return inTurn(
		func() error { return f.SetAttr("author", "Ada") },
		func() error { return g.SetAttr("spacing", 1) },
		func() error { return g.SetAttr("spacing", []float64{0.5, 2}) },
		func() error { return g.SetAttr("species", electron) })
}

func readAttrs(f *hdf5x.File) (err error) {
	g, err := f.OpenGroup("data/0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	return inTurn(
		func() error { return same("Ada")(hdf5x.Attr[string](f, "author")) },
		func() error { return same([]string{"data"})(f.Names()) },
		func() error { return same([]string{"spacing", "species"})(g.AttrNames()) },
		func() error { return same([]float64{0.5, 2})(hdf5x.Attr[[]float64](g, "spacing")) },
		func() error { return same(electron)(hdf5x.Attr[particle](g, "species")) })
}

var (
	field  = []float32{1, 2, 3, 4, 5, 6, 7, 8, 9}
	labels = []string{"x", "", "z"}
)

func writeDatasets(f *hdf5x.File) (err error) {
	log, err := hdf5x.CreateDataset[int32](f, "log", hdf5x.Shape(0), hdf5x.MaxShape(100), hdf5x.Chunks(2))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	return inTurn(
		func() error { return log.SetAttr("unit", "s") },
		func() error { return hdf5x.Append(log, []int32{1, 2, 3}) },
		func() error { return hdf5x.WriteDataset(f, "labels", labels) },
		func() error {
			return hdf5x.WriteDataset(f, "mesh/field", field, hdf5x.Shape(3, 3), hdf5x.Chunks(2, 2), hdf5x.Shuffle(), hdf5x.Deflate(4))
		})
}

func readDatasets(f *hdf5x.File) (err error) {
	log, err := f.OpenDataset("log")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	return inTurn(
		func() error { return same("s")(hdf5x.Attr[string](log, "unit")) },
		func() error { return same([]int64{2, 3})(hdf5x.Read[int64](log, []int{1}, []int{2})) },
		func() error { return same(labels)(hdf5x.ReadDataset[string](f, "labels")) },
		func() error { return same(field)(hdf5x.ReadDataset[float32](f, "mesh/field")) })
}

// sweepWrite checks Overwrite's promise: after any failure the old file is
// still there, and after a nil Close the new one is whole.
func sweepWrite(t *testing.T, write, read func(*hdf5x.File) error) {
	path := filepath.Join(t.TempDir(), "out.h5")
	var closeErr, writeErr error
	sweep(t, func() error {
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			return err
		}
		f, err := hdf5x.Create(path, hdf5x.Overwrite())
		if closeErr = err; err != nil {
			return err
		}
		writeErr = write(f)
		closeErr = f.Close()
		return errors.Join(writeErr, closeErr)
	}, malloc.Check(func(error) error {
		switch {
		case closeErr != nil:
			return same([]byte("old"))(os.ReadFile(path))
		case writeErr != nil:
			return withFile(hdf5x.Open, path, func(*hdf5x.File) error { return nil })
		}
		return withFile(hdf5x.Open, path, read)
	}))
}

func sweepRead(t *testing.T, write, read func(*hdf5x.File) error) {
	path := filepath.Join(t.TempDir(), "in.h5")
	if err := withFile(hdf5x.Create, path, write); err != nil {
		t.Fatal(err)
	}
	// Only a writable file is read through libhdf5.
	sweep(t, func() error { return withFile(hdf5x.OpenReadWrite, path, read) })
}

func TestWriteAttributes(t *testing.T) { sweepWrite(t, writeAttrs, readAttrs) }
func TestReadAttributes(t *testing.T)  { sweepRead(t, writeAttrs, readAttrs) }
func TestWriteDatasets(t *testing.T)   { sweepWrite(t, writeDatasets, readDatasets) }
func TestReadDatasets(t *testing.T)    { sweepRead(t, writeDatasets, readDatasets) }

func BenchmarkSweep(b *testing.B) { rate.Measure(b, "TestWriteAttributes") }
