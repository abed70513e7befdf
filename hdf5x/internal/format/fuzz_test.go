package format_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// FuzzFile repairs the checksums of its input, and then reads all of it as a user would.
func FuzzFile(f *testing.F) {
	seeds := append(format.RandomFiles(f, "40", "9"), format.EveryStructure(f))
	seeds = append(seeds, format.Python(f, "runpy.run_path('../../testdata/make_rare.py')", "small")...)
	for _, data := range append(seeds, ourFiles(f)...) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		format.Survive(t, data)
		file, err := hdf5x.OpenReaderAt(bytes.NewReader(data), int64(len(data)), hdf5x.MaxRead(256<<10))
		if err != nil {
			return
		}
		defer file.Close()
		u, objects := user{T: t}, 0
		u.step(nil)
		u.read(file)
		u.step(file.Walk(func(e hdf5x.Entry) error {
			if o, err := file.OpenObject(e.Path); u.step(err) {
				defer o.Close()
				u.read(o)
			}
			if objects++; objects > 50 {
				return errors.New("enough")
			}
			return nil
		}))
	})
}

// Random damage seldom gives one field of a mapping a value at the edge of its range.
func TestEveryFieldOfAVirtualMappingMayHaveAnyValue(t *testing.T) {
	sound := format.Python(t, `
from h5py import h5d, h5p, h5s, h5t
U = h5s.UNLIMITED
with h5py.File(sys.argv[1] + "/v.h5", "w") as f:
    f["s0"] = f["s1"] = np.arange(8, dtype="i1").reshape(2, 4)
    p, to, source = h5p.create(h5p.DATASET_CREATE), h5s.create_simple((6, 8), (U, 8)), h5s.create_simple((2, 4), (U, 4))
    to.select_hyperslab((0, 0), (U, 1), (3, 1), (2, 4))
    p.set_virtual(to, b".", b"s%b", source)
    to.select_hyperslab((0, 4), (U, 1), (2, 1), (1, 4))
    source.select_hyperslab((0, 0), (U, 2), (1, 2), (1, 2))
    p.set_virtual(to, b".", b"s0", source)
    h5d.create(f.id, b"v", h5t.NATIVE_INT32, to, dcpl=p)`)[0]
	const headers = 32 // of the global heap, and of its first object
	start := bytes.Index(sound, []byte("GCOL")) + headers
	end := start + int(binary.LittleEndian.Uint64(sound[start-8:]))
	u, read := user{T: t}, 0
	for at := start; at < end-8; at++ {
		for _, value := range []uint64{0, 1, 3, 1 << 31, 1 << 62, math.MaxInt64 - 1, math.MaxUint64} {
			data := bytes.Clone(sound)
			binary.LittleEndian.PutUint64(data[at:], value)
			format.Seal(data[start:end])
			f, err := hdf5x.OpenReaderAt(bytes.NewReader(data), int64(len(data)), hdf5x.MaxRead(256<<10))
			if err != nil {
				t.Fatal(err)
			}
			if _, err := hdf5x.ReadDataset[int](f, "v"); u.step(err) {
				read++
			}
			u.step(f.Close())
		}
	}
	if read == 0 {
		t.Error("no change left a dataset that can be read")
	}
}

// ourFiles returns one for each compressor, if this build can write.
func ourFiles(t testing.TB) (files [][]byte) {
	type row struct {
		Name   string
		Counts []int16
		At     [2]float32
	}
	for _, option := range []hdf5x.DatasetOption{
		hdf5x.Deflate(1), hdf5x.Zstd(1), hdf5x.LZ4(), hdf5x.LZF(), hdf5x.BitshuffleLZ4(), hdf5x.BloscLZ4(), hdf5x.BloscZstd(1),
	} {
		f, err := hdf5x.CreateInMemory()
		if errors.Is(err, errors.ErrUnsupported) {
			return nil
		} else if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(
			hdf5x.WriteDataset(f, "a/numbers", make([]uint16, 600), option, hdf5x.Shape(2, 300), hdf5x.Chunks(1, 280)),
			f.SetAttr("rows", []row{{"one", []int16{1, 2}, [2]float32{3, 4}}, {}}))
		data, bytesErr := f.Bytes()
		if err := errors.Join(err, bytesErr, f.Close()); err != nil {
			t.Fatal(err)
		}
		files = append(files, data)
	}
	return files
}

// A user accepts any error, but not that a call takes much memory.
type user struct {
	*testing.T
	meter format.Meter
}

// step follows each call. MaxRead does not refuse buffers of an ordinary size, and a read has a few.
func (u *user) step(err error) bool {
	if most := u.meter.Step(); most > 8*store.Ordinary {
		u.Fatalf("one call allocated %d bytes", most)
	}
	return err == nil
}

func (u *user) read(o hdf5x.Object) {
	names, err := o.AttrNames()
	u.step(err)
	for _, name := range names[:min(len(names), 20)] {
		value, err := hdf5x.Attr[any](o, name)
		u.step(err)
		switch ref := value.(type) {
		case hdf5x.Ref:
			if target, err := o.Deref(ref); u.step(err) {
				_ = target.Path()
				u.step(target.Close())
			}
		case hdf5x.RegionRef:
			_, err := hdf5x.ReadRegion[any](o, ref)
			u.step(err)
		}
	}
	d, ok := o.(*hdf5x.Dataset)
	if !ok {
		return
	}
	info, err := d.Info()
	if !u.step(err) {
		return
	}
	_, err = hdf5x.Read[any](d, nil, nil)
	u.step(err)
	var start, count, stride []int
	for _, n := range info.Dims { // the middle and the end
		start, count, stride = append(start, n/2), append(count, min(n-n/2, 2)), append(stride, max(n-n/2-1, 1))
	}
	_, err = hdf5x.ReadStrided[any](d, start, count, stride)
	u.step(err)
}
