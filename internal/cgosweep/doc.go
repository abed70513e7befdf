// Package cgosweep finds the memory bugs of cgo packages by running their own
// tests on the allocator of package heap. The cgosweep command adds only flags
// and output.
//
// A sweep has three stages. It builds each test binary with a few hooks added
// (build.go). It runs each test with no fault, to find leaks and to list the
// allocation sites (survey.go). Then it fails each site, in the quickest test
// that reaches it (faults.go). Every run is a process of its own (worker.go).
package cgosweep
