package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/clx"
)

const (
	axpySource = "kernel void axpy(float a, global const float *x, global float *y, int n) " +
		"{ int i = get_global_id(0); if (i < n) y[i] += a * x[i]; }"
	clRow = 1024 // elements or pixels in a row
)

var clDevice = sync.OnceValues(func() (clx.Device, error) {
	c, err := clx.Open()
	if err != nil {
		return clx.Device{}, err
	}
	return c.Device(), c.Close()
})

// A clSetup is what every OpenCL case starts with.
type clSetup struct {
	c    *clx.Context
	q    *clx.Queue
	host []float32
	x, y *clx.Buffer[float32]
}

func (s *clSetup) kernel() *clx.Kernel {
	program := must(s.c.Build(axpySource))
	defer program.Close()
	return must(program.Kernel("axpy"))
}

func (s *clSetup) image() *clx.Image[byte] {
	size := clx.Size{Width: clRow, Height: len(s.host) / clRow}
	return must(clx.NewImage[byte](s.c, clx.Format{Order: clx.RGBA, Type: clx.Unorm8}, size, clx.ReadWrite))
}

// clCase returns a case on buffers of the given size, whose peers are the
// functions of that name in C and Python.
func clCase(name string, size int, function string, ours func(*B, *clSetup), args ...any) Case {
	args = append([]any{func() string { return must(clDevice()).Name }, size}, args...)
	return Case{
		Name: "clx/" + name,
		Ours: func(b *B) {
			c := must(clx.Open())
			defer c.Close()
			s := &clSetup{c: c, q: must(c.NewQueue()), host: slices.Repeat([]float32{1}, size/4)}
			s.x, s.y = must(clx.BufferFrom(c, s.host)), must(clx.BufferFrom(c, s.host))
			defer s.q.Close()
			defer s.x.Close()
			defer s.y.Close()
			ours(b, s)
		},
		Peers: []Peer{C("opencl", function, args...), Python("opencl", function, args...)},
	}
}

// addSized adds a case for each size. A limit other than 0 is the target against C.
func addSized(format, function string, limit float64, sizes []int, ours func(*B, *clSetup)) {
	for _, size := range sizes {
		text := fmt.Sprint(size>>10, " KiB")
		if size >= 1<<20 {
			text = fmt.Sprint(size>>20, " MiB")
		}
		c := clCase(fmt.Sprintf(format, text), size, function, ours)
		if limit != 0 {
			c.Bytes, c.Peers[0] = int64(size), c.Peers[0].Within(limit)
		}
		add(c)
	}
}

func clLaunch(change int) func(*B, *clSetup) {
	return func(b *B, s *clSetup) {
		k, items, buffers := s.kernel(), len(s.host), [2]*clx.Buffer[float32]{s.x, s.y}
		defer k.Close()
		for n := range b.Batches() {
			for i := range n {
				turn := i & change
				check(s.q.Run(k, clx.Global(items), float32(turn), buffers[turn], buffers[1-turn], items-turn))
				if i%1024 == 1023 {
					check(s.q.Finish())
				}
			}
			check(s.q.Finish())
		}
	}
}

func clAwait(e *clx.Event, err error) {
	check(err)
	check(e.Wait(context.Background()))
	check(e.Close())
}

func clWrite(b *B, s *clSetup) {
	for b.Loop() {
		check(s.x.Write(s.q, s.host))
	}
}

func clRead(b *B, s *clSetup) {
	for b.Loop() {
		check(s.x.Read(s.q, s.host))
	}
}

func clWritePinned(b *B, s *clSetup) {
	pinned := must(clx.BufferFrom(s.c, s.host, clx.Pinned()))
	defer pinned.Close()
	check(pinned.Map(s.q, clx.ReadWrite, func(mapped []float32) error {
		for b.Loop() {
			check(s.x.Write(s.q, mapped))
		}
		return nil
	}))
}

func init() {
	describe("clx", func() string { d := must(clDevice()); return fmt.Sprintf("%s, driver %s", d, d.DriverVersion) })
	addLaunchCases()
	addTransferCases()
	addMemoryCases()
	addSolverCases()
}

func addLaunchCases() {
	for change, name := range []string{"launch, the same 4 arguments", "launch, 4 new arguments"} {
		c := clCase(name, 256, "launch", clLaunch(change), axpySource, change)
		c.Peers[0] = c.Peers[0].Within(1.2)
		add(c)
	}
	add(clCase("launch and wait for its event", 256, "launch_and_wait", func(b *B, s *clSetup) {
		k := s.kernel()
		defer k.Close()
		for b.Loop() {
			clAwait(s.q.RunAsync(k, clx.Global(len(s.host)), 0, s.x, s.y, len(s.host)))
		}
	}, axpySource))
	build := clCase("build a cached program", 256, "build_cached", func(b *B, s *clSetup) {
		for b.Loop() {
			check(s.kernel().Close())
		}
	}, axpySource)
	build.Peers = build.Peers[:1]
	add(build)
	stored := clCase("build a program through ProgramCache", 256, "build_cached", func(b *B, _ *clSetup) {
		s := &clSetup{c: must(clx.Open(clx.ProgramCache(b.Path("programs"))))}
		defer s.c.Close()
		for check(s.kernel().Close()); b.Loop(); {
			check(s.kernel().Close())
		}
	}, axpySource)
	stored.Peers = stored.Peers[:1]
	add(stored)
}

var clSizes = []int{4 << 10, 4 << 20, 40 << 20}

func addTransferCases() {
	addSized("write %s", "write", 1.05, clSizes, clWrite)
	addSized("read %s", "read", 1.05, clSizes, clRead)
	addSized("write %s and wait for its event", "write_and_wait", 0, clSizes[:2], func(b *B, s *clSetup) {
		for b.Loop() {
			clAwait(s.x.WriteAsync(s.q, 0, s.host))
		}
	})
	addSized("read half of each row of %s", "read_rect", 0, clSizes[1:], func(b *B, s *clSetup) {
		size := clx.Size{Width: clRow / 2, Height: len(s.host) / clRow}
		for b.Loop() {
			check(s.x.ReadRect(s.q, size, clx.Layout{Width: clRow}, s.host, clx.Layout{}))
		}
	})
	addSized("write and read an image of %s", "image_round_trip", 0, clSizes, func(b *B, s *clSetup) {
		m, pixels := s.image(), slices.Repeat([]byte{1}, 4*len(s.host))
		defer m.Close()
		for b.Loop() {
			check(m.Write(s.q, pixels))
			check(m.Read(s.q, pixels))
		}
	})

	// Without a driver these are left out, and the other cases say what is wrong.
	if d, err := clDevice(); err != nil || d.Kind != clx.GPU || d.SharesHostMemory {
		return
	}
	const size = 256 << 20
	addSized("write %s to a discrete GPU", "write", 0.5, []int{size}, clWrite)
	addSized("read %s from a discrete GPU", "read", 0.5, []int{size}, clRead)
	pinned := clCase("write 256 MiB of pinned memory", size, "write_pinned", clWritePinned)
	pinned.Bytes, pinned.Peers = size, []Peer{pinned.Peers[0].Faster(0.9)} // C's pinned write is the link's rate
	add(pinned)
}

func addMemoryCases() {
	addSized("fill %s", "fill", 0, clSizes, func(b *B, s *clSetup) {
		for b.Loop() {
			check(s.x.Fill(s.q, 1.5))
			check(s.q.Finish())
		}
	})
	addSized("copy %s", "copy", 0, clSizes[:2], func(b *B, s *clSetup) {
		for b.Loop() {
			check(s.y.Copy(s.q, s.x))
			check(s.q.Finish())
		}
	})
	addSized("map %s", "map", 0, clSizes[1:], func(b *B, s *clSetup) {
		for b.Loop() {
			check(s.x.Map(s.q, clx.ReadWrite, func(mapped []float32) error { mapped[0]++; return nil }))
		}
	})
	addSized("new zeroed buffer of %s", "new_zeroed", 0, clSizes, func(b *B, s *clSetup) {
		for b.Loop() {
			zeroed := must(clx.NewBuffer[float32](s.c, len(s.host)))
			check(zeroed.ReadAt(s.q, 0, s.host[:1])) // or the zeros would never be written
			check(zeroed.Close())
		}
	})
	addSized("new buffer from %s", "new_from", 0, clSizes[:2], func(b *B, s *clSetup) {
		for b.Loop() {
			check(must(clx.BufferFrom(s.c, s.host)).Close())
		}
	})
	addSized("new sub-buffer of %s", "sub_buffer", 0, clSizes[1:2], func(b *B, s *clSetup) {
		for b.Loop() {
			check(must(s.x.Sub(len(s.host)/2, len(s.host)/2)).Close())
		}
	})
	addSized("new image from %s", "new_image", 0, clSizes[:2], func(b *B, s *clSetup) {
		like, pixels := s.image(), slices.Repeat([]byte{1}, 4*len(s.host))
		defer like.Close()
		for b.Loop() {
			check(must(clx.ImageFrom(s.c, like.Format(), like.Size(), clx.ReadWrite, pixels)).Close())
		}
	})
}

const solverSource = `typedef float real;
kernel void residual(global real *r, global const real *x, global const real *y) { int i = get_global_id(0); r[i] = x[i] - y[i]; }
kernel void relax(global real *y, global const real *r, real a) { int i = get_global_id(0); y[i] += a * r[i]; }`

// A solver's step makes a temporary, runs two kernels, and closes it. Every eighth step reads a value.
func addSolverCases() {
	for _, size := range []int{64 << 10, 1 << 20, 4 << 20, 24 << 20} {
		c := clCase(fmt.Sprintf("solver step with a temporary of %d KiB", size>>10), size, "solver", func(b *B, s *clSetup) {
			program := must(s.c.Build(solverSource))
			defer program.Close()
			residual, relax, all := must(program.Kernel("residual")), must(program.Kernel("relax")), clx.Global(len(s.host))
			defer residual.Close()
			defer relax.Close()
			for n := range b.Batches() {
				for i := range n {
					r := must(clx.NewBuffer[float32](s.c, len(s.host)))
					check(s.q.Run(residual, all, r, s.x, s.y))
					check(s.q.Run(relax, all, s.y, r, 0.5))
					check(r.Close())
					if i%8 == 7 || i == n-1 {
						check(s.y.ReadAt(s.q, 0, s.host[:1]))
					}
				}
			}
		})
		pool := func(zero int) Peer {
			return Python("opencl", "solver", func() string { return must(clDevice()).Name }, size, strings.ReplaceAll(solverSource, "\n", " "), zero)
		}
		c.Peers = []Peer{pool(1).Named("MemoryPool, zeroed"), pool(0).Named("MemoryPool")}
		add(c)
	}
}
