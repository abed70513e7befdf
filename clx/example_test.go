package clx_test

import (
	"fmt"
	"log"

	"github.com/safehandle/safehandle/clx"
)

func Example() {
	y, err := axpy(2, []float32{1, 2, 3}, []float32{10, 20, 30})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y)
	// Output: [12 24 36]
}

func axpy(a float32, x, y []float32) ([]float32, error) {
	c, err := clx.Open()
	if err != nil {
		return nil, err
	}
	defer c.Close() // closes all that follows

	q, err := c.NewQueue()
	if err != nil {
		return nil, err
	}
	program, err := c.Build(`kernel void axpy(float a, global const float *x, global float *y) {
		size_t i = get_global_id(0);
		y[i] += a * x[i];
	}`)
	if err != nil {
		return nil, err
	}
	kernel, err := program.Kernel("axpy")
	if err != nil {
		return nil, err
	}
	dx, err := clx.BufferFrom(c, x)
	if err != nil {
		return nil, err
	}
	dy, err := clx.BufferFrom(c, y)
	if err != nil {
		return nil, err
	}
	if err := q.Run(kernel, clx.Global(len(x)), a, dx, dy); err != nil {
		return nil, err
	}
	return y, dy.Read(q, y)
}
