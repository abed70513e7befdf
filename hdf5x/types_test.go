package hdf5x_test

import (
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// rawAttr stores the given bytes under an exact HDF5 type.
const rawAttr = `
from h5py import h5t, h5s, h5a
def changed(t, **settings):
    t = t.copy()
    for name, v in settings.items(): getattr(t, "set_" + name)(*(v if isinstance(v, tuple) else (v,)))
    return t
def raw(name, t, data, *shape):
    space = h5s.create_simple(shape) if shape else h5s.create(h5s.SCALAR)
    h5a.create(f.id, name.encode(), t, space).write(np.frombuffer(data, f"V{t.get_size()}").reshape(shape).copy(), mtype=t)
def put(name, v, dtype=None): f.attrs.create(name, v, dtype=dtype)
def ragged(base, *rows):
    a = np.empty(len(rows), h5py.vlen_dtype(base))
    for i, row in enumerate(rows): a[i] = np.array(row, base)
    return a
`

func TestEveryKindOfTypeIsRead(t *testing.T) {
	type m = map[string]any
	cases := []struct {
		python, typ string
		want        any
	}{
		{`put(n, [1, -2], ">i2")`, "int16be", []int16{1, -2}},
		{`put(n, 2**63 + 1, ">u8")`, "uint64be", uint64(1<<63 + 1)},
		{`put(n, 1.5, ">f4")`, "float32be", float32(1.5)},
		{`put(n, -0.1, ">f8")`, "float64be", -0.1},
		{`put(n, [65504, 2**-24, -np.inf], "f2")`, "float16", []float32{65504, 0x1p-24, float32(math.Inf(-1))}},
		{`put(n, 0.5, ">f2")`, "float16be", float32(0.5)},
		{`put(n, np.longdouble(1 / 3))`, "float80", hdf5x.LongDouble(1.0 / 3)},
		{`put(n, np.clongdouble(1 + 2j))`, "complex256", 1 + 2i},
		{`put(n, 1 - 2j, ">c8")`, "complex64", complex64(1 - 2i)},
		{`put(n, np.array((1, 2), [("real", "f8"), ("imag", "f8")]))`, "complex128", 1 + 2i},
		{`raw(n, changed(h5t.IEEE_F64BE, size=16, precision=128, fields=(127, 112, 15, 0, 112), ebias=16383), b"\xc0\x00\x40" + bytes(13))`,
			"float128be", hdf5x.LongDouble(-2.5)},
		{`raw(n, changed(h5t.IEEE_F32LE, fields=(15, 7, 8, 0, 7), precision=16, size=2), b"\xc0\x3f")`, "float16", float32(1.5)},
		{`raw(n, changed(h5t.STD_I32BE, size=3), b"\xff\xff\xfe")`, "int24be", int32(-2)},
		{`raw(n, changed(h5t.STD_I16LE, precision=5, offset=3), b"\xf7\xff")`, "int5", int16(-2)},
		{`raw(n, changed(h5t.STD_I64LE, size=16, precision=128), b"\xfd" + b"\xff" * 15)`, "int128", int64(-3)},
		{`raw(n, h5t.STD_B16BE, b"\x01\x02")`, "bitfield16be", uint16(0x102)},
		{`raw(n, h5t.UNIX_D32BE, b"\0\0\1\0")`, "time32be", int32(256)},
		{`raw(n, changed(h5t.C_S1, size=6), b"abcdefgh\0xyz", 2)`, "string(6)", []string{"abcdef", "gh"}},
		{`raw(n, changed(h5t.C_S1, size=4, strpad=h5t.STR_NULLPAD), b"a\0b\0")`, "string(4)", "a\x00b"},
		{`raw(n, changed(h5t.FORTRAN_S1, size=5), b" a b ")`, "string(5)", " a b"},
		{`put(n, b"\xff\xfe", h5py.string_dtype("ascii"))`, "string", "\xff\xfe"},
		{`h5a.create(f.id, n.encode(), changed(h5t.C_S1, size=h5t.VARIABLE), h5s.create(h5s.SCALAR))`, "string", ""},
		{`put(n, np.void(b"\0\1\2"))`, "opaque(3)", []byte{0, 1, 2}},
		{`raw(n, changed(h5t.create(h5t.OPAQUE, 2), tag=b"eight by"), b"abcd", 2)`, "opaque(2)", [][]byte{[]byte("ab"), []byte("cd")}},
		{`put(n, [300, -1], h5py.enum_dtype({"RED": -1, "BLUE": 300}, ">i2"))`, "enum(int16be)", []int16{300, -1}},
		{`raw(n, h5t.array_create(h5t.STD_U8LE, (2, 1)), b"\1\2\3\4", 2)`, "[2][1]uint8", [][][]uint8{{{1}, {2}}, {{3}, {4}}}},
		{`put(n, ragged("i4", [1, 2], []))`, "[]int32", [][]int32{{1, 2}, {}}},
		{`put(n, ragged([("a", "u1"), ("b", "f4")], [(1, 2)]))`, "[]struct{a uint8; b float32}", [][]m{{{"a": uint8(1), "b": float32(2)}}}},
		{`put(n, np.array((1, ("x", [2, 3])), np.dtype([("a", "u1"), ("in", [("s", h5py.string_dtype()), ("v", ">f8", 2)])], align=True)))`,
			"struct{a uint8; in struct{s string; v [2]float64be}}", m{"a": uint8(1), "in": m{"s": "x", "v": []float64{2, 3}}}},
		{`put(n, np.array((1, 2), dict(names=["late", "early"], formats=["u1", "u2"], offsets=[300, 1], itemsize=400)))`,
			"", m{"late": uint8(1), "early": uint16(2)}},
		{`f["named"] = np.dtype([("s", h5py.string_dtype())]); put(n, np.array(("x",), f["named"].dtype), f["named"])`, "struct{s string}", m{"s": "x"}},
	}
	script := rawAttr
	for i, c := range cases {
		script += fmt.Sprintf("n = '%d'\n%s\n", i, c.python)
	}
	for _, format := range []string{"earliest", "latest"} {
		path := tempPath(t)
		python(t, "f = h5py.File(sys.argv[1], 'w', libver=sys.argv[2], userblock_size=512)\n"+script+"f.close()", path, format)
		fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
		f := closing(t, must(hdf5x.Open(path)))
		for i, c := range cases {
			got, err := hdf5x.Attr[any](f, fmt.Sprint(i))
			if err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s: got %#v, %v; want %#v", c.python, got, err, c.want)
			}
			if info, _ := f.AttrInfo(fmt.Sprint(i)); c.typ != "" && info.Type.String() != c.typ {
				t.Errorf("%s: the type is %v, want %s", c.python, info.Type, c.typ)
			}
		}
		named := must(f.OpenObject("named")).(*hdf5x.NamedType)
		wantEqual(t, must(named.Type()).String(), "struct{s string}")
	}
}

func TestForeignTypesAreConvertedAndChecked(t *testing.T) {
	f := closing(t, must(hdf5x.Open(h5pyFile(t, rawAttr+`
put("colour", [300, -1], h5py.enum_dtype({"RED": -1, "BLUE": 300}, ">i2"))
put("stray", 5, h5py.enum_dtype({"RED": 0}, "u1"))
put("packed", np.array([(1, 2.5, 3)], [("a", "u1"), ("b", ">f4"), ("c", ">i8")]))
put("huge", np.longdouble(1e300) ** 2)
put("odd", np.longdouble(2**63) + 1)
put("ragged", ragged("i4", [1, 2], [3]))
raw("array", h5t.array_create(h5t.STD_U8LE, (2,)), b"\1\2\3\4", 2)
raw("flags", h5t.STD_B8LE, b"\1\0", 2)
raw("wide", changed(h5t.STD_U64LE, size=16, precision=128), b"\1" * 16)
t = h5t.STD_U8LE
for _ in range(17): t = h5t.array_create(t, (1,))
raw("deep", t, b"\1")`))))
	type row struct {
		C int8
		B float64
	}
	wantEqual(t, must(hdf5x.Attr[row](f, "packed")), row{3, 2.5})
	wantEqual(t, must(hdf5x.Attr[[]string](f, "colour")), []string{"BLUE", "RED"})
	wantEqual(t, must(hdf5x.Attr[[][]float64](f, "ragged")), [][]float64{{1, 2}, {3}})
	wantEqual(t, must(hdf5x.Attr[[]int](f, "array")), []int{1, 2, 3, 4})
	wantEqual(t, must(hdf5x.Attr[[][2]int](f, "array")), [][2]int{{1, 2}, {3, 4}})
	wantEqual(t, must(hdf5x.Attr[[]bool](f, "flags")), []bool{true, false})
	wantError(t, errorOf(hdf5x.Attr[string](f, "stray")), nil, "no name")
	wantError(t, errorOf(hdf5x.Attr[hdf5x.LongDouble](f, "huge")), nil, "overflows float64")
	wantError(t, errorOf(hdf5x.Attr[uint64](f, "odd")), nil, "no exact value")
	wantError(t, errorOf(hdf5x.Attr[any](f, "wide")), nil, "overflows 64 bits")
	wantError(t, errorOf(hdf5x.Attr[any](f, "deep")), nil, "nested too deeply")

	colour, packed, array := must(f.AttrInfo("colour")).Type, must(f.AttrInfo("packed")).Type, must(f.AttrInfo("array")).Type
	wantEqual(t, must(colour.Members()), map[string]any{"RED": int16(-1), "BLUE": int16(300)})
	wantEqual(t, []any{colour.Class(), colour.Size(), colour.GoType()}, []any{hdf5x.ClassEnum, 2, reflect.TypeFor[int16]()})
	wantEqual(t, fmt.Sprint(packed.Fields()), "[{a uint8} {b float32be} {c int64be}]")
	wantEqual(t, []any{array.Dims(), array.Elem().Class(), array.Elem().Elem().String()}, []any{[]int{2}, hdf5x.ClassInteger, "no type"})
}

func TestReferencesFromH5py(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	f := closing(t, must(hdf5x.Open(h5pyFile(t, `
g = f.create_group("a/g"); d = f.create_dataset("d", (4, 5), "i4")
f.attrs.create("refs", [g.ref, h5py.Reference()], dtype=h5py.ref_dtype)
f.attrs["row"] = np.array((7, d.ref, d.regionref[1:3, 2:]), [("n", "u1"), ("whole", h5py.ref_dtype), ("part", h5py.regionref_dtype)])
f.attrs["points"] = d.regionref[np.eye(4, 5, 3, dtype=bool)]
all = h5py.h5r.create(d.id, b".", h5py.h5r.DATASET_REGION, d.id.get_space()); f.attrs["all"] = all
scale = f.create_dataset("x", data=np.arange(4)); scale.make_scale(); d.dims[0].attach_scale(scale)`))))
	refs := must(hdf5x.Attr[[]hdf5x.Ref](f, "refs"))
	wantEqual(t, must(f.Deref(refs[0])).(*hdf5x.Group).Path(), "/a/g")
	wantEqual(t, refs[0], must(must(f.OpenGroup("a/g")).Ref()))
	wantError(t, errorOf(f.Deref(refs[1])), fs.ErrNotExist, "null")

	row := must(hdf5x.Attr[map[string]any](f, "row"))
	d := must(f.Deref(row["whole"].(hdf5x.Ref))).(*hdf5x.Dataset)
	scales := must(hdf5x.Attr[[][]hdf5x.Ref](d, "DIMENSION_LIST"))
	wantEqual(t, must(d.Deref(scales[0][0])).Path(), "/x")

	for want, ref := range map[string]hdf5x.RegionRef{
		"/d [{[1 2] [2 3]}]":               row["part"].(hdf5x.RegionRef),
		"/d [{[0 3] [1 1]} {[1 4] [1 1]}]": must(hdf5x.Attr[hdf5x.RegionRef](f, "points")),
		"/d [{[0 0] [4 5]}]":               must(hdf5x.Attr[hdf5x.RegionRef](f, "all")),
	} {
		d, boxes, err := f.DerefRegion(ref)
		check(t, err)
		wantEqual(t, fmt.Sprint(d.Path(), " ", boxes), want)
	}
}

func TestH5pyFollowsOurReferences(t *testing.T) {
	f := newFile(t)
	ref := must(must(f.CreateGroup("a/g")).Ref())
	check(t, f.SetAttr("refs", []hdf5x.Ref{ref, {}}))
	check(t, f.SetAttr("row", struct {
		N  int8
		To hdf5x.Ref
	}{1, ref}))
	h5pyCheck(t, f, `
first, null = f.attrs["refs"]
assert f[first].name == f[f.attrs["row"]["To"]].name == "/a/g" and not null`)
}
