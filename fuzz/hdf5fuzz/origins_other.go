//go:build !linux

package hdf5fuzz

// countLedgers does nothing where the linker has no --wrap, so ids have no stacks.
func countLedgers(int) {}
