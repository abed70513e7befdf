package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{
		"ordered file": orderedScenario,
		"copy a file": copyScenario(`
f.attrs["to"] = f.create_group("g").ref
f.attrs["last"] = 1
f["soft"] = h5py.SoftLink("g")
f["type"] = np.dtype("i2")
f["g"].attrs.create("typed", 1, dtype=f["type"])
f["again"] = f["g"]
f.id.set_comment(b".", b"root")
f.id.set_comment(b"g", b"group")`),
		"copy with scales": copyScalesScenario,
		"copy layouts": copyScenario(`
space = h5py.h5s.create_simple((2,))
plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
plist.set_layout(h5py.h5d.COMPACT)
h5py.h5d.create(f.id, b"compact", h5py.h5t.STD_I8LE, space, plist)
f.create_dataset("external", (2,), "i1", external="raw")
f.create_dataset("sparse", (1 << 33,), "i1", chunks=(1,), maxshape=(None,))[-1] = 1`),
		"copy references": copyScenario(`
d = f.create_dataset("d", (2,), h5py.regionref_dtype)
space = d.id.get_space()
space.select_elements([[1]])
d[0] = h5py.h5r.create(d.id, b".", h5py.h5r.DATASET_REGION, space)`),
		"copy recoded": copyScenario(`
f.create_dataset("d", data=[1, 2, 3], chunks=(2,))
f.create_dataset("s", (4,), h5py.string_dtype(), chunks=(2,), compression=1)[0] = "a"`, hdf5x.Deflate(2)),
		"copy plain edges": copyScenario(`
import ctypes
plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
plist.set_chunk((2,))
assert ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(plist.id), 2) == 0
h5py.h5d.create(f.id, b"d", h5py.h5t.STD_I8LE, h5py.h5s.create_simple((3,)), plist)`),
	})
}

func orderedScenario(*testing.T) func() error {
	return func() error {
		return using(hdf5x.CreateInMemory(hdf5x.TrackOrder(), hdf5x.UserBlock([]byte("block"))))(func(f *hdf5x.File) error {
			source := hdf5x.Source{Dataset: "d", To: hdf5x.Slab{Count: []int{2}}}
			return inOrder(
				func() error { return errorOf(f.UserBlock()) },
				func() error { return closed(f.CreateOrderedGroup("a/b")) },
				func() error {
					return closed(hdf5x.CreateDataset[int8](f, "a/v", hdf5x.Shape(2), hdf5x.Virtual(source)))
				},
				func() error { return errorOf(f.AttrNamesInOrder()) },
				func() error { return f.Copy(f, "/copy") })
		})
	}
}

// copyScalesScenario copies a dataset without its scale, and deletes an object meanwhile.
func copyScalesScenario(t *testing.T) func() error {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("a.h5", "w") as f:
    f["x"], f["doomed"] = [1], 1
    f.create_dataset("d", data=[2], chunks=(1,)).dims[0].attach_scale(f["x"])`)
	image, err := os.ReadFile(filepath.Join(dir, "a.h5"))
	if err != nil {
		t.Fatal(err)
	}
	return func() error {
		return using(hdf5x.OpenBytes(image))(func(f *hdf5x.File) error {
			return withDataset(f, "d", func(d *hdf5x.Dataset) error {
				var once sync.Once
				var deleteErr error
				err := f.Copy(d, "copy", hdf5x.Progress(func(int64) { once.Do(func() { deleteErr = f.Delete("doomed") }) }))
				return errors.Join(err, deleteErr)
			})
		})
	}
}

// copyScenario copies a file that h5py has filled to a new one.
func copyScenario(fill string, opts ...hdf5x.DatasetOption) scenario {
	return func(t *testing.T) func() error {
		dir := t.TempDir()
		python(t, dir, `f = h5py.File("a.h5", "w", track_order=True, userblock_size=512)`+fill+"\nf.close()")
		return bothWays(filepath.Join(dir, "a.h5"), func(src *hdf5x.File) error {
			return using(hdf5x.CreateInMemory())(func(dst *hdf5x.File) error { return dst.Copy(src, "/", opts...) })
		})
	}
}

// TestCrashesKeepTheUserBlock crashes files that are given one by Create, and by Copy.
func TestCrashesKeepTheUserBlock(t *testing.T) {
	block := randomBytes(2048, 1)
	for name, opts := range map[string][]hdf5x.FileOption{"Create": {hdf5x.UserBlock(block)}, "Copy": nil} {
		t.Run(name, func(t *testing.T) {
			hdf5fuzz.SweepCrashes(t, hdf5fuzz.CrashScenario{
				Setup: func(dir string) error { return writeVersion(dir+"/from.h5", 7, false, hdf5x.UserBlock(block)) },
				Run: func(dir string, reached func()) error {
					return using(hdf5x.Open(dir + "/from.h5"))(func(src *hdf5x.File) error {
						return using(hdf5x.Create(dir+"/a.h5", opts...))(func(f *hdf5x.File) error {
							err := errors.Join(f.Copy(src, "/"), f.Flush())
							reached()
							return errors.Join(err, f.Delete("v"), hdf5x.WriteDataset(f, "v", []int{8}))
						})
					})
				},
				Check: func(c hdf5fuzz.Crash) error {
					if info, err := os.Stat(c.Dir + "/a.h5"); c.Reached == 0 && (err != nil || info.Size() == 0) {
						return nil
					}
					return using(hdf5x.Open(c.Dir + "/a.h5"))(func(f *hdf5x.File) error {
						if names, err := f.Names(); c.Reached == 0 && err == nil && len(names) == 0 {
							return nil
						}
						got, err := f.UserBlock()
						if err == nil && string(got) != string(block) {
							err = fmt.Errorf("the user block has %d other bytes", len(got))
						}
						return errors.Join(err, errorOf(readVersion(c.Dir+"/a.h5")))
					})
				},
			})
		})
	}
}
