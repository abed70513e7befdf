// Cgosweep finds the memory bugs of cgo packages, using the tests that they have.
//
//	cgosweep [flags] [packages]
//
// It runs each test and reports C memory and cgo.Handles that leak. Then it makes
// each place that allocates C memory fail in turn, and reports leaks, double
// frees, bad writes, crashes and hangs. It needs no new code and changes no file.
//
// The exit status is 1 if there is a finding that the baseline lacks, and 2 if a
// package could not be swept. It needs Linux, glibc and a C compiler. Run
// cgosweep -h for the flags; docs/cgosweep.md is the manual.
package main
