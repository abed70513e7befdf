// Package soak has one test, which runs HDF5 and OpenCL work from eight
// goroutines under faults, forgotten handles and signals. It takes a few seconds,
// or as long as SAFEHANDLE_SOAK says.
package soak
