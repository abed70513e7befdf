package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// addReading is the code under test. It keeps a count beside the values.
func addReading(path string, value float64) error {
	f, err := hdf5x.OpenReadWrite(path)
	if err != nil {
		return err
	}
	defer f.Discard()
	d, err := f.OpenDataset("values")
	if err != nil {
		return err
	}
	defer d.Close()
	count, err := hdf5x.Attr[int](f, "count")
	if err != nil {
		return err
	}
	if err := errors.Join(hdf5x.Append(d, []float64{value}), f.SetAttr("count", count+1)); err != nil {
		return err
	}
	return f.Close()
}

func createReadings(path string) error {
	return using(hdf5x.Create(path))(func(f *hdf5x.File) error {
		return errors.Join(closed(hdf5x.CreateDataset[float64](f, "values")), f.SetAttr("count", 0))
	})
}

func loadReadings(path string) (values []float64, count int, err error) {
	err = using(hdf5x.Open(path))(func(f *hdf5x.File) (err error) {
		if values, err = hdf5x.ReadDataset[float64](f, "values"); err == nil {
			count, err = hdf5x.Attr[int](f, "count")
		}
		return err
	})
	return values, count, err
}

func TestReadingsSurviveCrashes(t *testing.T) {
	hdf5fuzz.SweepCrashes(t, hdf5fuzz.CrashScenario{
		Setup: func(dir string) error { return createReadings(filepath.Join(dir, "log.h5")) },
		Run: func(dir string, reached func()) error {
			for i := range 3 {
				if err := addReading(filepath.Join(dir, "log.h5"), float64(i)); err != nil {
					return err
				}
				reached() // no crash may undo this reading
			}
			return nil
		},
		Check: func(c hdf5fuzz.Crash) error {
			values, count, err := loadReadings(filepath.Join(c.Dir, "log.h5"))
			if err == nil && (count != len(values) || count < c.Reached) {
				err = fmt.Errorf("%d values, and a count of %d", len(values), count)
			}
			return err
		},
	})
}
