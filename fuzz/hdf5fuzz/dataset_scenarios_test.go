package hdf5fuzz_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/fuzz/hdf5fuzz/internal/raw"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{
		"write dataset": writeDatasetScenario, "change dataset": changeDatasetScenario,
		"read dataset": readDatasetScenario, "other storage": otherStorageScenario,
		"foreign chunks": foreignChunksScenario, "ReaderAt": readerAtScenario,
	})
}

// onDisk runs body on a new file, which has space to reserve as one in memory has not.
func onDisk(t *testing.T, body func(*hdf5x.File) error) func() error {
	path := filepath.Join(t.TempDir(), "new.h5")
	return func() error { return errors.Join(using(hdf5x.Create(path))(body), os.RemoveAll(path)) }
}

func writeDatasetScenario(t *testing.T) func() error {
	return onDisk(t, func(f *hdf5x.File) error {
		return inOrder(
			func() error { return hdf5x.WriteDataset(f, "g/text", []string{"a", "b"}) },
			func() error { return errorOf(hdf5x.ReadDataset[string](f, "g/text")) },
			func() error {
				return hdf5x.WriteDataset(f, "packed", make([]int, 9), hdf5x.Chunks(2), hdf5x.Fill(1),
					hdf5x.Shuffle(), hdf5x.Deflate(1), hdf5x.Checksum())
			},
			func() error {
				d, err := hdf5x.CreateDataset[int](f, "sparse", hdf5x.Shape(9), hdf5x.Chunks(2), hdf5x.Checksum())
				if err != nil {
					return err
				}
				defer d.Close()
				return inOrder(
					func() error { return hdf5x.Write(d, []int{1}, []int{4}, []int{1}) },
					func() error { return f.Copy(d, "copy") },
					d.Close,
				)
			},
		)
	})
}

func changeDatasetScenario(t *testing.T) func() error {
	return onDisk(t, func(f *hdf5x.File) error {
		d, err := hdf5x.CreateDataset[int8](f, "d", hdf5x.Chunks(4), hdf5x.Deflate(1))
		if err != nil {
			return err
		}
		defer d.Close()
		return inOrder(
			func() error { return hdf5x.Append(d, []int{1}) },
			func() error { return hdf5x.Append(d, make([]int8, 8)) },
			func() error { return hdf5x.WriteStrided(d, []int{1, 2, 3}, nil, nil, []int{3}) },
			func() error { return d.Resize(6) },
			func() error { return hdf5x.ReadInto(d, make([]int, 6), nil, nil) },
			func() error { return errorOf(d.Info()) },
			func() error { return errorOf(d.StoredSize()) },
			d.Close,
		)
	})
}

// datasetFixture has h5py write the datasets that hdf5x cannot.
func datasetFixture(t *testing.T) string {
	dir := t.TempDir()
	python(t, dir, `
import os
with h5py.File("source.h5", "w") as f:
    f.create_dataset("d", data=[1, 2], compression="gzip")
with h5py.File("in.h5", "w") as f:
    f.create_dataset("sparse", (9,), "i2", chunks=(2,), compression="gzip")[:5] = 1
    f.create_dataset("text", (4,), h5py.string_dtype(), chunks=(2,), compression="lzf", fillvalue=b"none")[0] = "a"
    f["run"] = ["a", "b"]
    f.create_dataset("pieces", data=["a", "b"], chunks=(1,))
    f.attrs["region"] = f["sparse"].regionref[1:3]
    f.create_dataset("external", data=[1, 2], external=[(os.path.abspath("raw"), 0, 16)])
    f.create_dataset("plugin", (2,), "u1", compression=40000, allow_unknown_filter=True).id.write_direct_chunk((0,), b"ab")
    layout = h5py.VirtualLayout((2, 2), "i8")
    layout[0], layout[1] = h5py.VirtualSource("source.h5", "d", (2,)), h5py.VirtualSource(".", "external", (2,))
    f.create_virtual_dataset("virtual", layout)`)
	return filepath.Join(dir, "in.h5")
}

func readDatasetScenario(t *testing.T) func() error {
	return bothWays(datasetFixture(t), readDatasets(t))
}

func readDatasets(t *testing.T) func(*hdf5x.File) error {
	return func(f *hdf5x.File) error {
		d, err := f.OpenDataset("sparse")
		if err != nil {
			return err
		}
		defer d.Close()
		region, err := hdf5x.Attr[hdf5x.RegionRef](f, "region")
		if err != nil {
			return err
		}
		return inOrder(
			func() error { return drain(hdf5x.Blocks[float64](t.Context(), d, 8)) },
			func() error { return errorOf(hdf5x.ReadStrided[int16](d, nil, nil, []int{4})) },
			func() error { return errorOf(hdf5x.FillValue[int](d)) },
			func() error { return errorOf(hdf5x.ReadRegion[int](f, region)) },
			func() error { return errorOf(hdf5x.ReadDataset[string](f, "text")) },
			func() error { return errorOf(hdf5x.ReadDataset[string](f, "run")) },
			func() error { return errorOf(hdf5x.ReadDataset[string](f, "pieces")) },
			d.Close,
		)
	}
}

// readerAtScenario has enough in its file that no one read brings all of a structure.
func readerAtScenario(t *testing.T) func() error {
	dir := filepath.Dir(datasetFixture(t))
	python(t, dir, `
with h5py.File("in.h5", "a", libver="latest") as f:
    g = f.create_group("dense")
    for i in range(12):
        g[str(i)] = np.arange(1500); g.attrs[str(i)] = "x" * 3000
    for name, limits in dict(fixed=(4, 3000), extensible=(None, 3000), tree=(None, None)).items():
        g.create_dataset(name, data=np.ones((4, 3000)), chunks=(1, 1500), maxshape=limits, fletcher32=True)
        f[name + " padding"] = np.arange(3000)`)
	image, err := os.ReadFile(filepath.Join(dir, "in.h5"))
	check(t, err)
	return func() error {
		return using(hdf5x.OpenReaderAt(bytes.NewReader(image), int64(len(image))))(func(f *hdf5x.File) error {
			g, err := f.OpenGroup("dense")
			if err != nil {
				return err
			}
			defer g.Close()
			return inOrder(
				func() error { return readDatasets(t)(f) },
				func() error { return drain(g.Attrs()) },
				func() error {
					return g.Walk(func(e hdf5x.Entry) error {
						d := e.Object.(*hdf5x.Dataset)
						return inOrder(d.Refresh, func() error { return errorOf(hdf5x.Read[int](d, nil, nil)) })
					})
				},
				func() error { return errorOf(f.Bytes()) },
			)
		})
	}
}

// foreignChunksScenario changes and copies what another program has written.
func foreignChunksScenario(t *testing.T) func() error {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("in.h5", "w") as f:
    f.create_dataset("lzf", data=np.arange(6), chunks=(4,), maxshape=(None,), compression="lzf")
    f.create_dataset("odd", data=np.arange(12), chunks=(4,), compression="gzip")
    for at in 0, 4:
        f["odd"].id.write_direct_chunk((at,), np.arange(4).tobytes(), 1)
    f.create_dataset("many", (20000,), h5py.string_dtype(), chunks=(10,))[0] = "a"`)
	image, err := os.ReadFile(filepath.Join(dir, "in.h5"))
	check(t, err)
	return func() error {
		return using(hdf5x.OpenBytes(image))(func(f *hdf5x.File) error {
			with := func(name string, use func(*hdf5x.Dataset) error) func() error {
				return func() error {
					d, err := f.OpenDataset(name)
					if err != nil {
						return err
					}
					return errors.Join(use(d), d.Close())
				}
			}
			return inOrder(
				with("lzf", func(d *hdf5x.Dataset) error { return hdf5x.Append(d, []int{1}) }),
				with("lzf", func(d *hdf5x.Dataset) error { return d.Resize(3) }),
				with("odd", func(d *hdf5x.Dataset) error { return hdf5x.Write(d, make([]int, 5), nil, []int{5}) }),
				with("many", func(d *hdf5x.Dataset) error { return f.Copy(d, "copy") }),
				func() error { return f.SetAttr("text", "a") },
				func() error { return errorOf(hdf5x.Attr[string](f, "text")) },
			)
		})
	}
}

func otherStorageScenario(t *testing.T) func() error {
	path := datasetFixture(t)
	return bothWays(path, func(f *hdf5x.File) error {
		if _, err := hdf5x.ReadDataset[int](f, "virtual"); err != nil {
			return err
		}
		_, err := hdf5x.ReadDataset[int](f, "plugin")
		if errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fault.ErrInjected) {
			return nil
		}
		return errors.Join(errors.New("the missing filter was not named"), err)
	}, hdf5x.AllowExternal())
}

func TestFailedAppendIsWholeOrAbsent(t *testing.T) {
	old, added := []int{1, 2, 3}, []int{4, 5, 6, 7, 8, 9, 10}
	for n, count := 1, 1; count >= n-1; n++ {
		f, err := hdf5x.CreateInMemory()
		check(t, err)
		d, err := hdf5x.CreateDataset[int](f, "d", hdf5x.Chunks(4), hdf5x.Deflate(1))
		check(t, err)
		check(t, hdf5x.Append(d, old))
		count = 0
		disarm, err := fault.Arm(func(fault.Site) bool { count++; return count == n })
		check(t, err)
		appendErr := hdf5x.Append(d, added)
		disarm()
		want := old
		if appendErr == nil {
			want = slices.Concat(old, added)
		}
		if got, err := hdf5x.Read[int](d, nil, nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("point %d: after the error %v the dataset holds %v, %v", n, appendErr, got, err)
		}
		_ = f.Close() // repeats a failed write
	}
}

func TestDatasetOutlivesAnotherHandleOfItsID(t *testing.T) {
	check(t, onDisk(t, func(f *hdf5x.File) error {
		d, err := hdf5x.CreateDataset[int](f, "d")
		check(t, err)
		defer d.Close()
		check(t, d.WithID(func(id int64) error {
			twin, err := f.Adopt(native(func() int64 { return raw.IncRef(id) }))
			check(t, err)
			return twin.Close()
		}))
		return hdf5x.Append(d, []int{1})
	})())
}
