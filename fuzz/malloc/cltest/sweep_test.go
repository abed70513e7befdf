//go:build linux && cgo

package cltest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz/clfuzz"
	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/handle"
)

const source = `kernel void scale(global float *v, float by) { v[get_global_id(0)] *= by; }`

// The driver's start-up and its compiler make far too many allocations to fail
// one by one, so the context and the program are made before the sweep.
func open(t *testing.T) *clx.Context {
	ctx, err := clx.Open(clx.OfKind(clx.CPU))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := ctx.Close(); err != nil {
			t.Error(err)
		}
	})
	return ctx
}

func TestWarmLaunch(t *testing.T) {
	ctx := open(t)
	program, err := ctx.Build(source)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	malloc.Sweep(t, func() error { return launch(ctx, program) }, malloc.Ledgers(clfuzz.Ledger()), malloc.TolerateLibraryLeaks())
}

func TestImage3D(t *testing.T) {
	ctx := open(t)
	malloc.Sweep(t, func() error { return copyImage(ctx) }, malloc.Ledgers(clfuzz.Ledger()), malloc.TolerateLibraryLeaks())
}

func copyImage(ctx *clx.Context) (err error) {
	format, pixels := clx.Format{Order: clx.RGBA, Type: clx.Float32}, [][4]float32{{1, 2, 3, 4}, {5, 6, 7, 8}}
	formats, err := ctx.ImageFormats(3, clx.ReadOnly)
	if err != nil {
		return err
	}
	if !slices.Contains(formats, format) {
		return fmt.Errorf("%w: %v is not among %v", malloc.ErrWrongResult, format, formats)
	}

	var scope handle.Scope
	defer scope.End(&err)
	queue, err := ctx.NewQueue()
	if err != nil {
		return err
	}
	scope.Add(queue)
	image, err := clx.ImageFrom(ctx, format, clx.Size{Width: 1, Height: 1, Depth: 2}, clx.ReadOnly, pixels)
	if err != nil {
		return err
	}
	scope.Add(image)
	got := make([][4]float32, len(pixels))
	if err := image.Read(queue, got); err != nil {
		return err
	}
	return same(got, pixels)
}

func same[T comparable](got, want []T) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("%w: read %v, want %v", malloc.ErrWrongResult, got, want)
	}
	return nil
}

func launch(ctx *clx.Context, program *clx.Program) (err error) {
	var scope handle.Scope
	defer scope.End(&err)
	queue, err := ctx.NewQueue()
	if err != nil {
		return err
	}
	scope.Add(queue)
	kernel, err := program.Kernel("scale")
	if err != nil {
		return err
	}
	scope.Add(kernel)
	buffer, err := clx.NewBuffer[float32](ctx, 4)
	if err != nil {
		return err
	}
	scope.Add(buffer)

	if err := buffer.WriteAt(queue, 0, []float32{1, 2, 3}); err != nil {
		return err
	}
	if err := queue.Run(kernel, clx.Global(4), buffer, 2.0); err != nil {
		return err
	}
	got := make([]float32, 4)
	if err := buffer.Read(queue, got); err != nil {
		return err
	}
	return same(got, []float32{2, 4, 6, 0})
}
