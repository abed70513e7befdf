// Package fuzz tests code that is built on package handle. It makes native calls
// fail, closes handles in every order, and checks that nothing leaks. It needs no
// cgo, and has three checks.
//
// [NoLeaks] is one line at the top of an ordinary test.
//
// [Sweep] takes a scenario, which is a function that uses your code. It makes
// each of the scenario's fault points fail in turn, so that every error path
// runs. Every handle.New is a fault point, and so is every native call in hdf5x
// and clx. Package fault lets you add your own.
//
// A [Machine] takes a list of operations and runs random sequences of them, mixed
// with closes in any order, forgotten handles, collections and faults.
// [Machine.Test] drives it with rapid and [Machine.Fuzz] with go test -fuzz. A
// failure, even a crash or hang in C, is shrunk: the steps that do not matter are
// removed, and the rest are printed.
//
// Each failure starts with a Go line, and ends with a command that replays it.
//
// All three accept a [Ledger], which asks the native library what it still holds.
// Packages hdf5fuzz and clfuzz have ledgers for HDF5 and OpenCL. Package malloc
// makes the real C allocator fail.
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
