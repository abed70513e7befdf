package hdf5fuzz_test

// This file has what the other scenarios lack to notice a missing clean-up. See make mutants.

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{
		"write without the filter": missingFilterScenario,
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
