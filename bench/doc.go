// Bench times each feature of the library beside its peers: the usual Go
// idiom, plain C, and Python. Run it from the repository's root:
//
//	go run ./bench                     every case
//	go run ./bench -run attr -quick    a rough look at some
//	go run ./bench -write              also update docs/benchmarks.md and the chart
//
// docs/performance.md describes the method.
//
// # Adding a case
//
// Register it from a file named cases_TOPIC.go. A name starts with its
// package, which is its section of the table.
//
//	func init() {
//		add(Case{
//			Name: "hdf5x/set 8 attributes",
//			Ours: func(b *B) {
//				f := must(hdf5x.Create(b.Path("out.h5")))
//				defer f.Close()
//				for b.Loop() {
//					check(setAttrs(f, 8))
//				}
//			},
//			Peers: []Peer{
//				C("attrs", "set_attrs", 8).Within(1.25),
//				Python("attrs", "set_attrs", 8).Faster(3),
//			},
//		})
//	}
//
// Each side is called once, in an empty folder of its own, and has the same
// shape in all three languages: set up, loop, clean up. Only the loop is timed.
// It must be run to its end, and a function has only one. The sides take turns
// inside their loops, so all of them are set up at the same time.
//
// peers/attrs.c is compiled on first use, with the packages that its first line
// names:
//
//	// pkg-config: hdf5
//	#include "bench.h"
//
//	BENCH(set_attrs) {
//		long count = arg_long(0);
//		hid_t f = H5Fcreate("out.h5", ...);
//		CHECK(f >= 0);
//		while (bench_loop()) { ... }
//		CHECK(H5Fclose(f) >= 0);
//	}
//
// peers/attrs.py gets its arguments as parameters:
//
//	import h5py
//
//	ABOUT = f"h5py {h5py.__version__}"
//
//	def set_attrs(b, count):
//	    with h5py.File("out.h5", "w") as f:
//	        for _ in b.loop():
//	            ...
//
// Less common needs:
//
//	                     Go                          C                            Python
//	n operations at once for n := range b.Batches()  while ((n = bench_batch()))  for n in b.batches()
//	untimed work         b.Pause(), b.Resume()       bench_pause(), _resume()     b.pause(), b.resume()
//
// Use batches to wait for a queue after its last launch, or to share the
// operations among goroutines. [Case.Input] gives every side the same file to
// read, and [describe] adds a library's version or a device's name to the report.
//
// # The peer protocol
//
// C and Python peers are separate processes, so they share no library setting
// or driver state with the Go side. Each prints a line about itself, then
// answers one line with one line:
//
//	FUNCTION <tab> FOLDER <tab> ARG...    "ready", once it has reached its loop
//	N                                     the nanoseconds that N operations took
//	0                                     "done", once the function has returned
//
// A peer that fails says why on its standard error and exits.
package main
