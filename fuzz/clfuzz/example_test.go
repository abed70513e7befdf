package clfuzz_test

import (
	"fmt"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
)

func ExampleLedger() {
	scenario := func() error {
		c, err := clx.Open()
		if err != nil {
			return err
		}
		defer c.Close()
		b, err := clx.BufferFrom(c, []float32{1, 2, 3})
		if err != nil {
			return err
		}
		return b.Close()
	}
	report, err := fuzz.RunSweep(scenario, clfuzz.Ledger()) // in a test: fuzz.Sweep(t, ...)
	fmt.Println(report.Leaks, err)
	// Output: 0 <nil>
}
