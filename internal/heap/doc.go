// Package heap is the allocator under package fuzz/malloc and the cgosweep
// command, and decides how a run on that allocator ended.
//
// Its C files replace malloc and its kin. fuzz/malloc links them into the test
// binary, and cgosweep preloads them as a library. Either way a run is a worker
// process, forked by a [Server]. The worker writes raw addresses to a [Record] in
// shared memory, which outlives it, and its parent names them with [Symbols].
package heap
