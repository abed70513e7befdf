// Package fuzz pushes failures and close orders through code that is built on
// package handle, and checks that nothing leaks. It is for tests, needs no cgo,
// and has three levels.
//
// [NoLeaks] is one line at the top of an ordinary test.
//
// [Sweep] takes a scenario and fails each of its fault points in turn, so that
// every error path runs. Every handle.New is such a point, as is every native
// call in hdf5x and clx; package fault adds your own.
//
// A [Machine] takes a list of operations and runs random sequences of them,
// mixed with closes in any order, forgotten handles, collections and faults.
// [Machine.Test] drives it with rapid and [Machine.Fuzz] with go test -fuzz. A
// failure, even a crash or hang in C, is shrunk and printed as a short program.
//
// Each failure starts with a Go line, and ends with a command that replays it.
//
// All three accept a [Ledger], which asks the native library what it still
// holds. Packages hdf5fuzz and clfuzz have those of HDF5 and OpenCL. Package
// malloc fails the real C allocator.
//
// Handles and faults are process-wide, so these tests cannot use t.Parallel.
//
// # Environment
//
//	SAFEHANDLE_SHARD=i/n    a sweep fails only every nth point, from the ith
//	SAFEHANDLE_TRACE=1      print each fault and step first, and use no second process
//	SAFEHANDLE_FAULT        a sweep makes only this run; failures print the value
//	SAFEHANDLE_SEQUENCE     a machine runs only this input; failures print the value
package fuzz
