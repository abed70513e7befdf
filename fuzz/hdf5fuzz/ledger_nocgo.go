//go:build !cgo

package hdf5fuzz

import "github.com/safehandle/safehandle/fuzz"

// Ledger has nothing to check in a program without cgo, which has no libhdf5.
func Ledger() fuzz.Ledger {
	return func() func() error { return func() error { return nil } }
}
