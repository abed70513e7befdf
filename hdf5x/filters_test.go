package hdf5x_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// compressors has each option, its name in an Info, and the same choice in Python.
var compressors = []struct {
	option       hdf5x.DatasetOption
	name, python string
}{
	{hdf5x.LZF(), "lzf", `dict(compression="lzf")`},
	{hdf5x.Zstd(3), "zstd", `Zstd(3)`},
	{hdf5x.LZ4(), "lz4", `LZ4()`},
	{hdf5x.BitshuffleLZ4(), "bitshuffle", `Bitshuffle()`},
	{hdf5x.BitshuffleZstd(2), "bitshuffle", `Bitshuffle(cname="zstd", clevel=2)`},
	{hdf5x.BloscLZ4(), "blosc", `Blosc()`},
	{hdf5x.BloscZstd(2), "blosc", `Blosc("zstd", 2)`},
	{hdf5x.Filter(32001, 0, 0, 0, 0, 5, 2, 0), "blosc", `Blosc("blosclz", 5, Blosc.BITSHUFFLE)`},
}

// sawtooth is np.arange(n) % 100 in Python.
func sawtooth(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i % 100)
	}
	return values
}

// editRows changes a sawtooth of 40 rows of 500, in whole chunks and in parts of them.
func editRows(t *testing.T, d *hdf5x.Dataset) []int32 {
	want := slices.Concat(sawtooth(40*500), sawtooth(23*500))
	check(t, hdf5x.Append(d, sawtooth(500)))
	check(t, hdf5x.Append(d, sawtooth(24*500)))
	check(t, d.Resize(63, 500))
	check(t, hdf5x.Write(d, []int32{-1, -2}, []int{3, 299}, []int{1, 2}))
	want[1799], want[1800] = -1, -2
	return want
}

const editedRows = "want = (np.arange(63 * 500) % 100).reshape(63, 500); want[3, 299:301] = -1, -2\n"

// writeCompressed makes a file with datasets for each compressor, and checks them.
func writeCompressed(t *testing.T) string {
	f, words := newFile(t), slices.Repeat([]string{"to", "and", "fro"}, 100)
	var want []int32
	for i, c := range compressors {
		name := fmt.Sprint(i)
		check(t, hdf5x.WriteDataset(f, name, sawtooth(40*500), c.option, hdf5x.Checksum(),
			hdf5x.Shape(40, 500), hdf5x.MaxShape(hdf5x.Unlimited, 500), hdf5x.Chunks(16, 300)))
		d := must(f.OpenDataset(name))
		want = editRows(t, d)
		wantEqual(t, must(d.Info()).Filters, []string{c.name, "fletcher32"})
		wantEqual(t, must(hdf5x.Read[int32](d, nil, nil)), want)
		check(t, d.Close())
		if err := hdf5x.WriteDataset(f, "text/"+name, words, c.option); c.name[0] == 'b' {
			wantError(t, err, nil, "cannot go through "+c.name)
		} else {
			check(t, err)
		}
	}
	check(t, f.Close())
	f = closing(t, must(hdf5x.Open(f.Name())))
	for i, c := range compressors {
		wantEqual(t, must(hdf5x.ReadDataset[int32](f, fmt.Sprint(i))), want)
		if c.name[0] != 'b' {
			wantEqual(t, must(hdf5x.ReadDataset[string](f, fmt.Sprint("text/", i))), words)
		}
	}
	return f.Name()
}

const checkCompressed = editedRows + `
f = h5py.File(sys.argv[1], "r")
for name in sys.argv[2:]:
    d = f[name]
    assert (d[...] == want).all(), name
    assert d.id.get_storage_size() < want.size * 2, name
    assert all(d.id.get_chunk_info(i).filter_mask == 0 for i in range(d.id.get_num_chunks())), name
    assert name not in f["text"] or list(f["text"][name]) == [b"to", b"and", b"fro"] * 100
`

func TestCompressorsNeedNoPlugin(t *testing.T) {
	python(t, checkCompressed, writeCompressed(t), "0") // h5py has LZF
}

func TestHdf5pluginBothWays(t *testing.T) {
	if os.Getenv("SAFEHANDLE_HDF5PLUGIN") == "" {
		t.Skip("make test-hdf5plugin runs this")
	}
	choices, names := "from hdf5plugin import *\nchoices = [", []string{}
	for i, c := range compressors {
		choices, names = choices+c.python+", ", append(names, fmt.Sprint(i))
	}
	theirs := h5pyFile(t, choices+`BZip2()]
f.create_group("text")
for i, choice in enumerate(choices):
    f.create_dataset(str(i), data=(np.arange(20000, dtype="i4") % 100).reshape(40, 500), maxshape=(None, 500), chunks=(16, 300), **choice)`)
	f := closing(t, must(hdf5x.OpenReadWrite(theirs)))
	for _, name := range names {
		wantEqual(t, must(hdf5x.ReadDataset[int32](f, name)), sawtooth(20000))
		editRows(t, must(f.OpenDataset(name)))
	}
	bzip2 := must(f.OpenDataset(fmt.Sprint(len(names))))
	wantEqual(t, must(hdf5x.Read[int32](bzip2, nil, nil)), sawtooth(20000))
	wantError(t, hdf5x.Append(bzip2, sawtooth(500)), errors.ErrUnsupported, "bzip2")
	check(t, f.Close())

	ours := writeCompressed(t)
	for _, path := range []string{theirs, ours} {
		python(t, "import hdf5plugin\n"+checkCompressed, append([]string{path}, names...)...)
	}
	python(t, `
for name in sys.argv[3:]:
    theirs, ours = [h5py.File(path)[name].id.get_create_plist().get_filter(0)[:3] for path in sys.argv[1:3]]
    assert ours == theirs, (ours, theirs)`, append([]string{theirs, ours}, names...)...)
}

func TestBadFilterIsRefused(t *testing.T) {
	f := newFile(t)
	for want, options := range map[string][]hdf5x.DatasetOption{
		"zstd level 0":              {hdf5x.Zstd(0)},
		"zstd level 23":             {hdf5x.BitshuffleZstd(23)},
		"blosc level -1":            {hdf5x.BloscZstd(-1)},
		"not a plugin's":            {hdf5x.Filter(6)},
		"given twice":               {hdf5x.Filter(32015), hdf5x.Zstd(1)},
		"multiple of 8":             {hdf5x.Filter(32008, 5)},
		"must be the first":         {hdf5x.Filter(32000), hdf5x.BitshuffleLZ4()},
		"filter 32013 (zfp) is mis": {hdf5x.Filter(32013)},
	} {
		wantError(t, hdf5x.WriteDataset(f, "d", sawtooth(9), options...), nil, want)
	}
	check(t, hdf5x.WriteDataset(f, "d", sawtooth(9), hdf5x.Zstd(0), hdf5x.LZ4(), hdf5x.Shuffle()))
	wantEqual(t, must(must(f.OpenDataset("d")).Info()).Filters, []string{"shuffle", "lz4"})
}

// withPlugins runs the test again in a process whose plugins a shell command has built in "$0".
func withPlugins(t *testing.T, build string) {
	dir, test := t.TempDir(), subprocess(t, "")
	test.Env = append(test.Env, "HDF5_PLUGIN_PATH="+dir)
	for _, cmd := range []*exec.Cmd{exec.Command("sh", "-ec", build, dir), test} {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
}

const buildSwapCase = `cc -shared -fPIC $(pkg-config --cflags hdf5) -o "$0/libswapcase.so" testdata/swapcase.c`

func TestPluginByNumber(t *testing.T) {
	if _, ok := inSubprocess(); !ok {
		withPlugins(t, buildSwapCase)
		return
	}
	f := newFile(t)
	check(t, hdf5x.WriteDataset(f, "d", []byte("AB"), hdf5x.Filter(40001, 7, 8)))
	wantEqual(t, must(hdf5x.ReadDataset[byte](f, "d")), []byte("AB"))
	h5pyCheck(t, f, `
assert f["d"].id.read_direct_chunk((0,)) == (0, b"ab")
assert f["d"].id.get_create_plist().get_filter(0)[2] == (7, 8)`)
}

func TestPluginThatFailsToLoadGivesTheLoadersError(t *testing.T) {
	if _, ok := inSubprocess(); !ok {
		withPlugins(t, `cc -shared -o "$0/libgone.so" -x c /dev/null; `+buildSwapCase+` -Wl,--no-as-needed -L"$0" -lgone; rm "$0/libgone.so"`)
		return
	}
	const cause = "libgone.so: cannot open shared object file"
	path := h5pyFile(t, `f.create_dataset("d", (2,), "u1", compression=40001, allow_unknown_filter=True).id.write_direct_chunk((0,), b"ab")`)
	f := must(hdf5x.Open(path))
	wantError(t, errorOf(hdf5x.ReadDataset[byte](f, "d")), errors.ErrUnsupported, cause)
	check(t, f.Close())
	f = closing(t, must(hdf5x.OpenReadWrite(path)))
	wantError(t, hdf5x.Write(must(f.OpenDataset("d")), []byte("cd"), nil, nil), errors.ErrUnsupported, cause)
	wantError(t, hdf5x.WriteDataset(f, "new", []byte("cd"), hdf5x.Filter(40001)), errors.ErrUnsupported, cause)
}

func TestScaleOffsetRefusesWhatItWouldChange(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
f.create_dataset("three", (3,), "i4", scaleoffset=4, maxshape=(None,), chunks=(4,))
f.create_dataset("long", (3000000,), "i4", scaleoffset=4, chunks=(50000,))
f.create_dataset("real", (2,), ">f4", scaleoffset=2)`))))
	d := must(f.OpenDataset("three"))
	wantError(t, hdf5x.Write(d, []int{1, 1000, 3}, nil, nil), nil, "999 apart")
	check(t, hdf5x.Write(d, []int{1001, 1000, 1014}, nil, nil))
	wantError(t, hdf5x.Append(d, []int{1015}), nil, "15 apart")
	wantEqual(t, must(hdf5x.Read[int](d, nil, nil)), []int{1001, 1000, 1014})

	d, long := must(f.OpenDataset("long")), slices.Repeat([]int{1}, 3000000) // converted, so it is written in pieces
	long[len(long)-1] = 99
	wantError(t, hdf5x.Write(d, long, nil, nil), nil, "98 apart")
	wantEqual(t, must(hdf5x.Read[int](d, []int{0}, []int{1})), []int{0})

	d = must(f.OpenDataset("real"))
	wantError(t, hdf5x.Write(d, []float64{1, math.NaN()}, nil, nil), nil, "NaN")
	wantError(t, hdf5x.Write(d, []float64{3e38, 2e38}, nil, nil), nil, "infinity")
	check(t, hdf5x.Write(d, []float64{1.251, math.Inf(1)}, nil, nil))
	h5pyCheck(t, f, `assert abs(f["real"][0] - 1.25) < .01 and f["real"][1] == np.inf`)
}

// A write is to be refused just when libhdf5 would store something else.
func TestScaleOffsetRefusesJustWhatLibhdf5Changes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ours.h5")
	script := `
import io, random
random.seed(1)
ours, scratch = h5py.File(sys.argv[1], "w"), h5py.File(io.BytesIO(), "w")
for i in range(150):
    t, bits = np.dtype(random.choice(["i1", "u1", ">i2", "u2", "i4", ">u4", "i8"])), random.randint(1, 6)
    options = dict(shape=(5,), dtype=t, chunks=(4,), scaleoffset=bits, fillvalue=random.choice([None, 3, 70]))
    ours.create_dataset(str(i), **options)
    state, base = ours[str(i)][...], random.choice([0, 60] if t.kind == "u" else [-60, -3, 0, 60])
    for _ in range(4):
        start = random.randrange(5)
        values = [base + random.randint(0, 1 << bits) for _ in range(random.randint(1, 5 - start))]
        want = state.copy()
        want[start:start + len(values)] = values
        scratch.create_dataset("d", data=want, **options).id.close()
        kept = (scratch["d"][...] == want).all()
        del scratch["d"]
        state = want if kept else state
        print(i, int(kept), start, *values)
ours.close()`
	lines := python(t, script, path)
	f, refused := closing(t, must(hdf5x.OpenReadWrite(path, hdf5x.NoSync()))), 0
	for line := range strings.Lines(lines) {
		var n []int
		for _, field := range strings.Fields(line) {
			n = append(n, must(strconv.Atoi(field)))
		}
		d := must(f.OpenDataset(fmt.Sprint(n[0])))
		err := hdf5x.Write(d, n[3:], n[2:3], []int{len(n) - 3})
		if refused += 1 - n[1]; (err == nil) != (n[1] == 1) {
			t.Errorf("%v: %v", n, err)
		}
		check(t, d.Close())
	}
	if refused < 50 || refused > 550 {
		t.Errorf("%d of 600 writes do not fit", refused)
	}
}
