package clfuzz_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/cltest"
)

// A run is one run of a scenario. Its first error ends it, and closes what it made.
type run struct {
	scope handle.Scope
	c     *clx.Context // these two outlive the run
	k     *clx.Kernel
}

type stop struct{ error }

func try(err error) {
	if err != nil {
		panic(stop{err})
	}
}

func get[T any](v T, err error) T {
	try(err)
	return v
}

// own is used as own(r, get(...)).
func own[T io.Closer](r *run, v T) T {
	r.scope.Add(v)
	return v
}

func (r *run) do(scenario func(*run)) (err error) {
	defer r.scope.End(&err)
	defer func() {
		switch p := recover().(type) {
		case nil:
		case stop:
			err = p.error
		default:
			panic(p)
		}
	}()
	scenario(r)
	return nil
}

func (r *run) queue() *clx.Queue { return own(r, get(r.c.NewQueue(clx.Profiling()))) }

func (r *run) buffer(data ...uint32) *clx.Buffer[uint32] {
	return own(r, get(clx.BufferFrom(r.c, data)))
}

// expect panics, which fails the sweep, if a run that has had no error has the wrong data.
func expect(q *clx.Queue, b *clx.Buffer[uint32], want ...uint32) {
	got := make([]uint32, len(want))
	if try(b.ReadAt(q, 0, got)); !slices.Equal(got, want) {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

// refused accepts the failure that the driver gives for bad source, provided
// that it says why, and passes injected ones on.
func refused[T any](_ T, err error) {
	if errors.Is(err, fault.ErrInjected) {
		try(err)
	}
	if e, ok := errors.AsType[*clx.Error](err); !ok || e.Code == 0 || e.Call != "clLinkProgram" && !strings.Contains(e.Log, "nonsense") &&
		!strings.HasPrefix(e.Log, "(no log: ") {
		panic(fmt.Sprint("unreadable error: ", err))
	}
}

var (
	background = context.Background()
	square     = clx.Size{Width: 2, Height: 2}
)

var scenarios = []struct {
	name string
	run  func(*run)
}{
	{"devices", func(*run) { get(get(clx.Platforms())[0].Devices()) }},
	{"context", func(r *run) {
		c := own(r, get(clx.Open(clx.Staging(16<<10))))
		q, data := own(r, get(c.NewQueue())), slices.Repeat([]uint32{1, 2, 3}, 1500)
		b := own(r, get(clx.BufferFrom(c, data)))
		expect(q, b, data...)
		own(r, get(b.FillAsync(q.After(own(r, get(c.NewUserEvent())).Event), 0, 1, 0)))
		try(c.Close())
	}},
	{"buffers", func(r *run) {
		q, b := r.queue(), own(r, get(clx.NewBuffer[uint32](r.c, 1<<18+1, clx.Pinned())))
		backed := own(r, get(clx.BufferFrom(r.c, []uint32{1, 2, 3, 4}, clx.HostBacked())))
		sub := own(r, get(b.Sub(0, 4)))
		try(sub.Copy(q, backed))
		try(sub.FillAt(q, 0, 1, 9))
		try(backed.Write(q, []uint32{5, 6, 7, 8}))
		try(q.Flush())
		try(b.MapAt(q, 3, 1, clx.ReadWrite, func(s []uint32) error { s[0]++; return nil }))
		expect(q, b, 9, 2, 3, 5, 0)
		try(own(r, get(clx.NewBuffer[[3]uint32](r.c, 20_000))).Fill(q, [3]uint32{1, 2, 3}))
	}},
	{"rectangles", func(r *run) {
		q, b, wide := r.queue(), r.buffer(make([]uint32, 8)...), clx.Layout{Width: 4}
		try(b.WriteRect(q, square, wide, []uint32{1, 2, 3, 4}, clx.Layout{}))
		try(b.CopyRect(q, square, clx.Layout{Origin: clx.Point{X: 2}, Width: 4}, b, wide))
		try(b.FillRect(q, square, wide, 9))
		try(b.ReadRect(q, square, wide, make([]uint32, 4), clx.Layout{}))
		own(r, get(b.ReadRectAsync(q, square, wide, make([]uint32, 4), clx.Layout{})))
		own(r, get(b.WriteRectAsync(q, square, wide, []uint32{5, 6, 7, 8}, clx.Layout{})))
		expect(q, b, 5, 6, 1, 2, 7, 8, 3, 4)
	}},
	{"image formats", func(r *run) { get(r.c.ImageFormats(2, clx.ReadOnly)) }},
	{"3D image", func(r *run) {
		size := clx.Size{Width: 64, Height: 64, Depth: 65}
		q, m, b := r.queue(), own(r, get(clx.NewImage[uint32](r.c, pixelFormat, size, clx.ReadWrite))), r.buffer(1, 2, 3, 4)
		try(m.CopyToBuffer(q, clx.Point{Z: 64}, square, b, 0))
		expect(q, b, 0, 0, 0, 0)
	}},
	{"2D images", func(r *run) {
		q, b := r.queue(), r.buffer(1, 2, 3, 4)
		m := own(r, get(clx.ImageFrom(r.c, pixelFormat, square, clx.ReadWrite, make([]uint32, 4))))
		n := own(r, get(clx.NewImage[uint32](r.c, pixelFormat, square, clx.ReadWrite)))
		try(m.Fill(q, 7))
		try(m.Write(q, make([]uint32, 4)))
		own(r, get(m.WriteAsync(q, clx.Point{}, square, make([]uint32, 4))))
		try(m.CopyFromBuffer(q, clx.Point{}, square, b, 0))
		try(n.Copy(q, m))
		own(r, get(n.ReadAsync(q, clx.Point{}, square, make([]uint32, 4))))
		get(own(r, get(clx.ImageFromGo(r.c, image.NewGray(image.Rect(0, 0, 2, 2)), clx.ReadOnly))).ToGo(q))
	}},
	{"launches", func(r *run) {
		q, x, y := r.queue(), r.buffer(1, 2), r.buffer(10, 20)
		try(q.Run(r.k, clx.Global(2), x, y, 2))
		e := own(r, get(q.RunAsync(r.k, clx.Global(2), x, y, 2)))
		if _, err := e.Profile(); !errors.Is(err, errors.ErrUnsupported) || !onDriver(r.c, "rusticl") {
			try(err)
		}
		get(e.Done())
		expect(q, x, 34, 68)
	}},
	{"events", func(r *run) {
		q, other, x, y := r.queue(), r.queue(), r.buffer(1, 2), r.buffer(0, 0)
		ready, gate := own(r, get(other.Mark())), own(r, get(r.c.NewUserEvent()))
		written := own(r, get(y.WriteAsync(q.After(gate.Event, ready), 0, []uint32{10, 20})))
		try(other.After(written).Run(r.k, clx.Global(2), x, y, 2))
		copied := own(r, get(y.CopyAsync(other, 0, x, 0, 2)))
		try(gate.Complete())
		ctx, cancel := context.WithCancel(background)
		defer cancel()
		try(own(r, get(y.ReadAsync(q.After(copied), 0, make([]uint32, 2)))).Wait(ctx))
		try(other.Wait(ctx))
		try(copied.Wait(background))
		expect(q.After(copied), y, 12, 24)
	}},
	{"failed user event", func(r *run) {
		q, gate, cause := r.queue(), own(r, get(r.c.NewUserEvent())), errors.New("cause")
		m := own(r, get(clx.NewImage[uint32](r.c, pixelFormat, square, clx.ReadOnly)))
		sampler := own(r, get(r.c.NewSampler(clx.Sampling{})))
		try(q.After(gate.Event).Run(imageKernel, clx.Global(1), m, sampler))
		try(gate.Fail(cause))
		if err := q.Finish(); !errors.Is(err, cause) {
			try(err)
			panic("Finish hid a lost command")
		}
	}},
	{"build", func(r *run) { get(own(r, get(r.c.Build("kernel void k(void) {}"))).Log()) }},
	{"typedefs", func(r *run) { own(r, get(own(r, get(r.c.Build("typedef int T; kernel void k(T t) {}"))).Kernel("k"))) }},
	{"SPIR-V", func(r *run) {
		if p, err := r.c.BuildSPIRV(must(os.ReadFile("../../clx/testdata/module.spv"))); !errors.Is(err, errors.ErrUnsupported) {
			own(r, get(p, err))
		}
	}},
	{"cache", func(r *run) {
		try(errors.Join(os.RemoveAll(cacheFolder), os.Mkdir(cacheFolder, 0o700)))
		own(r, get(cached.Build("kernel void k(void) {}")))
		own(r, get(cached.Build("kernel void k(void) {}")))
	}},
	{"views and arrays", func(r *run) {
		q, b := r.queue(), r.buffer(0, 0)
		try(own(r, get(clx.View[byte](b))).FillAt(q, 4, 1, 7))
		try(own(r, get(clx.NewImageArray[uint32](r.c, pixelFormat, square, clx.ReadOnly))).CopyToBuffer(q, clx.Point{Y: 1}, clx.Size{Width: 1, Height: 1}, b, 0))
		expect(q, b, 0, 7)
	}},
	{"failed build", func(r *run) { refused(r.c.Build("nonsense")) }},
	{"several headers", func(r *run) {
		own(r, get(r.c.Build("#include \"a.h\"\n#include \"b.h\"\nkernel void k(void) {}", clx.Header("a.h", ""), clx.Header("b.h", ""))))
	}},
	{"failed compile", func(r *run) { refused(r.c.Compile("#include \"a.h\"", clx.Header("a.h", "nonsense"))) }},
	{"link", func(r *run) {
		own(r, get(r.c.Link([]*clx.Unit{unit})))
		if !simulated(r.c) { // Oclgrind exits when a link fails
			refused(r.c.Link([]*clx.Unit{unit, sameUnit}))
		}
	}},
	{"binary", func(r *run) {
		get(built.Binary())
		for _, k := range get(own(r, get(r.c.LoadBinary(binary()))).Kernels()) {
			own(r, k)
		}
	}},
	{"kernels", func(r *run) {
		own(r, get(built.Kernel("blend")))
		kernels := get(built.Kernels())
		own(r, kernels["blend"])
		own(r, kernels["sample"])
	}},
	{"adopt", func(r *run) {
		for i, k := range kinds {
			own(r, get(k.adopt(r.c, pointer(get(retain(k.class, lenders[i]))))))
		}
	}},
}

// What the scenarios share, because building is slow.
var (
	built          *clx.Program
	unit, sameUnit *clx.Unit
	imageKernel    *clx.Kernel
	lenders        []lender
	cached         *clx.Context
	cacheFolder    string
)

func TestSweepEveryOperation(t *testing.T) {
	c := open(t)
	built = must(c.Build(source + "\nkernel void sample(read_only image2d_t m, sampler_t s) {}"))
	unit, imageKernel, lenders = must(c.Compile(source)), must(built.Kernel("sample")), nil
	cacheFolder = t.TempDir()
	cached = must(clx.Open(clx.ProgramCache(cacheFolder)))
	defer cached.Close()
	sameUnit = must(c.Compile(source))
	for _, k := range kinds {
		l := must(k.create(c))
		defer l.Close()
		lenders = append(lenders, l)
	}
	k := must(built.Kernel("blend"))

	var reports []fuzz.Report
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			report := fuzz.Sweep(t, func() error { return (&run{c: c, k: k}).do(s.run) }, cltest.Ledger())
			t.Log(report)
			reports = append(reports, report)
		})
	}
	if len(reports) < len(scenarios) || os.Getenv("SAFEHANDLE_FAULT") != "" {
		return // only some were chosen
	}
	for _, site := range fuzz.Unreached("cl", reports...) {
		if site.Name != "clCreateProgramWithIL" || onDriver(c, "Intel") { // the others cannot read SPIR-V
			t.Errorf("no sweep reaches %s", site.Name)
		}
	}
}

// Launches skip the arguments that the driver already has. A launch that fails half
// way through setting them must not leave the next with a wrong idea of which those are.
func TestSweepOfLaunchesThatAreRetried(t *testing.T) {
	c := open(t)
	program := must(c.Build(source))
	fuzz.Sweep(t, func() error {
		return (&run{c: c}).do(func(r *run) {
			k := own(r, get(program.Kernel("blend")))
			q, x, y, z := r.queue(), r.buffer(1), r.buffer(10), r.buffer(100)
			var failed error
			for _, args := range [][]any{{x, y, 2}, {x, y, 2}, {z, x, 3}, {x, y, 3}} {
				if err := q.Run(k, clx.Global(1), args...); err != nil {
					failed = err
					try(q.Run(k, clx.Global(1), args...))
				}
			}
			expect(q, x, 112)
			expect(q, z, 334)
			try(failed)
		})
	}, cltest.Ledger())
	equal := fuzz.Sweep(t, func() error {
		return (&run{c: c}).do(func(r *run) {
			k, q, x := own(r, get(program.Kernel("blend"))), r.queue(), r.buffer(1)
			for range 20 {
				try(q.Run(k, clx.Global(1), x, x, 2))
			}
		})
	})
	if equal.Points >= 4*20 && !onDriver(c, "rusticl") { // there each launch has a new copy of the kernel
		t.Errorf("20 equal launches have %d fault points: their arguments are set each time", equal.Points)
	}
}
