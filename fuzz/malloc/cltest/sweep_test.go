//go:build linux && cgo

package cltest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/handle"
)

const source = `kernel void scale(global float *v, float by) { v[get_global_id(0)] *= by; }`

// The driver's start-up and its compiler make far too many allocations to fail
// one by one, so the context and the program are made beforehand.
func TestWarmLaunch(t *testing.T) {
	ctx, err := clx.Open(clx.OfKind(clx.CPU))
	if err != nil {
		t.Fatal(err)
	}
	defer ctx.Close()
	program, err := ctx.Build(source)
	if err != nil {
		t.Fatal(err)
	}
	malloc.Sweep(t, func() error { return launch(ctx, program) })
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
	if want := []float32{2, 4, 6, 0}; !slices.Equal(got, want) {
		return fmt.Errorf("%w: read %v, want %v", malloc.ErrWrongResult, got, want)
	}
	return nil
}
