package hdf5x_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func TestStringsReadTheSameFromEveryKindOfFile(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	dir := t.TempDir()
	python(t, `
text = h5py.string_dtype()
inner = np.dtype(dict(names=["b", "a"], formats=[text, ">i2"], offsets=[5, 1], itemsize=16))
row = np.dtype(dict(names=["hits", "n", "inner", "names"], formats=[h5py.vlen_dtype(">i2"), "u1", inner, (text, 2)], offsets=[40, 0, 3, 20], itemsize=64))
rows = np.zeros(300, row)
for i in range(300):
    rows[i] = np.arange(i % 4, dtype=">i2"), i % 256, ("x" * i, -i), [str(i), ""]
for name, size, block in ("usual", 8, 0), ("user block", 8, 1024), ("short addresses", 4, 0):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(size, size)
    creation.set_userblock(block)
    with h5py.File(h5py.h5f.create(f"{sys.argv[1]}/{name}".encode(), fcpl=creation)) as f:
        f["contiguous"] = rows
        f.create_dataset("chunked", data=rows, chunks=(7,))
        f.create_dataset("deflated", data=rows, chunks=(7,), compression="gzip", shuffle=True)
        layout = h5py.VirtualLayout(rows.shape, row)
        layout[:] = h5py.VirtualSource(".", "deflated", rows.shape)
        f.create_virtual_dataset("virtual", layout)
        f.attrs["region"] = f["chunked"].regionref[298:] if size == 8 else h5py.Empty("u1")
        f.create_dataset("unwritten", (2,), text)`, dir)
	type inner struct {
		A int
		B string
	}
	type row struct {
		Hits  []int
		N     int
		Inner inner
		Names [2]string
	}
	var want []row
	for i := range 300 {
		want = append(want, row{ramp[int](i % 4), i % 256, inner{-i, strings.Repeat("x", i)}, [2]string{fmt.Sprint(i)}})
	}
	for _, entry := range must(os.ReadDir(dir)) {
		eachWayToOpen(t, filepath.Join(dir, entry.Name()), func(f *hdf5x.File) {
			for _, name := range []string{"contiguous", "chunked", "deflated", "virtual"} {
				d := must(f.OpenDataset(name))
				wantEqual(t, must(hdf5x.Read[row](d, nil, nil)), want)
				wantEqual(t, must(hdf5x.Read[row](d, []int{298}, nil)), want[298:])
				wantEqual(t, must(hdf5x.ReadStrided[row](d, []int{3}, nil, []int{200})), []row{want[3], want[203]})
			}
			if region := must(hdf5x.Attr[*hdf5x.RegionRef](f, "region")); region != nil {
				wantEqual(t, must(hdf5x.ReadRegion[row](f, *region)), want[298:])
			}
			wantEqual(t, must(hdf5x.ReadDataset[string](f, "unwritten")), []string{"", ""})
		})
	}
}

func TestLongRunsAreReadOnAllCores(t *testing.T) {
	f := newFile(t)
	numbers, text := ramp[int32](1000*700), make([]string, 50000)
	for i := range text {
		text[i] = fmt.Sprint(i)
	}
	numbers[300000], numbers[600000] = -1, -2
	check(t, hdf5x.WriteDataset(f, "numbers", numbers, hdf5x.Shape(1000, 700)))
	check(t, hdf5x.WriteDataset(f, "text", text))
	check(t, f.Close())
	again := closing(t, must(hdf5x.Open(f.Name())))
	d := must(again.OpenDataset("numbers"))
	if !slices.Equal(must(hdf5x.Read[int32](d, []int{3, 0}, nil)), numbers[2100:]) ||
		!slices.Equal(must(hdf5x.Read[float64](d, nil, []int{400, 700})), ramp[float64](280000)) ||
		!slices.Equal(must(hdf5x.ReadDataset[string](again, "text")), text) {
		t.Error("wrong values")
	}
	wantError(t, errorOf(hdf5x.Read[uint32](d, nil, nil)), nil, "-1 overflows")
	check(t, os.Truncate(f.Name(), 1<<20))
	wantError(t, errorOf(hdf5x.Read[int32](d, nil, nil)), nil, "truncated")
}

func TestPartsOfLongRowsMatchAModel(t *testing.T) {
	f := newFile(t)
	dims := []int{3, 4, 4100}
	check(t, hdf5x.WriteDataset(f, "d", ramp[int32](3*4*4100), hdf5x.Shape(dims...)))
	check(t, f.Close())
	d := must(closing(t, must(hdf5x.Open(f.Name()))).OpenDataset("d"))
	rapid.Check(t, func(t *rapid.T) {
		p := drawPart(t, dims)
		same, converted := must(hdf5x.ReadStrided[int32](d, p.start, p.count, p.stride)), must(hdf5x.ReadStrided[int](d, p.start, p.count, p.stride))
		if !slices.Equal(converted, p.offsets) || !slices.EqualFunc(same, p.offsets, func(a int32, b int) bool { return int(a) == b }) {
			t.Fatalf("got %v and %v, want %v", same, converted, p.offsets)
		}
	})
}
