package clx_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/clx"
)

// answer runs the program's kernel of that name, which stores one int.
func answer(c *clx.Context, q *clx.Queue, p *clx.Program) int32 {
	out := must(clx.NewBuffer[int32](c, 1))
	return read(q, must(out, q.Run(must(p.Kernel("answer")), clx.Global(1), out)))[0]
}

func TestBuildErrorCarriesTheLog(t *testing.T) {
	c, _ := open(t)
	_, err := c.Build("kernel void k(void) {\n nonsense;\n}", clx.Define("A", 1))
	wantErr(t, err, nil, "CL_BUILD_PROGRAM_FAILURE (-11)", "nonsense", ":2:")
	if e, _ := errors.AsType[*clx.Error](err); e.Call != "clBuildProgram" || e.Code != -11 || !strings.Contains(e.Log, "nonsense") {
		t.Errorf("got %#v", e)
	}
	wantErr(t, errOf(c.Compile("void f(void) { nonsense; }")), nil, "nonsense")
	wantErr(t, errOf(c.Build("kernel void k(void) {}", clx.Flags("-no-such-flag"))), nil, "clBuildProgram")
}

func TestBadTextIsRefused(t *testing.T) {
	c, _ := open(t)
	for _, opt := range []clx.BuildOption{
		clx.Define("A B", 1), clx.Define("A", "1\n#error"), clx.Define("A", `1\`), clx.Flags("-w\x00"),
		clx.Header("../a.h", ""), clx.Header("/a.h", ""), clx.Header("", ""), clx.Header("a.h", "\x00"),
		clx.Header(strings.Repeat("deep/", 400)+"a.h", ""), clx.Flags("-w", "-I"), clx.Flags("-w -D "),
	} {
		wantErr(t, errOf(c.Build(kernelSource, opt)), clx.ErrInvalid)
	}
	wantErr(t, errOf(c.Build("")), clx.ErrInvalid)
	wantErr(t, errOf(c.Build(kernelSource+"\x00")), clx.ErrInvalid)
	wantErr(t, errOf(c.Link(nil)), clx.ErrInvalid)
}

func TestBuildWithHeadersAndDefines(t *testing.T) {
	c, q := open(t)
	p := must(c.Build("#include \"a.h\"\n#include \"sub/b.h\"\nkernel void answer(global int *out) { *out = A + B + SUM + FLAG; }",
		clx.Header("a.h", "#define A 1"), clx.Header("sub/b.h", "#define B 20"), clx.Header("empty.h", ""),
		clx.Define("SUM", `(int)(sizeof "a -Db" * 50)`), clx.Flags("-DFLAG=4000")))
	if got := answer(c, q, p); got != 4321 {
		t.Errorf("got %d", got)
	}
}

func TestCompileThenLink(t *testing.T) {
	c, q := open(t)
	header := clx.Header("twice.h", "int twice(int);")
	user := must(c.Compile("#include \"twice.h\"\nkernel void answer(global int *out) { *out = twice(21); }", header))
	const twice = "int twice(int x) { return 2 * x; }"
	library := must(c.Compile(twice))
	wantErr(t, errOf(c.Link([]*clx.Unit{user, library, library})), clx.ErrInvalid, "twice")
	p := must(c.Link([]*clx.Unit{user, library}))
	if !simulated(c) { // Oclgrind exits when a link fails
		wantErr(t, errOf(c.Link([]*clx.Unit{user, library, must(c.Compile(twice))})), nil, "clLinkProgram")
	}
	check(t, errors.Join(user.Close(), library.Close()))
	if got := answer(c, q, p); got != 42 {
		t.Errorf("got %d", got)
	}
}

func TestAllKernelsAtOnce(t *testing.T) {
	c, _ := open(t)
	p := must(c.Build(kernelSource))
	kernels := must(p.Kernels())
	delete(kernels, "scalars") // it needs doubles
	wantSlice(t, slices.Sorted(maps.Keys(kernels)), "axpy", "compound", "reverse", "shift", "spin", "stall")
	info := kernels["reverse"].Info()
	wantSlice(t, info.RequiredLocal[:], 4, 1, 1)
	wantSlice(t, info.Params,
		clx.Param{Name: "data", Type: "int*", Space: "global"}, clx.Param{Name: "tile", Type: "int*", Space: "local"},
		clx.Param{Name: "add", Type: "int*", Space: "constant", Access: clx.ReadOnly})
	wantErr(t, errOf(p.Kernel("absent")), clx.ErrInvalid, "absent", "CL_INVALID_KERNEL_NAME", `"axpy" "compound"`)
	wantErr(t, errOf(p.Kernel("axpy\x00")), clx.ErrInvalid)
}

func TestSavedBinaryRunsAndADamagedOneIsRefused(t *testing.T) {
	c, _ := open(t)
	saved := must(must(c.Build("kernel void answer(global int *out) { *out = 42; }")).Binary())
	c, q := open(t)
	p := must(c.LoadBinary(saved))
	if got := answer(c, q, p); got != 42 {
		t.Errorf("got %d", got)
	}
	wantErr(t, q.Run(must(p.Kernel("answer")), clx.Global(1), 42), clx.ErrInvalid, "int* out")
	if got := answer(c, q, must(c.LoadBinary(must(p.Binary())))); got != 42 {
		t.Errorf("saved twice, got %d", got)
	}
	for at := 0; at < len(saved); at += 1 + at/4 {
		wantErr(t, errOf(c.LoadBinary(saved[:at])), clx.ErrInvalid)
		flipped := slices.Clone(saved)
		flipped[at] ^= 1
		wantErr(t, errOf(c.LoadBinary(flipped)), clx.ErrInvalid)
	}
}

func TestDefinedFloatsKeepTheirTypeAndValue(t *testing.T) {
	c, q := open(t)
	if !hasDoubles(c) {
		return
	}
	p := must(c.Build("\uFEFF"+`kernel void answer(global double *out) {
		out[0] = 1 / TWO; out[1] = sizeof(TWO); out[2] = TENTH; out[3] = sizeof(TENTH); out[4] = 1-LOW; out[5] = isnan(BAD);
	}`, clx.Define("TWO", 2.0), clx.Define("TENTH", float32(0.1)), clx.Define("LOW", math.Inf(-1)), clx.Define("BAD", float32(math.NaN()))))
	out := must(clx.NewBuffer[float64](c, 6))
	check(t, q.Run(must(p.Kernel("answer")), clx.Global(1), out))
	wantSlice(t, read(q, out), 0.5, 8, float64(float32(0.1)), 4, math.Inf(1), 1)
}

func TestLongKernelNameRunsOrIsRefused(t *testing.T) {
	c, q := open(t)
	long := strings.Repeat("k", 240)
	p := must(c.Build("kernel void " + long + "(global int *out) { *out = 1; } kernel void " + long + long + "(void) {}"))
	out := must(clx.NewBuffer[int32](c, 1))
	check(t, q.Run(must(p.Kernel(long)), clx.Global(1), out))
	wantSlice(t, read(q, out), 1)
	if onDriver(c, "Portable") {
		wantErr(t, errOf(p.Kernel(long+long)), clx.ErrInvalid, "240 bytes")
		wantErr(t, errOf(p.Binary()), clx.ErrInvalid, "240 bytes")
	}
}
