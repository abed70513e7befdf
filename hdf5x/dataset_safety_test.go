package hdf5x_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// allocated returns the bytes that f allocates in Go.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAbsurdDatasetIsRefusedAtOnce(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := h5pyFile(t, `
f.create_dataset("tebibyte", (1 << 20, 1 << 20), "u1", chunks=(64, 64), fillvalue=7)
f.create_dataset("overflow", (1 << 31, 1 << 31), "f8", chunks=(1, 1))
f.create_dataset("wide", (1 << 12,), "S100000000", chunks=(1,))
f.create_dataset("chunk", (1 << 31,), "u1", chunks=(1 << 31,), compression="gzip")
f["text"] = ["x" * 1000] * 2000`)
	wantError(t, errorOf(hdf5x.ReadDataset[byte](closing(t, must(hdf5x.Open(path))), "tebibyte")), hdf5x.ErrTooLarge, "MaxRead")
	f := closing(t, must(hdf5x.Open(path, hdf5x.MaxRead(1<<20))))
	spent := allocated(func() {
		for _, name := range must(f.Names()) {
			wantError(t, errorOf(hdf5x.ReadDataset[any](f, name)), hdf5x.ErrTooLarge, "MaxRead")
		}
		wantError(t, errorOf(hdf5x.Read[byte](must(f.OpenDataset("chunk")), nil, []int{1})), hdf5x.ErrTooLarge, "MaxRead")
	})
	if spent > 1<<20 {
		t.Errorf("refusing took %d bytes", spent)
	}
	wantEqual(t, must(hdf5x.Read[byte](must(f.OpenDataset("tebibyte")), []int{1 << 19, 1 << 19}, []int{1, 2})), []byte{7, 7})
}

func TestDamagedChunkIsAnError(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := h5pyFile(t, `
import zlib
for name, options, stored in [
    ("junk", dict(compression="gzip"), b"not a stream"),
    ("cut", dict(compression="gzip"), zlib.compress(bytes(range(64)))[:-9]),
    ("short", dict(compression="gzip"), zlib.compress(bytes(8))),
    ("bomb", dict(compression="gzip"), zlib.compress(bytes(1 << 21))),
    ("huge", dict(compression="gzip"), bytes(60000)),
    ("checksum", dict(fletcher32=True), bytes(range(68))),
    ("lzf", dict(compression="lzf"), b"\x00a\xe0\xff\x07"),
    ("short lzf", dict(compression="lzf"), b"\x00a"),
]:
    f.create_dataset(name, data=np.ones(640, "u1"), chunks=(64,), **options).id.write_direct_chunk((128,), stored)`)
	for _, open := range []func(string, ...hdf5x.FileOption) (*hdf5x.File, error){hdf5x.Open, hdf5x.OpenReadWrite} {
		f := closing(t, must(open(path)))
		for _, name := range must(f.Names()) {
			d := must(f.OpenDataset(name))
			wantError(t, errorOf(hdf5x.Read[byte](d, nil, nil)), nil, "at [128]: damaged chunk")
			wantError(t, errorOf(hdf5x.Read[byte](d, []int{190}, []int{1})), nil, "at [128]: damaged chunk")
			wantError(t, hdf5x.Write(d, []byte{1}, []int{190}, []int{1}), nil, "write")
			wantEqual(t, must(hdf5x.Read[byte](d, []int{192}, nil)), bytes.Repeat([]byte{1}, 448))
		}
		check(t, f.Close())
	}
}

func TestDamagedChunkIsNotCut(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
import zlib
d = f.create_dataset("d", data=np.arange(28), chunks=(10,), maxshape=(None,), compression="gzip")
d.id.write_direct_chunk((20,), zlib.compress(b"short"))`))))
	d := must(f.OpenDataset("d"))
	wantError(t, d.Resize(25), nil, "at [20]: damaged chunk")
	wantError(t, hdf5x.Append(d, []int{1}), nil, "at [20]: damaged chunk")
	wantEqual(t, must(d.Dims()), []int{28})
	check(t, d.Resize(15)) // dropping all of it is the way out
	wantEqual(t, must(hdf5x.Read[int](d, []int{13}, nil)), []int{13, 14})
}

func TestChunkThatSkippedAFilterCanBeChanged(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
import zlib
raw = np.arange(8, dtype="<i4").tobytes()
for name, options, stored, skipped in [
    ("shuffle", dict(shuffle=True), raw, 1),
    ("deflate", dict(compression="gzip"), raw, 1),
    ("first", dict(shuffle=True, compression="gzip"), zlib.compress(raw), 1),
    ("both", dict(shuffle=True, compression="gzip"), raw, 3),
]:
    for change in "whole", "part", "append":
        d = f.create_dataset(f"{name} {change}", (6 if change == "append" else 8,), "<i4", chunks=(8,), maxshape=(None,), **options)
        d.id.write_direct_chunk((0,), stored, skipped)`))))
	want := []int{0, 1, 2, 3, 4, 5, 600, 700}
	for _, name := range must(f.Names()) {
		d := must(f.OpenDataset(name))
		wantError(t, d.Resize(3), errors.ErrUnsupported, "skipped a filter")
		switch _, change, _ := strings.Cut(name, " "); change {
		case "whole":
			check(t, hdf5x.Write(d, want, nil, nil))
		case "part":
			check(t, hdf5x.Write(d, want[6:], []int{6}, nil))
		case "append":
			check(t, hdf5x.Append(d, want[6:]))
		}
		wantEqual(t, must(hdf5x.Read[int](d, nil, nil)), want)
		check(t, d.Close())
	}
	h5pyCheck(t, f, `for name, d in f.items(): assert list(d) == [0, 1, 2, 3, 4, 5, 600, 700], name`)
}

func TestWriteBeyondTheChunkIndexLosesNothing(t *testing.T) {
	path := tempPath(t)
	python(t, `
with h5py.File(sys.argv[1], "w", libver=("v110", "v110")) as f:
    f.create_dataset("d", (1 << 31, 8), "i1", chunks=(1, 2), maxshape=(None, 8))`, path)
	f := closing(t, must(hdf5x.OpenReadWrite(path)))
	d := must(f.OpenDataset("d"))
	const rows = 1 << 30 // of four chunks each
	check(t, hdf5x.Write(d, []int8{7}, []int{rows - 1, 7}, []int{1, 1}))
	wantError(t, hdf5x.Write(d, []int8{1}, []int{rows, 0}, []int{1, 1}), nil, "2^32 chunks")
	wantError(t, hdf5x.Append(d, make([]int8, 8)), nil, "2^32 chunks")
	h5pyCheck(t, f, `assert f["d"][(1 << 30) - 1, 7] == 7 and len(f["d"]) == 1 << 31`)
}

func TestMissingFilterIsNamed(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
for name, number, skipped in ("zfp", 32013, 0), ("private", 40000, 0), ("skipped", 40000, 1):
    d = f.create_dataset(name, (2,), "u1", chunks=(2,), compression=number, allow_unknown_filter=True)
    d.id.write_direct_chunk((0,), b"ab", skipped)`))))
	wantError(t, errorOf(hdf5x.ReadDataset[byte](f, "private")), errors.ErrUnsupported, "filter 40000 (unnamed) is missing")
	wantError(t, hdf5x.Write(must(f.OpenDataset("private")), []byte("cd"), nil, nil), errors.ErrUnsupported, "filter 40000")
	wantEqual(t, must(must(f.OpenDataset("zfp")).Info()).Filters, []string{"zfp"})
	wantEqual(t, must(hdf5x.ReadDataset[byte](f, "skipped")), []byte("ab"))
}

func TestDatasetsStayInTheFolderTree(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	top := t.TempDir()
	python(t, `
import os
os.makedirs(sys.argv[1] + "/inside/below"); os.chdir(sys.argv[1] + "/inside")
def virtual(f, name, file, source):
    layout = h5py.VirtualLayout((2,), "u1")
    layout[:] = h5py.VirtualSource(file, source, (2,))
    f.create_virtual_dataset(name, layout, fillvalue=9)
for name in "../outside.h5", "below/part0.h5", "below/part1.h5":
    with h5py.File(name, "w") as f:
        f["d"] = np.array([1, 2], "u1")
os.symlink("../outside.h5", "series0.h5")
open("../raw", "wb").write(b"\x01\x02")
with h5py.File("main.h5", "w") as f:
    f.create_dataset("raw", (2,), "u1", external=[(sys.argv[1] + "/raw", 0, 2)])
    f["link"] = h5py.ExternalLink("../outside.h5", "d")
    for name, file, source in [("below", "below/part0.h5", "d"), ("missing", "none.h5", "d"), ("cycle", ".", "cycle"),
            ("up", "../outside.h5", "d"), ("absolute", sys.argv[1] + "/outside.h5", "d"), ("working", "outside.h5", "d"),
            ("nested", ".", "up"), ("by link", ".", "link"), ("of raw", ".", "raw")]:
        virtual(f, name, file, source)
    for name, pattern in (b"parts", b"below/part%b.h5"), (b"series", b"series%b.h5"):
        space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
        space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (2,), (2,))
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_virtual(space, pattern, b"d", h5py.h5s.create_simple((2,)))
        h5py.h5d.create(f.id, name, h5py.h5t.STD_U8LE, space, creation)`, top)
	t.Chdir(top)
	f := closing(t, must(hdf5x.Open("inside/main.h5", hdf5x.AllowFolder())))
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "below")), []int{1, 2})
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "parts")), []int{1, 2, 1, 2})
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "missing")), []int{9, 9})
	wantError(t, errorOf(hdf5x.ReadDataset[int](f, "cycle")), nil, "cycle")
	allowed := closing(t, must(hdf5x.Open("inside/main.h5", hdf5x.AllowExternal())))
	for _, name := range []string{"raw", "up", "absolute", "working", "nested", "by link", "of raw", "series"} {
		wantError(t, errorOf(hdf5x.ReadDataset[int](f, name)), hdf5x.ErrExternal, name)
		if got, err := hdf5x.ReadDataset[int](allowed, name); err != nil || !slices.Equal(got, []int{1, 2}) {
			t.Errorf("%s, when allowed: got %v, %v", name, got, err)
		}
	}
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}

func TestFullDiskLosesNoDataset(t *testing.T) {
	onSmallDisk(t, "6m", func(dir string) {
		data := noise(300000)
		appending := func(n int, opts ...hdf5x.DatasetOption) func(*hdf5x.File, int) error {
			return func(f *hdf5x.File, step int) error {
				// Several at once, so that their caches hold more than the disk.
				name := fmt.Sprint("d", step%8)
				if step < 8 {
					must(hdf5x.CreateDataset[byte](f, name, opts...))
				}
				return hdf5x.Append(must(f.OpenDataset(name)), data[step%8:][:n])
			}
		}
		writing := func(opts ...hdf5x.DatasetOption) func(*hdf5x.File, int) error {
			return func(f *hdf5x.File, step int) error { return hdf5x.WriteDataset(f, fmt.Sprint(step), data, opts...) }
		}
		for name, step := range map[string]func(*hdf5x.File, int) error{
			"contiguous": writing(), "chunked": writing(hdf5x.Chunks(999)), "deflate": writing(hdf5x.Deflate(1), hdf5x.Chunks(50000)),
			"small appends": appending(9999, hdf5x.Deflate(1)), "large appends": appending(290001, hdf5x.Checksum()),
			"strings": func(f *hdf5x.File, step int) error {
				return hdf5x.WriteDataset(f, fmt.Sprint(step), slices.Repeat([]string{strings.Repeat("x", 2100)}, 200))
			},
			"first element": func(f *hdf5x.File, step int) error {
				d, err := hdf5x.CreateDataset[byte](f, fmt.Sprint(step), hdf5x.Shape(1<<20))
				if err != nil {
					return err
				}
				defer d.Close()
				return hdf5x.Write(d, data[:1], nil, []int{1})
			},
		} {
			path := filepath.Join(dir, name)
			f := must(hdf5x.Create(path))
			check(t, hdf5x.WriteDataset(f, "early", ramp[int](1000), hdf5x.Deflate(1)))
			check(t, f.Flush())
			var err error
			steps := 0
			for ; err == nil; steps++ {
				err = step(f, steps)
			}
			wantError(t, err, syscall.ENOSPC, "")
			// Another program takes whatever is left.
			if err := os.WriteFile(path+".rest", make([]byte, 6<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("filling the disk: %v", err)
			}
			h5pyCheck(t, f, fmt.Sprintf(`
assert f["early"][...].tolist() == list(range(1000))
sizes = [len(d[...]) for name, d in f.items() if name != "early"]
whole = %d
assert whole >= 4 and whole in (len(sizes), len(sizes) - 1, sum(sizes) / 9999, sum(sizes) / 290001), (%q, whole, sizes)`, steps-1, name))
			check(t, errors.Join(os.Remove(path), os.Remove(path+".rest")))
		}
	})
}

func TestCodingTakesAFewChunksPerCore(t *testing.T) {
	f := newFile(t)
	const chunk = 1 << 16
	cores := runtime.GOMAXPROCS(0)
	data := noise(128 * cores * chunk)
	spent := allocated(func() {
		check(t, hdf5x.WriteDataset(f, "d", data, hdf5x.Chunks(chunk), hdf5x.Deflate(1), hdf5x.Shuffle()))
		check(t, hdf5x.ReadInto(must(f.OpenDataset("d")), data, nil, nil))
	})
	if most := uint64(24 * cores * chunk); spent > most {
		t.Errorf("%d bytes of data took %d more, want at most %d", len(data), spent, most)
	}
}

func TestDeflateSizeBesideZlib(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
random, x = np.random.default_rng(1), np.arange(1 << 17)
for name, values in dict(
    wave=(np.sin(x / 99) + random.normal(0, .01, x.size)).astype("f4"),
    counts=random.poisson(20, x.size).astype("u2"),
    ramp=x.astype("f4"),
    sparse=(random.random(x.size) < .02).astype("u2"),
    runs=np.repeat(random.random(2000), 100)[:x.size].astype("f4"),
).items():
    for level in range(1, 10):
        for shuffle in 0, 1:
            f.create_dataset(f"{name} {level} {shuffle}", data=values, compression=level, shuffle=bool(shuffle), chunks=x.shape)`))))
	for _, name := range must(f.Names()) {
		d := must(f.OpenDataset(name))
		theirs := must(d.StoredSize())
		check(t, hdf5x.Write(d, must(hdf5x.Read[float32](d, nil, nil)), nil, nil))
		percent := int64(112) // on regular data, either library can win by far
		if strings.HasPrefix(name, "wave") || strings.HasPrefix(name, "counts") {
			percent = 102
		}
		if ours := must(d.StoredSize()); 100*ours > percent*theirs {
			t.Errorf("%s: %d bytes, against zlib's %d", name, ours, theirs)
		}
	}
}

// libhdf5 stores a changed chunk when a read pushes it out of the cache.
func TestChunkThatTheDiskRefusesDuringAReadIsKept(t *testing.T) {
	path, ok := inSubprocess()
	if !ok {
		if out, err := subprocess(t, tempPath(t)).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	const chunk = 600000
	for _, opts := range []options{{hdf5x.Deflate(1)}, nil} {
		f := must(hdf5x.Create(path, hdf5x.Overwrite()))
		check(t, hdf5x.WriteDataset(f, "d", make([]byte, 20*chunk), append(opts, hdf5x.Chunks(chunk))...))
		check(t, f.Flush())
		d := must(f.OpenDataset("d"))
		written := noise(1000)
		check(t, hdf5x.Write(d, written, nil, []int{1000}))
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: limit.Max}))
		_, err := hdf5x.ReadStrided[byte](d, nil, nil, []int{1000}) // a chunk that is read whole would leave first
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		check(t, err)
		check(t, f.Close())
		f = must(hdf5x.Open(path))
		wantEqual(t, must(hdf5x.Read[byte](must(f.OpenDataset("d")), nil, []int{1000})), written)
		check(t, f.Close())
	}
}

// libhdf5 copies a chunk from its cache into the buffer that the filters made for
// the one before, however small that is.
func TestCopyOfADatasetWithCachedChunks(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	const chunk, chunks = 4000, 10
	for _, apart := range []int{chunk, chunk << 30} { // the second is sparse
		f := newFile(t)
		d := must(hdf5x.CreateDataset[int32](f, "d", hdf5x.Shape(chunks*apart), hdf5x.Chunks(chunk), hdf5x.Deflate(4), hdf5x.Checksum()))
		for i := range chunks {
			check(t, hdf5x.Write(d, []int32{int32(i)}, []int{i * apart}, []int{1}))
		}
		check(t, f.Flush()) // which leaves them in the cache
		check(t, hdf5x.Write(d, []int32{-1}, []int{0}, []int{1}))
		check(t, f.Copy(d, "copy"))
		got := must(hdf5x.ReadStrided[int32](must(f.OpenDataset("copy")), nil, []int{chunks}, []int{apart}))
		wantEqual(t, got, []int32{-1, 1, 2, 3, 4, 5, 6, 7, 8, 9})
		check(t, f.Close())
	}
}

func TestVirtualDatasetWhoseSourceLosesItsName(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
f.create_dataset("source", data=np.arange(48).reshape(6, 8), chunks=(2, 4), compression="gzip")
layout = h5py.VirtualLayout((6, 8), "i8"); layout[:] = h5py.VirtualSource(".", "source", (6, 8))
f.create_virtual_dataset("v", layout)`))))
	v := must(f.OpenDataset("v"))
	must(hdf5x.Read[int](v, nil, []int{1, 1}))
	check(t, f.Move("source", "old"))
	check(t, hdf5x.WriteDataset(f, "source", make([]int, 48), hdf5x.Shape(2, 3, 8), hdf5x.Deflate(1)))
	wantEqual(t, must(hdf5x.Read[int](v, nil, nil)), must(hdf5x.ReadDataset[int](f, "old"))) // libhdf5 keeps that one open
}
