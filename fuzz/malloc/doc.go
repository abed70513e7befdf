// Package malloc makes the real C allocator fail, one call at a time, under plain
// go test. It also finds uninitialised memory that is written to files. It works
// on any cgo code and the shared libraries under it, with no LD_PRELOAD and no
// rebuild. It needs Linux, glibc and cgo.
//
// Import it from tests only: it defines malloc and its kin for the whole
// binary. Outside its worker processes they only forward to libc, until [Heap]
// is used.
//
// # Failing allocations
//
// [Sweep] takes a scenario, a function that uses the code under test, cleans up
// and returns the first error. It counts the scenario's allocations, on every
// thread, and makes each fail in turn. Each run ends in one [Outcome]: success, a
// clean error, a leak, a wrong result, a hang or a death.
//
// C libraries often crash on their own when memory runs out. So a death or hang
// is blamed on the innermost stack frame outside the C and C++ runtimes. If that
// is in Go or in the test binary's own C, the test fails. If it is in a shared
// library, it is only logged, unless you pass [Strict].
//
// A misuse of memory always fails the test. That is a double free, a write to a
// freed block or just outside a block, or a library's crash on a NULL or a freed
// block that it was given.
//
// C.malloc, C.CString and C.CBytes end the process if they fail, so they are
// watched but not failed.
//
// A wrong result fails the test, and so does any leak, since what a library
// allocates is often its caller's to free. For a library that leaks on its own,
// there is [TolerateLibraryLeaks].
//
// # Workers
//
// Every fault runs in a process of its own, called a worker. Two workers for each
// core run at once. A worker starts the test binary again and runs the same test
// as far as the call to Sweep. There it runs the scenario once without faults, so
// that libraries finish starting up, and once with. It follows that:
//
//   - a test or subtest holds at most one sweep, and must reach it every time;
//   - set-up before the call runs in every worker, and its allocations never fail;
//   - the scenario must work twice in a row, and cannot pass values to the test;
//   - files belong in t.TempDir or os.TempDir, which each worker has to itself.
//
// SAFEHANDLE_SHARD=i/n runs the ith of n shares of the faults.
// SAFEHANDLE_MALLOC_FAULT=17 runs one fault and describes it in full; every
// [Run] carries that command.
//
// # Watching the heap
//
// [Heap] and [Handles] let the checks of package fuzz watch C memory and
// cgo.Handles, with no failed allocation and no worker.
//
// # Stale bytes
//
// [NoStaleBytes] writes the same files in two workers whose fresh memory holds
// different bytes. Any byte that differs between the files came from that memory,
// and not from the data.
package malloc
