package hdf5x_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

type position struct{ X, Y float32 }

type particle struct {
	Kind    int8     `h5:"kind"`
	Mass    float64  `h5:"mass"`
	Name    string   `h5:"name"`
	Code    string   `h5:"code,size=4"`
	At      position `h5:"at"`
	Spin    [2][2]int16
	Stable  bool
	Ignored chan int `h5:"-"`
	hidden  int
}

// An exchange is one value, as Go and as h5py write it.
type exchange struct {
	value  any
	python string
	read   func(o hdf5x.Object, name string) (any, error)
}

func both[T any](value T, python string) exchange {
	return exchange{value, python, func(o hdf5x.Object, name string) (any, error) { return hdf5x.Attr[T](o, name) }}
}

var exchanges = []exchange{
	both(-5, "np.int64(-5)"),
	both(1<<40, "np.int64(1 << 40)"),
	both([]int{1, 2, 3}, "np.array([1, 2, 3])"),
	both(int8(math.MinInt8), "np.int8(-128)"),
	both(int16(math.MinInt16), "np.int16(-32768)"),
	both(int32(math.MinInt32), "np.int32(-2**31)"),
	both(int64(math.MinInt64), "np.int64(-2**63)"),
	both(uint8(math.MaxUint8), "np.uint8(255)"),
	both(uint16(math.MaxUint16), "np.uint16(65535)"),
	both(uint32(math.MaxUint32), "np.uint32(2**32 - 1)"),
	both(uint64(math.MaxUint64), "np.uint64(2**64 - 1)"),
	both(uint(7), "np.uint64(7)"),
	both(time.Second, "np.int64(10**9)"),
	both(float32(0.1), "np.float32(0.1)"),
	both(math.Inf(-1), "np.float64('-inf')"),
	both(hdf5x.LongDouble(1e80), "np.longdouble(1e80)"),
	both([]hdf5x.LongDouble{0, -0.1, 5e-324, math.MaxFloat64}, "np.array([0, -0.1, 5e-324, sys.float_info.max], np.longdouble)"),
	both(true, "np.True_"),
	both([]bool{true, false}, "np.array([True, False])"),
	both(complex64(1-2i), "np.complex64(1-2j)"),
	both([]complex128{1i, 2}, "np.array([1j, 2])"),
	both("", "''"),
	both("größe ✓", "'größe ✓'"),
	both([][]string{{"a", ""}, {"bc", "é"}}, "np.array([['a', ''], ['bc', 'é']], h5py.string_dtype())"),
	both(hdf5x.FixedString("1.1.0"), "np.bytes_('1.1.0')"),
	both([]hdf5x.FixedString{"x", "", "long"}, "np.array([b'x', b'', b'long'])"),
	both([]byte{0, 1, 255}, "np.array([0, 1, 255], 'u1')"),
	both([2][3]int16{{1, 2, 3}, {4, 5, 6}}, "np.arange(1, 7, dtype='i2').reshape(2, 3)"),
	both([][][]uint8{{{1}, {2}}, {{3}, {4}}}, "np.arange(1, 5, dtype='u1').reshape(2, 2, 1)"),
	both([][2]float64{{1, 2}}, "np.array([[1., 2.]])"),
	both([]float32{}, "np.zeros(0, 'f4')"),
	both([]string{}, "np.array([], h5py.string_dtype())"),
	both([][3]int32{}, "np.zeros((0, 3), 'i4')"),
	both((*int16)(nil), "h5py.Empty('i2')"),
	both[any](nil, "h5py.Empty('f8')"),
	both([]position{{1, 2}, {3, 4}}, "np.array([(1, 2), (3, 4)], [('X', 'f4'), ('Y', 'f4')])"),
	both(particle{Kind: -1, Mass: 0.5, Name: "électron", Code: "abcd", At: position{1, 2}, Spin: [2][2]int16{{1, 2}, {3, 4}}, Stable: true},
		`np.array((-1, 0.5, 'électron'.encode(), b'abcd', (1, 2), [[1, 2], [3, 4]], True), [('kind', 'i1'), ('mass', 'f8'),
			('name', h5py.string_dtype()), ('code', 'S4'), ('at', [('X', 'f4'), ('Y', 'f4')]), ('Spin', 'i2', (2, 2)), ('Stable', '?')])[()]`),
}

func TestH5pyReadsOurAttributes(t *testing.T) {
	f := newFile(t)
	script := `
def plain(v):
    if isinstance(v, str): return v.encode()
    if isinstance(v, (np.ndarray, np.void)): return plain(v.tolist())
    return [plain(x) for x in v] if isinstance(v, (list, tuple)) else v
def same(name, want):
    got = f.attrs[name]
    assert type(got) is type(want) and plain(got) == plain(want), (name, got, want)
    if not isinstance(want, str):
        assert got.dtype == want.dtype and got.shape == want.shape, (name, got.dtype, got.shape, want)
`
	for i, e := range exchanges {
		check(t, f.SetAttr(fmt.Sprint(i), e.value))
		wantEqual(t, must(e.read(f, fmt.Sprint(i))), e.value)
		script += fmt.Sprintf("same('%d', %s)\n", i, e.python)
	}
	check(t, f.SetAttr("größe", "text"))
	h5pyCheck(t, f, script+"assert h5py.check_string_dtype(f.attrs.get_id('größe').dtype) == ('utf-8', None)")
}

func TestWeReadH5pysAttributes(t *testing.T) {
	script := ""
	for i, e := range exchanges {
		script += fmt.Sprintf("f.attrs['%d'] = %s\n", i, e.python)
	}
	f := closing(t, must(hdf5x.Open(h5pyFile(t, script))))
	for i, e := range exchanges {
		wantEqual(t, must(e.read(f, fmt.Sprint(i))), e.value)
	}
}

func TestReadsAreConvertedAndChecked(t *testing.T) {
	f := newFile(t)
	for name, v := range map[string]any{
		"300": 300, "-1": -1, "2.5": 2.5, "3.0": float32(3), "2^53+1": 1<<53 + 1, "2^24+1": 1<<24 + 1, "1e300": 1e300,
		"nan": math.NaN(), "0.1": 0.1, "2^63": uint64(1 << 63), "text": "7", "true": true, "1i": 1e300i,
		"one": []int{9}, "grid": [][]int{{1, 2, 3}, {4, 5, 6}}, "null": nil, "empty": []int{},
	} {
		check(t, f.SetAttr(name, v))
	}
	wantEqual(t, must(hdf5x.Attr[uint16](f, "300")), uint16(300))
	wantEqual(t, must(hdf5x.Attr[float32](f, "-1")), float32(-1))
	wantEqual(t, must(hdf5x.Attr[int8](f, "3.0")), int8(3))
	wantEqual(t, must(hdf5x.Attr[float64](f, "3.0")), 3.0)
	wantEqual(t, must(hdf5x.Attr[float32](f, "0.1")), float32(0.1))
	wantEqual(t, must(hdf5x.Attr[int](f, "one")), 9)
	wantEqual(t, must(hdf5x.Attr[[]int](f, "300")), []int{300})
	wantEqual(t, *must(hdf5x.Attr[*int](f, "300")), 300)
	wantEqual(t, must(hdf5x.Attr[[]uint8](f, "grid")), []uint8{1, 2, 3, 4, 5, 6})
	wantEqual(t, must(hdf5x.Attr[any](f, "grid")), [][]int64{{1, 2, 3}, {4, 5, 6}})
	wantEqual(t, must(hdf5x.Attr[any](f, "one")), []int64{9})
	wantEqual(t, must(hdf5x.Attr[[]any](f, "one")), []any{int64(9)})
	wantEqual(t, must(hdf5x.Attr[[]int](f, "null")), []int(nil))

	for text, err := range map[string]error{
		"300 overflows int8":                  errorOf(hdf5x.Attr[int8](f, "300")),
		"-1 overflows uint64":                 errorOf(hdf5x.Attr[uint64](f, "-1")),
		"9223372036854775808 overflows int64": errorOf(hdf5x.Attr[int64](f, "2^63")),
		"2.5 is not a whole number":           errorOf(hdf5x.Attr[int](f, "2.5")),
		"NaN is not a whole number":           errorOf(hdf5x.Attr[int](f, "nan")),
		"no exact value in float64":           errorOf(hdf5x.Attr[float64](f, "2^53+1")),
		"no exact value in float32":           errorOf(hdf5x.Attr[float32](f, "2^24+1")),
		"1e+300 overflows float32":            errorOf(hdf5x.Attr[float32](f, "1e300")),
		"1e+300 overflows int64":              errorOf(hdf5x.Attr[int](f, "1e300")),
		`field "i": 1e+300 overflows`:         errorOf(hdf5x.Attr[complex64](f, "1i")),
		"cannot read string into":             errorOf(hdf5x.Attr[int](f, "text")),
		"cannot read int64 into Go type str":  errorOf(hdf5x.Attr[string](f, "300")),
		"cannot read int64 into Go type bool": errorOf(hdf5x.Attr[bool](f, "300")),
		"cannot read complex128 into":         errorOf(hdf5x.Attr[float64](f, "1i")),
		"of shape [2 3] into Go type int":     errorOf(hdf5x.Attr[int](f, "grid")),
		"into Go type [][][]int":              errorOf(hdf5x.Attr[[][][]int](f, "grid")),
		"3 elements into Go type [2]int":      errorOf(hdf5x.Attr[[][2]int](f, "grid")),
		"of shape [0]":                        errorOf(hdf5x.Attr[int](f, "empty")),
		"a null value":                        errorOf(hdf5x.Attr[float64](f, "null")),
	} {
		wantError(t, err, nil, text)
	}
}

func TestCompoundFieldsMatchByName(t *testing.T) {
	f := newFile(t)
	check(t, f.SetAttr("p", particle{Kind: 3, Mass: 2, Name: "n", At: position{4, 5}, hidden: 1}))
	type fewer struct {
		At   struct{ Y int }
		Name string
		K    float64 `h5:"kind"`
	}
	wantEqual(t, must(hdf5x.Attr[fewer](f, "p")), fewer{struct{ Y int }{5}, "n", 3})
	wantError(t, errorOf(hdf5x.Attr[struct{ Charge int }](f, "p")), nil, `no field "Charge"`)

	type embedding struct {
		position
		Z float32
	}
	check(t, f.SetAttr("e", embedding{position{1, 2}, 3}))
	wantEqual(t, must(hdf5x.Attr[map[string]int](f, "e")), map[string]int{"X": 1, "Y": 2, "Z": 3})
}

func TestSlicesInStructsAreSequences(t *testing.T) {
	type track struct {
		Hits  []position
		Notes []string
		Grid  [][]int8
	}
	f := newFile(t)
	tracks := []track{{[]position{{1, 2}}, []string{"a", "b"}, [][]int8{{1}, {2, 3}}}, {[]position{}, []string{}, [][]int8{}}}
	check(t, f.SetAttr("tracks", tracks))
	wantEqual(t, must(hdf5x.Attr[[]track](f, "tracks")), tracks)
	check(t, f.SetAttr("simple", []struct{ N []int32 }{{[]int32{1, 2}}, {[]int32{3}}}))
	h5pyCheck(t, f, `assert [list(row["N"]) for row in f.attrs["simple"]] == [[1, 2], [3]]`)
}

func TestRefusedValueLeavesTheAttribute(t *testing.T) {
	type tree struct{ Kids []tree }
	type nest []nest
	f := newFile(t)
	check(t, f.SetAttr("a", 1))
	for text, v := range map[string]any{
		"NUL":                     []string{"fine", "a\x00b"},
		"differ in length":        [][]int{{1}, {2, 3}},
		"Go type map[string]int":  map[string]int{},
		"Go type interface {}":    []any{1},
		"Go type *int":            struct{ P *int }{},
		"no exported fields":      time.Now(),
		`"Time": no exported`:     struct{ time.Time }{},
		"recursive":               tree{},
		"more than 32 dimensions": nest{},
		"5 bytes overflows":       particle{Code: "abcde"},
		"from 1 byte":             struct{ A [0]int }{},
		`two fields are named "X"`: struct {
			position
			Z int `h5:"X"`
		}{},
		`invalid tag option "size"`: struct {
			S string `h5:",size"`
		}{},
		"needs a string": struct {
			N int `h5:",size=2"`
		}{},
	} {
		wantError(t, f.SetAttr("a", v), nil, text)
	}
	wantError(t, f.SetAttr("a\x00b", 2), nil, "NUL")
	wantError(t, f.DeleteAttr("a\x00b"), nil, "NUL")
	wantError(t, errorOf(hdf5x.Attr[int](f, "a\x00b")), nil, "NUL")
	wantError(t, f.SetAttr("", 2), nil, "empty")
	wantError(t, f.SetAttr(strings.Repeat("n", 70000), 2), nil, "longer than")
	wantEqual(t, must(f.AttrNames()), []string{"a"})
	wantEqual(t, must(hdf5x.Attr[int](f, "a")), 1)
}

func TestMissingAttribute(t *testing.T) {
	f := newFile(t)
	for i := range 20 { // with none, in the header, and in an index
		wantError(t, errorOf(hdf5x.Attr[int](f, "none")), fs.ErrNotExist, `read attribute "none" in `+f.Name()+":/")
		wantError(t, errorOf(f.AttrInfo("none")), fs.ErrNotExist, "none")
		wantError(t, f.DeleteAttr("none"), fs.ErrNotExist, "none")
		check(t, f.SetAttr(fmt.Sprint(i), i))
	}
}

func TestLargeAttribute(t *testing.T) {
	f := newFile(t)
	values := make([]float64, 10000)
	for i := range values {
		values[i] = float64(i)
	}
	check(t, f.SetAttr("big", values))
	check(t, must(f.CreateGroup("a/b")).SetAttr("big", values))
	h5pyCheck(t, f, `for o in f, f["a/b"]: assert (o.attrs["big"] == np.arange(10000.)).all()`)
}

func TestLargeAttributeInTheOldFormat(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `f.attrs["a"] = 1`))))
	for _, name := range []string{"a", "b"} {
		wantError(t, f.SetAttr(name, make([]float64, 10000)), nil, "too large")
	}
	check(t, must(f.CreateGroup("new")).SetAttr("big", make([]float64, 10000)))
	h5pyCheck(t, f, `assert dict(f.attrs) == {"a": 1} and f["new"].attrs["big"].size == 10000`)
}

// Left to libhdf5, seven sizes just under the limit would destroy the object.
func TestAttributeAtTheOldFormatsLimitIsStoredOrRefused(t *testing.T) {
	type labelled struct {
		Label string
		Rest  [8]byte
	}
	const sizes = 64
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, fmt.Sprintf(`
for i in range(3 * %d): f.create_group(str(i)).attrs["kept"] = i
f.create_group("full").attrs["b"] = np.zeros(65472, "u1")`, sizes)))))
	for kind, set := range []func(g *hdf5x.Group, n int) error{
		func(g *hdf5x.Group, n int) error { return g.SetAttr("b", make([]byte, 65450+n)) },
		func(g *hdf5x.Group, n int) error { return g.SetAttr(strings.Repeat("s", 1+n), make([]string, 4090)) },
		func(g *hdf5x.Group, n int) error { return g.SetAttr(strings.Repeat("c", 1+n), make([]labelled, 2725)) },
	} {
		stored := 0
		for n := range sizes {
			if err := set(must(f.OpenGroup(fmt.Sprint(kind*sizes+n))), n); err == nil {
				stored++
			} else {
				wantError(t, err, nil, "old format")
			}
		}
		if stored == 0 || stored == sizes {
			t.Errorf("kind %d: %d sizes were stored, so the limit is not among them", kind, stored)
		}
	}
	check(t, must(f.OpenGroup("full")).SetAttr("b", bytes.Repeat([]byte{1}, 65472)))
	wantError(t, f.CreateSoftLink(strings.Repeat("t", 60000), strings.Repeat("é", 2761)), nil, "longer than")
	wantError(t, errorOf(f.CreateGroup(strings.Repeat("é", 32759))), nil, "longer than")
	h5pyCheck(t, f, `
assert f["full"].attrs["b"].all()
for name in set(f) - {"full"}: assert dict(f[name].attrs)["kept"] == int(name)`)
}

func TestReplaceWithAnotherTypeOrShape(t *testing.T) {
	f := newFile(t)
	check(t, f.SetAttr("a~new", "the user's own"))
	for _, e := range exchanges {
		for range 2 { // the second is in place
			check(t, f.SetAttr("a", e.value))
			wantEqual(t, must(e.read(f, "a")), e.value)
		}
	}
	check(t, f.SetAttr("a", []int16{1, 2}))
	h5pyCheck(t, f, `
assert list(f.attrs) == ["a", "a~new"] and f.attrs["a~new"] == "the user's own"
assert f.attrs["a"].dtype == "i2" and list(f.attrs["a"]) == [1, 2]`)
}

func TestReplaceWhereCreationOrderIsTracked(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
g = f.create_group("g", track_order=True)
for i in range(12): g.attrs[f"a{i}"] = i`))))
	g := must(f.OpenGroup("g"))
	for _, v := range []any{"text", []float32{1, 2}, int8(5)} {
		check(t, g.SetAttr("a5", v))
	}
	for range 66000 { // more than the 65,535 creations that the order can count
		check(t, g.SetAttr("a7", 7))
	}
	h5pyCheck(t, f, `assert dict(f["g"].attrs) == {f"a{i}": i for i in range(12)}`)
}

func TestListAndDeleteAttributes(t *testing.T) {
	f := newFile(t)
	check(t, f.SetAttr("b", [][]int16{{1, 2}}))
	check(t, f.SetAttr("c", (*bool)(nil)))
	check(t, f.SetAttr("a", "x"))
	var got []string
	for a, err := range f.Attrs() {
		check(t, err)
		got = append(got, fmt.Sprintf("%s %v %v %v %v", a.Name, a.Type, a.Dims, a.Null, a.Value))
		check(t, f.DeleteAttr(a.Name)) // no lock is held here
	}
	wantEqual(t, got, []string{"a string [] false x", "b int16 [1 2] false [[1 2]]", "c bool [] true <nil>"})
	wantEqual(t, len(must(f.AttrNames())), 0)
}

// dirty returns a T whose every byte, padding included, was the given one.
func dirty[T any](with byte) *T {
	v := new(T)
	b := unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
	copy(b, bytes.Repeat([]byte{with}, len(b)))
	return v
}

// Two processes, with different dirt in Go's padding and in all that malloc
// returns, must write the same file.
func TestNoProcessMemoryReachesTheFile(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		type padded struct {
			C      int8
			D      float64
			hidden [3]byte
			L      hdf5x.LongDouble
			B      bool
		}
		p := dirty[padded](path[len(path)-1])
		p.C, p.D, p.L, p.B = 1, 2, 1e80, true
		secret := "short" + strings.Repeat(path[len(path)-1:], 50)
		f := closing(t, must(hdf5x.Create(path)))
		g := must(f.CreateGroup("a/b"))
		check(t, g.SetAttr("warm", secret[:5]))
		for i, v := range []any{p, []padded{*p, *p}, hdf5x.LongDouble(1e80), []hdf5x.FixedString{hdf5x.FixedString(secret[:5]), "a longer one"},
			struct {
				P padded
				S string
				Q []padded
			}{*p, secret[:5], []padded{*p}}, p.hidden[:0]} {
			check(t, g.SetAttr(fmt.Sprint(i), v))
		}
		for i, e := range exchanges {
			check(t, f.SetAttr(fmt.Sprint(i), e.value))
		}
		return
	}
	var files [][]byte
	for _, dirt := range []string{"65", "90"} {
		path := tempPath(t) + dirt
		cmd := subprocess(t, path)
		cmd.Env = append(cmd.Env, "MALLOC_PERTURB_="+dirt)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		files = append(files, must(os.ReadFile(path)))
	}
	if !bytes.Equal(files[0], files[1]) {
		t.Error("the two files differ")
	}
	if !bytes.Contains(files[0], []byte("\x00\x00\x00\x00\x00\x00")) || !bytes.Contains(files[0], []byte("\x08\x41\x00\x00\x00\x00\x00\x00")) {
		t.Error("the long double 1e80 does not end in its exponent and six zeros")
	}
}

func TestStructAsAttributes(t *testing.T) {
	type run struct {
		Author string `h5:"author,size=8"`
		Steps  int
		Grid   [][]float32
		Origin position
		Limit  *float64
		Note   string `h5:"note,optional"`
	}
	f := newFile(t)
	saved := run{"ada", 3, [][]float32{{1}, {2}}, position{1, 2}, nil, "n"}
	check(t, hdf5x.SaveAttrs(f, &saved))
	var loaded run
	check(t, hdf5x.LoadAttrs(f, &loaded))
	wantEqual(t, loaded, saved)

	check(t, f.DeleteAttr("note"))
	loaded = run{Note: "default"}
	check(t, hdf5x.LoadAttrs(f, &loaded))
	wantEqual(t, []any{loaded.Steps, loaded.Note}, []any{3, "default"})

	var partial struct{ Steps, Missing int }
	wantError(t, hdf5x.LoadAttrs(f, &partial), fs.ErrNotExist, "Missing")
	wantEqual(t, partial.Steps, 0)
	wantError(t, hdf5x.SaveAttrs(f, struct {
		Steps int
		Bad   func()
	}{Steps: 4}), nil, "Bad")
	wantError(t, hdf5x.SaveAttrs(f, (*run)(nil)), nil, "need a struct")
	wantError(t, hdf5x.LoadAttrs(f, loaded), nil, "need a pointer")
	h5pyCheck(t, f, `a = f.attrs; assert a["author"] == b"ada" and a["Steps"] == 3 and a["Grid"].shape == (2, 1) and a["Limit"] == h5py.Empty("f8")`)
}

func TestMaxReadLimitsAttributes(t *testing.T) {
	f := newFile(t, hdf5x.MaxRead(1000))
	check(t, f.SetAttr("fits", make([]int8, 1000)))
	check(t, f.SetAttr("large", make([]int8, 1001)))
	check(t, f.SetAttr("text", strings.Repeat("x", 1001)))
	wantEqual(t, len(must(hdf5x.Attr[[]int8](f, "fits"))), 1000)
	wantError(t, errorOf(hdf5x.Attr[[]int64](f, "fits")), hdf5x.ErrTooLarge, "MaxRead")
	wantError(t, errorOf(hdf5x.Attr[any](f, "large")), hdf5x.ErrTooLarge, "MaxRead")
	wantError(t, errorOf(hdf5x.Attr[string](f, "text")), hdf5x.ErrTooLarge, "MaxRead")

	empty := closing(t, must(hdf5x.Open(h5pyFile(t, `h5py.h5a.create(f.id, b"rows", h5py.h5t.STD_I8LE, h5py.h5s.create_simple((1 << 50, 0)))`))))
	wantError(t, errorOf(hdf5x.Attr[any](empty, "rows")), hdf5x.ErrTooLarge, "MaxRead")
	wantEqual(t, must(hdf5x.Attr[[]int8](empty, "rows")), []int8{})
}

func TestForgedLengthOfAnAttributeIsRefused(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	// In the old format, no checksum gives the change away.
	image := must(os.ReadFile(h5pyFile(t, `
f.attrs["text"] = "x" * 0x1234
rows = np.empty(2, object); rows[:] = np.array(["a"], object), np.array(["b", "y" * 0x1234], object)
f.attrs.create("rows", rows, dtype=h5py.vlen_dtype(h5py.string_dtype()))`)))
	// A stored string is its length, and then its place in the heap.
	stored := func(length uint32) []byte {
		return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, length), uint64(bytes.Index(image, []byte("GCOL"))))
	}
	for _, c := range []struct {
		claim uint32
		limit int64
		want  error
		text  string
	}{{1700 << 20, 4 << 30, nil, "damaged string or sequence: it claims"}, {9000, 8000, hdf5x.ErrTooLarge, "MaxRead"}} {
		forged := bytes.ReplaceAll(image, stored(0x1234), stored(c.claim))
		for _, f := range []*hdf5x.File{must(hdf5x.OpenBytes(forged, hdf5x.MaxRead(c.limit))), must(hdf5x.Open(written(t, forged), hdf5x.MaxRead(c.limit)))} {
			closing(t, f)
			to := newFile(t)
			if spent := allocated(func() {
				for _, name := range []string{"text", "rows"} {
					wantError(t, errorOf(hdf5x.Attr[any](f, name)), c.want, c.text)
				}
				wantError(t, to.Copy(f, "copy"), c.want, c.text)
			}); spent > 1<<20 {
				t.Errorf("refusing took %d bytes", spent)
			}
			check(t, f.Close())
		}
	}
}
