package hdf5x_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
)

// sameContents is Python that fails unless two files, a and b, have the same tree.
const sameContents = `
def same(a, b, where):
    assert sorted(a.attrs) == sorted(b.attrs) and all(np.array_equal(a.attrs[k], b.attrs[k]) for k in a.attrs), where
    if isinstance(a, h5py.Dataset):
        assert a.shape == b.shape and np.array_equal(a[()], b[()]), where
        return
    assert sorted(a) == sorted(b), where
    for name in a:
        link = a.get(name, getlink=True)
        assert type(link) == type(b.get(name, getlink=True)), where
        if isinstance(link, h5py.HardLink):
            same(a[name], b[name], where + "/" + name)
`

func incompressible(n, seed int) []byte {
	p := make([]byte, n)
	must(rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(p))
	return p
}

func inDataset(path string, use func(d *hdf5x.Dataset, n int) error) func(*hdf5x.File, int) error {
	open := make(map[*hdf5x.File]*hdf5x.Dataset) // it stays open, so that libhdf5 keeps chunks in its cache
	return func(f *hdf5x.File, n int) error {
		if open[f] == nil {
			open[f] = must(f.OpenDataset(path))
		}
		return use(open[f], n)
	}
}

// writingCalls has each call that writes, made so that the file grows by the nth.
func writingCalls() map[string]func(f *hdf5x.File, n int) error {
	long := func(n int) string { return strconv.Itoa(n) + strings.Repeat("x", 3000) }
	return map[string]func(f *hdf5x.File, n int) error{
		"CreateGroup":        func(f *hdf5x.File, n int) error { return createGroup(f, long(n)+"/below") },
		"CreateSoftLink":     func(f *hdf5x.File, n int) error { return f.CreateSoftLink(long(n), strconv.Itoa(n)) },
		"CreateHardLink":     func(f *hdf5x.File, n int) error { return f.CreateHardLink("small", long(n)) },
		"CreateExternalLink": func(f *hdf5x.File, n int) error { return f.CreateExternalLink(long(n), "x", strconv.Itoa(n)) },
		"SetAttr":            func(f *hdf5x.File, n int) error { return f.SetAttr(strconv.Itoa(n), make([]float64, 300+n%3*3000)) },
		"SetAttr again":      func(f *hdf5x.File, n int) error { return f.SetAttr("text", slices.Repeat([]string{long(n)}, 1+n%9)) },
		"WriteDataset": func(f *hdf5x.File, n int) error {
			return hdf5x.WriteDataset(f, strconv.Itoa(n), incompressible(30000, n), hdf5x.Chunks(7000), hdf5x.Deflate(1))
		},
		"CreateDataset": func(f *hdf5x.File, n int) error {
			d, err := hdf5x.CreateDataset[int](f, long(n), hdf5x.Shape(10), hdf5x.Fill(n))
			return errors.Join(err, d.Close())
		},
		"Copy": func(f *hdf5x.File, n int) error { return f.Copy(must(f.OpenObject("strings")), strconv.Itoa(n)) },
		"Move": func(f *hdf5x.File, n int) error {
			return f.Move(strings.Repeat("m", 1+n*50), strings.Repeat("m", 51+n*50))
		},
		"Delete": func(f *hdf5x.File, n int) error {
			if n%3 == 2 {
				return f.Delete(strconv.Itoa(n - 2))
			}
			return hdf5x.WriteDataset(f, strconv.Itoa(n), incompressible(20000+n, n))
		},
		"DeleteAttr": func(f *hdf5x.File, n int) error {
			if n%3 == 2 {
				return f.DeleteAttr(strconv.Itoa(n - 2))
			}
			return f.SetAttr(strconv.Itoa(n), incompressible(20000+n, n))
		},
		"Append":         inDataset("deflated", func(d *hdf5x.Dataset, n int) error { return hdf5x.Append(d, incompressible(3000, n)) }),
		"Append strings": inDataset("strings", func(d *hdf5x.Dataset, n int) error { return hdf5x.Append(d, []string{long(n), "y"}) }),
		"Write": inDataset("sparse", func(d *hdf5x.Dataset, n int) error {
			return hdf5x.Write(d, incompressible(10, n), []int{n * 9000}, []int{10})
		}),
		"Write again": inDataset("plain", func(d *hdf5x.Dataset, n int) error {
			return hdf5x.Write(d, incompressible(4000, n+1), []int{n % 100 * 4000}, []int{4000})
		}),
		"Resize": inDataset("eager", func(d *hdf5x.Dataset, n int) error { return d.Resize(10000*n + 10) }),
		"Flush": inDataset("deflated", func(d *hdf5x.Dataset, n int) error {
			return hdf5x.Append(d, incompressible(9000, n))
		}),
	}
}

// SAFEHANDLE_DISKS sets how many sizes of disk each call is tried on.
func TestFullDiskKeepsEveryCallThatSucceeded(t *testing.T) {
	onSmallDisk(t, "16m", func(dir string) {
		results := t.TempDir()
		python(t, `
for format in "earliest", "latest":
    with h5py.File(sys.argv[1] + "/" + format, "w", libver=format) as f:
        f["small"] = f["m"] = [1]
        f["plain"] = np.ones(400000, "u1")
        f.create_dataset("deflated", data=np.ones(100, "u1"), maxshape=(None,), chunks=(8000,), compression="gzip")
        f.create_dataset("sparse", (1 << 24,), "u1", chunks=(8000,))
        f.create_dataset("strings", data=["x" * 2100] * 5, dtype=h5py.string_dtype(), maxshape=(None,), chunks=(16,))
        eager = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        eager.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        f.create_dataset("eager", (1,), "u1", maxshape=(None,), chunks=(4000,), fillvalue=7, dcpl=eager)`, results)
		r := rand.New(rand.NewPCG(1, 2))
		calls := writingCalls()
		for disk := range must(strconv.Atoi(cmp.Or(os.Getenv("SAFEHANDLE_DISKS"), "2"))) {
			old := must(os.ReadFile(results + []string{"/earliest", "/latest"}[disk%2]))
			for _, name := range slices.Sorted(maps.Keys(calls)) {
				size := 1100<<10 + r.IntN(500<<10<<min(disk/2%8, 3))
				check(t, syscall.Mount("tmpfs", dir, "tmpfs", syscall.MS_REMOUNT, fmt.Sprint("size=", size)))
				check(t, os.WriteFile(dir+"/full.h5", old, 0o600))
				f, twin := must(hdf5x.OpenReadWrite(dir+"/full.h5")), must(hdf5x.OpenBytes(old))
				// Sometimes another program fills the disk first.
				crowdedAt, free := r.IntN(60), func() {}
				for n := 0; ; n++ {
					if n == crowdedAt && r.IntN(3) == 0 || n == 400 {
						free = fillDisk(t, dir)
					}
					if n == 500 && name == "Write again" { // by now it needs no more room
						break
					}
					if err := calls[name](f, n); err != nil || n == 500 {
						wantError(t, err, syscall.ENOSPC, "")
						break
					}
					check(t, calls[name](twin, n))
					if name == "Flush" {
						check(t, f.Flush())
					}
				}
				if err := f.Close(); err != nil {
					t.Fatalf("%s, on a disk of %d bytes: %v", name, size, err)
				}
				stem := fmt.Sprint(results, "/", name, " ", size)
				check(t, os.WriteFile(stem+".got", must(os.ReadFile(f.Name())), 0o600))
				check(t, os.WriteFile(stem+".want", must(twin.Bytes()), 0o600))
				check(t, errors.Join(twin.Close(), os.Remove(f.Name())))
				free()
			}
			python(t, sameContents+`
import glob, os
paths = glob.glob(sys.argv[1] + "/*.got")
assert len(paths) == int(sys.argv[2])
for path in paths:
    same(h5py.File(path), h5py.File(path[:-3] + "want"), path)
    os.remove(path), os.remove(path[:-3] + "want")`, results, strconv.Itoa(len(calls)))
		}
	})
}

// More is overwritten than memory holds, and in a hole, where it takes room twice.
// Another program takes any space that comes free.
func TestFullDiskKeepsALargeOverwrite(t *testing.T) {
	onSmallDisk(t, "40m", func(dir string) {
		const piece = 300 << 10
		path, ones := dir+"/a.h5", slices.Repeat([]byte{1}, piece)
		for _, crowdedAt := range []int{-1, 40} {
			f := must(hdf5x.Create(path))
			d := must(hdf5x.CreateDataset[byte](f, "d", hdf5x.Shape(100*piece)))
			check(t, errors.Join(hdf5x.Write(d, ones, nil, []int{piece}), f.Flush()))
			n := 1
			for ; n < 100; n++ {
				if crowdedAt >= 0 && n >= crowdedAt {
					fillDisk(t, dir)
				}
				if err := hdf5x.Write(d, ones, []int{n * piece}, []int{piece}); err != nil {
					wantError(t, err, syscall.ENOSPC, "")
					break
				}
			}
			free := fillDisk(t, dir)
			h5pyCheck(t, f, fmt.Sprintf(`assert 30 < %d < 100 and np.count_nonzero(f["d"]) == %d`, n, n*piece))
			free()
			check(t, os.Remove(path))
		}
	})
}

// The log is in the file, and the margin is not essential.
func TestFileInAReadOnlyFolderCanBeChanged(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		if os.WriteFile(path+".other", nil, 0o600) == nil {
			t.Fatal("the folder can be written")
		}
		f := must(hdf5x.OpenReadWrite(path))
		check(t, hdf5x.WriteDataset(f, "d", incompressible(100000, 1)))
		check(t, f.SetAttr("v", 2))
		check(t, f.Close())
		return
	}
	dir := t.TempDir()
	versionedFile(t, dir+"/a.h5", 1)
	check(t, os.Chmod(dir, 0o500))
	defer os.Chmod(dir, 0o700) //nolint:errcheck // only cleaning up
	if out, err := subprocess(t, dir+"/a.h5", "unshare", "-U").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantVersion(t, dir+"/a.h5", 2)
}

func TestLargeContiguousDatasetIsSparse(t *testing.T) {
	f := newFile(t)
	d := must(hdf5x.CreateDataset[byte](f, "d", hdf5x.Shape(5<<30)))
	check(t, hdf5x.Write(d, []byte("sixteen bytes..."), []int{1 << 32}, []int{16}))
	h5pyCheck(t, f, `assert f["d"][2**32 - 1:2**32 + 17].tobytes() == b"\0sixteen bytes...\0" and not f["d"][-99999:].any()`)
	if used := must(os.Stat(f.Name())).Sys().(*syscall.Stat_t).Blocks * 512; used > 4<<20 {
		t.Errorf("the file takes %d bytes of disk", used)
	}
}
