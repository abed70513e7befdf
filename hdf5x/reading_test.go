package hdf5x_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/internal/memlimit"
)

// The tests whose names start with TestReading also run without cgo: see scripts/nocgo-test.

func TestReadingADamagedHeapIsAnError(t *testing.T) {
	image := must(os.ReadFile(h5pyFile(t, `f.attrs["a"] = "some text"; f["d"] = ["more text"]`)))
	heap := bytes.Index(image, []byte("GCOL"))
	wantDamage := func(damaged []byte) {
		t.Helper()
		eachWayToOpen(t, written(t, damaged), func(f *hdf5x.File) {
			wantError(t, errorOf(hdf5x.Attr[string](f, "a")), nil, fmt.Sprint("global heap at ", heap))
		})
	}
	const firstObjectSize = 16 + 8
	for bit := range 64 {
		damaged := bytes.Clone(image)
		damaged[heap+firstObjectSize+bit/8] ^= 1 << (bit % 8)
		wantDamage(damaged)
	}
	clear(image[heap+16 : heap+4096])
	wantDamage(image)
	clear(image[heap : heap+16])
	wantDamage(image)
}

func TestReadingATruncatedFileIsAnError(t *testing.T) {
	image := must(os.ReadFile(h5pyFile(t, `
values = np.ones((600, 600))
for name, options in dict(contiguous={}, chunked=dict(chunks=(50, 50)), large=dict(chunks=(300, 600))).items():
    f.create_dataset(name, data=values, **options)`)))
	for _, open := range waysToOpen() {
		for _, name := range []string{"contiguous", "chunked", "large"} {
			path := written(t, image)
			f := must(open(path))
			d := must(f.OpenDataset(name))
			wantEqual(t, must(hdf5x.Read[int](d, nil, []int{1, 1})), []int{1})
			check(t, os.Truncate(path, 100000))
			wantError(t, errorOf(hdf5x.Read[float64](d, []int{0, 7}, []int{600, 1})), nil, "read")
			wantError(t, errorOf(hdf5x.Read[float64](d, []int{550, 550}, nil)), nil, "read")
			_ = f.Discard() // a writable one may object
		}
	}
}

func TestReadingAFileThatWasCopiedOverSeesTheNewOne(t *testing.T) {
	version := func(v int) []byte {
		return must(os.ReadFile(h5pyFile(t, fmt.Sprintf(`f.attrs["v"] = %d; f["d"] = [%[1]d] * 3`, v))))
	}
	path := written(t, version(1))
	for v := 1; v <= 2; v++ {
		f := closing(t, must(hdf5x.Open(path))) // the first stays open
		wantEqual(t, must(hdf5x.Attr[int](f, "v")), v)
		wantEqual(t, must(hdf5x.ReadDataset[int](f, "d")), []int{v, v, v})
		check(t, os.WriteFile(path, version(2), 0o600))
	}
}

func TestReadingLeadsToNoOtherFileByDefault(t *testing.T) {
	dir := t.TempDir()
	python(t, `
import os
os.chdir(sys.argv[1]); os.mkdir("elsewhere")
for name in "neighbour.h5", "elsewhere/far.h5":
    with h5py.File(name, "w") as f:
        f["d"] = [7]
with h5py.File("upload.h5", "w") as f:
    f["link"], f["far"] = h5py.ExternalLink("neighbour.h5", "d"), h5py.ExternalLink("far.h5", "d")
    layout = h5py.VirtualLayout((1,), "i8"); layout[:] = h5py.VirtualSource("neighbour.h5", "d", (1,))
    f.create_virtual_dataset("virtual", layout)`, dir)
	path := filepath.Join(dir, "upload.h5")
	refused := func(f *hdf5x.File, text string) {
		for _, name := range []string{"link", "virtual"} {
			wantError(t, errorOf(hdf5x.ReadDataset[int](f, name)), hdf5x.ErrExternal, text)
		}
	}
	eachWayToOpen(t, path, func(f *hdf5x.File) { refused(f, "neighbour.h5 is another file: reading it needs AllowFolder") })
	t.Chdir(dir)
	image := must(os.ReadFile(path))
	refused(closing(t, must(hdf5x.OpenReaderAt(bytes.NewReader(image), int64(len(image)), hdf5x.AllowFolder()))), "AllowExternal")
	eachWayToOpen(t, path, func(f *hdf5x.File) {
		wantEqual(t, slices.Concat(must(hdf5x.ReadDataset[int](f, "link")), must(hdf5x.ReadDataset[int](f, "virtual"))), []int{7, 7})
		wantError(t, errorOf(hdf5x.ReadDataset[int](f, "far")), fs.ErrNotExist, "far.h5")
	}, hdf5x.AllowFolder())

	t.Setenv("HDF5_EXT_PREFIX", "/nowhere:"+filepath.Join(dir, "elsewhere"))
	python(t, `assert h5py.File(sys.argv[1])["far"][0] == 7`, path)
	eachWayToOpen(t, path, func(f *hdf5x.File) { wantEqual(t, must(hdf5x.ReadDataset[int](f, "far")), []int{7}) }, hdf5x.AllowExternal())
}

func TestReadingFollowsASWMRWriter(t *testing.T) {
	path := tempPath(t)
	writer := pythonCommand(t.Context(), `
f = h5py.File(sys.argv[1], "w", libver="latest")
d = f.create_dataset("d", (0,), "i8", chunks=(70,), maxshape=(None,), compression="gzip")
space, creation = d.id.get_space(), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
space.select_hyperslab((0,), (1,), None, (h5py.h5s.UNLIMITED,))
creation.set_virtual(space, b".", b"d", space)
h5py.h5d.create(f.id, b"v", h5py.h5t.STD_I64LE, space, creation)
f.swmr_mode = True
print(flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        n = len(d); d.resize((n + 100,)); d[n:] = np.arange(n, n + 100); d.flush()
    print(flush=True)`, path)
	in, out := must(writer.StdinPipe()), bufio.NewReader(must(writer.StdoutPipe()))
	writer.Stderr = os.Stderr
	check(t, writer.Start())
	defer func() { _, _ = writer.Process.Kill(), writer.Wait() }()
	must(out.ReadString('\n'))

	f := closing(t, must(hdf5x.Open(path)))
	datasets := []*hdf5x.Dataset{must(f.OpenDataset("d")), must(f.OpenDataset("v"))}
	length := func(d *hdf5x.Dataset) int {
		check(t, d.Refresh())
		values := must(hdf5x.Read[int](d, nil, nil))
		if !slices.Equal(values, ramp[int](len(values))) {
			t.Fatalf("%s: wrong values among %d", d.Path(), len(values))
		}
		return len(values)
	}
	wantEqual(t, length(datasets[0]), 0)
	must(fmt.Fprintln(in, 2))
	must(out.ReadString('\n'))
	wantEqual(t, must(datasets[0].Dims()), []int{0})
	if got := []int{length(datasets[0]), length(datasets[1])}; !slices.Equal(got, []int{200, 200}) {
		t.Fatalf("the lengths are %v, want 200", got)
	}

	must(fmt.Fprintln(in, 1_000_000)) // it is killed in the middle
	for deadline := time.Now().Add(time.Minute); min(length(datasets[0]), length(datasets[1])) < 20000; {
		if time.Now().After(deadline) {
			t.Fatal("the dataset has stopped growing")
		}
	}
	_, _ = writer.Process.Kill(), writer.Wait()
	if n := length(must(closing(t, must(hdf5x.Open(path))).OpenDataset("d"))); n < 20000 {
		t.Errorf("%d values are left after the kill", n)
	}
}

func TestReadingIsLimitedToHalfOfTheProcesssMemory(t *testing.T) {
	f := closing(t, must(hdf5x.Open(h5pyFile(t, `f.create_dataset("d", (1 << 50,), "u1", chunks=(1 << 20,))`))))
	wantError(t, errorOf(hdf5x.ReadDataset[byte](f, "d")), hdf5x.ErrTooLarge, fmt.Sprintf("which is %d bytes", memlimit.Bytes()/2))
}

func TestReadingThePathsOfReferencesTakesLinearWork(t *testing.T) {
	const n = 1200
	path := h5pyFile(t, fmt.Sprintf(`f["refs"] = np.array([f.create_group(f"g{i %% 7}/{i}").ref for i in range(%d)], h5py.ref_dtype)`, n))
	eachWayToOpen(t, path, func(f *hdf5x.File) {
		spent := allocated(func() {
			for i, ref := range must(hdf5x.ReadDataset[hdf5x.Ref](f, "refs")) {
				o := must(f.Deref(ref))
				wantEqual(t, o.Path(), fmt.Sprintf("/g%d/%d", i%7, i))
				check(t, o.Close())
			}
		})
		if spent > n*10_000 { // one search of the file takes over 100,000
			t.Errorf("each path took %d bytes", spent/n)
		}
	})
}

// countingReader counts the reads of a file, as an object store would bill them.
type countingReader struct {
	io.ReaderAt
	reads, bytes atomic.Int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.reads.Add(1)
	r.bytes.Add(int64(len(p)))
	return r.ReaderAt.ReadAt(p, offset)
}

func TestReadingFromAnObjectStoreTakesFewRequests(t *testing.T) {
	for _, format := range []string{"earliest", "latest"} {
		path := tempPath(t)
		python(t, `
with h5py.File(sys.argv[1], "w", libver=sys.argv[2]) as f:
    values = np.arange(40000 * 64, dtype="i4").reshape(40000, 64)
    for name, limits in dict(fixed=None, growing=(None, 64), free=(None, None)).items():
        f.create_dataset("run/" + name, data=values, chunks=(1, 64), maxshape=limits)`, path, format)
		image := must(os.ReadFile(path))
		for _, name := range []string{"run/fixed", "run/growing", "run/free"} {
			r := &countingReader{ReaderAt: bytes.NewReader(image)}
			d := must(closing(t, must(hdf5x.OpenReaderAt(r, int64(len(image))))).OpenDataset(name))
			wantEqual(t, must(hdf5x.Read[int](d, []int{31234, 5}, []int{1, 1})), []int{31234*64 + 5})
			if reads, size := r.reads.Swap(0), r.bytes.Load(); reads > 8 || size > 1<<20 {
				t.Errorf("%s, %s: one value took %d reads, of %d bytes", format, name, reads, size)
			}
			wantEqual(t, must(hdf5x.Read[int](d, nil, []int{4000, 64})), ramp[int](4000*64))
			if reads := r.reads.Load(); reads > 100 {
				t.Errorf("%s, %s: 4,000 neighbouring chunks took %d reads", format, name, reads)
			}
		}
	}
}

func TestReadingGivesTheBytesAfterAUserBlock(t *testing.T) {
	path := tempPath(t)
	python(t, `
with h5py.File(sys.argv[1], "w", userblock_size=1024) as f: f["d"] = ["text"]`, path)
	image := must(closing(t, must(hdf5x.Open(path))).Bytes())
	python(t, `assert h5py.File(sys.argv[1]).userblock_size == 0 and h5py.File(sys.argv[1])["d"][0] == b"text"`, written(t, image))
	wantError(t, errorOf(closing(t, must(hdf5x.Open(path, hdf5x.MaxRead(100)))).Bytes()), hdf5x.ErrTooLarge, "MaxRead")
}

func TestReadingIsAllThatWorksWithoutCgo(t *testing.T) {
	if hdf5x.Version() != "" {
		t.Skip("this program has libhdf5")
	}
	path := h5pyFile(t, `f.create_dataset("d", (2,), "u1", compression=40001, allow_unknown_filter=True).id.write_direct_chunk((0,), b"ab")`)
	f := closing(t, must(hdf5x.Open(path)))
	for _, err := range []error{
		errorOf(hdf5x.Create(path + ".new")), errorOf(hdf5x.OpenReadWrite(path)), errorOf(hdf5x.CreateInMemory()),
		errorOf(hdf5x.OpenBytes(nil)), errorOf(hdf5x.AdoptFile(1)), errorOf(f.Adopt(1)), f.WithID(nil), errorOf(hdf5x.ReadDataset[byte](f, "d")),
	} {
		wantError(t, err, errors.ErrUnsupported, "without cgo")
	}
}

func TestStringsCanBeWrittenInTwoBubbles(t *testing.T) {
	text := slices.Repeat([]string{"some text"}, 300000) // enough for several goroutines
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			f := closing(t, must(hdf5x.CreateInMemory()))
			check(t, hdf5x.WriteDataset(f, "d", text))
			wantEqual(t, must(hdf5x.ReadDataset[string](f, "d")), text)
		})
	}
}

// Go reads the strings of a reopened file from the disk, which libhdf5 is changing.
func TestStringsOfAReopenedFileAreNeverStale(t *testing.T) {
	path := h5pyFile(t, `f.attrs["a"] = "0 0"; f["flat"] = ["0 0"] * 20; f.create_dataset("chunked", data=["0 0"] * 20, chunks=(6,), compression="gzip")`)
	writer := closing(t, must(hdf5x.OpenReadWrite(path, hdf5x.NoSync())))
	text := func(i int) string { return fmt.Sprint(i, " ", strings.Repeat("x", i*37%900), i) }
	var done atomic.Int64
	var readers sync.WaitGroup
	const rounds = 300
	for _, f := range []*hdf5x.File{writer, closing(t, must(hdf5x.Open(path)))} {
		readers.Go(func() {
			for least := 0; least < rounds && !t.Failed(); {
				least = int(done.Load())
				for _, got := range slices.Concat([]string{must(hdf5x.Attr[string](f, "a"))}, must(hdf5x.ReadDataset[string](f, "flat")), must(hdf5x.ReadDataset[string](f, "chunked"))) {
					number, _, _ := strings.Cut(got, " ")
					if i, _ := strconv.Atoi(number); i < least || got != text(i) {
						t.Errorf("after round %d: read %.40q", least, got)
					}
				}
			}
		})
	}
	defer readers.Wait()
	defer done.Store(rounds)
	flat, chunked := must(writer.OpenDataset("flat")), must(writer.OpenDataset("chunked"))
	for i := 1; i <= rounds; i++ {
		values := slices.Repeat([]string{text(i)}, 20)
		check(t, errors.Join(writer.SetAttr("a", text(i)), hdf5x.Write(flat, values, nil, nil), hdf5x.Write(chunked, values, nil, nil)))
		done.Store(int64(i))
		wantEqual(t, must(hdf5x.Attr[string](writer, "a")), text(i))
	}
}

// vanishing is an object that can be deleted from its store.
type vanishing struct {
	io.ReaderAt
	err error
}

func (r *vanishing) ReadAt(p []byte, offset int64) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func TestReadingFromAReaderWhoseFileIsGoneIsAnError(t *testing.T) {
	image := must(os.ReadFile(h5pyFile(t, `
layout = h5py.VirtualLayout((2,), "i8"); layout[:] = h5py.VirtualSource(".", "far/source", (2,))
f.create_virtual_dataset("virtual", layout, fillvalue=-1)
f["padding"] = np.zeros(1 << 14)
f["far/source"] = [1, 2]`)))
	r := &vanishing{ReaderAt: bytes.NewReader(image)}
	f := closing(t, must(hdf5x.OpenReaderAt(r, int64(len(image)))))
	d := must(f.OpenDataset("virtual"))
	must(d.Info())

	gone := &fs.PathError{Op: "get", Path: "bucket/key", Err: fs.ErrNotExist}
	r.err = gone
	for name, err := range map[string]error{"Read": errorOf(hdf5x.Read[int](d, nil, nil)), "Exists": errorOf(f.Exists("far/source"))} {
		if cause, _ := errors.AsType[*fs.PathError](err); cause != gone || !errors.Is(err, gone) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want the reader's error, and not that of a missing object", name, err)
		}
	}
	r.err = nil
	wantEqual(t, must(hdf5x.Read[int](d, nil, nil)), []int{1, 2})
}

// Paths grow with each level, so together they are far larger than the file.
func TestWalkStaysWithinMaxRead(t *testing.T) {
	path := h5pyFile(t, `
g = f
for _ in range(100): g = g.create_group("x" * 2000)`)
	for limit, want := range map[int64]error{1 << 20: hdf5x.ErrTooLarge, 40 << 20: nil} {
		f := closing(t, must(hdf5x.Open(path, hdf5x.MaxRead(limit))))
		if err := f.Walk(func(hdf5x.Entry) error { return nil }); !errors.Is(err, want) {
			t.Errorf("with a limit of %d: got %.100v, want %v", limit, err, want)
		}
	}
}
