package clx_test

import (
	"errors"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
)

func TestMapLendsTheElements(t *testing.T) {
	c, q := open(t)
	for _, opt := range []clx.BufferOption{nil, clx.Pinned(), clx.HostBacked()} {
		b := must(clx.BufferFrom(c, ramp(4), opt))
		mine := errors.New("mine")
		err := b.MapAt(q, 1, 2, clx.ReadWrite, func(s []int32) error {
			s[0], s[1] = s[1], int32(cap(s))*10
			return mine
		})
		if err != mine { //nolint:errorlint // it must come back unwrapped
			t.Errorf("got %v", err)
		}
		wantSlice(t, read(must(c.NewQueue()), b), 0, 2, 20, 3)
	}
}

func TestWhatWouldRaceWithAMappingIsRefused(t *testing.T) {
	c, q := open(t)
	k, b := kernel(c, "axpy"), must(clx.NewBuffer[float32](c, 8))
	sub, nothing := must(b.Sub(0, 2)), func([]float32) error { return nil }
	check(t, b.MapAt(q, 0, 4, clx.WriteOnly, func(s []float32) error {
		wantErr(t, b.MapAt(q, 3, 2, clx.WriteOnly, nothing), clx.ErrMapped)
		wantErr(t, sub.Map(q, clx.ReadOnly, nothing), clx.ErrMapped)
		wantErr(t, b.Read(q, make([]float32, 8)), clx.ErrMapped)
		wantErr(t, q.Run(k, clx.Global(4), 1, b, b, 4), clx.ErrMapped)
		wantErr(t, errOf(clx.BufferFrom(c, s, clx.HostBacked())), clx.ErrMapped)
		return b.MapAt(q, 4, 4, clx.WriteOnly, nothing)
	}))
	check(t, b.Map(q, clx.ReadOnly, func([]float32) error {
		wantErr(t, sub.Fill(q, 1), clx.ErrMapped)
		return errors.Join(b.Map(q, clx.ReadOnly, nothing), b.Read(q, make([]float32, 8)))
	}))
}

func TestPanicEndsAMapping(t *testing.T) {
	c, q := open(t)
	b := must(clx.NewBuffer[int32](c, 1))
	func() {
		defer func() { _ = recover() }()
		check(t, b.Map(q, clx.ReadWrite, func(s []int32) error { s[0] = 1; panic("user's") }))
	}()
	wantSlice(t, read(q, b), 1)
}

func TestClosingEverythingInsideAMapping(t *testing.T) {
	c, q := open(t)
	b := must(clx.BufferFrom(c, ramp(4)))
	check(t, b.Map(q, clx.ReadWrite, func(s []int32) error {
		err := errors.Join(b.Close(), q.Close(), c.Close())
		wantSlice(t, s, ramp(4)...)
		return err
	}))
	wantErr(t, b.Fill(q, 0), handle.ErrClosed)
}

func TestMappingOutlastsTransfersOfItsSlice(t *testing.T) {
	c, q := open(t)
	pinned, dst := must(clx.BufferFrom(c, ramp(1024), clx.Pinned())), must(clx.NewBuffer[int32](c, 1024))
	other, gate := must(c.NewQueue()), must(c.NewUserEvent())
	var sent, held *clx.Event
	slow(c, other)
	check(t, pinned.Map(q, clx.ReadOnly, func(s []int32) error {
		sent = must(dst.WriteAsync(other, 0, s))
		held = must(dst.WriteAsync(other.After(gate.Event), 1, s[:8]))
		return nil
	}))
	if !must(sent.Done()) {
		t.Error("the mapping ended before a transfer that reads it")
	}
	wantErr(t, held.Wait(t.Context()), nil, "mapped memory")
	check(t, gate.Complete())
	wantSlice(t, read(q, dst), ramp(1024)...)
}

func TestNothingChangesAMappedSlice(t *testing.T) {
	c, q := open(t)
	other, gate, b := must(c.NewQueue()), must(c.NewUserEvent()), must(clx.BufferFrom(c, ramp(8)))
	held := must(b.WriteAsync(other.After(gate.Event), 0, make([]int32, 8)))
	check(t, b.MapAt(q, 0, 4, clx.ReadWrite, func(s []int32) error {
		wantErr(t, b.FillAt(q, 4, 4, 9), clx.ErrMapped)
		wantErr(t, b.ReadAt(q, 4, make([]int32, 4)), clx.ErrMapped)
		wantErr(t, gate.Complete(), clx.ErrMapped)
		wantErr(t, held.Wait(t.Context()), clx.ErrMapped)
		wantErr(t, other.Finish(), clx.ErrMapped)
		wantSlice(t, s, ramp(4)...)
		return nil
	}))
	wantErr(t, b.Read(q, ramp(8)), clx.ErrMapped, "never ran")
	wantSlice(t, read(q, b), ramp(8)...)

	slow(c, other)
	check(t, b.Fill(other, 1))
	check(t, b.MapAt(q, 0, 1, clx.ReadOnly, func(s []int32) error { wantSlice(t, s, 1); return nil }))
}

func TestMapBringsResultsBackToAHostBackedSlice(t *testing.T) {
	c, q := open(t)
	backing := make([]float32, 64)[1:5] // a driver that wants aligned memory must copy this
	y := must(clx.BufferFrom(c, backing, clx.HostBacked()))
	check(t, q.Run(kernel(c, "axpy"), clx.Global(4), 2, must(clx.BufferFrom(c, []float32{1, 2, 3, 4})), y, 4))
	check(t, errors.Join(y.Map(q, clx.ReadOnly, func([]float32) error { return nil }), y.Close()))
	wantSlice(t, backing, 2, 4, 6, 8)
}
