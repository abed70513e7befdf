package clx_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"unsafe"
	"weak"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
)

const large = 1<<20 + 1024 // bytes, and enough for the pool

func TestNewMemoryDoesNotWaitForARunningKernel(t *testing.T) {
	c, q := open(t)
	running, release := stall(t, c, q)
	b := must(clx.NewBuffer[byte](c, 4<<20))
	check(t, errors.Join(b.Fill(q, 1), b.Close()))
	b = must(clx.NewBuffer[byte](c, 4<<20))
	m := must(clx.NewImage[float32](c, gray, clx.Size{Width: 1024, Height: 1024}, clx.ReadOnly))
	if must(running.Done()) && answersWhileBusy(c) {
		t.Error("it waited for the kernel")
	}
	release()
	wantSlice(t, read(q, b), make([]byte, 4<<20)...)
	wantSlice(t, pixels(q, m, 1<<20), make([]float32, 1<<20)...)
}

func TestReusedBufferIsZeroWhateverComesFirst(t *testing.T) {
	const n = large / 4
	c, q := open(t)
	k, sink, step := kernel(c, "axpy"), must(clx.NewBuffer[float32](c, 4)), c.Device().Alignment/4
	for name, first := range map[string]func(*clx.Buffer[float32]) error{
		"part":   func(b *clx.Buffer[float32]) error { return b.WriteAt(q, 0, make([]float32, n-1)) },
		"fill":   func(b *clx.Buffer[float32]) error { return b.FillAt(q, 1, n-1, 0) },
		"launch": func(b *clx.Buffer[float32]) error { return q.Run(k, clx.Global(4), 1, b, sink, 4) },
		"copy":   func(b *clx.Buffer[float32]) error { return b.CopyAt(q, 0, b, n/2, n/2) },
		"sub":    func(b *clx.Buffer[float32]) error { return must(b.Sub(step, n-step)).Fill(q, 0) },
		"map": func(b *clx.Buffer[float32]) error {
			return b.Map(q, clx.WriteOnly, func([]float32) error { return nil })
		},
		"rectangle": func(b *clx.Buffer[float32]) error {
			return b.FillRect(q, clx.Size{Width: 1, Height: 2}, clx.Layout{Width: n - 1}, 0)
		},
		"dropped": func(b *clx.Buffer[float32]) error {
			gate := must(c.NewUserEvent())
			defer func() { wantErr(t, q.Finish(), errCause) }()
			return errors.Join(b.Fill(q.After(gate.Event), 1), gate.Fail(errCause))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dirty := must(clx.NewBuffer[float32](c, n))
			check(t, errors.Join(dirty.Fill(q, 9), dirty.Close()))
			b := must(clx.NewBuffer[float32](c, n))
			defer b.Close()
			check(t, first(b))
			wantSlice(t, read(q, b), make([]float32, n)...)
			wantSlice(t, read(q, sink), 0, 0, 0, 0)
		})
	}
}

func TestReusedBufferFollowsItsLastLifeOnAnotherQueue(t *testing.T) {
	c, q := open(t)
	old, kept := must(clx.NewBuffer[byte](c, large)), must(clx.NewBuffer[byte](c, 1))
	slow(c, q)
	check(t, errors.Join(old.Fill(q, 9), kept.CopyAt(q, 0, old, 0, 1), old.Close()))
	b := must(clx.NewBuffer[byte](c, large))
	second, third := must(c.NewQueue()), must(c.NewQueue())
	check(t, b.FillAt(second, 1, 1, 5))
	check(t, b.WriteAt(third, 2, []byte{6})) // must not come before the zeros
	check(t, errors.Join(q.Finish(), second.Finish()))
	wantSlice(t, read(third, b)[:4], 0, 5, 6, 0)
	wantSlice(t, read(q, kept), 9)
}

func TestPoolKeepsOnlyWhatNobodyElseCanReach(t *testing.T) {
	c, q := open(t)
	id := func(b *clx.Buffer[byte]) (id string) {
		check(t, b.WithPointer(func(p unsafe.Pointer) error { id = fmt.Sprint(p); return nil }))
		return id
	}
	held, gate := must(clx.NewBuffer[byte](c, large)), must(c.NewUserEvent())
	check(t, errors.Join(held.Fill(q.After(gate.Event), 9), held.Close()))
	b := must(clx.NewBuffer[byte](c, large))
	wantSlice(t, read(must(c.NewQueue()), b)[:1], 0)
	check(t, gate.Complete())
	wantSlice(t, read(q, b)[:1], 0)

	// A command keeps the lent one alive, as other code's reference would.
	_, release := stall(t, c, q)
	lent := id(b)
	check(t, errors.Join(b.Fill(q, 1), b.Close()))
	next := must(clx.NewBuffer[byte](c, large))
	if release(); id(next) == lent && !simulated(c) {
		t.Error("a buffer that had been lent was reused")
	}
}

// resident returns the bytes of the process that are in memory.
func resident(t *testing.T) (bytes int) {
	_, err := fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), new(int), &bytes)
	check(t, err)
	return bytes * os.Getpagesize()
}

func TestClosedMemoryStaysWithinTheBudget(t *testing.T) {
	if !inChild(t) {
		return
	}
	const limit, size = 64 << 20, 16 << 20
	budget := handle.NewBudget(limit)
	var queues []*clx.Queue
	var contexts []*clx.Context
	for range 8 { // each with a pool of its own would hold twice the budget
		c, q := open(t, clx.Budget(budget))
		if simulated(c) {
			return // it shadows every byte
		}
		check(t, errors.Join(must(clx.NewBuffer[byte](c, 1)).Fill(q, 1), q.Finish()))
		contexts, queues = append(contexts, c), append(queues, q)
	}
	data := slices.Repeat([]byte{1}, size)
	began, peak := resident(t), 0
	for i := range 96 {
		c, q, n := contexts[i/3%8], queues[i/3%8], size-i%2*i*4096
		var b *clx.Buffer[byte]
		if i%4 == 3 {
			b = must(clx.BufferFrom(c, data[:n]))
		} else {
			b = must(clx.NewBuffer[byte](c, n))
		}
		must(clx.BufferFrom(c, data[:100])) // it stays, and splits the heap
		check(t, errors.Join(b.Fill(q, 1), b.Close()))
		peak = max(peak, resident(t))
	}
	if peak-began > 2*limit {
		t.Errorf("the process grew by %d MiB", (peak-began)>>20)
	}
	must(clx.NewBuffer[byte](contexts[0], limit-96*100-8)) // the pool gives way
}

func TestKernelKeepsNoMemoryOfItsLastLaunch(t *testing.T) {
	c, q := open(t)
	data := make([]float32, 1024)
	alive := weak.Make(&data[0]) // it is pinned until the driver frees the buffer
	k, b := kernel(c, "axpy"), must(clx.BufferFrom(c, data, clx.HostBacked()))
	check(t, errors.Join(q.Run(k, clx.Global(1), 1, b, b, 1), b.Close(), q.Finish()))
	eventually(t, "the driver freed the buffer", func() bool { return q.Finish() == nil && alive.Value() == nil })
	check(t, k.Close())
}
