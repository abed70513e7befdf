package hdf5fuzz_test

// This file has what the other scenarios lack to notice a missing clean-up. See make mutants.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz/internal/raw"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{
		"write without the filter": missingFilterScenario, "ids of a read-only file": readOnlyIDsScenario,
		"paths": pathsScenario, "bad sources": badSourcesScenario, "rival writers": rivalWritersScenario,
	})
}

// descriptors counts open files, which libhdf5 does not hold.
var descriptors = fuzz.Ledger(func() func() error {
	time.AfterFunc(time.Hour, nil).Stop() // the first timer makes the runtime open descriptors of its own
	before, err := os.ReadDir("/dev/fd")
	return func() error {
		after, errAfter := os.ReadDir("/dev/fd")
		if len(after) > len(before) {
			return fmt.Errorf("%d more files are open", len(after)-len(before))
		}
		return errors.Join(err, errAfter)
	}
}).Proven(fuzz.Plant{What: "descriptor", Leak: func() (func() error, error) {
	f, err := os.Open(os.DevNull)
	return f.Close, err
}})

// refusal is for a call that must fail. It passes on only an injected error.
func refusal(err error) error {
	switch {
	case err == nil:
		return errors.New("a call succeeded that should have been refused")
	case errors.Is(err, fault.ErrInjected):
		return err
	}
	return nil
}

func withDataset(f *hdf5x.File, name string, use func(*hdf5x.Dataset) error) error {
	d, err := f.OpenDataset(name)
	if err != nil {
		return err
	}
	return errors.Join(use(d), d.Close())
}

func missingFilterScenario(t *testing.T) func() error {
	path := datasetFixture(t)
	return func() error {
		return using(hdf5x.OpenReadWrite(path, hdf5x.NoSync()))(func(f *hdf5x.File) error {
			return withDataset(f, "plugin", func(d *hdf5x.Dataset) error { return refusal(hdf5x.Write(d, []byte{1, 2}, nil, nil)) })
		})
	}
}

// readOnlyIDsScenario makes libhdf5 open a file that Go is reading.
func readOnlyIDsScenario(t *testing.T) func() error {
	path := fixture(t)
	return func() error {
		return using(hdf5x.Open(path))(func(f *hdf5x.File) error {
			return f.WithID(func(file int64) error {
				open := func() int64 { return native(func() int64 { return raw.OpenObject(file, "d") }) }
				return inOrder(
					func() error {
						return withDataset(f, "d", func(d *hdf5x.Dataset) error { return d.WithID(func(int64) error { return nil }) })
					},
					func() error { return closed(f.Adopt(open())) },
					f.Close,
					func() error { return refusal(errorOf(f.Adopt(open()))) },
				)
			})
		})
	}
}

func pathsScenario(t *testing.T) func() error {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("in.h5", "w") as f:
    d = f.create_dataset("g/d", (2,), "i1")
    f.attrs["whole"], f.attrs["all"] = d.ref, h5py.h5r.create(f.id, b"g/d", h5py.h5r.DATASET_REGION, d.id.get_space())
    f["ext"] = h5py.ExternalLink("other.h5", "/")
with h5py.File("other.h5", "w") as f:
    f.create_group("g")`)
	return bothWays(filepath.Join(dir, "in.h5"), func(f *hdf5x.File) error {
		ref, err := hdf5x.Attr[hdf5x.Ref](f, "whole")
		if err != nil {
			return err
		}
		o, err := f.Deref(ref)
		if err != nil {
			return err
		}
		if o.Path() != "/g/d" {
			return errors.Join(errors.New("the object has no path"), o.Close())
		}
		return inOrder(
			o.Close,
			func() error { return errorOf(f.Exists("g/d")) },
			func() error { return errorOf(f.Link("ext/g")) },
			func() error {
				all, err := hdf5x.Attr[hdf5x.RegionRef](f, "all")
				if err != nil {
					return err
				}
				d, _, err := f.DerefRegion(all) // which must ask for the dataset's shape
				return closed(d, err)
			},
		)
	}, hdf5x.AllowFolder())
}

func badSourcesScenario(t *testing.T) func() error {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("rootless.h5", "w", libver="latest") as f:
    f["d"] = [1]
image = open("rootless.h5", "rb").read()
open("rootless.h5", "wb").write(image.replace(b"OHDR", b"lost", 1))
with h5py.File("in.h5", "w") as f:
    f.create_group("g")
    f["ext"] = h5py.ExternalLink("rootless.h5", "/d")
    layout = h5py.VirtualLayout((1,), "i8")
    layout[:] = h5py.VirtualSource(".", "g", (1,))
    f.create_virtual_dataset("of a group", layout)`)
	return bothWays(filepath.Join(dir, "in.h5"), func(f *hdf5x.File) error {
		return inOrder(
			func() error { return refusal(errorOf(hdf5x.ReadDataset[int](f, "of a group"))) },
			func() error { return refusal(closed(f.OpenObject("ext"))) },
			func() error { return refusal(closed(hdf5x.Open(filepath.Join(dir, "rootless.h5")))) },
		)
	}, hdf5x.AllowFolder())
}

func rivalWritersScenario(t *testing.T) func() error {
	path := filepath.Join(t.TempDir(), "a.h5")
	check(t, closed(hdf5x.Create(path)))
	image, err := os.ReadFile(path)
	check(t, err)
	return func() error {
		check(t, os.WriteFile(path, image, 0o600))
		return using(hdf5x.OpenReadWrite(path, hdf5x.InPlace(), hdf5x.NoSync()))(func(*hdf5x.File) error {
			return inOrder(
				func() error { return refusal(closed(hdf5x.OpenReadWrite(path))) },
				func() error { return refusal(closed(hdf5x.Create(path, hdf5x.Overwrite()))) },
				func() error { return closed(hdf5x.Open(path)) },
				func() error {
					idle, err := hdf5x.OpenReadWrite(path, hdf5x.InPlace())
					if err != nil {
						return err
					}
					return idle.Discard()
				},
			)
		})
	}
}

// It has more sources than are kept open, which is too many to sweep.
func TestWideVirtualDatasetLeaksNothing(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("source.h5", "w") as source, h5py.File("in.h5", "w") as f:
    layout = h5py.VirtualLayout((70, 1), "i8")
    for i in range(70):
        source[str(i)] = [i]; layout[i] = h5py.VirtualSource("source.h5", str(i), (1,))
    f.create_virtual_dataset("d", layout)`)
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), descriptors)
	check(t, bothWays(filepath.Join(dir, "in.h5"), func(f *hdf5x.File) error {
		return errorOf(hdf5x.ReadDataset[int](f, "d"))
	}, hdf5x.AllowFolder())())
}

func TestDeletedDatasetLeaksNothingInTheFile(t *testing.T) {
	data := make([]byte, 100_000)
	check(t, using(hdf5x.CreateInMemory())(func(f *hdf5x.File) error {
		for range 10 {
			check(t, errors.Join(hdf5x.WriteDataset(f, "d", data), f.Delete("d")))
		}
		image, err := f.Bytes()
		if len(image) > 3*len(data) {
			t.Errorf("an empty file takes %d bytes", len(image))
		}
		return err
	}))
}

func TestCopyOfTextLeaksNothing(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("in.h5", "w") as f:
    f["g/type"] = h5py.string_dtype()
    d = f.create_dataset("g/d", (2,), h5py.string_dtype(), fillvalue=b"none")
    d.attrs.create("typed", "a", dtype=f["g/type"])
    f["g"].attrs["first"], f["g"].attrs["second"] = "b", "c"`)
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), descriptors)
	check(t, using(hdf5x.OpenReadWrite(filepath.Join(dir, "in.h5")))(func(f *hdf5x.File) error { return f.Copy(f, "copy") }))
	awaitPinners()
}

// awaitPinners lets the runtime panic if a string was left pinned.
func awaitPinners() {
	for range 3 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

func TestFileOfAKilledSWMRWriterLeaksNothing(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, `
import os
f = h5py.File("in.h5", "w", libver="latest")
f.swmr_mode = True
os._exit(0)`)
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), descriptors)
	_ = closed(hdf5x.OpenReadWrite(filepath.Join(dir, "in.h5"))) // refused where the system cannot tell that the writer is gone
}
