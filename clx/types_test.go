package clx_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

const typedSource = `
typedef float real;
typedef real scalar;
typedef float4 vec;
typedef enum { ADD, SUBTRACT } Op;
typedef unsigned int count;
struct Body { float4 at; int id; }; // 32 bytes
kernel void typed(global real *out, scalar a, vec v, Op op, count n, struct Body b, global const struct Body *bodies, local vec *tile, global Op *ops) {
	tile[0] = v;
	out[0] = op == ADD ? a + tile[0].w : a - tile[0].w;
	out[1] = n + b.id + bodies[0].id + ops[0];
}
#define real double
#define uint nonsense
`

type (
	body struct {
		At [4]float32
		ID int32
		_  [3]int32
	}
	unpadded struct {
		At [4]float32
		ID int32
	}
	operation int32
)

// checkTyped runs the kernel of typedSource with right and wrong arguments.
func checkTyped(t *testing.T, c *clx.Context, q *clx.Queue, k *clx.Kernel) {
	t.Helper()
	out, bodies := must(clx.NewBuffer[float32](c, 2)), must(clx.BufferFrom(c, []body{{ID: 100}}))
	good := []any{
		out, float32(2), [4]float32{3: 0.5}, operation(1), uint32(1), clx.Raw(body{ID: 10}), bodies, clx.Local[[4]float32](1), must(clx.NewBuffer[int32](c, 1)),
	}
	with := func(index int, v any) error {
		args := slices.Clone(good)
		args[index] = v
		return q.Run(k, clx.Global(1), args...)
	}
	for index, values := range map[int][]any{
		1: {float32(2), 2, 2.0, clx.Raw(float32(2))}, 3: {1, int32(1), uint32(1)}, 4: {1},
		6: {must(clx.View[byte](bodies))}, 7: {clx.Local[float32](4)}, 8: {must(clx.NewBuffer[uint32](c, 1))},
	} {
		for _, v := range values {
			check(t, errors.Join(out.Fill(q, 0), with(index, v)))
			wantSlice(t, read(q, out), 1.5, 111)
		}
	}
	for index, values := range map[int][]any{
		0: {must(clx.NewBuffer[float64](c, 2)), must(clx.NewBuffer[int32](c, 2))},
		1: {clx.Raw(2.0), int32(2), nil}, 2: {[4]int32{}, [2]float32{}, clx.Raw([3]float32{})}, 3: {int64(1), float32(1), 1 << 32}, 4: {int32(1), -1},
		5: {clx.Raw(unpadded{}), clx.Raw([2]body{}), body{}},
		6: {must(clx.NewBuffer[unpadded](c, 8)), must(clx.NewBuffer[float32](c, 8)), must(clx.NewBuffer[byte](c, 20))},
		7: {clx.Local[float32](3), nil}, 8: {must(clx.NewBuffer[int64](c, 1))},
	} {
		for _, v := range values {
			wantErr(t, with(index, v), clx.ErrInvalid, k.Info().Params[index].String())
		}
	}
	wantErr(t, with(5, clx.Raw(unpadded{})), clx.ErrInvalid, "want 32 bytes, got 20")
}

func TestTypedefsEnumsAndStructsAreChecked(t *testing.T) {
	c, q := open(t)
	p := must(c.Build(typedSource, clx.Flags("-Werror")))
	checkTyped(t, c, q, must(p.Kernel("typed")))
	checkTyped(t, c, q, must(must(c.LoadBinary(must(p.Binary()))).Kernels())["typed"])
}

func TestOnlyAKernelWithATypedefPaysForASecondBuild(t *testing.T) {
	c, q := open(t)
	var builds atomic.Int32
	var failing atomic.Bool
	defer must(fault.Arm(func(s fault.Site) bool {
		if s.Name != "clBuildProgram" {
			return false
		}
		builds.Add(1)
		return failing.Load()
	}))()
	p := must(c.Build("typedef float real; kernel void named(global real *x) {} kernel void plain(global float *x) {}"))
	must(p.Kernel("plain"))
	if builds.Load() != 1 {
		t.Errorf("%d builds for a kernel with built-in types", builds.Load())
	}
	failing.Store(true)
	wantErr(t, errOf(p.Kernel("named")), fault.ErrInjected)
	failing.Store(false)
	builds.Store(0)
	ints := must(clx.NewBuffer[int32](c, 1))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { wantErr(t, q.Run(must(p.Kernel("named")), clx.Global(0), ints), clx.ErrInvalid, "float32") })
	}
	if wg.Wait(); builds.Load() != 1 {
		t.Errorf("%d more builds for the typedef", builds.Load())
	}
}

func TestTypesAreThoseOfTheFilesAtBuild(t *testing.T) {
	c, q := open(t)
	folder := t.TempDir()
	check(t, os.CopyFS(folder, files("a.h", "typedef float real;")))
	p := must(c.Build("#include \"a.h\"\nkernel void k(real x) {}", clx.Flags("-I", folder)))
	check(t, os.RemoveAll(folder))
	check(t, q.Run(must(p.Kernel("k")), clx.Global(0), float32(1)))
}

func TestEachUnitKeepsItsOwnTypedefs(t *testing.T) {
	c, q := open(t)
	p := must(c.Link([]*clx.Unit{
		must(c.Compile("#include \"t.h\"\nint twice(int); kernel void wide(global T *out, T v) { *out = twice(v); }", clx.Header("t.h", "typedef long T;"))),
		must(c.Compile("typedef short T; /* not wide */ kernel void narrow(global T *out, T v) { *out = v; }")),
		must(c.Compile("int twice(int x) { return 2 * x; }")),
	}))
	long, short := must(clx.NewBuffer[int64](c, 1)), must(clx.NewBuffer[int16](c, 1))
	wide, narrow := must(p.Kernel("wide")), must(p.Kernel("narrow"))
	check(t, errors.Join(q.Run(wide, clx.Global(1), long, int64(4)), q.Run(narrow, clx.Global(1), short, int16(5))))
	wantSlice(t, read(q, long), 8)
	wantSlice(t, read(q, short), 5)
	wantErr(t, q.Run(wide, clx.Global(1), short, 4), clx.ErrInvalid)
	wantErr(t, q.Run(narrow, clx.Global(1), long, 4), clx.ErrInvalid)
}

// PoCL takes a value of any size for a struct, and the kernel then reads junk.
func TestTypeWithNoSizeTakesOnlyBytes(t *testing.T) {
	c, q := open(t)
	p := must(c.Build(`struct Hidden; typedef int T;
		kernel void k(global struct Hidden *h, global void *v, T n) {}
		kernel void inside(struct S { long a, b; } s) {}`))
	b := must(clx.NewBuffer[unpadded](c, 1))
	k, bytes := must(p.Kernel("k")), must(clx.View[byte](b))
	check(t, q.Run(k, clx.Global(0), bytes, b, 1))
	wantErr(t, q.Run(k, clx.Global(0), b, b, 1), clx.ErrInvalid, "of bytes")
	wantErr(t, q.Run(k, clx.Global(0), bytes, b, clx.Raw(int64(1))), clx.ErrInvalid)
	wantErr(t, q.Run(must(p.Kernel("inside")), clx.Global(0), clx.Raw(int64(1))), clx.ErrInvalid, "before the kernel")
}

// No source has either kernel's name in it, and each has its own idea of real.
func TestUnitsOfOneTemplateKeepTheirOwnTypedefs(t *testing.T) {
	c, q := open(t)
	const template = `typedef T real;
		#define PASTE(a, b) a##b
		#define NAME(a, b) PASTE(a, b)
		kernel void NAME(set_, T)(global real *out, real v) { *out = v; }`
	kernels := must(must(c.Link([]*clx.Unit{
		must(c.Compile(template, clx.Define("T", "short"))), must(c.Compile(template, clx.Define("T", "long"))),
	})).Kernels())
	long, short := must(clx.NewBuffer[int64](c, 1)), must(clx.NewBuffer[int16](c, 1))
	check(t, errors.Join(q.Run(kernels["set_long"], clx.Global(0), long, int64(4)), q.Run(kernels["set_short"], clx.Global(0), short, int16(5))))
	wantErr(t, q.Run(kernels["set_long"], clx.Global(0), short, 4), clx.ErrInvalid, "int64")
	wantErr(t, q.Run(kernels["set_long"], clx.Global(0), long, clx.Raw(int16(4))), clx.ErrInvalid, "want 8 bytes")
}

func TestSizeIsCheckedOnACompilerThatCannotCompareTypes(t *testing.T) {
	c, q := open(t)
	k := must(must(c.Build("typedef int T; kernel void k(T n) {}", clx.Define("__builtin_types_compatible_p", "nonsense"))).Kernel("k"))
	check(t, q.Run(k, clx.Global(0), clx.Raw(int32(1))))
	wantErr(t, q.Run(k, clx.Global(0), clx.Raw(int64(1))), clx.ErrInvalid, "want 4 bytes")
}

func TestTypedefsOfImagesAndSamplersAreChecked(t *testing.T) {
	c, q := open(t)
	p := must(c.Build(`typedef read_only image2d_t picture; typedef sampler_t lens;
		kernel void k(picture p, lens s, global float *out) { *out = read_imagef(p, s, (int2)(0, 0)).x; }
		kernel void other(lens s) {}`))
	if onDriver(c, "Portable") {
		wantErr(t, errOf(p.Kernel("k")), errors.ErrUnsupported, "image2d_t")
		wantErr(t, errOf(p.Kernel("other")), errors.ErrUnsupported, "sampler_t")
		return
	}
	k := must(p.Kernel("k"))
	flat := must(clx.ImageFrom(c, gray, clx.Size{Width: 1, Height: 1}, clx.ReadOnly, []float32{7}))
	deep := must(clx.NewImage[float32](c, gray, clx.Size{Width: 1, Height: 1, Depth: 2}, clx.ReadOnly))
	sampler, out := must(c.NewSampler(clx.Sampling{})), must(clx.NewBuffer[float32](c, 1))
	wantErr(t, q.Run(k, clx.Global(1), deep, sampler, out), clx.ErrInvalid)
	wantErr(t, q.Run(k, clx.Global(1), flat, clx.Raw(uint64(1)), out), clx.ErrInvalid)
	check(t, q.Run(k, clx.Global(1), flat, sampler, out))
	wantSlice(t, read(q, out), 7)
}

func TestProgramSavedWithoutItsTypesStillRuns(t *testing.T) {
	const magic = "clx program 1\n"
	c, q := open(t)
	saved := must(must(c.Build("typedef float real; kernel void k(global real *out, real v) { *out = v; }")).Binary())
	line, binary, _ := strings.Cut(string(saved[len(magic)+sha256.Size:]), "\n")
	var header struct{ Driver string }
	check(t, json.Unmarshal([]byte(line), &header))
	rest := `{"Driver":` + string(must(json.Marshal(header.Driver))) + `,"Signatures":{"k":[` +
		`{"Name":"out","Type":"real*","Space":"global","Access":0},{"Name":"v","Type":"real","Space":"","Access":0}]}}` + "\n" + binary
	sum := sha256.Sum256([]byte(rest))
	k := must(must(c.LoadBinary([]byte(magic + string(sum[:]) + rest))).Kernel("k"))
	out := must(clx.NewBuffer[float32](c, 1))
	check(t, q.Run(k, clx.Global(1), out, clx.Raw(float32(3))))
	wantSlice(t, read(q, out), 3)
}

func TestNilIsANullPointer(t *testing.T) {
	c, q := open(t)
	k := must(must(c.Build("kernel void k(global int *out, global const int *maybe) { *out = maybe ? *maybe : -1; }")).Kernel("k"))
	out, seven := must(clx.NewBuffer[int32](c, 1)), must(clx.BufferFrom(c, []int32{7}))
	for range 2 {
		check(t, q.Run(k, clx.Global(1), out, nil))
		wantSlice(t, read(q, out), -1)
		check(t, q.Run(k, clx.Global(1), out, seven))
		wantSlice(t, read(q, out), 7)
	}
	wantErr(t, q.Run(k, clx.Global(1), out, (*clx.Buffer[int32])(nil)), handle.ErrClosed, "plain nil")
}

func TestEmptyRangeRunsNothingButKeepsItsPlace(t *testing.T) {
	c, q := open(t)
	k, b, gate := kernel(c, "axpy"), must(clx.BufferFrom(c, []float32{1})), must(c.NewUserEvent())
	for _, r := range []clx.Range{clx.Global(0), clx.Global(4, 0), clx.Global(0).Local(4).Offset(1)} {
		check(t, q.Run(k, r, 1, b, b, 1))
		wantErr(t, q.Run(k, r, 1, b, b), clx.ErrInvalid)
	}
	wantErr(t, q.Run(k, clx.Global(0, -1), 1, b, b, 1), clx.ErrInvalid)
	e := must(q.After(gate.Event).RunAsync(k, clx.Global(0), 1, b, b, 1))
	if must(e.Done()) {
		t.Error("it ended before its wait list")
	}
	check(t, errors.Join(gate.Complete(), e.Wait(t.Context())))
	wantSlice(t, read(q, b), 1)
}

func TestViewSharesMemoryAsAnotherType(t *testing.T) {
	c, q := open(t)
	step := c.Device().Alignment / 4
	b := must(clx.NewBuffer[uint32](c, large/4))
	used, floats := c.Budget().Used(), must(clx.View[float32](b))
	pairs := must(clx.View[[2]float32](must(floats.Sub(step, 4))))
	check(t, errors.Join(pairs.FillAt(q, 1, 1, [2]float32{1, 2}), q.Run(kernel(c, "axpy"), clx.Global(4), 1, pairs, pairs, 4)))
	wantSlice(t, read(q, b)[step:step+5], 0, 0, 0x40000000, 0x40800000, 0)
	if pairs.Len() != 2 || c.Budget().Used() != used {
		t.Errorf("%d pairs, and %d more bytes", pairs.Len(), c.Budget().Used()-used)
	}
	wantErr(t, errOf(clx.View[[3]float32](pairs)), clx.ErrInvalid)
	wantErr(t, errOf(clx.View[string](b)), clx.ErrInvalid)
	wantErr(t, errOf(clx.View[uint32](must(clx.BufferFrom(c, make([]byte, 64)[1:5], clx.HostBacked())))), clx.ErrInvalid, "aligned")
	wantErr(t, floats.CopyAt(q, 1, must(clx.View[float32](b)), 0, 2), clx.ErrInvalid, "overlap")
	check(t, b.Map(q, clx.ReadOnly, func([]uint32) error { wantErr(t, floats.Fill(q, 1), clx.ErrMapped); return nil }))

	other := must(clx.View[byte](b))
	check(t, errors.Join(floats.Close(), other.FillAt(q, 0, 1, 9)))
	wantSlice(t, read(q, b)[:1], 9)
	check(t, b.Close())
	wantErr(t, other.Fill(q, 0), handle.ErrClosed)
	wantErr(t, errOf(clx.View[byte](b)), handle.ErrClosed)
}

func TestProgramFromSPIRV(t *testing.T) {
	c, q := open(t)
	module := must(os.ReadFile("testdata/module.spv"))
	wantErr(t, errOf(c.BuildSPIRV(module[:len(module)-4])), clx.ErrInvalid)
	wantErr(t, errOf(c.BuildSPIRV(module, clx.Define("A", 1))), clx.ErrInvalid)
	p, err := c.BuildSPIRV(module)
	if err != nil && !onDriver(c, "Intel") {
		wantErr(t, err, errors.ErrUnsupported, "SPIR-V")
		return
	}
	check(t, err)
	type mapping struct {
		_     [16]byte
		Scale [4]float32
		Shift [8]int16
	}
	add, m, tile := must(clx.BufferFrom(c, []uint32{100})), clx.Raw(mapping{Scale: [4]float32{1: 2}, Shift: [8]int16{2: 10}}), clx.Local[float32](2)
	for _, p := range []*clx.Program{p, must(c.LoadBinary(must(p.Binary())))} {
		k, x := must(p.Kernel("apply")), must(clx.BufferFrom(c, []float32{1, 2}))
		check(t, q.Run(k, clx.Global(2), x, add, m, 1<<31, tile))
		wantSlice(t, read(q, x), 113, 115)
		for _, args := range [][]any{{add, add, m, 0, tile}, {x, x, m, 0, tile}, {x, add, clx.Raw(body{}), 0, tile}, {x, add, m, int64(0), tile}, {x, add, m, 0, x}} {
			wantErr(t, q.Run(k, clx.Global(2), args...), clx.ErrInvalid)
		}
	}
}
