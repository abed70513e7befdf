package clx_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

func TestNewBufferIsZeroForEveryQueue(t *testing.T) {
	c, q := open(t)
	for _, n := range []int{1, 65536, 1<<20 + 3, 4 << 20} {
		for _, opt := range []clx.BufferOption{nil, clx.Pinned(), clx.ReadOnly} {
			check(t, must(clx.BufferFrom(c, slices.Repeat([]byte{0xEE}, n), opt)).Close())
			b := must(clx.NewBuffer[byte](c, n, opt))
			wantSlice(t, read(q, b), make([]byte, n)...)
			check(t, b.Close())
		}
	}
}

func TestElementsThatNoDeviceHoldsAreRefused(t *testing.T) {
	c, _ := open(t)
	for _, err := range []error{
		errOf(clx.NewBuffer[int](c, 1)), errOf(clx.NewBuffer[uint](c, 1)), errOf(clx.NewBuffer[uintptr](c, 1)),
		errOf(clx.NewBuffer[bool](c, 1)), errOf(clx.NewBuffer[*int32](c, 1)), errOf(clx.NewBuffer[string](c, 1)),
		errOf(clx.NewBuffer[any](c, 1)), errOf(clx.NewBuffer[struct{}](c, 1)),
		errOf(clx.BufferFrom(c, []struct{ A [2]struct{ N int } }{{}})),
	} {
		wantErr(t, err, clx.ErrInvalid)
	}
}

func TestRangesOfABuffer(t *testing.T) {
	c, q := open(t)
	a, b := must(clx.BufferFrom(c, ramp(8))), must(clx.NewBuffer[int32](c, 8))
	check(t, b.Copy(q, a))
	check(t, b.WriteAt(q, 1, []int32{-1, -2}))
	check(t, b.FillAt(q, 6, 2, 9))
	check(t, b.CopyAt(q, 3, b, 0, 2))
	wantSlice(t, read(q, b), 0, -1, -2, 0, -1, 5, 9, 9)
	part := make([]int32, 2)
	check(t, b.ReadAt(q, 5, part))
	wantSlice(t, part, 5, 9)
	check(t, errors.Join(b.WriteAt(q, 8, nil), b.FillAt(q, 0, 0, 1), b.CopyAt(q, 8, a, 8, 0)))
}

func TestBadRangesNeverReachTheDriver(t *testing.T) {
	c, q := open(t)
	b := must(clx.BufferFrom(c, ramp(8)))
	huge := clx.Size{Width: 2, Height: math.MaxInt / 2, Depth: math.MaxInt / 2}
	two := clx.Size{Width: 2, Height: 2}
	for _, err := range []error{
		errOf(clx.NewBuffer[int32](c, 0)), errOf(clx.NewBuffer[int32](c, -1)), errOf(clx.BufferFrom[int32](c, nil)),
		errOf(clx.NewBuffer[int32](c, 1, clx.Access(7))), errOf(clx.NewBuffer[int32](c, 1, clx.HostBacked())),
		b.Write(q, ramp(7)), b.Read(q, ramp(9)), b.Read(q, nil),
		b.WriteAt(q, -1, ramp(1)), b.ReadAt(q, 7, ramp(2)), b.ReadAt(q, math.MaxInt, ramp(2)),
		errOf(b.ReadAsync(q, 1, ramp(8))),
		b.FillAt(q, 1, math.MaxInt, 0), b.FillAt(q, 4, -2, 0), b.FillAt(q, 1<<62, 1<<62, 0),
		b.CopyAt(q, 0, b, 1, 2), b.CopyAt(q, 0, b, 7, 2), b.Copy(q, must(clx.NewBuffer[int32](c, 9))),
		b.MapAt(q, 7, 2, clx.ReadOnly, nil),
		errOf(b.Sub(0, 9)), errOf(b.Sub(0, 0)), errOf(b.Sub(1, 2)),
		b.FillRect(q, huge, clx.Layout{}, 0), b.FillRect(q, clx.Size{}, clx.Layout{}, 0),
		b.FillRect(q, two, clx.Layout{Width: 1}, 0), b.FillRect(q, two, clx.Layout{Width: math.MaxInt}, 0),
		b.FillRect(q, two, clx.Layout{Height: math.MaxInt}, 0),
		b.FillRect(q, two, clx.Layout{Origin: clx.Point{Y: math.MaxInt}}, 0),
		b.FillRect(q, two, clx.Layout{Origin: clx.Point{Y: -1}}, 0),
		b.ReadRect(q, two, clx.Layout{}, ramp(3), clx.Layout{}),
		b.ReadRect(q, two, clx.Layout{}, ramp(4), clx.Layout{Width: 3}),
		b.CopyRect(q, two, clx.Layout{Width: 4}, b, clx.Layout{Origin: clx.Point{X: 1}, Width: 4}),
	} {
		wantErr(t, err, clx.ErrInvalid)
	}
	wantSlice(t, read(q, b), ramp(8)...)
}

func testFill[T comparable](t *testing.T, c *clx.Context, q *clx.Queue, v T) {
	t.Helper()
	for _, n := range []int{1, 32, 20_001} {
		b := must(clx.NewBuffer[T](c, n+2))
		check(t, b.FillAt(q, 1, n, v))
		wantSlice(t, read(q, b), slices.Concat(make([]T, 1), slices.Repeat([]T{v}, n), make([]T, 1))...)
		check(t, b.Fill(q, v))
		wantSlice(t, read(q, b), slices.Repeat([]T{v}, n+2)...)
	}
}

func TestFillTakesElementsOfAnySize(t *testing.T) {
	c, q := open(t)
	testFill(t, c, q, byte(7))
	testFill(t, c, q, float32(1.5))
	testFill(t, c, q, complex(1, 2))
	testFill(t, c, q, [3]int32{1, 2, 3})
	testFill(t, c, q, [3]int32{-1, -1, -1})
	testFill(t, c, q, [32]int64{0: 1, 31: 2})
}

func TestRectangles(t *testing.T) {
	c, q := open(t)
	b := must(clx.NewBuffer[int32](c, 4*3*2))
	at := func(x, y, z int) clx.Layout {
		return clx.Layout{Origin: clx.Point{X: x, Y: y, Z: z}, Width: 4, Height: 3}
	}
	two := clx.Size{Width: 2, Height: 2}
	check(t, b.WriteRect(q, two, at(0, 0, 0), ramp(9), clx.Layout{Origin: clx.Point{X: 1, Y: 1}, Width: 3}))
	check(t, b.CopyRect(q, two, at(2, 1, 0), b, at(0, 0, 0)))
	check(t, b.FillRect(q, clx.Size{Width: 1, Height: 3, Depth: 2}, at(1, 0, 0), -1))
	wantSlice(t, read(q, b),
		4, -1, 0, 0, 7, -1, 4, 5, 0, -1, 7, 8,
		0, -1, 0, 0, 0, -1, 0, 0, 0, -1, 0, 0)
	got := make([]int32, 4)
	e := must(b.ReadRectAsync(q, clx.Size{Width: 2, Height: 1, Depth: 2}, at(1, 2, 0), got, clx.Layout{}))
	check(t, e.Wait(t.Context()))
	wantSlice(t, got, -1, 7, -1, 0)
}

// The rows and slices of a sub-buffer's rectangle do not line up with those of the whole buffer.
func TestRectanglesInASubBufferMatchAModel(t *testing.T) {
	c, q := open(t)
	random, step := rand.New(rand.NewPCG(1, 2)), c.Device().Alignment/4
	for range 60 {
		grid := [3]int{2 + random.IntN(9), 1 + random.IntN(7), 1 + random.IntN(4)}
		var n, to, from [3]int
		for axis, limit := range grid {
			n[axis] = 1 + random.IntN(limit)
			to[axis], from[axis] = random.IntN(limit-n[axis]+1), random.IntN(limit-n[axis]+1)
		}
		if axis := random.IntN(3); grid[axis] > 1 { // keep the two apart
			n[axis], to[axis], from[axis] = grid[axis]/2, 0, (grid[axis]+1)/2
		} else {
			continue
		}
		if random.IntN(2) == 0 {
			to, from = from, to
		}
		base, length := step*random.IntN(4), grid[0]*grid[1]*grid[2]
		want := ramp(base + length)
		whole := must(clx.BufferFrom(c, want))
		sub, size := must(whole.Sub(base, length)), clx.Size{Width: n[0], Height: n[1], Depth: n[2]}
		layout := func(p [3]int) clx.Layout {
			return clx.Layout{Origin: clx.Point{X: p[0], Y: p[1], Z: p[2]}, Width: grid[0], Height: grid[1]}
		}
		check(t, errors.Join(sub.CopyRect(q, size, layout(to), sub, layout(from)), sub.FillRect(q, size, layout(from), -1)))
		for i := range n[0] * n[1] * n[2] {
			at := func(p [3]int) int {
				return base + p[0] + i%n[0] + (p[1]+i/n[0]%n[1]+(p[2]+i/n[0]/n[1])*grid[1])*grid[0]
			}
			want[at(to)], want[at(from)] = want[at(from)], -1
		}
		wantSlice(t, read(q, whole), want...)
	}
}

func TestTallRectangleTakesFewCommands(t *testing.T) {
	c, q := open(t)
	const rows = 10_000
	step := c.Device().Alignment / 4
	sub, copies := must(must(clx.NewBuffer[int32](c, step+3*rows)).Sub(step, 3*rows)), 0
	defer must(fault.Arm(func(s fault.Site) bool {
		if strings.HasPrefix(s.Name, "clEnqueueCopy") {
			copies++
		}
		return false
	}))()
	check(t, sub.FillRect(q, clx.Size{Width: 2, Height: rows}, clx.Layout{Width: 3}, 7))
	if wantSlice(t, read(q, sub), slices.Repeat([]int32{7, 7, 0}, rows)...); copies > 200 {
		t.Errorf("%d commands", copies)
	}
}

func TestSubBuffers(t *testing.T) {
	c, q := open(t)
	step := c.Device().Alignment / 4
	whole := must(clx.NewBuffer[float32](c, 3*step))
	sub := must(must(whole.Sub(step, 2*step)).Sub(step, 4))
	check(t, sub.Fill(q, 1))
	check(t, q.Run(kernel(c, "axpy"), clx.Global(4), 2, must(clx.BufferFrom(c, []float32{1, 2, 3, 4})), sub, 4))
	wantSlice(t, read(q, whole)[2*step-1:][:6], 0, 3, 5, 7, 9, 0)
	wantErr(t, whole.CopyAt(q, 2*step+1, sub, 0, 2), clx.ErrInvalid, "overlap")
	check(t, sub.FillRect(q, clx.Size{Width: 1, Height: 2}, clx.Layout{Width: 2}, -1))
	wantSlice(t, read(q, sub), -1, 5, -1, 9)
	check(t, whole.Close())
	wantErr(t, sub.Fill(q, 0), handle.ErrClosed)
}

func TestHostBackedMemoryLivesAsLongAsTheDriverNeedsIt(t *testing.T) {
	c, q := open(t)
	data := make([]int32, 1024)
	data[0] = 5
	alive := weak.Make(&data[0])
	src, dst := must(clx.BufferFrom(c, data, clx.HostBacked())), must(clx.NewBuffer[int32](c, 1024))
	check(t, src.Map(q, clx.ReadWrite, func(s []int32) error { s[1] = s[0] + 1; return nil }))
	gate := must(c.NewUserEvent())
	check(t, errors.Join(dst.Copy(q.After(gate.Event), src), src.Close()))
	if runtime.GC(); alive.Value() == nil {
		t.Fatal("the slice was collected while a command needed it")
	}
	check(t, gate.Complete())
	wantSlice(t, read(q, dst)[:3], 5, 6, 0)
	eventually(t, "the slice is collected", func() bool { return alive.Value() == nil })
}

func TestStagedTransfers(t *testing.T) {
	for _, threshold := range []int{16 << 10, 4 << 20} { // the larger has slots that several goroutines copy
		c, q := open(t, clx.Staging(threshold))
		for _, n := range []int{threshold/4 - 1, threshold / 4, threshold/4 + 1, threshold/2 + 77} {
			want := ramp(n + 3)
			b := must(clx.BufferFrom(c, want))
			wantSlice(t, read(q, b), want...)
			slices.Reverse(want[2 : n+2])
			check(t, b.WriteAt(q, 2, want[2:n+2]))
			direct := make([]int32, n+3)
			must(b.ReadAsync(q, 0, direct))
			check(t, b.Write(q, direct)) // must wait for the read before it copies
			wantSlice(t, direct, want...)
			got := make([]int32, n)
			check(t, b.ReadAt(q, 1, got))
			wantSlice(t, got, want[1:n+1]...)
		}

		// Only a staged transfer reserves a place in the queue.
		b := must(clx.NewBuffer[byte](c, threshold))
		for n, want := range map[int]bool{threshold - 1: false, threshold: true} {
			report := must(fuzz.RunSweep(func() error { return b.WriteAt(q, 0, make([]byte, n)) }))
			if slices.ContainsFunc(report.Sites, func(s fault.Site) bool { return s.Name == "clEnqueueMarkerWithWaitList" }) != want {
				t.Errorf("%d bytes, with a threshold of %d, made the calls %v", n, threshold, report.Sites)
			}
		}
	}
}
