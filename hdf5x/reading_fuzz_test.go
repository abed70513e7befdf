package hdf5x_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// readEverything uses all that a file has, and returns how many values it could read.
func readEverything(image []byte) (values int) {
	f, err := hdf5x.OpenReaderAt(bytes.NewReader(image), int64(len(image)), hdf5x.MaxRead(1<<20))
	if err != nil {
		return 0
	}
	defer f.Close()
	follow := func(value any) {
		switch ref := value.(type) {
		case hdf5x.Ref:
			if o, err := f.Deref(ref); err == nil {
				_, _ = o.Path(), o.Close()
			}
		case hdf5x.RegionRef:
			_, _ = hdf5x.ReadRegion[any](f, ref)
			d, _, _ := f.DerefRegion(ref)
			_ = d.Close()
		}
	}
	use := func(o hdf5x.Object) {
		for a, err := range o.Attrs() {
			if _ = a.Type.String(); err == nil {
				follow(a.Value)
			}
		}
		d, ok := o.(*hdf5x.Dataset)
		if !ok {
			return
		}
		info, _ := d.Info()
		_, _ = d.StoredSize()
		_, _ = hdf5x.FillValue[any](d)
		all, _ := hdf5x.Read[any](d, nil, nil)
		for _, value := range all[:min(len(all), 4)] {
			follow(value)
		}
		values += len(all)
		start, count, stride := slices.Clone(info.Dims), slices.Clone(info.Dims), slices.Clone(info.Dims)
		for i, n := range info.Dims {
			start[i], count[i], stride[i] = n/3, min((n+1)/3, 2), max(n/2, 1)
		}
		_, _ = hdf5x.ReadStrided[float64](d, start, count, stride)
	}
	use(f)
	_ = f.Walk(func(e hdf5x.Entry) error {
		if e.Object != nil {
			use(e.Object)
		} else if e.Kind == hdf5x.SoftLink {
			_, _ = f.Exists(e.Path)
		}
		return nil
	})
	return values
}

// unchecksummed has most kinds of thing in the old format, where no checksum stops damage early.
const unchecksummed = `
text = h5py.string_dtype()
d = f.create_dataset("d", data=np.arange(48).reshape(6, 8), chunks=(4, 4), maxshape=(None, 8))
f.create_dataset("packed", data=np.arange(40, dtype="f4"), chunks=(16,), shuffle=True, compression="gzip", fillvalue=3)
f.create_dataset("scaled", data=np.arange(40), chunks=(16,), scaleoffset=0)
f.create_dataset("text", (5,), text, chunks=(2,), fillvalue=b"none")[0] = "a"
f["g/rows"] = np.array([(1, "a", [1, 2]), (2, "b", [3, 4])], [("n", ">i2"), ("s", text), ("v", "f2", 2)])
f["g/soft"], f["g/type"], f["scalar"] = h5py.SoftLink("/d"), np.dtype("u1"), 1j
f.attrs.update(ref=d.ref, box=d.regionref[1:5:2, 2:], points=d.regionref[np.eye(6, 8, dtype=bool)], flag=True, name="x")
layout = h5py.VirtualLayout((4, 8), "i8"); layout[::2] = h5py.VirtualSource(d)[1:3]
f.create_virtual_dataset("v", layout)`

func TestReadingDamagedFilesNeverCrashes(t *testing.T) {
	image := must(os.ReadFile(h5pyFile(t, unchecksummed)))
	wantEqual(t, readEverything(image), 48+40+40+5+2+1+32)
	var used []int // the places near a byte that is not zero
	for i := range image {
		if slices.Max(image[max(i-7, 0):i+1]) != 0 {
			used = append(used, i)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		damaged := bytes.Clone(image)
		for range 1 + random.IntN(3) {
			damaged[used[random.IntN(len(used))]] ^= 1 << random.IntN(8)
		}
		readEverything(damaged)
	}
}

// FuzzReading covers what lies above the parser, which has a fuzz test of its own.
func FuzzReading(f *testing.F) {
	f.Add(must(os.ReadFile(h5pyFile(f, unchecksummed))))
	f.Fuzz(func(_ *testing.T, image []byte) { readEverything(image) })
}
