// Package cltest holds what the tests of clx and clfuzz share.
package cltest

import (
	"errors"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
)

// Ledger is [clfuzz.Ledger] for a test that lends pointers and runs on every driver.
// Only PoCL has to show the leaks of other code. Those of clx fail it on any driver.
func Ledger() fuzz.Ledger {
	ledger := clfuzz.Ledger()
	return func() func() error {
		balanced := ledger()
		return func() error {
			err := balanced()
			if blind, ok := errors.AsType[*clfuzz.DriverError](err); ok && errors.Is(blind, fuzz.ErrBlind) && blind.Platform != "Portable Computing Language" {
				return nil
			}
			return err
		}
	}
}
