package clx_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/safehandle/safehandle/clx"
)

func files(namesAndTexts ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		fsys[namesAndTexts[i]] = &fstest.MapFile{Data: []byte(namesAndTexts[i+1])}
	}
	return fsys
}

const answerWithA = "#include \"a.h\"\nkernel void answer(global int *out) { *out = A; }"

func TestHeadersComeFromAFileSystem(t *testing.T) {
	c, q := open(t)
	fsys := files("a.h", "#include <lib/b.h>\n#define A (B + C + D)\n#if 0\n#include \"absent.h\"\n#endif",
		"lib/b.h", "#include \"c.h\"\n#include \"../d.h\"\n#define B 1", "lib/c.h", "#define C 20", "c.h", "#define C 50",
		"d.h", "#ifndef D\n#define D 300\n#include \"d.h\"\n#endif", "picture.png", "\x00")
	if onDriver(c, "rusticl") || simulated(c) { // these find only a quoted name, at or below the file that includes it
		fsys["a.h"].Data = []byte("#include \"lib/b.h\"\n#include \"d.h\"\n#define A (B + C + D)")
		fsys["lib/b.h"].Data = []byte("#include \"c.h\"\n#define B 1")
	}
	for _, source := range []string{answerWithA, "#define NAME \"a.h\"\n" + strings.Replace(answerWithA, `"a.h"`, "NAME", 1)} {
		if got := answer(c, q, must(c.Build(source, clx.Headers(fsys)))); got != 321 {
			t.Errorf("got %d", got)
		}
	}
	if got := answer(c, q, must(c.Build(answerWithA, clx.Headers(fsys), clx.Header("a.h", "#define A 5")))); got != 5 {
		t.Errorf("with a Header, got %d", got)
	}
	wantErr(t, errOf(c.Build(answerWithA, clx.Headers(files()))), nil, "a.h")
	wantErr(t, errOf(c.Build(answerWithA, clx.Headers(nil))), clx.ErrInvalid)
	wantErr(t, errOf(c.Build(answerWithA, clx.Headers(forbidden{}))), fs.ErrPermission)
}

func TestHeadersAreFoundHoweverTheyAreNamed(t *testing.T) {
	c, q := open(t)
	for _, lead := range []string{
		"#if __has_include(\"optional.h\")\n#include \"a.h\"\n#else\n#define A 0\n#endif",
		"// an old Mac's line end\r#include \"a.h\"\r",
	} {
		source := strings.Replace(answerWithA, `#include "a.h"`, lead, 1)
		if got := answer(c, q, must(c.Build(source, clx.Headers(files("a.h", "#define A 7", "optional.h", ""))))); got != 7 {
			t.Errorf("%q gave %d", lead, got)
		}
	}
}

func TestSuppliedHeaderComesBeforeAFileOfItsName(t *testing.T) {
	c, _ := open(t)
	t.Chdir(t.TempDir())
	check(t, os.CopyFS(".", files("a.h", "#error the file was taken")))
	check(t, errOf(c.Compile(`#include "a.h"`, clx.Header("a.h", "kernel void k(void) {}"))))
}

func TestWrongImageErrorNamesTheRightKind(t *testing.T) {
	c, q := open(t)
	k := must(must(c.Build("kernel void k(read_only image3d_t m) {}")).Kernel("k"))
	m := must(clx.NewImage[byte](c, clx.Format{Order: clx.RGBA, Type: clx.Unorm8}, clx.Size{Width: 2, Height: 2}, clx.ReadOnly))
	wantErr(t, q.Run(k, clx.Global(1), m), clx.ErrInvalid, "that is an image3d_t, got an image2d_t")
}

type forbidden struct{}

func (forbidden) Open(string) (fs.File, error) { return nil, fs.ErrPermission }

func TestIncludeFromAFolderWithASpace(t *testing.T) {
	c, q := open(t)
	spaced, plain := filepath.Join(t.TempDir(), "my -DA=1 kernels"), t.TempDir()
	check(t, errors.Join(os.CopyFS(spaced, files("a.h", "#define A 7")), os.CopyFS(plain, files("a.h", "#define A 8"))))
	for i, opt := range []clx.BuildOption{
		clx.Flags("-I", spaced), clx.Flags("-w", "-I"+spaced, "-I", plain), clx.Headers(os.DirFS(spaced)), clx.Flags("-I", plain, "-I "+spaced),
	} {
		if got := answer(c, q, must(c.Build(answerWithA, opt))); got != int32(7+i/3) {
			t.Errorf("option %d gave %d", i, got)
		}
	}
}

func TestCacheServesOnlyTheSameBuild(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new folder")
	entries := func() []string { return must(filepath.Glob(filepath.Join(dir, "*"))) }
	c, q := open(t, clx.ProgramCache(dir))
	build := func(want int32, wantEntries int, source string, opts ...clx.BuildOption) {
		t.Helper()
		if got := answer(c, q, must(c.Build(source, opts...))); got != want || len(entries()) != wantEntries {
			t.Errorf("got %d with %d entries, want %d with %d", got, len(entries()), want, wantEntries)
		}
	}
	nested := func(b int) clx.BuildOption {
		return clx.Headers(files("a.h", "#include \"b.h\"\n#ifndef A\n#define A B\n#endif", "b.h", fmt.Sprint("#define B ", b)))
	}
	build(1, 1, answerWithA, nested(1))
	first := entries()[0]

	// To see that the entry is used, put another program in its place.
	saved := must(os.ReadFile(first))
	plain, _ := open(t)
	check(t, os.WriteFile(first, must(must(plain.Build(answerWithA, nested(2))).Binary()), 0o600))
	c, q = open(t, clx.ProgramCache(dir))
	build(2, 1, answerWithA, nested(1))
	check(t, os.WriteFile(first, saved[:len(saved)/2], 0o600))
	build(1, 1, answerWithA, nested(1))
	must(c.LoadBinary(must(os.ReadFile(first))))

	build(2, 2, answerWithA, nested(2))
	build(3, 3, answerWithA, nested(1), clx.Define("A", 3))
	build(4, 4, answerWithA, nested(1), clx.Flags("-DA=4"))

	// Files that the driver finds itself can change unseen.
	folder := t.TempDir()
	header := filepath.Join(folder, "a.h")
	for a := range int32(2) {
		check(t, os.WriteFile(header, fmt.Append(nil, "#define A ", 5+a), 0o600))
		build(5+a, 4, answerWithA, clx.Flags("-I", folder))
		build(5+a, 4, strings.Replace(answerWithA, `include "a.h`, "/**/ inc\\\nlude \""+header, 1))
	}
	build(9, 4, "kernel void answer(global int *out) { *out = sizeof __TIME__; }")

	check(t, os.RemoveAll(dir))
	build(1, 0, answerWithA, nested(1))
	wantErr(t, errOf(clx.Open(clx.ProgramCache(filepath.Join(header, "x")))), nil, "program cache")
}

func TestCachedProgramTreatsDenormalsAsTheFreshOneDid(t *testing.T) {
	c, q := open(t, clx.ProgramCache(t.TempDir()))
	build := func() *clx.Program {
		const source = "kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(global float *x) { x[0] *= x[1]; }"
		return must(c.Build(source, clx.Flags("-cl-denorms-are-zero")))
	}
	product := func(p *clx.Program) []float32 {
		x := must(clx.BufferFrom(c, []float32{1e-38, 1e-3}))
		check(t, q.Run(must(p.Kernel("k")), clx.Global(1), x))
		return read(q, x)
	}
	fresh, cached := product(build()), build()
	wantSlice(t, product(cached), fresh...)
	wantSlice(t, product(must(c.LoadBinary(must(cached.Binary())))), fresh...)
}

func TestCachedProgramKeepsItsTypesAndWarnings(t *testing.T) {
	dir := t.TempDir()
	var logs []string
	for range 2 {
		c, q := open(t, clx.ProgramCache(dir))
		p := must(c.Build(typedSource + "#warning mind the gap"))
		checkTyped(t, c, q, must(p.Kernel("typed")))
		logs = append(logs, must(p.Log()))
	}
	if logs[0] != logs[1] {
		t.Errorf("the logs are %q", logs)
	}
}

func TestBuildErrorLeadsWithItsCause(t *testing.T) {
	c, _ := open(t)
	source := strings.Repeat("#warning noise\n", 50) + "kernel void k(void) {\n"
	for i := range 12 {
		source += fmt.Sprintf(" nonsense%d;\n", i)
	}
	_, err := c.Build(source + "}")
	wantErr(t, err, nil, ":52:", "nonsense0", "Error.Log")
	e, _ := errors.AsType[*clx.Error](err)
	if text := err.Error(); strings.Count(text, "\n") > 17 || strings.Contains(text, "noise") || strings.Contains(text, "tempfile") || !strings.Contains(e.Log, "nonsense11") {
		t.Errorf("got %s\nfrom %s", text, e.Log)
	}
	_, err = c.Build(answerWithA, clx.Header("a.h", "\nnonsense"))
	if wantErr(t, err, nil, "a.h:2:"); strings.Contains(err.Error(), "/pocl/") {
		t.Errorf("got %v", err)
	}
}
