package clx_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"log"
	"testing/fstest"
	"time"
	"unsafe"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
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

// The other examples end at their first error, to keep them short.
func try(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleDevices() {
	for i, d := range must(clx.Devices()) {
		fmt.Println(i, d, d.Kind, d.GlobalMemory>>20, "MiB", d.HasExtension("cl_khr_fp64"))
	}
}

func ExampleBudget() {
	c := must(clx.Open(clx.Budget(handle.NewBudget(1 << 20))))
	defer c.Close()

	_, err := clx.NewBuffer[float32](c, 1<<20)
	fmt.Println(errors.Is(err, handle.ErrOverBudget))
	// Output: true
}

func ExampleQueue_Run() {
	c := must(clx.Open())
	defer c.Close()
	q := must(c.NewQueue())
	program := must(c.Build(`
		typedef struct { float scale; int shift; } Map;
		kernel void sum(global float *x, local float *tile, Map m, float2 ends) {
			size_t i = get_local_id(0);
			tile[i] = clamp(x[i] * m.scale + m.shift, ends.x, ends.y);
			barrier(CLK_LOCAL_MEM_FENCE);
			if (i == 0) x[0] = tile[0] + tile[1];
		}`))
	sum, x := must(program.Kernel("sum")), must(clx.BufferFrom(c, []float32{1, 100}))

	type Map struct {
		Scale float32
		Shift int32
	}
	try(q.Run(sum, clx.Global(2).Local(2), x, clx.Local[float32](2), clx.Raw(Map{2, 1}), [2]float32{0, 10}))

	result := make([]float32, 1)
	try(x.ReadAt(q, 0, result))
	fmt.Println(result)
	fmt.Println(q.Run(sum, clx.Global(2), 7, clx.Local[float32](2), clx.Raw(Map{}), [2]float32{}))
	// Output:
	// [13]
	// clx: run kernel sum: argument 0, global float* x: invalid argument: want a *clx.Buffer of float32, got int
}

func ExampleQueue_After() {
	c := must(clx.Open())
	defer c.Close()
	upload, download := must(c.NewQueue()), must(c.NewQueue())
	b, result := must(clx.NewBuffer[int32](c, 3)), make([]int32, 3)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	ready := must(c.NewUserEvent())
	written := must(b.WriteAsync(upload.After(ready.Event), 0, []int32{1, 2, 3}))
	fetched := must(b.ReadAsync(download.After(written), 0, result))
	try(ready.Complete())
	try(fetched.Wait(ctx))

	fmt.Println(result)
	// Output: [1 2 3]
}

func ExampleEvent_Profile() {
	c := must(clx.Open())
	defer c.Close()
	q, b := must(c.NewQueue(clx.Profiling())), must(clx.NewBuffer[int32](c, 1000))
	filled := must(b.FillAsync(q, 0, b.Len(), 7))
	fmt.Println("the fill took", must(filled.Profile()).Duration())
}

func ExampleBuffer_Map() {
	c := must(clx.Open())
	defer c.Close()
	q, onDevice := must(c.NewQueue()), must(clx.NewBuffer[float32](c, 4))

	pinned := must(clx.NewBuffer[float32](c, 4, clx.Pinned()))
	try(pinned.Map(q, clx.ReadWrite, func(data []float32) error {
		for i := range data {
			data[i] = float32(i)
		}
		return onDevice.Write(q, data) // at the full rate of the link
	}))

	result := make([]float32, 4)
	try(onDevice.Read(q, result))
	fmt.Println(result)
	// Output: [0 1 2 3]
}

func ExampleBuffer_ReadRect() {
	c := must(clx.Open())
	defer c.Close()
	q := must(c.NewQueue())
	matrix := must(clx.BufferFrom(c, []int32{
		1, 2, 3,
		4, 5, 6,
		7, 8, 9,
	}))

	corner := make([]int32, 4)
	from := clx.Layout{Origin: clx.Point{X: 1, Y: 1}, Width: 3}
	try(matrix.ReadRect(q, clx.Size{Width: 2, Height: 2}, from, corner, clx.Layout{}))
	fmt.Println(corner)
	// Output: [5 6 8 9]
}

func ExampleImageFromGo() {
	c := must(clx.Open())
	defer c.Close()
	q := must(c.NewQueue())
	invert := must(must(c.Build(`kernel void invert(read_only image2d_t src, write_only image2d_t dst, sampler_t s) {
		int2 at = (int2)(get_global_id(0), get_global_id(1));
		write_imagef(dst, at, 1 - read_imagef(src, s, at));
	}`)).Kernel("invert"))
	photo := image.NewGray(image.Rect(0, 0, 4, 3))

	src := must(clx.ImageFromGo(c, photo, clx.ReadOnly))
	dst := must(clx.NewImage[byte](c, src.Format(), src.Size(), clx.WriteOnly))
	try(q.Run(invert, clx.Global(4, 3), src, dst, must(c.NewSampler(clx.Sampling{}))))
	negative := must(dst.ToGo(q))

	fmt.Println(negative.At(0, 0))
	// Output: {255}
}

func ExampleContext_Link() {
	c := must(clx.Open())
	defer c.Close()

	header := clx.Header("twice.h", "int twice(int);")
	library := must(c.Compile(`int twice(int x) { return FACTOR * x; }`, clx.Define("FACTOR", 2)))
	user := must(c.Compile(`#include "twice.h"
		kernel void answer(global int *out) { *out = twice(21); }`, header))
	program := must(c.Link([]*clx.Unit{library, user}))

	fmt.Println(must(program.Kernel("answer")).Info().Params)
	// Output: [global int* out]
}

func ExampleContext_LoadBinary() {
	c := must(clx.Open())
	defer c.Close()
	saved := must(must(c.Build("kernel void answer(global int *out) { *out = 42; }")).Binary())

	_, err := c.LoadBinary(saved)
	fmt.Println(err)
	_, err = c.LoadBinary(saved[:len(saved)-1])
	fmt.Println(err)
	// Output:
	// <nil>
	// clx: load program: invalid argument: the binary is damaged
}

func ExampleBuffer_WithPointer() {
	c := must(clx.Open())
	defer c.Close()
	b := must(clx.NewBuffer[float32](c, 4))

	try(b.WithPointer(func(mem unsafe.Pointer) error {
		fmt.Println(mem != nil) // a cgo library would take C.cl_mem(mem)
		return nil
	}))
	// Output: true
}

func ExampleView() {
	c := must(clx.Open())
	defer c.Close()
	q, floats := must(c.NewQueue()), must(clx.BufferFrom(c, []float32{1, -2}))

	bits := make([]uint32, 2)
	try(must(clx.View[uint32](floats)).Read(q, bits))
	fmt.Printf("%#x\n", bits)
	// Output: [0x3f800000 0xc0000000]
}

func ExampleHeaders() {
	c := must(clx.Open())
	defer c.Close()

	// An embed.FS or os.DirFS serves as well.
	headers := fstest.MapFS{"real.h": {Data: []byte("typedef float real;")}}
	program := must(c.Build(`#include "real.h"
		kernel void set(global real *x, real v) { *x = v; }`, clx.Headers(headers)))

	fmt.Println(must(c.NewQueue()).Run(must(program.Kernel("set")), clx.Global(1), must(clx.NewBuffer[float64](c, 1)), 2))
	// Output:
	// clx: run kernel set: argument 0, global real* x: invalid argument: want a *clx.Buffer of float32, got a buffer of 1 float64
}

func ExampleTracing() {
	var trace clx.Trace
	c := must(clx.Open(clx.Tracing(&trace)))
	defer c.Close()
	q, b := must(c.NewQueue()), must(clx.NewBuffer[byte](c, 1000))
	for range 3 {
		try(b.Write(q, make([]byte, 1000)))
	}
	try(q.Finish())

	for _, total := range trace.Totals() { // or trace.WriteTable and trace.WriteJSON
		fmt.Println(total.Name, total.Count, total.Bytes)
	}
	// Output: write buffer 3 3000
}
