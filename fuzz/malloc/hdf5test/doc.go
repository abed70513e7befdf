// Package hdf5test runs hdf5x under package malloc. It holds only tests, apart
// from hdf5x's own so that those run on the ordinary allocator.
//
// With -deep, the sweeps turn off libhdf5's free lists, which exposes more
// allocations, and also fail every call from the Nth on:
//
//	go test -v ./fuzz/malloc/hdf5test -deep
package hdf5test
