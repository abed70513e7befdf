package hdf5x_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x"
)

type options = []hdf5x.DatasetOption

// ramp returns 0, 1, 2 and so on.
func ramp[T int | int16 | int32 | float32 | float64](n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(i)
	}
	return values
}

func TestH5pyReadsEveryStorage(t *testing.T) {
	f := newFile(t)
	for name, opts := range map[string]options{
		"contiguous": nil,
		"chunks":     {hdf5x.Chunks(3, 4, 5)},
		"oversized":  {hdf5x.Chunks(99, 99, 99)},
		"shuffle":    {hdf5x.Shuffle()},
		"level 0":    {hdf5x.Deflate(0)},
		"checksum":   {hdf5x.Checksum(), hdf5x.Chunks(7, 11, 1)},
		"a/b/all":    {hdf5x.Checksum(), hdf5x.Deflate(9), hdf5x.Shuffle(), hdf5x.Chunks(2, 11, 6), hdf5x.MaxShape(hdf5x.Unlimited, 11, 20), hdf5x.Fill(-1)},
	} {
		check(t, hdf5x.WriteDataset(f, name, ramp[float32](7*11*13), append(opts, hdf5x.Shape(7, 11, 13))...))
	}
	info := must(must(f.OpenDataset("a/b/all")).Info())
	wantEqual(t, fmt.Sprint(info), "{float32 [7 11 13] [-1 11 20] false [2 11 6] [shuffle deflate fletcher32] false false}")
	h5pyCheck(t, f, `
for name in ["contiguous", "chunks", "oversized", "shuffle", "level 0", "checksum", "a/b/all"]:
    assert f[name].dtype == "f4" and (f[name][...] == np.arange(7*11*13).reshape(7, 11, 13)).all(), name
d = f["a/b/all"]
assert (d.chunks, d.maxshape, d.compression_opts, d.shuffle, d.fletcher32, d.fillvalue) == ((2, 11, 6), (None, 11, 20), 9, True, True, -1)
assert f["contiguous"].chunks is None`)
}

type marker struct {
	ID    uint8
	At    [2]float64
	Label string `h5:"label,size=4"`
}

type track struct {
	Name string
	Hits []int16
}

func roundTripDataset[T any](t *testing.T, f *hdf5x.File, name string, values []T) {
	t.Helper()
	check(t, hdf5x.WriteDataset(f, name, values))
	check(t, hdf5x.WriteDataset(f, "packed/"+name, values, hdf5x.Deflate(1), hdf5x.Shuffle(), hdf5x.Chunks(2)))
	wantEqual(t, must(hdf5x.ReadDataset[T](f, name)), values)
	wantEqual(t, must(hdf5x.ReadDataset[T](f, "packed/"+name)), values)
}

func TestH5pyReadsEveryElementType(t *testing.T) {
	f := newFile(t)
	roundTripDataset(t, f, "int", []int{1, -5, 1 << 40})
	roundTripDataset(t, f, "bool", []bool{true, false, true})
	roundTripDataset(t, f, "complex", []complex64{1 + 2i})
	roundTripDataset(t, f, "long", []hdf5x.LongDouble{1e80, -0.5, 3})
	roundTripDataset(t, f, "text", []string{"", "größe", "c"})
	roundTripDataset(t, f, "fixed", []hdf5x.FixedString{"a", "bcd", ""})
	roundTripDataset(t, f, "ragged", [][]int32{{1, 2}, {}, {3}})
	roundTripDataset(t, f, "arrays", [][2]int8{{1, 2}, {3, 4}, {5, 6}})
	roundTripDataset(t, f, "particles", []marker{{1, [2]float64{2, 3}, "abcd"}, {}, {9, [2]float64{}, "z"}})
	roundTripDataset(t, f, "tracks", []track{{"a", []int16{1}}, {"b", []int16{2, 3}}, {"c", []int16{4}}})
	roundTripDataset(t, f, "empty", []float64{})
	check(t, hdf5x.WriteDataset(f, "scalar", []string{"one"}, hdf5x.Shape()))
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "arrays")), []int{1, 2, 3, 4, 5, 6})
	h5pyCheck(t, f, `
assert f["scalar"][()] == b"one"
for g in f, f["packed"]:
    for name, want in dict(int=[1, -5, 1 << 40], bool=[True, False, True], complex=[1+2j], long=[1e80, -0.5, 3], empty=[],
            text=[b"", "größe".encode(), b"c"], fixed=[b"a", b"bcd", b""], arrays=[[1, 2], [3, 4], [5, 6]]).items():
        assert g[name][...].tolist() == want, name
    assert [list(row) for row in g["ragged"]] == [[1, 2], [], [3]]
    assert g["particles"]["label"].tolist() == [b"abcd", b"", b"z"] and g["particles"]["At"][0].tolist() == [2, 3]
    assert g["tracks"][1]["Name"] == b"b" and list(g["tracks"][1]["Hits"]) == [2, 3]`)
}

// A part is a random selection, with the row-major offsets of its elements.
type part struct{ start, count, stride, offsets []int }

func drawPart(t *rapid.T, dims []int) part {
	p := part{offsets: []int{0}}
	for _, size := range dims {
		start, stride := rapid.IntRange(0, size-1).Draw(t, "start"), rapid.SampledFrom([]int{1, 1, 1, 2, 3}).Draw(t, "stride")
		most := (size-start-1)/stride + 1
		count := most - rapid.IntRange(0, most).Draw(t, "left out")
		p.start, p.count, p.stride = append(p.start, start), append(p.count, count), append(p.stride, stride)
		var offsets []int
		for _, outer := range p.offsets {
			for i := range count {
				offsets = append(offsets, outer*size+start+i*stride)
			}
		}
		p.offsets = offsets
	}
	return p
}

// checkParts writes and reads random parts of a dataset of Stored through the type T.
func checkParts[Stored any, T comparable](t *testing.T, value func(int) T, fill ...T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := tempPath(t)
	rapid.Check(t, func(t *rapid.T) {
		dims := rapid.SliceOfN(rapid.IntRange(1, 9), 1, 3).Draw(t, "dims")
		chunks := hdf5x.Chunks(rapid.SliceOfN(rapid.IntRange(1, 5), len(dims), len(dims)).Draw(t, "chunks")...)
		opts := options{hdf5x.Shape(dims...), chunks, hdf5x.Deflate(1), hdf5x.Shuffle()}
		var unwritten T
		for _, unwritten = range fill {
			opts = slices.Insert(opts, 0, hdf5x.Fill(unwritten))
		}
		f := must(hdf5x.Create(path, hdf5x.Overwrite()))
		defer f.Close()
		d := must(hdf5x.CreateDataset[Stored](f, "d", opts[:len(opts)-rapid.IntRange(0, 3).Draw(t, "options left out")]...))
		size := 1
		for _, n := range dims {
			size *= n
		}
		model := slices.Repeat([]T{unwritten}, size)
		compare := func() {
			p := drawPart(t, dims)
			got := slices.Repeat([]T{value(-2)}, len(p.offsets))
			if err := hdf5x.ReadStridedInto(d, got, p.start, p.count, p.stride); err != nil {
				t.Fatal(err)
			}
			for i, offset := range p.offsets {
				if got[i] != model[offset] {
					t.Fatalf("element %d is %v, want %v", i, got[i], model[offset])
				}
			}
			if all := must(hdf5x.Read[T](d, nil, nil)); !slices.Equal(all, model) {
				t.Fatalf("got %v, want %v", all, model)
			}
		}
		for round := range 4 {
			p := drawPart(t, dims)
			values := make([]T, len(p.offsets))
			for i, offset := range p.offsets {
				values[i] = value(1000*round + i)
				model[offset] = values[i]
			}
			if err := hdf5x.WriteStrided(d, values, p.start, p.count, p.stride); err != nil {
				t.Fatal(err)
			}
			compare()
		}
		if err := f.Close(); err != nil {
			t.Fatal(err)
		}
		again := must(hdf5x.Open(path))
		defer again.Close()
		d = must(again.OpenDataset("d"))
		compare()
		compare()
	})
}

func TestPartsMatchAModel(t *testing.T) {
	t.Run("same layout", func(t *testing.T) { checkParts[int32](t, func(i int) int32 { return int32(i) }, -1) })
	t.Run("converted", func(t *testing.T) { checkParts[int16](t, func(i int) float64 { return float64(i) }, -1) })
	t.Run("strings", func(t *testing.T) { checkParts[string](t, strconv.Itoa) })
}

func TestDatasetsOfManyPieces(t *testing.T) {
	f := newFile(t)
	values := ramp[int32](600 * 700)
	for name, opts := range map[string]options{
		"contiguous": nil, "default chunks": {hdf5x.Deflate(1)}, "tiny chunks": {hdf5x.Chunks(7, 9)},
		"one chunk": {hdf5x.Chunks(600, 700), hdf5x.Shuffle()},
	} {
		d := must(hdf5x.CreateDataset[float64](f, name, append(opts, hdf5x.Shape(600, 700))...))
		check(t, hdf5x.Write(d, values, nil, nil))
		if !slices.Equal(must(hdf5x.Read[int32](d, nil, nil)), values) ||
			!slices.Equal(must(hdf5x.Read[float64](d, nil, nil)), ramp[float64](len(values))) {
			t.Errorf("%s: wrong values", name)
		}
	}
}

// Each of these writes more metadata than libhdf5 caches before it gets its name.
func TestDatasetSurvivesLeavingTheMetadataCache(t *testing.T) {
	f := newFile(t)
	check(t, hdf5x.WriteDataset(f, "strings", slices.Repeat([]string{"some text"}, 200000)))
	check(t, hdf5x.WriteDataset(f, "chunks", ramp[int32](100000), hdf5x.Chunks(1)))
	h5pyCheck(t, f, `
assert f["strings"][-1] == b"some text" and f["chunks"][-1] == 99999
assert [h5py.h5o.get_info(d.id).rc for d in f.values()] == [1, 1]`)
}

func TestFailedDatasetGivesItsSpaceBack(t *testing.T) {
	f := newFile(t)
	values := append(slices.Repeat([]fixedField{{"ok"}}, 1<<20), fixedField{"too long"})
	wantError(t, hdf5x.WriteDataset(f, "d", values), nil, "overflows")
	check(t, f.Close())
	if size := must(os.Stat(f.Name())).Size(); size > 1<<16 {
		t.Errorf("the empty file takes %d bytes", size)
	}
}

type fixedField struct {
	Text string `h5:",size=2"`
}

func TestResizeRevealsOnlyTheFillValue(t *testing.T) {
	f := newFile(t)
	for name, opts := range map[string]options{"plain": nil, "deflate": {hdf5x.Deflate(4)}} {
		opts = append(opts, hdf5x.Shape(3, 3), hdf5x.MaxShape(hdf5x.Unlimited, 4), hdf5x.Chunks(2, 2), hdf5x.Fill(-1))
		check(t, hdf5x.WriteDataset(f, name, ramp[int](9), opts...))
		d := must(f.OpenDataset(name))
		check(t, d.Resize(4, 4))
		wantEqual(t, must(hdf5x.Read[int](d, nil, nil)), []int{0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, -1, -1, -1, -1})
		check(t, d.Resize(1, 3))
		check(t, d.Resize(2, 4))
		wantEqual(t, must(hdf5x.Read[int](d, nil, nil)), []int{0, 1, 2, -1, -1, -1, -1, -1})
		wantEqual(t, must(hdf5x.FillValue[float32](d)), float32(-1))
		wantError(t, d.Resize(2, 5), nil, "exceeds the MaxShape")
		wantError(t, d.Resize(-1, 4), nil, "negative")
		wantError(t, d.Resize(2), nil, "rank")
		wantError(t, d.Resize(math.MaxInt, 4), nil, "larger than any file")
	}
}

func TestUnwrittenStringsHaveTheirFillValue(t *testing.T) {
	wantError(t, errorOf(hdf5x.CreateDataset[string](newFile(t), "d", hdf5x.Fill("x"))), nil, "fill value")
	f := closing(t, must(hdf5x.Open(h5pyFile(t, `
f.create_dataset("chunked", (5,), h5py.string_dtype(), chunks=(2,), fillvalue=b"none")[2] = "set"
f.create_dataset("contiguous", (2,), h5py.string_dtype(), fillvalue=b"none")`))))
	wantEqual(t, must(hdf5x.ReadDataset[string](f, "chunked")), []string{"none", "none", "set", "none", "none"})
	wantEqual(t, must(hdf5x.ReadDataset[string](f, "contiguous")), []string{"none", "none"})
	wantEqual(t, must(hdf5x.FillValue[string](must(f.OpenDataset("chunked")))), "none")
}

func TestAppend(t *testing.T) {
	f := newFile(t)
	d := must(hdf5x.CreateDataset[int32](f, "rows", hdf5x.Shape(0, 3), hdf5x.Chunks(4, 2), hdf5x.Deflate(1)))
	values := ramp[int](3 * 60)
	for rest, rows := values, 0; len(rest) > 0; rows = 2*rows + 1 {
		n := min(3*rows, len(rest))
		check(t, hdf5x.Append(d, rest[:n]))
		rest = rest[n:]
	}
	wantError(t, hdf5x.Append(d, []int{1, 2}), nil, "not whole rows of 3")
	wantError(t, hdf5x.Append(d, []int{1, 2, 1 << 40}), nil, "1099511627776")
	full := must(hdf5x.CreateDataset[string](f, "log", hdf5x.MaxShape(2)))
	check(t, hdf5x.Append(full, []string{"a"}))
	wantError(t, hdf5x.Append(full, []string{"b", "c"}), nil, "exceeds the MaxShape")
	h5pyCheck(t, f, `
assert f["rows"].shape == (60, 3) and f["rows"][...].ravel().tolist() == list(range(180))
assert f["log"][...].tolist() == [b"a"]`)
}

func TestConcurrentAppendsLoseNoRow(t *testing.T) {
	f := newFile(t)
	must(hdf5x.CreateDataset[int](f, "d", hdf5x.Chunks(8), hdf5x.Deflate(1)))
	const writers, batches, batch = 4, 40, 13
	values := ramp[int](writers * batches * batch)
	var wg sync.WaitGroup
	for own := range slices.Chunk(values, batches*batch) {
		wg.Go(func() {
			d := must(f.OpenDataset("d"))
			for rows := range slices.Chunk(own, batch) {
				if err := errors.Join(hdf5x.Append(d, rows), errorOf(hdf5x.Read[int](d, nil, nil))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	got := must(hdf5x.ReadDataset[int](f, "d"))
	slices.Sort(got)
	wantEqual(t, got, values)
}

func TestReaderSeesWritesThroughAnotherFile(t *testing.T) {
	f := newFile(t)
	check(t, hdf5x.WriteDataset(f, "d", ramp[int](100), hdf5x.Deflate(1)))
	reader := must(closing(t, must(hdf5x.Open(f.Name()))).OpenDataset("d"))
	wantEqual(t, must(hdf5x.Read[int](reader, []int{5}, []int{1})), []int{5})
	check(t, hdf5x.Write(must(f.OpenDataset("d")), []int{-5}, []int{5}, []int{1}))
	wantEqual(t, must(hdf5x.Read[int](reader, []int{5}, []int{1})), []int{-5})
}

func TestChangeWhatH5pyWrote(t *testing.T) {
	path := h5pyFile(t, `
for name, options in dict(plain={}, lzf=dict(compression="lzf"), gzip=dict(compression="gzip", fletcher32=True), scaled=dict(scaleoffset=0)).items():
    f.create_dataset(name, data=np.arange(20), dtype=">i2", chunks=(4,), maxshape=(None,), **options)
f.create_dataset("text", data=["a"] * 50, compression="lzf")`)
	f := closing(t, must(hdf5x.OpenReadWrite(path)))
	check(t, f.Copy(must(f.OpenDataset("text")), "copy"))
	for _, name := range []string{"plain", "lzf", "gzip", "scaled"} {
		d := must(f.OpenDataset(name))
		check(t, hdf5x.Write(d, slices.Repeat([]int{300}, 9), []int{2}, []int{9}))
		check(t, hdf5x.Append(d, []uint8{7}))
	}
	check(t, hdf5x.Write(must(f.OpenDataset("text")), []string{"b"}, []int{49}, nil))
	h5pyCheck(t, f, `
for name in "plain", "lzf", "gzip", "scaled":
    assert f[name][...].tolist() == [0, 1] + [300] * 9 + list(range(11, 20)) + [7], name
assert f["text"][48:].tolist() == [b"a", b"b"] and f["copy"][48:].tolist() == [b"a", b"a"]`)
}

func TestBadDatasetIsRefusedAndLeavesNothing(t *testing.T) {
	f := newFile(t)
	for text, opts := range map[string]options{
		"do not match":         {hdf5x.Shape(2, 2)},
		"match the shape [-2":  {hdf5x.Shape(-2, -3)},
		"level 10":             {hdf5x.Deflate(10)},
		"chunks of shape [0]":  {hdf5x.Chunks(0)},
		"do not fit":           {hdf5x.Chunks(2, 3)},
		"exceeds the MaxShape": {hdf5x.MaxShape(5)},
		"3 GiB":                {hdf5x.MaxShape(hdf5x.Unlimited), hdf5x.Chunks(math.MaxInt)},
		"fill value":           {hdf5x.Fill(0.5)},
		"32 dimensions":        {hdf5x.Shape(append(slices.Repeat([]int{1}, 32), 6)...)},
	} {
		wantError(t, hdf5x.WriteDataset(f, "g/d", ramp[int](6), opts...), nil, text)
	}
	wantError(t, hdf5x.WriteDataset(f, "g/d", append(make([]string, 200000), "a\x00")), nil, "NUL")
	wantError(t, hdf5x.WriteDataset(f, "g/d", []string{"a"}, hdf5x.Checksum()), nil, "no checksum")
	wantError(t, hdf5x.WriteDataset(f, "g/d", []int{1}, hdf5x.Shape(), hdf5x.Deflate(1)), nil, "scalar")
	wantError(t, hdf5x.WriteDataset(f, "g/d", []func(){nil}), nil, "cannot store")
	wantError(t, hdf5x.WriteDataset(f, "", []int{1}), nil, "empty")
	wantEqual(t, len(must(f.Names())), 0)
	check(t, hdf5x.WriteDataset(f, "d", []int{1}))
	wantError(t, hdf5x.WriteDataset(f, "d", []int{2}), fs.ErrExist, `"d"`)
	wantEqual(t, must(hdf5x.ReadDataset[int](f, "d")), []int{1})
}

func TestBadTransferChangesNothing(t *testing.T) {
	f := newFile(t)
	const n = 400000
	check(t, hdf5x.WriteDataset(f, "d", slices.Repeat([]int16{300}, n)))
	d := must(f.OpenDataset("d"))
	wantError(t, hdf5x.Write(d, append(make([]int, n-1), 1<<20), nil, nil), nil, "1048576")
	wantError(t, hdf5x.Write(d, []int16{1}, nil, nil), nil, "needs 400000")
	wantError(t, hdf5x.Write(d, []int16{1, 2}, []int{n - 1}, []int{2}), nil, "outside")
	wantError(t, hdf5x.Write(d, []string{"1"}, nil, []int{1}), nil, "cannot store")
	wantError(t, hdf5x.Append(d, []int16{1}), nil, "fixed shape")
	wantError(t, hdf5x.ReadInto(d, make([]int16, 3), nil, []int{2}), nil, "needs 2")
	wantError(t, errorOf(hdf5x.Read[int8](d, nil, nil)), nil, "300")
	wantError(t, errorOf(hdf5x.ReadDataset[int](f, "none")), fs.ErrNotExist, "none")
	check(t, f.Close())
	wantError(t, errorOf(d.Dims()), handle.ErrClosed, "")
	wantError(t, errorOf(hdf5x.Read[int](nil, nil, nil)), handle.ErrClosed, "")
	wantError(t, hdf5x.WriteDataset(nil, "d", []int{1}), handle.ErrClosed, "")

	again := closing(t, must(hdf5x.Open(f.Name())))
	d = must(again.OpenDataset("d"))
	wantError(t, hdf5x.Write(d, []int16{1}, nil, []int{1}), fs.ErrPermission, "")
	wantError(t, hdf5x.WriteDataset(again, "new", []int{1}), fs.ErrPermission, "")
	wantEqual(t, slices.Compact(must(hdf5x.Read[int16](d, nil, nil))), []int16{300})
}

func TestBlocksVisitEachElementOnce(t *testing.T) {
	f := newFile(t)
	const rows, columns = 23, 17
	for name, opts := range map[string]options{"contiguous": nil, "chunked": {hdf5x.Chunks(5, 4), hdf5x.Deflate(1)}} {
		check(t, hdf5x.WriteDataset(f, name, ramp[int](rows*columns), append(opts, hdf5x.Shape(rows, columns))...))
		d := must(f.OpenDataset(name))
		for _, size := range []int{0, 1, 7, 45, 200} {
			var seen []int
			for b, err := range hdf5x.Blocks[int](t.Context(), d, size) {
				check(t, err)
				seen = append(seen, b.Data...)
				if size > 0 && len(b.Data) > size || b.Done != len(seen) || b.Total != rows*columns {
					t.Fatalf("%s, size %d: block %v after %d elements", name, size, b, len(seen))
				}
				wantEqual(t, b.Data, must(hdf5x.Read[int](d, b.Start, b.Count)))
			}
			slices.Sort(seen)
			wantEqual(t, seen, ramp[int](rows*columns))
		}
	}
}

func TestBlocksStopWhenCancelledOrClosed(t *testing.T) {
	f := newFile(t)
	d := must(hdf5x.CreateDataset[byte](f, "tebibyte", hdf5x.Shape(1<<20, 1<<20), hdf5x.Deflate(1)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopped := func(ctx context.Context, stop func(), want error) {
		var errs []error
		for _, err := range hdf5x.Blocks[byte](ctx, d, 0) {
			errs = append(errs, err)
			stop()
		}
		if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], want) {
			t.Errorf("got %v, want one block and then %v", errs, want)
		}
	}
	stopped(ctx, cancel, context.Canceled)
	stopped(t.Context(), func() { check(t, d.Close()) }, handle.ErrClosed)
}

func TestNoStaleByteReachesADataset(t *testing.T) {
	f := newFile(t)
	secret := bytes.Repeat([]byte("SECRET!!"), 1<<15)
	// Leave the secret in every buffer that is reused, and in free space.
	other := closing(t, must(hdf5x.CreateInMemory()))
	check(t, hdf5x.WriteDataset(other, "d", secret, hdf5x.Shape(512, 512), hdf5x.Chunks(100, 100), hdf5x.Deflate(0)))
	must(hdf5x.ReadDataset[int](other, "d"))
	check(t, hdf5x.WriteDataset(f, "deleted", secret))
	check(t, hdf5x.WriteDataset(f, "after", secret[:1]))
	check(t, f.Delete("deleted"))
	d := must(hdf5x.CreateDataset[byte](f, "reuses", hdf5x.Shape(len(secret))))
	check(t, hdf5x.Write(d, []byte{0}, nil, []int{1}))
	wantEqual(t, slices.Compact(must(hdf5x.Read[byte](d, nil, nil))), []byte{0})

	type padded struct {
		A byte
		B hdf5x.LongDouble
	}
	values := make([]padded, 9)
	for i := range values {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&values[i])), 8), "\x00SECRET!")
	}
	check(t, hdf5x.WriteDataset(f, "padding", values, hdf5x.Chunks(4)))
	check(t, hdf5x.WriteDataset(f, "edges", make([]byte, 101*101), hdf5x.Shape(101, 101), hdf5x.Chunks(100, 100), hdf5x.Deflate(0)))
	check(t, f.Close())
	if i := bytes.Index(must(os.ReadFile(f.Name())), []byte("SECRET")); i >= 0 {
		t.Errorf("the file has stale bytes at %d", i)
	}
}

// The file's metadata outgrows libhdf5's cache, and its chunks that of the dataset.
func TestLongRunOfMixedWrites(t *testing.T) {
	f := newFile(t)
	log := must(hdf5x.CreateDataset[string](f, "log", hdf5x.Deflate(1)))
	rows := must(hdf5x.CreateDataset[int32](f, "rows", hdf5x.Shape(0, 100), hdf5x.Chunks(7, 64), hdf5x.Deflate(1), hdf5x.Checksum()))
	values := ramp[int32](1500 * 1000)
	for step := range 1500 {
		check(t, hdf5x.Append(log, slices.Repeat([]string{strconv.Itoa(step)}, 60)))
		check(t, hdf5x.Append(rows, values[1000*step:][:1000]))
		check(t, hdf5x.WriteDataset(f, fmt.Sprint("steps/", step), []int{step}, hdf5x.Shuffle()))
	}
	h5pyCheck(t, f, `
assert (f["log"][...].astype(int) == np.arange(1500).repeat(60)).all()
assert (f["rows"][...].ravel() == np.arange(1500 * 1000)).all()
assert all(f[f"steps/{step}"][0] == step for step in range(1500))`)
}
