package clx_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
)

func TestScalarsConvertWhenTheyFit(t *testing.T) {
	c, q := open(t)
	if !hasDoubles(c) {
		return
	}
	k, out := kernel(c, "scalars"), must(clx.NewBuffer[float64](c, 10))
	type meters float32
	exact := []any{out, int8(-1), uint8(2), int16(-3), uint16(4), int32(-5), uint32(6), int64(-7), uint64(1 << 63), meters(9.5), 10.5}
	check(t, q.Run(k, clx.Global(1), exact...))
	wantSlice(t, read(q, out), -1, 2, -3, 4, -5, 6, -7, 1<<63, 9.5, 10.5)
	check(t, q.Run(k, clx.Global(1), out, -128, 255, -3.0, 65535, math.MinInt32, math.MaxUint32, math.MinInt64, float64(1<<63), 0.1, 3))
	wantSlice(t, read(q, out), -128, 255, -3, 65535, math.MinInt32, math.MaxUint32, math.MinInt64, 1<<63, float64(float32(0.1)), 3)

	for index, values := range map[int][]any{
		1: {128, -129, uint8(1), 1.5, true, "1", nil, out}, 2: {256, -1, -1.0}, 5: {1 << 31, int64(1), math.NaN(), math.Inf(1), float32(1)},
		7: {float64(1 << 63), uint(1)}, 8: {-1, 1e20}, 9: {int32(3), 1<<24 + 1, 1e39, [1]float32{}, clx.Raw(1.0), clx.Local[float32](1)},
		10: {1<<53 + 1, math.MaxInt, float32(1)},
	} {
		for _, v := range values {
			args := slices.Clone(exact)
			args[index] = v
			wantErr(t, q.Run(k, clx.Global(1), args...), clx.ErrInvalid, k.Info().Params[index].String())
		}
	}
}

type point struct {
	X, Y float32
	ID   int32
}

func TestStructAndVectorArguments(t *testing.T) {
	c, q := open(t)
	k, points, out := kernel(c, "compound"), must(clx.BufferFrom(c, []point{{1, 2, 3}})), must(clx.NewBuffer[[4]float32](c, 1))
	good := []any{points, out, clx.Raw(point{5, 0, 9}), clx.Raw(float32(2)), [4]float32{1, 2, 3, 4}, [3]int32{10, 20, 30}}
	check(t, q.Run(k, clx.Global(1), good...))
	wantSlice(t, read(q, points), point{11, 2, 9})
	wantSlice(t, read(q, out), [4]float32{11, 22, 33, 4})

	with := func(index int, v any) error {
		args := slices.Clone(good)
		args[index] = v
		return q.Run(k, clx.Global(1), args...)
	}
	check(t, with(1, must(clx.NewBuffer[float32](c, 4))))
	wantErr(t, with(1, must(clx.NewBuffer[float32](c, 3))), clx.ErrInvalid)
	wantErr(t, with(1, must(clx.NewBuffer[[3]float32](c, 4))), clx.ErrInvalid, "[4]float32")
	wantErr(t, with(1, must(clx.BufferFrom(c, make([]float32, 64)[1:5], clx.HostBacked()))), clx.ErrInvalid, "aligned")
	wantErr(t, with(2, point{}), clx.ErrInvalid, "clx.Raw")
	wantErr(t, with(2, clx.Raw(&point{})), clx.ErrInvalid, "pointer")
	wantErr(t, with(2, clx.RawArg{}), clx.ErrInvalid)
	wantErr(t, with(4, [4]int32{}), clx.ErrInvalid)
	wantErr(t, with(4, 1.0), clx.ErrInvalid)
}

func TestLocalMemoryAndWorkGroups(t *testing.T) {
	c, q := open(t)
	k, data, add := kernel(c, "reverse"), must(clx.BufferFrom(c, ramp(8))), must(clx.BufferFrom(c, []int32{10}, clx.ReadOnly))
	tile := clx.Local[int32](4)
	check(t, q.Run(k, clx.Global(4).Offset(4), data, tile, add))
	wantSlice(t, read(q, data), 0, 1, 2, 3, 17, 16, 15, 14)

	d := c.Device()
	check(t, q.Run(k, clx.Global(4), data, clx.Local[int32](int(d.LocalMemory)/4), add))
	wantSlice(t, read(q, data)[:4], 13, 12, 11, 10)
	for _, args := range [][]any{
		{data, clx.Local[int32](int(d.LocalMemory)/4 + 1), add}, {data, clx.Local[int32](math.MaxInt), add},
		{data, clx.Local[int32](0), add}, {data, clx.Local[float32](4), add}, {data, clx.LocalArg{}, add},
		{data, data, add}, {tile, tile, add}, {data, tile}, {data, tile, add, add},
		{data, tile, must(clx.NewBuffer[int32](c, int(d.MaxConstantBuffer)/4+1))},
		{data, tile, must(clx.NewBuffer[int32](c, 1, clx.WriteOnly))},
		{must(clx.NewBuffer[uint32](c, 8)), tile, add}, {ramp(8), tile, add},
		{7, tile, add}, {clx.Raw(uint64(7)), tile, add}, {data, nil, add},
	} {
		wantErr(t, q.Run(k, clx.Global(8), args...), clx.ErrInvalid)
	}
	wantErr(t, q.Run(k, clx.Global(8).Local(2), data, tile, add), clx.ErrInvalid, "requires")
}

func TestBadRangesAreRefused(t *testing.T) {
	c, q := open(t)
	k, b := kernel(c, "axpy"), must(clx.NewBuffer[float32](c, 4))
	most := k.Info().MaxWorkGroupSize
	for _, r := range []clx.Range{
		{}, clx.Global(), clx.Global(-1), clx.Global(1, 1, 1, 1), clx.Global(1<<40, 1<<40),
		clx.Global(1<<32 + 8).Local(1), clx.Global(1<<16, 1<<16),
		clx.Global(4).Local(3), clx.Global(4).Local(0), clx.Global(4).Local(), clx.Global(4).Local(2, 1),
		clx.Global(2 * most).Local(2 * most), clx.Global(most, 2).Local(most, 2),
		clx.Global(4).Offset(-1), clx.Global(4).Offset(math.MaxInt), clx.Global(4).Offset(0, 0),
	} {
		wantErr(t, q.Run(k, r, 1, b, b, 4), clx.ErrInvalid)
	}
}

func TestGoroutinesShareAKernelAndAQueue(t *testing.T) {
	c, q := open(t)
	k, ones := kernel(c, "axpy"), must(clx.BufferFrom(c, []float32{1, 1, 1, 1}))
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			y := must(clx.NewBuffer[float32](c, 4))
			for range 2000 {
				if err := q.Run(k, clx.Global(4), g, ones, y, 4); err != nil {
					t.Error(err)
				}
			}
			wantSlice(t, read(q, y), slices.Repeat([]float32{float32(2000 * g)}, 4)...)
		})
	}
	wg.Wait()
}

func TestBufferDroppedRightAfterALaunch(t *testing.T) {
	c, q := openForgetful(t)
	k, y := kernel(c, "axpy"), must(clx.NewBuffer[float32](c, 4))
	slow(c, q)
	for range 20 {
		check(t, q.Run(k, clx.Global(4), 1, must(clx.BufferFrom(c, []float32{1, 2, 3, 4})), y, 4))
		handle.Collect()
	}
	wantSlice(t, read(q, y), 20, 40, 60, 80)
}

// A new buffer often gets the ID of one just closed, and must still be set.
func TestLaunchAfterAnArgumentWasClosed(t *testing.T) {
	c, q := open(t)
	k, y := kernel(c, "axpy"), must(clx.NewBuffer[float32](c, 4))
	for i := range 50 {
		x := must(clx.BufferFrom(c, []float32{float32(i), 0, 0, 1}))
		check(t, errors.Join(q.Run(k, clx.Global(4), 1, x, y, 4), q.Finish(), x.Close()))
		wantErr(t, q.Run(k, clx.Global(4), 1, x, y, 4), handle.ErrClosed)
	}
	wantSlice(t, read(q, y), 49*50/2, 0, 0, 50)
}

// PoCL loads a kernel again for a wider range or an offset. It charges the end of
// every launch to the newest of those variants, and aborts when that is overdrawn.
func TestQueuesRunOneKernelOverDifferentRanges(t *testing.T) {
	if inChild(t, "POCL_MAX_PTHREAD_COUNT=4") {
		c, _ := open(t)
		runOverDifferentRanges(t, c, c)
	}
}

func TestContextsRunOneKernelOverDifferentRanges(t *testing.T) {
	if inChild(t, "POCL_MAX_PTHREAD_COUNT=4") {
		c, _ := open(t)
		other, _ := open(t)
		runOverDifferentRanges(t, c, other)
	}
}

func TestTakingTurnsAtAKernelDoesNotBlockTheCaller(t *testing.T) {
	c, q := open(t)
	second, k, x := must(c.NewQueue()), kernel(c, "spin"), must(clx.NewBuffer[uint32](c, 1))
	running := slow(c, q)
	must(second.RunAsync(k, clx.Global(1).Offset(1), x, 1))
	if must(running.Done()) && answersWhileBusy(c) {
		t.Error("RunAsync waited for the other queue")
	}
}

// runOverDifferentRanges starts a kernel on three queues of c, and then with an offset in last.
func runOverDifferentRanges(t *testing.T, c, last *clx.Context) {
	rounds := 30_000_000
	if simulated(c) {
		rounds = 1000
	}
	type run struct {
		q      *clx.Queue
		k      *clx.Kernel
		x      *clx.Buffer[uint32]
		offset int
	}
	var runs []run
	for i, c := range []*clx.Context{c, c, c, last} {
		runs = append(runs, run{must(c.NewQueue()), kernel(c, "spin"), must(clx.NewBuffer[uint32](c, 1)), i / 3})
	}
	for _, r := range runs {
		check(t, r.q.Run(r.k, clx.Global(1).Offset(r.offset), r.x, rounds))
		time.Sleep(time.Millisecond) // so that they start in order
	}
	for _, r := range runs[1:] {
		wantSlice(t, read(r.q, r.x), read(runs[0].q, runs[0].x)...)
	}
	// A launch must not wait on a queue that has gone.
	check(t, runs[3].q.Close())
	check(t, errors.Join(runs[0].q.Run(runs[0].k, clx.Global(1), runs[0].x, 1), runs[0].q.Finish()))
}
