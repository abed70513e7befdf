// Package overrun passes its test, but Oclgrind must report it.
package overrun

import (
	"testing"

	"github.com/safehandle/safehandle/clx"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestOverrun(t *testing.T) {
	c := must(clx.Open(clx.Named("Oclgrind")))
	defer c.Close()
	k := must(must(c.Build(`kernel void overrun(global int *x) { x[4] = 1; }`)).Kernel("overrun"))
	e := must(must(c.NewQueue()).RunAsync(k, clx.Global(1), must(clx.NewBuffer[int32](c, 4))))
	if err := e.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
}
