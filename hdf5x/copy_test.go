package hdf5x_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

// eachSource runs test with the file at path open in either back end.
func eachSource(t *testing.T, path string, test func(t *testing.T, src, dst *hdf5x.File)) {
	for name, open := range map[string]opener{"Open": hdf5x.Open, "OpenReadWrite": hdf5x.OpenReadWrite} {
		t.Run(name, func(t *testing.T) {
			dst := newFile(t)
			test(t, closing(t, must(open(path))), dst)
		})
	}
}

func TestCopyScalarString(t *testing.T) {
	eachSource(t, h5pyFile(t, `f["s"] = "text"`), func(t *testing.T, src, dst *hdf5x.File) {
		check(t, dst.Copy(must(src.OpenDataset("s")), "a/b"))
		h5pyCheck(t, dst, `assert f["a/b"].shape == () and f["a/b"][()] == b"text"`)
	})
}

const entangled = `
g = f.create_group("g", track_order=True)
g["z"] = np.arange(6).reshape(2, 3)
f["g/type"] = np.dtype([("a", "i2"), ("b", "f4")])
f["outer"] = np.dtype(">i2")
g.create_dataset("typed", (2,), dtype=g["type"])
g.create_dataset("borrowed", (2,), dtype=f["outer"])
g.attrs.create("typed", np.zeros(1, g["type"].dtype), dtype=g["type"])
g.attrs["region"] = g["z"].regionref[1, 1:]
g.attrs["after"] = 1
g["again"], g["loop"] = g["z"], g
g["refs"] = np.array([(1, g["z"].ref), (2, h5py.Reference()), (3, g.ref)], [("n", "i4"), ("to", h5py.ref_dtype)])
layout = h5py.VirtualLayout((2, 3), "i8")
layout[:] = h5py.VirtualSource(".", "g/z", (2, 3))
g.create_virtual_dataset("view", layout)
f["alias"] = h5py.SoftLink("g")
layout = h5py.VirtualLayout((2, 3), "i8")
layout[:] = h5py.VirtualSource(".", "alias/z", (2, 3))
g.create_virtual_dataset("aliased", layout)
`

const checkEntangled = `
g = f["new/100%"]
assert list(g) == "z type typed borrowed again loop refs view aliased".split(), list(g)
assert list(g.attrs) == ["typed", "region", "after"]
assert g["again"] == g["z"] and g["loop"] == g
address = lambda t: h5py.h5o.get_info(t).addr
assert address(g["typed"].id.get_type()) == address(g["type"].id) == address(g.attrs.get_id("typed").get_type())
assert g["borrowed"].id.get_type().committed() and g["borrowed"].dtype == ">i2"
refs = g["refs"]["to"]
assert f[refs[0]] == g["z"] and not refs[1] and f[refs[2]] == g
region = g.attrs["region"]
assert f[region] == g["z"] and g["z"][region].tolist() == [[4, 5]]
for name in "view", "aliased":
    assert g[name].virtual_sources()[0].dset_name.startswith("/new/100%%/") and g[name][:].tolist() == [[0, 1, 2], [3, 4, 5]]
`

func TestCopyPointsIntoTheCopy(t *testing.T) {
	eachSource(t, h5pyFile(t, entangled), func(t *testing.T, src, dst *hdf5x.File) {
		check(t, must(dst.CreateGroup("new")).Copy(must(src.OpenGroup("g")), "100%"))
		h5pyCheck(t, dst, checkEntangled)
	})
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, entangled))))
	check(t, f.Copy(must(f.OpenGroup("g")), "new/100%"))
	check(t, f.Copy(must(f.OpenDataset("g/refs")), "alone"))
	h5pyCheck(t, f, checkEntangled+`
assert g["z"] != f["g/z"] and address(g["borrowed"].id.get_type()) == address(f["outer"].id)
assert f[f["alone"]["to"][0]] == f["g/z"]`)
}

func TestCopyBreaksNoReference(t *testing.T) {
	path := h5pyFile(t, entangled+`
f["doomed"] = 1
f.create_group("stale").attrs["to"] = f["doomed"].ref
del f["doomed"]`)
	eachSource(t, path, func(t *testing.T, src, dst *hdf5x.File) {
		wantError(t, dst.Copy(must(src.OpenDataset("g/refs")), "a/b"), nil, ":/: a reference leads to")
		wantError(t, dst.Copy(must(src.OpenDataset("g/view")), "a/b"), nil, "not being copied")
		wantEqual(t, len(must(dst.Names())), 0)
		check(t, dst.Copy(must(src.OpenGroup("stale")), "stale"))
		h5pyCheck(t, dst, `assert not f["stale"].attrs["to"]`)
	})
}

func TestCopyFillValueThatIsAReference(t *testing.T) {
	src, dst := newFile(t), closing(t, must(hdf5x.Create(tempPath(t))))
	g := must(src.CreateGroup("z"))
	must(hdf5x.CreateDataset[hdf5x.Ref](src, "a", hdf5x.Shape(1), hdf5x.Fill(must(g.Ref()))))
	must(hdf5x.CreateDataset[hdf5x.Ref](src, "b/c", hdf5x.Shape(1), hdf5x.Fill(must(must(src.CreateGroup("b")).Ref()))))
	check(t, dst.Copy(src, "copy"))
	h5pyCheck(t, dst, `assert f[f["copy/a"][0]] == f["copy/z"] and f[f["copy/b/c"][0]] == f["copy/b"]`)
}

func TestCopyIntoTheRootReplacesNothing(t *testing.T) {
	eachSource(t, h5pyFile(t, `f["a"], f["b"], f.attrs["x"] = 1, 2, 3`), func(t *testing.T, src, dst *hdf5x.File) {
		check(t, errors.Join(dst.SetAttr("x", 4), dst.CreateSoftLink("/", "b")))
		wantError(t, dst.Copy(src, "/"), fs.ErrExist, `"b"`)
		check(t, dst.Delete("b"))
		wantError(t, dst.Copy(src, "/"), fs.ErrExist, `"x"`)
		wantError(t, dst.Copy(must(src.OpenDataset("a")), "/"), fs.ErrExist, "")
		wantEqual(t, []int{len(must(dst.Names())), must(hdf5x.Attr[int](dst, "x"))}, []int{0, 4})
		for _, option := range []hdf5x.DatasetOption{hdf5x.Shape(1), hdf5x.Fill(1), hdf5x.Deflate(10), hdf5x.Chunks(0)} {
			wantError(t, dst.Copy(src, "c", option), nil, "")
		}
	})
}

func TestCopiedNetCDFDumpsTheSame(t *testing.T) {
	const cdl = `netcdf x {
types: ubyte enum sky {clear = 0, cloudy = 1}; int(*) ragged;
dimensions: time = UNLIMITED; lat = 2;
variables: float temp(time, lat); temp:units = "K"; temp:_FillValue = -1.f; temp:_DeflateLevel = 2;
  double lat(lat); string note(time); sky weather(lat); weather:_FillValue = clear; ragged r(lat); :z = "last"; :a = 1;
data: temp = 1, 2, 3, _; lat = 10, 20; note = "a", "b"; weather = cloudy, cloudy; r = {1, 2}, {3};
group: inner { variables: short s(lat); data: s = 5, 6; }
}`
	path := tempPath(t)
	generate := exec.Command("ncgen", "-4", "-o", path)
	generate.Stdin = strings.NewReader(cdl)
	check(t, generate.Run())
	dump := func(path string) string { return string(must(exec.Command("ncdump", "-n", "x", path).Output())) }
	want := dump(path)
	for _, opts := range [][]hdf5x.DatasetOption{nil, recompress} {
		eachSource(t, path, func(t *testing.T, src, dst *hdf5x.File) {
			check(t, errors.Join(dst.Copy(src, "/", opts...), dst.Close()))
			wantEqual(t, dump(dst.Name()), want)
		})
	}
}

func TestCopyRecodesAnyChunksToAnyOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	src, dst := newFile(t), closing(t, must(hdf5x.Create(tempPath(t))))
	for i := range 60 {
		dims, name := []int{1 + random.IntN(90), 1 + random.IntN(90)}, fmt.Sprint(i)
		if i == 0 {
			dims = []int{1500, 1100} // several parts, on all cores
		}
		chunks := func() hdf5x.DatasetOption {
			return hdf5x.Chunks(dims[0]/9+1+random.IntN(30), dims[1]/9+1+random.IntN(30))
		}
		d := must(hdf5x.CreateDataset[int32](src, name, hdf5x.Shape(dims...), hdf5x.Fill(-7), chunks(), hdf5x.Deflate(1)))
		start := []int{random.IntN(dims[0]) * (i % 2), random.IntN(dims[1]) * (i % 2)}
		values := make([]int32, (dims[0]-start[0])*(dims[1]-start[1]))
		for j := range values {
			values[j] = int32(j)
		}
		check(t, hdf5x.Write(d, values, start, nil))
		var reports []int64
		opts := [][]hdf5x.DatasetOption{{chunks(), hdf5x.Checksum()}, {chunks()}, nil}[i%3]
		check(t, dst.Copy(d, name, append(opts, hdf5x.Progress(func(n int64) { reports = append(reports, n) }))...))
		wantEqual(t, must(hdf5x.ReadDataset[int32](dst, name)), must(hdf5x.ReadDataset[int32](src, name)))
		wantEqual(t, reports[len(reports)-1], int64(4*dims[0]*dims[1]))
	}
}

func TestCopyKeepsASparseDatasetSparse(t *testing.T) {
	path := h5pyFile(t, `
for name, dtype, value in ("n", "i4", 5), ("s", h5py.string_dtype(), "x"):
    f.create_dataset(name, (10**6, 10**6), dtype, chunks=(10, 10))[123456, 654321] = value
f.create_dataset("unwritten", (10**10,), "i1", fillvalue=3)`)
	for _, opts := range [][]hdf5x.DatasetOption{nil, recompress} {
		eachSource(t, path, func(t *testing.T, src, dst *hdf5x.File) {
			check(t, dst.Copy(src, "/", opts...))
			h5pyCheck(t, dst, `
assert f["n"][123456, 654321] == 5 and f["s"][123456, 654321] == b"x" and f["unwritten"][9] == 3
assert f.id.get_filesize() < 100_000`)
		})
	}
}

// h5py has no type for these references, so its libhdf5 is called directly.
func TestRevisedReferencesAreCopied(t *testing.T) {
	if os.Getenv("SAFEHANDLE_HDF5PLUGIN") == "" {
		t.Skip("make test-hdf5plugin runs this, with an h5py that has HDF5 2")
	}
	const prelude = `
import ctypes
lib, hid = ctypes.CDLL(h5py.h5p.__file__), ctypes.c_int64
lib.H5Ropen_object.restype = lib.H5Ropen_region.restype = hid
t, default, refs = hid.in_dll(lib, "H5T_STD_REF_g"), hid(0), ((ctypes.c_char * 64) * 3)()
`
	path := h5pyFile(t, prelude+`
target = f.create_dataset("target", data=[1, 2, 3])
target.attrs["unit"], space, file = "m", target.id.get_space(), hid(f.id.id)
space.select_elements([(2,), (0,)])
assert lib.H5Rcreate_object(file, b"target", default, refs[0]) >= 0
assert lib.H5Rcreate_attr(file, b"target", b"unit", default, refs[1]) >= 0
assert lib.H5Rcreate_region(file, b"target", hid(space.id), default, refs[2]) >= 0
lib.H5Iinc_ref(t)
d = h5py.h5d.create(f.id, b"refs", h5py.h5t.typewrap(t.value), h5py.h5s.create_simple((3,)))
assert lib.H5Dwrite(hid(d.id), t, default, default, default, refs) >= 0
for ref in refs:
    lib.H5Rdestroy(ref)`)
	for _, opts := range [][]hdf5x.DatasetOption{nil, recompress} {
		eachSource(t, path, func(t *testing.T, src, dst *hdf5x.File) {
			check(t, dst.Copy(src, "copy", opts...))
			h5pyCheck(t, dst, prelude+`
d = f["copy/refs"]
assert lib.H5Dread(hid(d.id.id), t, default, default, default, refs) >= 0
assert [lib.H5Rget_type(r) for r in refs] == [2, 4, 3]
assert h5py.h5s.SpaceID(lib.H5Ropen_region(refs[2], default, default)).get_select_elem_pointlist().tolist() == [[2], [0]]
for ref in refs:
    assert h5py.h5i.get_name(h5py.h5i.wrap_identifier(lib.H5Ropen_object(ref, default, default))) == b"/copy/target"
    lib.H5Rdestroy(ref)`)
		})
	}
}

func TestCopyKeepsCommentsAndTheOrderOfATypesAttributes(t *testing.T) {
	path := h5pyFile(t, `
import ctypes
lib, hid = ctypes.CDLL(h5py.h5p.__file__), ctypes.c_int64
lib.H5Pcreate.restype = hid
creation, t = hid(lib.H5Pcreate(hid.in_dll(lib, "H5P_CLS_DATATYPE_CREATE_ID_g"))), h5py.h5t.STD_I8LE.copy()
assert lib.H5Pset_attr_creation_order(creation, 3) == lib.H5Tcommit2(hid(f.id.id), b"t", hid(t.id), hid(0), creation, hid(0)) == 0
for name in "zam": f["t"].attrs[name] = 1
f["g/d"], f["plain"] = [1], 2
for name in b".", b"g", b"g/d", b"t":
    f.id.set_comment(name, b"about " + name * 300)`)
	eachSource(t, path, func(t *testing.T, src, dst *hdf5x.File) {
		check(t, errors.Join(dst.Copy(src, "/"), dst.Copy(src, "again")))
		h5pyCheck(t, dst, `
for g in f, f["again"]:
    for name in b".", b"g", b"g/d", b"t":
        assert g.id.get_comment(name) == b"about " + name * 300, name
    names = []
    h5py.h5a.iterate(g["t"].id, names.append, index_type=h5py.h5.INDEX_CRT_ORDER)
    assert names == [b"z", b"a", b"m"] and g.id.get_comment(b"plain") == b"", names`)
	})
}

// A new object can take the address of a deleted one, and must not pass for it.
func TestCopyOfATreeThatChangesMeanwhile(t *testing.T) {
	src, dst := newFile(t), closing(t, must(hdf5x.Create(tempPath(t))))
	check(t, errors.Join(hdf5x.WriteDataset(src, "a", []hdf5x.Ref{must(src.Ref())}), hdf5x.WriteDataset(src, "b", []int{1}),
		hdf5x.WriteDataset(src, "c", []int{2}), createGroup(src, "z")))
	changed := false
	check(t, dst.Copy(src, "copy", hdf5x.Progress(func(bytes int64) {
		if bytes == 16 && !changed { // b and c are done, and a's references are still to come
			changed = true
			if err := errors.Join(src.Delete("a"), src.Delete("b"),
				hdf5x.WriteDataset(src, "z/x", []int{8}), hdf5x.WriteDataset(src, "z/y", []int{9})); err != nil {
				t.Error(err)
			}
		}
	})))
	h5pyCheck(t, dst, `
g = f["copy"]
assert f[g["a"][0]] == g and [g[name][0] for name in ("b", "c", "z/x", "z/y")] == [1, 2, 8, 9]`)
	h5pyCheck(t, src, `assert list(f) == ["c", "z"]`)
}

// reopenedStrings returns an existing writable file with n datasets of strings in the group "g".
func reopenedStrings(t *testing.T, n int, text func(int) []string) *hdf5x.File {
	path := tempPath(t)
	f := must(hdf5x.Create(path))
	for i := range n {
		name := fmt.Sprint("g/", i)
		check(t, hdf5x.WriteDataset(f, name, text(i)))
		d := must(f.OpenDataset(name))
		check(t, errors.Join(d.SetAttr("text", text(i)), d.Close()))
	}
	check(t, f.Close())
	return closing(t, must(hdf5x.OpenReadWrite(path)))
}

func copyGroup(f *hdf5x.File, from, to string) error {
	g := must(f.OpenGroup(from))
	return errors.Join(f.Copy(g, to), g.Close())
}

func TestCopyWithinAFileDoesNotFlushForEachDataset(t *testing.T) {
	f := reopenedStrings(t, 50, func(i int) []string { return []string{fmt.Sprint(i)} })
	var flushes atomic.Int64
	disarm := must(fault.Arm(func(s fault.Site) bool {
		if s.Name == "H5Fflush" {
			flushes.Add(1)
		}
		return false
	}))
	err := copyGroup(f, "g", "copy")
	disarm()
	check(t, err)
	if flushes.Load() > 2 {
		t.Errorf("libhdf5 was flushed %d times", flushes.Load())
	}
	wantEqual(t, must(hdf5x.ReadDataset[string](f, "copy/49")), []string{"49"})
	h5pyCheck(t, f, `assert all(f[f"copy/{i}"].asstr()[0] == f[f"copy/{i}"].attrs["text"][0] == str(i) for i in range(50))`)
}

// The copy's strings join those of the original in the heap. There are more than
// libhdf5 caches, so it writes them out while the readers are at work.
func TestStringsCanBeReadDuringACopyWithinTheFile(t *testing.T) {
	const n = 200
	text := func(i int) []string { return []string{fmt.Sprint(i), strings.Repeat("x", i*i%20000), "end"} }
	f := reopenedStrings(t, n, text)
	read := func(group string, i int) {
		if got, err := hdf5x.ReadDataset[string](f, fmt.Sprint(group, "/", i)); err != nil || !slices.Equal(got, text(i)) {
			t.Errorf("%s/%d is not what was written; error: %v", group, i, err)
		}
	}
	var (
		readers sync.WaitGroup
		done    atomic.Bool
	)
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				read("g", rand.IntN(n))
			}
		})
	}
	err := errors.Join(copyGroup(f, "g", "a"), copyGroup(f, "a", "b"))
	done.Store(true)
	readers.Wait()
	check(t, err)
	for i := range n {
		read("b", i)
	}
}
