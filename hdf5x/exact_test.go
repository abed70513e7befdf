package hdf5x_test

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/safehandle/safehandle/hdf5x"
)

// storeBoth stores values of type typ as an attribute and as a dataset.
func storeBoth[T any](t *testing.T, f *hdf5x.File, name string, typ hdf5x.Type, values ...T) {
	t.Helper()
	check(t, f.SetAttr(name, hdf5x.As(typ, values)))
	check(t, hdf5x.WriteDataset(f, name, values, hdf5x.OfType(typ)))
	for _, got := range []hdf5x.Type{must(f.AttrInfo(name)).Type, must(must(f.OpenDataset(name)).Info()).Type} {
		if !got.Equal(typ) {
			t.Errorf("%s: stored %v as %v", name, typ, got)
		}
	}
}

func TestTypesMadeAtRunTime(t *testing.T) {
	f := newFile(t)
	color := hdf5x.EnumType(map[string]int16{"red": -1, "green": 300}).WithByteOrder(binary.BigEndian)
	fortran := hdf5x.FixedStringType(6, hdf5x.SpacePadded).WithCharset(hdf5x.UTF8)
	row := hdf5x.CompoundType(
		hdf5x.Field{Name: "id", Type: hdf5x.TypeFor[uint8]()},
		hdf5x.Field{Name: "name", Type: hdf5x.TypeFor[string]()},
		hdf5x.Field{Name: "at", Type: hdf5x.ArrayType(hdf5x.Float16Type(), 2)},
		hdf5x.Field{Name: "color", Type: color},
	).WithOffsets(32, 0, 8, 16, 24)
	type goRow struct {
		ID    int
		Name  string
		At    [2]float64
		Color string
	}
	storeBoth(t, f, "names", color, "green", "red")
	storeBoth(t, f, "mixed", color, any("green"), -1)
	storeBoth(t, f, "half", hdf5x.Float16Type(), 0.1, 65504, math.Inf(-1))
	storeBoth(t, f, "big", hdf5x.TypeFor[complex64]().WithByteOrder(binary.BigEndian), 1+2i)
	storeBoth(t, f, "fortran", fortran, "é", "abcdef")
	storeBoth(t, f, "pickle", hdf5x.FixedStringType(4, hdf5x.NullPadded), "a\x00b")
	storeBoth(t, f, "ascii", hdf5x.TypeFor[string]().WithCharset(hdf5x.ASCII), "text")
	storeBoth(t, f, "ragged", hdf5x.SequenceType(hdf5x.TypeFor[int8]()), []int{1, 2}, nil, []int{3})
	storeBoth(t, f, "opaque", hdf5x.OpaqueType(2, "pair"), [2]byte{1, 2})
	storeBoth(t, f, "flags", hdf5x.BitfieldType(2), 0x8001)
	storeBoth(t, f, "structs", row, goRow{1, "a", [2]float64{1, 2}, "red"})
	storeBoth(t, f, "maps", row, map[string]any{"id": 1, "name": "a", "at": []int{1, 2}, "color": -1})
	check(t, f.SetAttr("null", hdf5x.As(color, nil)))
	check(t, f.SetAttr("one list", hdf5x.As(hdf5x.SequenceType(color), []string{"red"})))
	grown := must(hdf5x.CreateDataset[any](f, "grown", hdf5x.OfType(color), hdf5x.Fill("green"), hdf5x.Deflate(1)))
	check(t, errors.Join(hdf5x.Append(grown, []string{"red"}), grown.Resize(2)))

	wantEqual(t, []any{color.ByteOrder(), fortran.Charset(), row.Offsets(), hdf5x.OpaqueType(1, "x").Tag()},
		[]any{binary.BigEndian, hdf5x.UTF8, []int{0, 8, 16, 24}, "x"})
	h5pyCheck(t, f, `
from h5py import h5t
for get, type_of in (lambda n: f[n][()], lambda n: f[n].id.get_type()), (lambda n: f.attrs[n], lambda n: f.attrs.get_id(n).get_type()):
    for name in "names", "mixed":
        assert list(get(name)) == [300, -1] and type_of(name).dtype == ">i2"
        assert h5py.check_enum_dtype(type_of(name).dtype) == {"red": -1, "green": 300}
    assert get("half").dtype == "<f2" and list(get("half")) == [np.float16(0.1), 65504, -np.inf]
    assert get("big").dtype == ">c8" and get("big")[0] == 1 + 2j
    t = type_of("fortran")
    assert (t.get_size(), t.get_strpad(), t.get_cset()) == (6, h5t.STR_SPACEPAD, h5t.CSET_UTF8)
    assert list(get("fortran")) == ["é".encode(), b"abcdef"]
    assert type_of("ascii").get_cset() == h5t.CSET_ASCII and type_of("ascii").is_variable_str()
    assert [list(v) for v in get("ragged")] == [[1, 2], [], [3]] and get("ragged")[0].dtype == "i1"
    assert type_of("opaque").get_tag() == b"pair" and type_of("opaque").get_size() == 2
    assert type_of("flags").equal(h5t.STD_B16LE) and get("flags")[0] == 0x8001
    for name in "structs", "maps":
        t, v = type_of(name), get(name)[0]
        assert t.get_size() == 32 and [t.get_member_offset(i) for i in range(4)] == [0, 8, 16, 24]
        assert (v["id"], v["name"], list(v["at"]), v["color"]) == (1, b"a", [1, 2], -1), v
assert f["pickle"][0] == b"a\0b"
assert f.attrs["null"] == h5py.Empty(">i2") and f.attrs.get_id("one list").shape == ()
assert list(f["grown"]) == [-1, 300]`)
}

func TestImpossibleTypesSayWhy(t *testing.T) {
	f, number := newFile(t), hdf5x.TypeFor[int32]()
	pair := hdf5x.CompoundType(hdf5x.Field{Name: "a", Type: number}, hdf5x.Field{Name: "b", Type: number})
	deep := number
	for range 70 {
		deep = hdf5x.SequenceType(deep)
	}
	for text, typ := range map[string]hdf5x.Type{
		"zero":           {},
		"chan int":       hdf5x.ArrayType(hdf5x.SequenceType(hdf5x.TypeFor[chan int]()), 2).WithCharset(hdf5x.UTF8),
		"not 0 bytes":    hdf5x.FixedStringType(0, hdf5x.NullPadded),
		"padding 3":      hdf5x.FixedStringType(1, 3),
		"not 9":          hdf5x.BitfieldType(9),
		"tag":            hdf5x.OpaqueType(1, strings.Repeat("x", 248)),
		"same value":     hdf5x.EnumType(map[string]int{"a": 1, "b": 1}),
		"NUL":            hdf5x.EnumType(map[string]int{"a\x00": 1}),
		"there are none": hdf5x.CompoundType(),
		"together":       hdf5x.EnumType(map[string]int{strings.Repeat("a", 40000): 1, strings.Repeat("b", 40000): 2}),
		"same name":      hdf5x.CompoundType(hdf5x.Field{Name: "a", Type: number}, hdf5x.Field{Name: "a", Type: number}),
		"2 GiB":          hdf5x.ArrayType(number, 1<<40, 1<<40),
		"shape [0]":      hdf5x.ArrayType(number, 0),
		"overlap":        pair.WithOffsets(8, 0, 2),
		"outside":        pair.WithOffsets(8, 0, 6),
		"within 8":       pair.WithOffsets(8, 0, 260),
		"too deeply":     deep,
	} {
		if typ.Err() == nil {
			t.Errorf("%s: no error", text)
		}
		wantError(t, f.SetAttr("a", hdf5x.As(typ, 1)), nil, text)
		wantError(t, hdf5x.WriteDataset(f, "d", []int{1}, hdf5x.OfType(typ)), nil, text)
		wantError(t, errorOf(f.CreateNamedType("t", typ)), nil, text)
	}
	wantEqual(t, len(must(f.Names()))+len(must(f.AttrNames())), 0)
}

func TestAValueThatWouldChangeIsRefused(t *testing.T) {
	f, number := newFile(t), hdf5x.TypeFor[int8]()
	record := hdf5x.CompoundType(hdf5x.Field{Name: "a", Type: number})
	for text, c := range map[string]struct {
		typ   hdf5x.Type
		value any
	}{
		"overflows int8":      {number, 128},
		"whole number":        {number, 1.5},
		"nil":                 {number, nil},
		"overflows float16":   {hdf5x.Float16Type(), 65520.0},
		"no exact value":      {hdf5x.Float16Type(), 2049},
		"-1 overflows":        {hdf5x.BitfieldType(1), -1},
		"2 overflows bool":    {hdf5x.TypeFor[bool](), int8(2)},
		"not a member":        {hdf5x.EnumType(map[string]int{"a": 1}), "b"},
		"overflows string(2)": {hdf5x.FixedStringType(2, hdf5x.NullPadded), "abc"},
		"taken for padding":   {hdf5x.FixedStringType(4, hdf5x.SpacePadded), "a "},
		"NUL":                 {hdf5x.FixedStringType(4, hdf5x.NullPadded), "a\x00"},
		"a NUL":               {hdf5x.FixedStringType(4, hdf5x.NullTerminated), "a\x00b"},
		"requires 2":          {hdf5x.OpaqueType(2, ""), []byte{1}},
		"requires 3":          {hdf5x.ArrayType(number, 3), []int{1, 2}},
		"lacks":               {record, map[string]any{"a": 1, "b": 2}},
		"no value":            {record, map[string]any{"b": 2}},
		"300 overflows":       {hdf5x.SequenceType(record), []map[string]int{{"a": 300}}},
	} {
		wantError(t, f.SetAttr("a", hdf5x.As(c.typ, []any{c.value})), nil, text)
		wantError(t, hdf5x.WriteDataset(f, "d", []any{c.value}, hdf5x.OfType(c.typ)), nil, text)
	}
	wantError(t, hdf5x.WriteDataset(f, "d", []int8{0, 1, 2}, hdf5x.OfType(hdf5x.TypeFor[bool]())), nil, "2 overflows bool")
	wantError(t, hdf5x.WriteDataset(f, "d", []int{1, 2}, hdf5x.OfType(number), hdf5x.Shape(3)), nil, "needs 3")
	pair := hdf5x.CompoundType(hdf5x.Field{Name: "a", Type: number}, hdf5x.Field{Name: "b", Type: number})
	wantError(t, f.SetAttr("a", hdf5x.As(pair, struct{ A int }{1})), nil, `no value for the field "b"`)
	wantError(t, f.SetAttr("a", hdf5x.Attribute{AttrInfo: hdf5x.AttrInfo{Type: number, Null: true}, Value: 1}), nil, "null attribute")
	for _, dims := range [][]int{{3}, {1 << 40, 1 << 20}, {-1, -2}, nil} {
		wantError(t, f.SetAttr("a", hdf5x.Attribute{AttrInfo: hdf5x.AttrInfo{Type: number, Dims: dims}, Value: []int{1, 2}}), nil, "")
	}
	wantEqual(t, len(must(f.Names()))+len(must(f.AttrNames())), 0)
}

func TestLongDoublesKeepEveryDigit(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
f["mixed"] = f.attrs["mixed"] = np.array([1, 1.5], np.longdouble) / 3
f["short"] = np.array([0.5], np.longdouble)
f.attrs["huge"] = -np.longdouble(2) ** 2000`))))
	mixed := must(hdf5x.ReadDataset[any](f, "mixed"))
	third, huge := mixed[0].(hdf5x.ExactFloat), must(hdf5x.Attr[any](f, "huge")).(hdf5x.ExactFloat)
	wantEqual(t, []any{third.String(), third.Float64(), mixed[1], huge.Float64(), huge.Big().MantExp(nil), hdf5x.ExactFloat{}.String()},
		[]any{"0.33333333333333333334", 1.0 / 3, hdf5x.LongDouble(0.5), math.Inf(-1), 2001, "0"})
	wantEqual(t, must(hdf5x.Attr[any](f, "mixed")), must(hdf5x.ReadDataset[hdf5x.ExactFloat](f, "mixed")))
	wantEqual(t, must(hdf5x.ReadDataset[hdf5x.LongDouble](f, "mixed")), []hdf5x.LongDouble{1.0 / 3, 0.5})
	wantEqual(t, must(hdf5x.ReadSlice(must(f.OpenDataset("mixed")), nil, nil)), mixed)
	wantEqual(t, must(hdf5x.ReadSlice(must(f.OpenDataset("short")), nil, nil)), []hdf5x.LongDouble{0.5})

	check(t, errors.Join(f.SetAttr("plain", []hdf5x.ExactFloat{third, {}}), f.SetAttr("narrow", hdf5x.As(hdf5x.TypeFor[float32](), third))))
	wantError(t, f.SetAttr("a", hdf5x.As(hdf5x.TypeFor[float64](), huge)), nil, "overflows float64")
	wantError(t, f.SetAttr("a", hdf5x.As(hdf5x.TypeFor[int](), third)), nil, "no exact value")
	h5pyCheck(t, f, `assert list(f.attrs["plain"]) == [np.longdouble(1) / 3, 0] and f.attrs["narrow"] == np.float32(1 / 3)`)
}

func TestAFieldThatLooksStoredIsNeverDropped(t *testing.T) {
	type inner struct{ B int }
	f := newFile(t)
	wantError(t, f.SetAttr("a", struct {
		A int
		*inner
	}{1, &inner{2}}), nil, "field inner")
	wantError(t, hdf5x.SaveAttrs(f, struct {
		A int
		b int `h5:"b"`
	}{1, 2}), nil, "field b")
}

func TestReplacingAnAttributeKeepsItsType(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
from h5py import h5a, h5s, h5t
def pytables(name, text):
    t = h5t.C_S1.copy()
    t.set_size(max(len(text), 1))
    a = h5a.create(f.id, name, t, h5s.create(h5s.SCALAR if text else h5s.NULL))
    text and a.write(np.array(text), t)
for name in b"same", b"longer", b"accented", b"other", b"exact":
    pytables(name, b"GROUP")
pytables(b"mislabelled", "é".encode())
pytables(b"empty", b"")
f["mood"] = h5py.enum_dtype({"calm": 1, "angry": 2}, "u1")
f.attrs.create("moods", [1, 2], dtype=f["mood"])
f.attrs["half"] = np.float16(1)
f.attrs["no rows"] = np.zeros((0, 3), ">i4")
f["x"], f["y"], f["data"] = [1], [2], [[3]]
for dim, scale in enumerate("xy"):
    f["data"].dims[dim].attach_scale(f[scale])`))))
	for _, o := range []hdf5x.Object{f, must(f.OpenDataset("data")), must(f.OpenDataset("x"))} {
		for _, name := range must(o.AttrNames()) {
			check(t, o.SetAttr(name, must(hdf5x.Attr[any](o, name))))
		}
	}
	check(t, errors.Join(f.SetAttr("longer", "CARRAY"), f.SetAttr("accented", "é"), f.SetAttr("moods", []uint8{2, 2, 1})))
	check(t, errors.Join(f.SetAttr("other", 5), f.SetAttr("exact", hdf5x.As(hdf5x.TypeFor[string](), "x"))))
	wantError(t, f.SetAttr("half", float32(1e6)), nil, "keeps its type, float16")
	h5pyCheck(t, f, `
from h5py import h5t
def text(name):
    t = f.attrs.get_id(name).get_type()
    assert not t.is_variable_str() and t.get_strpad() == h5t.STR_NULLTERM
    return f.attrs[name], t.get_size(), t.get_cset()
assert text("same") == (b"GROUP", 5, h5t.CSET_ASCII)
assert text("longer") == (b"CARRAY", 7, h5t.CSET_ASCII)
assert text("accented") == ("é".encode(), 5, h5t.CSET_UTF8)
assert text("mislabelled") == ("é".encode(), 2, h5t.CSET_ASCII)
assert text("empty") == (h5py.Empty("S1"), 1, h5t.CSET_ASCII)
assert f.attrs["other"] == 5 and f.attrs["exact"] == "x"
assert list(f.attrs["moods"]) == [2, 2, 1] and f.attrs.get_id("moods").get_type().committed()
assert f.attrs["half"] == 1 and f.attrs["half"].dtype == "f2"
assert f.attrs["no rows"].shape == (0, 3) and f.attrs["no rows"].dtype == ">i4"
assert [d[0].name for d in f["data"].dims] == ["/x", "/y"] and h5py.h5ds.is_attached(f["data"].id, f["x"].id, 0)`)
}

func TestNamedTypesAreShared(t *testing.T) {
	f, other := newFile(t), newFile(t)
	n := must(f.CreateNamedType("types/row", hdf5x.TypeFor[struct{ Name string }]()))
	row, rows := must(n.Type()), []map[string]string{{"Name": "a"}}
	wantEqual(t, row.Named(), must(n.Ref()))
	wantError(t, errorOf(f.CreateNamedType("types/row", row)), fs.ErrExist, "taken")
	storeBoth(t, f, "rows", row, rows...)
	storeBoth(t, other, "rows", row, rows...)
	wantEqual(t, must(f.AttrInfo("rows")).Type.Named(), row.Named())
	wantEqual(t, must(other.AttrInfo("rows")).Type.Named(), hdf5x.Ref{})

	// The header of a deleted type stays on the disk, in space that is free.
	gone := must(f.CreateNamedType("gone", hdf5x.Float16Type()))
	stale := must(gone.Type())
	check(t, errors.Join(gone.Close(), f.Flush(), f.Delete("gone")))
	storeBoth(t, f, "late", stale, 1.5)
	h5pyCheck(t, f, `
info = h5py.h5o.get_info
assert info(f["types/row"].id).rc == 3 and f["rows"][0]["Name"] == b"a"
assert info(f["rows"].id.get_type()).addr == info(f["types/row"].id).addr
assert not f["late"].id.get_type().committed() and f["late"][0] == 1.5`)

	f = closing(t, must(hdf5x.Open(f.Name())))
	for _, typ := range []hdf5x.Type{must(f.AttrInfo("rows")).Type, must(must(f.OpenDataset("rows")).Info()).Type} {
		wantEqual(t, must(f.Deref(typ.Named())).Path(), "/types/row")
	}
}

func TestANamedTypeIsNotTakenForAnotherAtItsAddress(t *testing.T) {
	fileWithType := func() (*hdf5x.File, hdf5x.Type) {
		f := newFile(t)
		n := must(f.CreateNamedType("t", hdf5x.TypeFor[int16]()))
		named := must(n.Type())
		check(t, n.Close())
		return f, named
	}
	twin, _ := fileWithType()
	f, small := fileWithType()
	check(t, twin.SetAttr("a", hdf5x.As(small, 1)))
	wantEqual(t, must(twin.AttrInfo("a")).Type.Named(), hdf5x.Ref{})

	check(t, f.Delete("t"))
	large := must(must(f.CreateNamedType("t", hdf5x.TypeFor[int64]())).Type())
	wantEqual(t, large.Named(), small.Named())
	wantError(t, f.SetAttr("a", hdf5x.As(small, 1)), nil, "replaced")
	wantError(t, hdf5x.WriteDataset(f, "d", []int{1}, hdf5x.OfType(small)), nil, "replaced")
}

func TestAStringThatGrowsLeavesItsNamedType(t *testing.T) {
	f := newFile(t)
	code := must(must(f.CreateNamedType("code", hdf5x.FixedStringType(2, hdf5x.NullPadded))).Type())
	check(t, errors.Join(f.SetAttr("a", hdf5x.As(code, "ab")), f.SetAttr("a", "abc")))
	h5pyCheck(t, f, `assert f.attrs["a"] == b"abc" and f["code"].dtype == "S2"`)
}

const withRegion = `
f["grid"] = np.arange(6).reshape(2, 3)
f.attrs["part"] = f["grid"].regionref[1, 1:]`

func TestAReferenceStaysInItsFile(t *testing.T) {
	path := h5pyFile(t, withRegion)
	home := must(hdf5x.Open(path))
	ref, region := must(must(home.OpenDataset("grid")).Ref()), must(hdf5x.Attr[hdf5x.RegionRef](home, "part"))
	check(t, home.Close())

	// In a copy the same addresses are valid, which is what hides the mistake.
	twin := closing(t, must(hdf5x.OpenReadWrite(written(t, must(os.ReadFile(path))))))
	for _, f := range []*hdf5x.File{twin, closing(t, must(hdf5x.CreateInMemory()))} {
		refs := must(hdf5x.CreateDataset[hdf5x.Ref](f, "refs"))
		for _, err := range []error{
			f.SetAttr("a", ref), f.SetAttr("a", region), f.SetAttr("a", struct{ To []hdf5x.Ref }{[]hdf5x.Ref{{}, ref}}),
			hdf5x.SaveAttrs(f, struct{ To hdf5x.Ref }{ref}),
			hdf5x.WriteDataset(f, "d", []hdf5x.RegionRef{region}), hdf5x.Append(refs, []any{ref}),
			errorOf(hdf5x.CreateDataset[hdf5x.Ref](f, "d", hdf5x.Fill(ref))),
			errorOf(f.Deref(ref)), errorOf(hdf5x.ReadRegion[int](f, region)),
		} {
			wantError(t, err, nil, "belongs to another file")
		}
		wantEqual(t, must(refs.Dims()), []int{0})
		check(t, f.SetAttr("null", []hdf5x.Ref{{}}))
	}

	home = must(hdf5x.OpenReadWrite(path))
	check(t, errors.Join(home.SetAttr("ref", ref), home.SetAttr("region", region)))
	wantEqual(t, must(hdf5x.Attr[hdf5x.Ref](home, "ref")), ref)
	h5pyCheck(t, home, `assert list(f[f.attrs["ref"]][f.attrs["region"]].flat) == [4, 5]`)
}

// ext4 gives the inode of a removed file to the next new one, and overlayfs hides that it has.
func TestAReferenceDoesNotPassToTheNextFileOfItsName(t *testing.T) {
	dir, onOverlay := inSubprocess()
	if !onOverlay {
		dir = t.TempDir()
	}
	path := filepath.Join(dir, "a.h5")
	var ref hdf5x.Ref
	for i := range 50 {
		f := must(hdf5x.Create(path, hdf5x.NoSync()))
		g := must(f.CreateGroup("g"))
		next := must(g.Ref())
		if i > 0 {
			wantError(t, errorOf(f.Deref(ref)), nil, "belongs to another file")
		}
		ref = next
		check(t, f.Close())
		f = must(hdf5x.Open(path))
		wantEqual(t, must(f.Deref(ref)).Path(), "/g")
		check(t, errors.Join(f.Close(), os.Remove(path)))
	}
	var disk unix.Statfs_t
	if check(t, unix.Statfs(dir, &disk)); disk.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return
	}
	const mount = `cd "$0" && mkdir lower upper work all && mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay all &&
		"$@"; status=$?; chmod -R u+rwx work; exit $status`
	if out, err := subprocess(t, filepath.Join(dir, "all"), "unshare", "-Urm", "sh", "-c", mount, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestAnyRefType(t *testing.T) {
	path := h5pyFile(t, withRegion)
	f := closing(t, must(hdf5x.OpenReadWrite(path)))
	grid, region := must(must(f.OpenDataset("grid")).Ref()), must(hdf5x.Attr[hdf5x.RegionRef](f, "part"))
	list := hdf5x.SequenceType(hdf5x.AnyRefType())
	wantError(t, f.SetAttr("a", hdf5x.As(list, []hdf5x.Ref{grid})), errors.ErrUnsupported, "pointers")
	wantError(t, errorOf(hdf5x.CreateDataset[any](f, "d", hdf5x.OfType(list))), errors.ErrUnsupported, "pointers")
	if strings.HasPrefix(hdf5x.Version(), "1.10.") {
		wantError(t, f.SetAttr("a", hdf5x.As(hdf5x.AnyRefType(), grid)), errors.ErrUnsupported, "needs libhdf5 1.12")
		wantError(t, hdf5x.WriteDataset(f, "d", []any{grid}, hdf5x.OfType(hdf5x.AnyRefType())), errors.ErrUnsupported, "needs libhdf5 1.12")
		return
	}
	row := hdf5x.CompoundType(hdf5x.Field{Name: "n", Type: hdf5x.TypeFor[int8]()}, hdf5x.Field{Name: "to", Type: hdf5x.ArrayType(hdf5x.AnyRefType(), 3)})
	refs := []any{grid, region, hdf5x.Ref{}}
	storeBoth(t, f, "refs", hdf5x.AnyRefType(), refs...)
	storeBoth(t, f, "rows", row, map[string]any{"n": 1, "to": refs})
	check(t, hdf5x.WriteDataset(f, "packed", refs, hdf5x.OfType(hdf5x.AnyRefType()), hdf5x.Deflate(1)))
	for _, name := range []string{"refs", "rows"} {
		check(t, f.SetAttr(name, must(hdf5x.Attr[any](f, name))))
		check(t, hdf5x.Write(must(f.OpenDataset(name)), must(hdf5x.ReadDataset[any](f, name)), nil, nil))
	}
	check(t, f.SetAttr("old", must(hdf5x.Attr[[]any](f, "refs"))[1]))
	verify := func(f *hdf5x.File) {
		for _, got := range [][]any{
			must(hdf5x.Attr[[]any](f, "refs")), must(hdf5x.ReadDataset[any](f, "refs")), must(hdf5x.ReadDataset[any](f, "packed")),
			must(hdf5x.Attr[struct{ To []any }](f, "rows")).To, must(hdf5x.ReadDataset[struct{ To []any }](f, "rows"))[0].To,
		} {
			wantEqual(t, []any{got[0], must(hdf5x.ReadRegion[int](f, got[1].(hdf5x.RegionRef))), got[2]}, []any{grid, []int{4, 5}, hdf5x.Ref{}})
		}
		wantEqual(t, must(hdf5x.ReadRegion[int](f, must(hdf5x.Attr[hdf5x.RegionRef](f, "old")))), []int{4, 5})
	}
	verify(f)
	check(t, f.Close())
	f = closing(t, must(hdf5x.Open(path)))
	verify(f)
	copied := closing(t, must(hdf5x.CreateInMemory()))
	check(t, copied.Copy(f, "/"))
	grid = must(must(copied.OpenDataset("grid")).Ref())
	verify(copied)

	for _, f := range []*hdf5x.File{newFile(t), closing(t, must(hdf5x.CreateInMemory()))} {
		type link struct{ To hdf5x.Ref }
		links := []link{{must(f.Ref())}}
		storeBoth(t, f, "links", hdf5x.SequenceType(hdf5x.CompoundType(hdf5x.Field{Name: "To", Type: hdf5x.AnyRefType()})), links)
		wantEqual(t, must(hdf5x.Attr[[]link](f, "links")), links)
		wantEqual(t, must(hdf5x.ReadDataset[[]link](f, "links")), [][]link{links})
	}
}

// h5py has no type for these references, so its libhdf5 is called directly.
func TestRevisedReferencesAreWrittenBack(t *testing.T) {
	if os.Getenv("SAFEHANDLE_HDF5PLUGIN") == "" {
		t.Skip("make test-hdf5plugin runs this, with an h5py that has HDF5 2")
	}
	const prelude = `
import ctypes
lib, hid = ctypes.CDLL(h5py.h5p.__file__), ctypes.c_int64
lib.H5Ropen_object.restype = lib.H5Ropen_region.restype = hid
t, default = hid.in_dll(lib, "H5T_STD_REF_g"), hid(0)
refs = ((ctypes.c_char * 64) * 3)()
`
	f := must(hdf5x.OpenReadWrite(h5pyFile(t, prelude+withRegion+`
f["grid"].attrs["unit"] = "m"
space, file = f["grid"].id.get_space(), hid(f.id.id)
space.select_elements([(1, 2), (0, 1)])
assert lib.H5Rcreate_object(file, b"grid", default, refs[0]) >= 0
assert lib.H5Rcreate_attr(file, b"grid", b"unit", default, refs[1]) >= 0
assert lib.H5Rcreate_region(file, b"grid", hid(space.id), default, refs[2]) >= 0
lib.H5Iinc_ref(t)
d = h5py.h5d.create(f.id, b"refs", h5py.h5t.typewrap(t.value), h5py.h5s.create_simple((3,)))
assert lib.H5Dwrite(hid(d.id), t, default, default, default, refs) >= 0
for ref in refs:
    lib.H5Rdestroy(ref)
h5py.h5d.create(f.id, b"complex", h5py.h5t.COMPLEX_IEEE_F32BE, h5py.h5s.create_simple((1,)))`)))
	refs := must(hdf5x.ReadDataset[any](f, "refs"))
	wantEqual(t, refs[1].(hdf5x.Ref).AttrName(), "unit")
	wantError(t, f.SetAttr("old", refs[1]), nil, "needs the reference type of HDF5 1.12")
	storeBoth(t, f, "again", must(must(f.OpenDataset("refs")).Info()).Type, refs...)
	storeBoth(t, f, "z", must(must(f.OpenDataset("complex")).Info()).Type, 1+2i)
	h5pyCheck(t, f, prelude+`
d, name = f["again"], ctypes.create_string_buffer(16)
assert lib.H5Dread(hid(d.id.id), t, default, default, default, refs) >= 0
assert [lib.H5Rget_type(r) for r in refs] == [2, 4, 3]
for ref in refs:
    assert h5py.h5i.get_name(h5py.h5i.wrap_identifier(lib.H5Ropen_object(ref, default, default))) == b"/grid"
assert lib.H5Rget_attr_name(refs[1], name, ctypes.c_size_t(16)) > 0 and name.value == b"unit"
assert h5py.h5s.SpaceID(lib.H5Ropen_region(refs[2], default, default)).get_select_elem_pointlist().tolist() == [[1, 2], [0, 1]]
for ref in refs:
    lib.H5Rdestroy(ref)
assert f["z"].id.get_type().equal(h5py.h5t.COMPLEX_IEEE_F32BE) and f["z"][0] == 1 + 2j`)
}

func TestNumbersOfAnUnknownType(t *testing.T) {
	f, values := newFile(t), make([]int, 5000)
	for i := range values {
		values[i] = i % 100
	}
	for name, typ := range map[string]hdf5x.Type{
		"int8": hdf5x.TypeFor[int8](), "float32": hdf5x.Float16Type(), "uint64": hdf5x.TypeFor[uint64]().WithByteOrder(binary.BigEndian),
	} {
		check(t, hdf5x.WriteDataset(f, name, values, hdf5x.OfType(typ)))
		d := must(f.OpenDataset(name))
		boxed, plain := must(hdf5x.Read[any](d, nil, nil)), reflect.ValueOf(must(hdf5x.ReadSlice(d, nil, nil)))
		runtime.GC()
		wantEqual(t, plain.Type().String(), "[]"+name)
		for i, v := range values {
			if want := reflect.ValueOf(v).Convert(typ.GoType()).Interface(); boxed[i] != want || plain.Index(i).Interface() != want {
				t.Fatalf("%s: got %v and %v at %d", name, boxed[i], plain.Index(i), i)
			}
		}
		check(t, hdf5x.WriteSlice(d, plain.Slice(7, 9).Interface(), nil, []int{2}))
		wantEqual(t, must(hdf5x.Read[int](d, nil, []int{3})), []int{7, 8, 2})
		wantError(t, hdf5x.WriteSlice(d, nil, nil, nil), nil, "use Write")
	}
	check(t, hdf5x.WriteDataset(f, "rows", []struct{ N int8 }{{1}}))
	wantEqual(t, must(hdf5x.ReadSlice(must(f.OpenDataset("rows")), nil, nil)), []any{map[string]any{"N": int8(1)}})
}

// A reference to an object fills 11 of its 18 bytes, and libhdf5 converts it in place.
func TestAnyRefTypeStoresNoStaleBytes(t *testing.T) {
	if strings.HasPrefix(hdf5x.Version(), "1.10.") {
		t.Skip("make test-hdf5-versions runs this")
	}
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, withRegion))))
	refs := slices.Repeat([]any{must(hdf5x.Attr[hdf5x.RegionRef](f, "part")), must(f.Ref()), must(f.Ref())}, 40)
	check(t, hdf5x.WriteDataset(f, "refs", refs, hdf5x.OfType(hdf5x.AnyRefType())))
	check(t, f.SetAttr("refs", hdf5x.As(hdf5x.AnyRefType(), refs)))
	var rows []map[string]any
	for _, ref := range refs {
		rows = append(rows, map[string]any{"n": 1, "ref": ref})
	}
	row := hdf5x.CompoundType(hdf5x.Field{Name: "n", Type: hdf5x.TypeFor[int8]()}, hdf5x.Field{Name: "ref", Type: hdf5x.AnyRefType()})
	check(t, hdf5x.WriteDataset(f, "rows", rows, hdf5x.OfType(row)))
	check(t, hdf5x.WriteDataset(f, "arrays", [][]any{refs}, hdf5x.OfType(hdf5x.ArrayType(hdf5x.AnyRefType(), len(refs)))))
	const toRoot = "\x02\x00\x08\x60\x00\x00\x00\x00\x00\x00\x00" // h5py's root group is at 96
	image := string(must(f.Bytes()))
	wantEqual(t, []int{strings.Count(image, toRoot), strings.Count(image, toRoot+"\x00\x00\x00\x00\x00\x00\x00")}, []int{320, 320})
}
