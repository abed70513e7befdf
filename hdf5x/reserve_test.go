package hdf5x_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// fillDisk takes all the room that is left in dir.
func fillDisk(t *testing.T, dir string) (free func()) {
	filler, err := os.OpenFile(dir+"/filler", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	for block := make([]byte, 64<<10); err == nil; {
		_, err = filler.Write(block)
	}
	if check(t, filler.Close()); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { check(t, os.Remove(dir+"/filler")) }
}

func createGroup(f *hdf5x.File, path string) error {
	g, err := f.CreateGroup(path)
	return errors.Join(err, g.Close())
}

func TestFullDiskLosesNothing(t *testing.T) {
	onSmallDisk(t, "2m", func(dir string) {
		fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
		source := closing(t, must(hdf5x.Open(h5pyFile(t, `
f["numbers"] = np.arange(40000)
f["strings"] = np.array(["x" * 1000] * 300, h5py.string_dtype())
f.create_group("notes").attrs["text"] = "x" * 300000`))))
		copying := func(path string) func(*hdf5x.File, string) error {
			return func(f *hdf5x.File, name string) error { return f.Copy(must(source.OpenObject(path)), name) }
		}
		results := t.TempDir() // for one run of h5py
		for kind, grow := range map[string]func(f *hdf5x.File, name string) error{
			"groups":  func(f *hdf5x.File, name string) error { return createGroup(f, name+"/below") },
			"links":   func(f *hdf5x.File, name string) error { return f.CreateSoftLink(strings.Repeat("x", 5000), name) },
			"small":   func(f *hdf5x.File, name string) error { return f.SetAttr(name, name) },
			"large":   func(f *hdf5x.File, name string) error { return f.SetAttr(name, make([]byte, 300000)) },
			"strings": func(f *hdf5x.File, name string) error { return f.SetAttr(name, make([]string, 10000)) },
			"numbers": copying("numbers"), "copied strings": copying("strings"), "copied attributes": copying("notes"),
		} {
			// The disk fills by our own writes, or by another's after a flush.
			for _, crowded := range []bool{false, true} {
				f := must(hdf5x.Create(dir + "/" + kind))
				check(t, f.SetAttr("early", 1))
				check(t, f.Flush())
				check(t, grow(f, "0"))
				free := func() {}
				if crowded {
					free = fillDisk(t, dir)
				}
				n, err := 0, error(nil)
				for err == nil {
					n++
					err = grow(f, fmt.Sprint(n))
				}
				wantError(t, err, syscall.ENOSPC, "making room")
				if !crowded {
					// Strings ask for twice their size, and a commit keeps a margin.
					const largestCall, margin = 330 << 10, 600 << 10
					if size := len(must(f.Bytes())); 2<<20-size > 2*largestCall+margin {
						t.Errorf("%s: refused with only %d bytes written: %v", kind, size, err)
					}
				}
				check(t, f.Close())
				check(t, os.WriteFile(fmt.Sprint(results, "/", kind, "-", crowded, "-", n), must(os.ReadFile(f.Name())), 0o600))
				free()
				check(t, os.Remove(f.Name()))
			}
		}
		python(t, `
import glob
paths = glob.glob(sys.argv[1] + "/*")
assert len(paths) == 16
for path in paths:
    f = h5py.File(path)
    assert f.attrs["early"] == 1 and len(f) + len(dict(f.attrs)) == 1 + int(path.split("-")[-1]), path
    f.visititems(lambda name, o: (dict(o.attrs), isinstance(o, h5py.Dataset) and o[()]) and None)`, results)
	})
}

func TestFullDiskRefusesNewFilesAndRecovers(t *testing.T) {
	onSmallDisk(t, "1m", func(dir string) {
		fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
		path := dir + "/old.h5"
		versionedFile(t, path, 1)
		early := must(hdf5x.Create(dir + "/early.h5"))
		free := fillDisk(t, dir)
		check(t, early.Close())
		wantError(t, errorOf(hdf5x.Create(dir+"/new.h5")), syscall.ENOSPC, "create")
		wantError(t, errorOf(hdf5x.Create(path, hdf5x.Overwrite())), syscall.ENOSPC, "create")
		wantError(t, errorOf(hdf5x.Open(dir+"/new.h5")), fs.ErrNotExist, "open")
		wantVersion(t, path, 1)

		f := must(hdf5x.OpenReadWrite(path))
		wantError(t, f.SetAttr("v", make([]byte, 1<<20)), syscall.ENOSPC, "set attribute")
		free()
		check(t, f.SetAttr("v", 2))
		h5pyCheck(t, f, `assert f.attrs["v"] == 2; h5py.File(f.filename.replace("old", "early"))`)
	})
}

// Closing one File frees the blocks that were set aside for the other.
func TestFullDiskLosesNothingOfAFileOpenedTwice(t *testing.T) {
	onSmallDisk(t, "4m", func(dir string) {
		path := dir + "/twice.h5"
		versionedFile(t, path, 1)
		f, other := must(hdf5x.OpenReadWrite(path)), must(hdf5x.OpenReadWrite(path))
		check(t, f.SetAttr("large", make([]byte, 2<<20)))
		check(t, other.SetAttr("small", 1))
		check(t, other.Close())
		free := fillDisk(t, dir)
		wantError(t, f.SetAttr("late", make([]byte, 100<<10)), syscall.ENOSPC, "making room")
		check(t, f.Close())
		free()
		wantVersion(t, path, 1)
	})
}

func TestFileSizeLimitLosesNothing(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
		f := closing(t, must(hdf5x.OpenReadWrite(path)))
		wantError(t, f.SetAttr("v", make([]byte, 2<<20)), syscall.EFBIG, "making room")
		return
	}
	path := tempPath(t)
	versionedFile(t, path, 1)
	if out, err := subprocess(t, path).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantVersion(t, path, 1)
}

// Here the writes fail in spite of the reservation, inside libhdf5's close.
func TestFailedCloseIsReportedAndReplacesNothing(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		f := must(hdf5x.Create(path, hdf5x.Overwrite()))
		check(t, must(f.CreateGroup("g")).SetAttr("v", make([]string, 1000)))
		var limit syscall.Rlimit
		check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: limit.Max}))
		wantError(t, f.Close(), syscall.EFBIG, "file too large")
		wantError(t, f.Close(), syscall.EFBIG, "file too large")
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		wantFileCount(t, path, 1)
		versionedFile(t, path+".next", 2) // the library still works
		wantVersion(t, path+".next", 2)
		return
	}
	path := tempPath(t)
	versionedFile(t, path, 1)
	if out, err := subprocess(t, path).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantVersion(t, path, 1)
}

func TestClosedFileKeepsNoSpareBlocks(t *testing.T) {
	path := tempPath(t)
	versionedFile(t, path, 1)
	if blocks := must(os.Stat(path)).Sys().(*syscall.Stat_t).Blocks; blocks*512 > 64<<10 {
		t.Errorf("a tiny file takes %d bytes of disk", blocks*512)
	}
}

func TestTruncatedFileIsRefused(t *testing.T) {
	f := newFile(t)
	check(t, must(f.CreateGroup("g")).SetAttr("text", []string{"a", "b"}))
	whole := must(f.Bytes())
	path := tempPath(t)
	for size := 1; size < len(whole); size += 1 + size/16 {
		check(t, os.WriteFile(path, whole[:size], 0o600))
		wantError(t, errorOf(hdf5x.Open(path)), nil, "open")
		wantError(t, errorOf(hdf5x.OpenReadWrite(path)), nil, "open")
		wantError(t, errorOf(hdf5x.OpenBytes(whole[:size])), nil, "open")
		wantEqual(t, must(os.ReadFile(path)), whole[:size])
	}
	wantError(t, errorOf(hdf5x.Open(path)), nil, "truncated")
}
