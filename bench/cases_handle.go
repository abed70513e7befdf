package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/semaphore"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/handle/gate"
)

func createNumber() (int, error) { return 1, nil }
func ignoreNumber(int) error     { return nil }

func init() {
	add(
		Case{Name: "handle/Own and Close in one function",
			Ours: func(b *B) {
				for b.Loop() {
					check(handle.Own(1, ignoreNumber).Close())
				}
			},
			Peers: []Peer{Go("SetFinalizer", func(b *B) {
				for b.Loop() {
					check(newFinalized(1, ignoreNumber).Close())
				}
			}).Faster(2.5)},
		},
		Case{Name: "handle/Own and Close, kept on the heap", Ours: ownAndClose, Peers: []Peer{
			Go("SetFinalizer", finalizeAndClose).Faster(2.5),
			Go("AddCleanup", func(b *B) {
				for b.Loop() {
					closeOnHeap(newCleaned(1, ignoreNumber))
				}
			}),
		}},
		turnoverCase("10,000", 10_000),
		turnoverCase("100,000", 100_000),
		Case{Name: "handle/Own and Close on all cores",
			Ours: func(b *B) { onAllCores(b, func() { closeOnHeap(handle.Own(1, ignoreNumber)) }) },
			Peers: []Peer{Go("SetFinalizer", func(b *B) {
				onAllCores(b, func() { closeOnHeap(newFinalized(1, ignoreNumber)) })
			}).Faster(1)},
		},
		Case{Name: "handle/Use", Ours: useHandle, Peers: []Peer{
			Go("RawConn.Control", controlFile).Faster(1),
			Go("RWMutex", func(b *B) {
				l := new(locked)
				for b.Loop() {
					check(l.use(ignoreNumber))
				}
			}),
		}},
		Case{Name: "handle/Use one handle on all cores", Ours: shareHandle, Peers: []Peer{
			Go("RawConn.Control", shareFile).Faster(1),
			Go("RWMutex", func(b *B) {
				l := new(locked)
				onAllCores(b, func() { check(l.use(ignoreNumber)) })
			}),
		}},
		Case{Name: "handle/Use2", Ours: useTwo, Peers: []Peer{
			Go("RawConn.Control", controlTwoFiles).Faster(1),
		}},
		useAllCase(4),
		useAllCase(40),
		Case{Name: "handle/New and Close with a parent", Ours: withParent, Peers: []Peer{
			Go("SetFinalizer+map", withFamily).Faster(1),
		}},
		cascadeCase("1,000", 1_000),
		cascadeCase("10,000", 10_000),
		Case{Name: "handle/New and Close with a budget", Ours: withBudget, Peers: []Peer{
			Go("SetFinalizer+semaphore", withSemaphore).Faster(1),
		}},
		Case{Name: "handle/Own and Close with origins on",
			Ours:  func(b *B) { defer handle.TrackOrigins()(); ownAndClose(b) },
			Peers: []Peer{Go("SetFinalizer+pprof", withProfile), Go("SetFinalizer+pprof+stack", withProfileAndStack)},
		},
		Case{Name: "handle/a call through a gate", Ours: throughGate, Peers: []Peer{
			Go("Mutex", underMutex),
		}},
		Case{Name: "handle/Use on a locked thread", Ours: useOnThread, Peers: []Peer{
			Go("channel to a thread", callLockedThread),
		}},
	)
}

func ownAndClose(b *B) {
	for b.Loop() {
		closeOnHeap(handle.Own(1, ignoreNumber))
	}
}

// closeOnHeap makes c escape, as a handle in a wrapper's struct does.
//
//go:noinline
func closeOnHeap(c io.Closer) { check(c.Close()) }

func finalizeAndClose(b *B) {
	for b.Loop() {
		closeOnHeap(newFinalized(1, ignoreNumber))
	}
}

func turnoverCase(label string, live int) Case {
	return Case{
		Name: "handle/Own and Close with " + label + " live",
		Ours: func(b *B) { turnOver(b, live, func() io.Closer { return handle.Own(1, ignoreNumber) }) },
		Peers: []Peer{Go("SetFinalizer", func(b *B) {
			turnOver(b, live, func() io.Closer { return newFinalized(1, ignoreNumber) })
		}).Faster(2.5)},
	}
}

// turnOver keeps that many resources open, and replaces the oldest.
func turnOver(b *B, live int, open func() io.Closer) {
	ring := make([]io.Closer, live)
	for i := range ring {
		ring[i] = open()
	}
	for i := 0; b.Loop(); i++ {
		if i == live {
			i = 0
		}
		check(ring[i].Close())
		ring[i] = open()
	}
	for _, c := range ring {
		check(c.Close())
	}
}

// onAllCores shares the operations among one goroutine for each core.
func onAllCores(b *B, operation func()) {
	cores := runtime.GOMAXPROCS(0)
	for n := range b.Batches() {
		var wg sync.WaitGroup
		for core := range cores {
			wg.Go(func() {
				for range (n + core) / cores {
					operation()
				}
			})
		}
		wg.Wait()
	}
}

func useHandle(b *B) {
	h := handle.Own(1, ignoreNumber)
	defer h.Close()
	for b.Loop() {
		check(h.Use(ignoreNumber))
	}
}

func shareHandle(b *B) {
	h := handle.Own(1, ignoreNumber)
	defer h.Close()
	onAllCores(b, func() { check(h.Use(ignoreNumber)) })
}

func openRawConn() (*os.File, syscall.RawConn) {
	f := must(os.Open(os.DevNull))
	return f, must(f.SyscallConn())
}

func controlFile(b *B) {
	f, conn := openRawConn()
	defer f.Close()
	for b.Loop() {
		check(conn.Control(func(uintptr) {}))
	}
}

func shareFile(b *B) {
	f, conn := openRawConn()
	defer f.Close()
	onAllCores(b, func() { check(conn.Control(func(uintptr) {})) })
}

func useTwo(b *B) {
	number, text := handle.Own(1, ignoreNumber), handle.Own("", func(string) error { return nil })
	defer number.Close()
	defer text.Close()
	for b.Loop() {
		check(handle.Use2(number, text, func(int, string) error { return nil }))
	}
}

func controlTwoFiles(b *B) {
	f, first := openRawConn()
	defer f.Close()
	g, second := openRawConn()
	defer g.Close()
	inner := func(uintptr) { check(second.Control(func(uintptr) {})) }
	for b.Loop() {
		check(first.Control(inner))
	}
}

func useAllCase(n int) Case {
	ours := func(b *B) {
		hs := make([]*handle.Owned[int], n)
		for i := range hs {
			hs[i] = handle.Own(i, ignoreNumber)
			defer hs[i].Close()
		}
		for b.Loop() {
			check(handle.UseAll(hs, func([]int) error { return nil }))
		}
	}
	readLockAll := func(b *B) {
		all, values := make([]locked, n), make([]int, n)
		for b.Loop() {
			for i := range all {
				all[i].mu.RLock()
				values[i] = all[i].value
			}
			for i := range all {
				all[i].mu.RUnlock()
			}
		}
	}
	return Case{Name: fmt.Sprintf("handle/UseAll of %d", n), Ours: ours, Peers: []Peer{Go("RWMutex", readLockAll)}}
}

func withParent(b *B) {
	parent := handle.Own(1, ignoreNumber)
	defer parent.Close()
	for b.Loop() {
		check(must(handle.New(createNumber, ignoreNumber, handle.Parent(parent))).Close())
	}
}

func withFamily(b *B) {
	parent := newFamily()
	for b.Loop() {
		check(parent.closeChild(parent.add(newFinalized(1, ignoreNumber))))
	}
}

func cascadeCase(label string, n int) Case {
	ours := func(b *B) {
		children := make([]*handle.Owned[int], n) // or the collector would close them
		for b.Loop() {
			parent := handle.Own(1, ignoreNumber)
			for i := range children {
				children[i] = must(handle.New(createNumber, ignoreNumber, handle.Parent(parent)))
			}
			check(parent.Close())
		}
	}
	idiom := func(b *B) {
		for b.Loop() {
			parent := newFamily()
			for range n {
				parent.add(newFinalized(1, ignoreNumber))
			}
			check(parent.Close())
		}
	}
	return Case{
		Name:  "handle/make " + label + " children, close their parent",
		Ours:  ours,
		Peers: []Peer{Go("SetFinalizer+map", idiom).Faster(1)},
	}
}

func withBudget(b *B) {
	budget := handle.NewBudget(1 << 30)
	for b.Loop() {
		check(must(handle.New(createNumber, ignoreNumber, handle.Weight(budget, 4096))).Close())
	}
}

func withSemaphore(b *B) {
	budget := semaphore.NewWeighted(1 << 30)
	refund := func(int) error { budget.Release(4096); return nil }
	for b.Loop() {
		if budget.TryAcquire(4096) {
			check(newFinalized(1, refund).Close())
		}
	}
}

var openResources = pprof.NewProfile("bench.resources")

func withProfile(b *B) {
	for b.Loop() {
		key := new(int) // the resource itself would never be collected
		openResources.Add(key, 0)
		check(newFinalized(1, func(int) error { openResources.Remove(key); return nil }).Close())
	}
}

// withProfileAndStack also keeps the stack for a leak report, as origins do. A
// profile gives no stack back, so that takes a second walk.
func withProfileAndStack(b *B) {
	for b.Loop() {
		var pcs [64]uintptr
		stack := slices.Clone(pcs[:runtime.Callers(1, pcs[:])])
		openResources.Add(&stack, 0)
		check(newFinalized(1, func(int) error { openResources.Remove(&stack); return nil }).Close())
	}
}

//go:noinline
func succeed() int { return 0 }

func throughGate(b *B) {
	var lib gate.Gate[int]
	for b.Loop() {
		check(lib.Call(fault.Site{Name: "succeed"}, succeed))
	}
}

func underMutex(b *B) {
	var mu sync.Mutex
	call := func() error {
		mu.Lock()
		defer mu.Unlock()
		if status := succeed(); status != 0 {
			return syscall.Errno(status)
		}
		return nil
	}
	for b.Loop() {
		check(call())
	}
}

func useOnThread(b *B) {
	t := handle.NewThread()
	defer t.Close()
	h := must(handle.NewOn(t, createNumber, ignoreNumber))
	defer h.Close()
	for b.Loop() {
		check(h.Use(ignoreNumber))
	}
}

func callLockedThread(b *B) {
	t := newLockedThread()
	defer t.stop()
	l := new(locked)
	for b.Loop() {
		check(t.do(func() error { return l.use(ignoreNumber) }))
	}
}
