package hdf5x_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func TestChunkOfTheWrongSizeNeverReachesLibhdf5(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := h5pyFile(t, `
import zlib
numbers, text = np.arange(256, dtype="<i4"), np.array([str(i) for i in range(256)], h5py.string_dtype())
def damage(name, data, change, **options):
    d = f.create_dataset(name, data=data, chunks=(64,), maxshape=(None,), **options)
    skipped, stored = d.id.read_direct_chunk((128,))
    d.id.write_direct_chunk((128,), change(stored), skipped)
    f.attrs[name] = d.regionref[130:132]
cut = lambda stored: stored[:30]
inside = lambda change: lambda stored: zlib.compress(change(zlib.decompress(stored)))
damage("strings", text, inside(cut), compression="gzip")
damage("long strings", text, inside(lambda b: b + bytes(16)), compression="gzip")
damage("shuffled strings", text, inside(cut), compression="gzip", shuffle=True)
damage("filled strings", text, inside(cut), compression="gzip", fillvalue=b"none")
damage("references", np.array([f.ref] * 256, h5py.ref_dtype), inside(cut), compression="gzip")
damage("scaled", numbers, cut, scaleoffset=0)
damage("scaled and deflated", numbers, inside(cut), scaleoffset=0, compression="gzip")
damage("szip", numbers, lambda b: b"\x80\0\0\0" + b[4:], compression="szip", shuffle=True)
narrow, creation = h5py.h5t.STD_I32LE.copy(), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
narrow.set_precision(20)
narrow.commit(f.id, b"type")
creation.set_filter(h5py.h5z.FILTER_NBIT, 0)
damage("n-bit", numbers, cut, dtype=f["type"], dcpl=creation)
del f["type"]`)
	const text = "at [128]: damaged chunk"
	eachWayToOpen(t, path, func(f *hdf5x.File) {
		for _, name := range must(f.Names()) {
			d := must(f.OpenDataset(name))
			wantError(t, errorOf(hdf5x.Read[any](d, nil, nil)), nil, text)
			wantError(t, errorOf(hdf5x.Read[any](d, []int{190}, []int{1})), nil, text)
			wantError(t, errorOf(hdf5x.ReadRegion[any](f, must(hdf5x.Attr[hdf5x.RegionRef](f, name)))), nil, text)
			if last := must(hdf5x.Read[any](d, []int{192}, nil))[63]; name != "references" && fmt.Sprint(last) != "255" {
				t.Errorf("%s ends with %v", name, last)
			}
		}
	})
	f := closing(t, must(hdf5x.OpenReadWrite(path)))
	wantError(t, hdf5x.Write(must(f.OpenDataset("strings")), []string{"a"}, []int{190}, []int{1}), nil, text)
	wantError(t, hdf5x.Write(must(f.OpenDataset("scaled")), []int{1}, []int{190}, []int{1}), nil, text)
	wantError(t, must(f.OpenDataset("n-bit")).Resize(130), nil, text)
}

func TestDamagedChunkIsFoundThroughAVirtualDataset(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	dir := t.TempDir()
	python(t, `
import os, zlib
os.chdir(sys.argv[1])
for name in "part0.h5", "part1.h5":
    with h5py.File(name, "w") as f:
        d = f.create_dataset("d", data=np.arange(32).reshape(4, 8), chunks=(2, 4), compression="gzip")
        if name == "part1.h5":
            d.id.write_direct_chunk((2, 4), zlib.compress(b"short"))
with h5py.File("main.h5", "w") as f:
    def virtual(name, shape, *parts):
        layout = h5py.VirtualLayout(shape, "i8")
        for at, source in parts:
            layout[at] = source
        f.create_virtual_dataset(name, layout)
    sound, damaged = (h5py.VirtualSource(f"part{i}.h5", "d", (4, 8)) for i in (0, 1))
    virtual("stacked", (8, 8), (np.s_[:4], sound), (np.s_[4:], damaged))
    virtual("nested", (8, 8), (np.s_[:], h5py.VirtualSource(f["stacked"])))
    virtual("interleaved", (8, 8), (np.s_[::2], sound), (np.s_[1::2], damaged))
    virtual("flat", (64,), (np.s_[:32], sound), (np.s_[32:], damaged))
    space = h5py.h5s.create_simple((0, 8), (h5py.h5s.UNLIMITED, 8))
    space.select_hyperslab((0, 0), (h5py.h5s.UNLIMITED, 1), (4, 1), (4, 8))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, b"part%b.h5", b"d", h5py.h5s.create_simple((4, 8)))
    h5py.h5d.create(f.id, b"numbered", h5py.h5t.STD_I64LE, space, creation)`, dir)
	f := closing(t, must(hdf5x.Open(filepath.Join(dir, "main.h5"), hdf5x.AllowFolder())))
	const text = "part1.h5:d: at [2 4]: damaged chunk"
	for _, name := range []string{"stacked", "nested", "interleaved", "numbered"} {
		d := must(f.OpenDataset(name))
		wantEqual(t, must(hdf5x.Read[int](d, []int{7, 0}, []int{1, 4})), []int{24, 25, 26, 27})
		wantEqual(t, len(must(hdf5x.Read[int](d, nil, []int{5, 8}))), 40)
		wantError(t, errorOf(hdf5x.Read[int](d, []int{7, 3}, []int{1, 2})), nil, text)
		wantError(t, errorOf(hdf5x.Read[int](d, nil, nil)), nil, text)
	}
	flat := must(f.OpenDataset("flat"))
	wantEqual(t, must(hdf5x.Read[int](flat, nil, []int{32})), ramp[int](32))
	wantError(t, errorOf(hdf5x.Read[int](flat, []int{63}, nil)), nil, text)
}

// forge writes a file with one string of 0x1234 bytes among values, and changes
// the 16 bytes that stand for it.
func forge[T any](t *testing.T, values func(string) []T, change func(id []byte)) string {
	f := closing(t, must(hdf5x.CreateInMemory()))
	check(t, hdf5x.WriteDataset(f, "d", values(strings.Repeat("x", 0x1234))))
	image := must(f.Bytes())
	heap := bytes.LastIndex(image[:bytes.Index(image, []byte("xxxxxxxx"))], []byte("GCOL"))
	change(image[bytes.Index(image, binary.LittleEndian.AppendUint64([]byte{0x34, 0x12, 0, 0}, uint64(heap))):])
	path := tempPath(t)
	check(t, os.WriteFile(path, image, 0o600))
	return path
}

func flatStrings(s string) []string { return []string{"first", s} }

func TestForgedLengthIsRefusedBeforeItIsAllocated(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	long := func(id []byte) { binary.LittleEndian.PutUint32(id, 1700<<20) }
	for _, path := range []string{
		forge(t, flatStrings, long),
		forge(t, func(s string) [][]byte { return [][]byte{[]byte(s)} }, long),
		forge(t, func(s string) [][]string { return [][]string{{}, {"a", s}} }, long),
		forge(t, func(s string) []track { return []track{{s, []int16{1}}} }, long),
		forge(t, func(s string) [][2]string { return [][2]string{{"a", s}} }, long),
	} {
		eachWayToOpen(t, path, func(f *hdf5x.File) {
			wantError(t, errorOf(hdf5x.ReadDataset[any](f, "d")), nil, "damaged string or sequence: it claims")
		}, hdf5x.MaxRead(4<<30))
	}
	// This one could be true of its file, but is over the limit.
	path := forge(t, flatStrings, func(id []byte) { binary.LittleEndian.PutUint32(id, 6000) })
	eachWayToOpen(t, path, func(f *hdf5x.File) {
		wantError(t, errorOf(hdf5x.ReadDataset[string](f, "d")), hdf5x.ErrTooLarge, "MaxRead")
	}, hdf5x.MaxRead(5500))
}

func TestForgedPlaceInTheHeapIsAnError(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	for _, at := range []int{1, 4, 10, 12, 15} { // in the length, the address and the index
		f := closing(t, must(hdf5x.Open(forge(t, flatStrings, func(id []byte) { id[at] ^= 0x10 }))))
		d := must(f.OpenDataset("d"))
		wantError(t, errorOf(hdf5x.Read[string](d, nil, nil)), nil, "damaged string")
		wantEqual(t, must(hdf5x.Read[string](d, nil, []int{1})), []string{"first"})
	}
}

// With no filter, libhdf5 takes a chunk's stored size for that of its elements.
func TestUnfilteredChunkOfTheWrongSizeNeverReachesLibhdf5(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
for name, data in ("numbers", np.arange(256)), ("strings", np.array([str(i) for i in range(256)], h5py.string_dtype())):
    d = f.create_dataset(name, (256,), data.dtype, chunks=(64,), maxshape=(None,))
    d[:64], d[192:] = data[:64], data[192:]
    size = d.id.get_chunk_info(0).size
    d.id.write_direct_chunk((64,), bytes(size + 500)) # their sum is right
    d.id.write_direct_chunk((128,), bytes(size - 500))`))))
	dst := closing(t, must(hdf5x.CreateInMemory()))
	for name, value := range map[string]any{"numbers": 1, "strings": "a"} {
		d := must(f.OpenDataset(name))
		for _, at := range []int{64, 128} {
			text := fmt.Sprintf("at [%d]: damaged chunk", at)
			wantError(t, errorOf(hdf5x.Read[any](d, []int{at + 60}, []int{1})), nil, text)
			wantError(t, hdf5x.Write(d, []any{value}, []int{at + 60}, []int{1}), nil, text)
			wantError(t, hdf5x.Write(d, slices.Repeat([]any{value}, 64), []int{at}, []int{64}), nil, text)
			wantError(t, d.Resize(at+1), nil, text)
		}
		wantError(t, dst.Copy(d, name), nil, "damaged chunk")
		wantError(t, dst.Copy(d, name, hdf5x.Deflate(1)), nil, "damaged chunk")
		wantEqual(t, fmt.Sprint(must(hdf5x.ReadStrided[any](d, []int{3}, nil, []int{200}))), "[3 203]")
		check(t, errors.Join(d.Resize(64), hdf5x.Append(d, []any{value}))) // dropping them is the way out
		wantEqual(t, fmt.Sprint(must(hdf5x.Read[any](d, []int{63}, nil))), fmt.Sprint([]any{63, value}))
	}
}
