package hdf5x_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x"
)

// versionedFile writes a file whose attribute "v" is version.
func versionedFile(t *testing.T, path string, version int) {
	f := must(hdf5x.Create(path))
	check(t, f.SetAttr("v", version))
	check(t, f.Close())
}

func wantVersion(t *testing.T, path string, want int) {
	t.Helper()
	f := must(hdf5x.Open(path))
	defer f.Close()
	wantEqual(t, must(hdf5x.Attr[int](f, "v")), want)
}

func wantFileCount(t *testing.T, beside string, want int) {
	t.Helper()
	if files := must(os.ReadDir(filepath.Dir(beside))); len(files) != want {
		t.Errorf("the folder holds %v, want %d files", files, want)
	}
}

func TestOpenErrors(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := tempPath(t)
	dir := filepath.Dir(path)
	wantError(t, errorOf(hdf5x.Open(path)), fs.ErrNotExist, "hdf5x: open "+path)
	wantError(t, errorOf(hdf5x.OpenReadWrite(path)), fs.ErrNotExist, path)
	wantError(t, errorOf(hdf5x.Open("")), fs.ErrNotExist, "open")
	wantError(t, errorOf(hdf5x.Create(path+"/below")), fs.ErrNotExist, "create")
	wantError(t, errorOf(hdf5x.Create(path+"\x00x")), nil, "NUL")
	wantError(t, errorOf(hdf5x.Open(dir)), nil, "not a regular file")
	wantError(t, errorOf(hdf5x.Create(dir, hdf5x.Overwrite())), nil, "not a regular file")
	check(t, syscall.Mkfifo(path+".pipe", 0o600))
	wantError(t, errorOf(hdf5x.Open(path+".pipe")), nil, "not a regular file")

	for _, contents := range []string{"some text", ""} {
		check(t, os.WriteFile(path, []byte(contents), 0o600))
		wantError(t, errorOf(hdf5x.Open(path)), nil, "not an HDF5 file")
		wantError(t, errorOf(hdf5x.OpenReadWrite(path)), nil, "not an HDF5 file")
		wantError(t, errorOf(hdf5x.OpenBytes([]byte(contents))), nil, "not an HDF5 file")
		wantError(t, errorOf(hdf5x.Create(path)), fs.ErrExist, path)
		wantEqual(t, string(must(os.ReadFile(path))), contents)
	}
}

func TestFileNamesAreJustText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "100%d größe $(x).h5")
	versionedFile(t, path, 1)
	t.Chdir(filepath.Dir(path))
	f := must(hdf5x.Create(filepath.Base(path), hdf5x.Overwrite()))
	check(t, f.SetAttr("v", 2))
	t.Chdir("/")
	check(t, f.Close())
	wantVersion(t, path, 2)
}

func TestReadOnlyFileStaysAsItWas(t *testing.T) {
	path := h5pyFile(t, `f.attrs["a"] = 1; f.create_group("g")`)
	before := must(os.ReadFile(path))
	f := must(hdf5x.Open(path))
	g := must(f.OpenGroup("g"))
	for _, err := range []error{
		f.SetAttr("a", 2), g.SetAttr("b", 2), f.DeleteAttr("a"), errorOf(f.CreateGroup("h")), f.Delete("g"),
		f.Move("g", "h"), f.Copy(g, "h"), f.CreateSoftLink("g", "s"),
	} {
		wantError(t, err, fs.ErrPermission, "reading only")
	}
	wantEqual(t, must(hdf5x.Attr[int](f, "a")), 1)
	check(t, f.Flush())
	check(t, f.Close())
	wantEqual(t, must(os.ReadFile(path)), before)
}

func TestFilePermissionsAreRespected(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		wantError(t, errorOf(hdf5x.OpenReadWrite(path)), fs.ErrPermission, "permission denied")
		wantError(t, errorOf(hdf5x.Create(path, hdf5x.Overwrite())), fs.ErrPermission, "permission denied")
		return
	}
	path := tempPath(t)
	versionedFile(t, path, 1)
	check(t, os.Chmod(path, 0o444))
	// A user namespace with no mapping has none of root's privileges.
	if out, err := subprocess(t, path, "unshare", "-U").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantVersion(t, path, 1)
}

func TestClosedFilesGroupIsClosed(t *testing.T) {
	a := newFile(t)
	g := must(a.CreateGroup("g"))
	check(t, g.SetAttr("n", 1))
	h5pyCheck(t, a, `assert f["g"].attrs["n"] == 1`) // although g was left open
	b := newFile(t)
	must(b.CreateGroup("g"))
	for _, c := range []hdf5x.Container{a, g, &hdf5x.File{}, &hdf5x.Group{}} {
		for _, err := range []error{
			c.SetAttr("n", 2), errorOf(hdf5x.Attr[int](c, "n")), errorOf(c.AttrNames()), c.DeleteAttr("n"), errorOf(c.Ref()),
			errorOf(c.Names()), errorOf(c.CreateGroup("h")), errorOf(c.OpenObject("g")), errorOf(c.Exists("g")),
			c.Delete("g"), c.Move("g", "h"), c.Copy(b, "h"), b.Copy(c, "h"), c.Walk(nil),
		} {
			wantError(t, err, handle.ErrClosed, "closed")
		}
		check(t, c.Close())
	}
	wantError(t, a.Flush(), handle.ErrClosed, "flush")
	wantError(t, errorOf(hdf5x.Attr[int]((*hdf5x.Group)(nil), "n")), handle.ErrClosed, "closed")
	check(t, (*hdf5x.File)(nil).Close())
	check(t, (*hdf5x.Group)(nil).Close())
}

func TestObjectOutlivesTheGroupThatOpenedIt(t *testing.T) {
	outer := must(newFile(t).CreateGroup("outer"))
	inner := must(outer.CreateGroup("inner"))
	check(t, outer.Close())
	check(t, inner.SetAttr("n", 1))
}

func TestOverwriteKeepsTheOldFileUntilClose(t *testing.T) {
	path := tempPath(t)
	versionedFile(t, path, 1)
	check(t, os.Chmod(path, 0o640))
	check(t, os.Symlink("test.h5", path+".link"))
	reader := closing(t, must(hdf5x.Open(path)))

	f := must(hdf5x.Create(path+".link", hdf5x.Overwrite()))
	check(t, f.SetAttr("v", 2))
	check(t, f.Flush())
	wantVersion(t, path, 1)
	check(t, f.Close())
	check(t, f.Discard())
	wantVersion(t, path, 2)
	wantEqual(t, must(hdf5x.Attr[int](reader, "v")), 1)
	wantEqual(t, must(os.Lstat(path)).Mode(), fs.FileMode(0o640))
	wantFileCount(t, path, 2)
}

func TestOverwriteWritesThroughADanglingLink(t *testing.T) {
	link := tempPath(t)
	check(t, os.Symlink("target.h5", link))
	wantError(t, errorOf(hdf5x.Create(link)), fs.ErrExist, "create")
	f := must(hdf5x.Create(link, hdf5x.Overwrite()))
	check(t, f.SetAttr("v", 1))
	check(t, f.Close())
	wantVersion(t, filepath.Join(filepath.Dir(link), "target.h5"), 1)
}

func TestOverwriteRefusesAWritersFileButNotAReaders(t *testing.T) {
	path := tempPath(t)
	versionedFile(t, path, 1)
	writer := must(hdf5x.OpenReadWrite(path))
	wantError(t, errorOf(hdf5x.Create(path, hdf5x.Overwrite())), syscall.EWOULDBLOCK, "open for writing")
	check(t, writer.Close())

	reader := closing(t, must(hdf5x.Open(path)))
	check(t, must(hdf5x.Create(path, hdf5x.Overwrite())).Close())
	wantEqual(t, must(hdf5x.Attr[int](reader, "v")), 1)
}

func TestFinishedFileSurvivesAFailedRename(t *testing.T) {
	path := tempPath(t)
	versionedFile(t, path, 1)
	f := must(hdf5x.Create(path, hdf5x.Overwrite()))
	check(t, f.SetAttr("v", 2))
	check(t, os.Remove(path))
	check(t, os.Mkdir(path, 0o700))
	err := f.Close()
	left := must(filepath.Glob(filepath.Dir(path) + "/.*.tmp"))
	if len(left) != 1 {
		t.Fatalf("found %v after %v", left, err)
	}
	wantError(t, err, nil, "stays at "+left[0])
	wantVersion(t, left[0], 2)
}

func TestDiscard(t *testing.T) {
	path := tempPath(t)
	check(t, must(hdf5x.Create(path, hdf5x.Overwrite())).Discard())
	wantFileCount(t, path, 0)
	versionedFile(t, path, 1)
	check(t, must(hdf5x.Create(path, hdf5x.Overwrite())).Discard())
	check(t, must(hdf5x.OpenReadWrite(path)).Discard())
	wantVersion(t, path, 1)
	wantFileCount(t, path, 1)
}

//handlecheck:ignore it forgets files on purpose
func TestForgottenFileIsClosedButReplacesNothing(t *testing.T) {
	defer handle.TrackOrigins()()
	var mu sync.Mutex
	var leaks []string
	defer handle.OnLeak(func(l handle.Leak) {
		mu.Lock()
		defer mu.Unlock()
		leaks = append(leaks, l.Name)
	})()
	old, fresh := tempPath(t), tempPath(t)
	versionedFile(t, old, 1)
	check(t, must(hdf5x.Create(old, hdf5x.Overwrite())).SetAttr("v", 2))
	check(t, must(hdf5x.Create(fresh)).SetAttr("v", 3))
	handle.Collect()
	wantVersion(t, old, 1)
	wantFileCount(t, old, 1)
	python(t, `assert h5py.File(sys.argv[1]).attrs["v"] == 3`, fresh)
	mu.Lock()
	defer mu.Unlock()
	if !strings.Contains(fmt.Sprint(leaks), "HDF5 file "+old) {
		t.Errorf("the reports name %v", leaks)
	}
}

func TestKilledProcessLosesNothingOldOrFlushed(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		for _, f := range []*hdf5x.File{must(hdf5x.Create(path, hdf5x.Overwrite())), must(hdf5x.Create(path + ".new"))} {
			defer f.Close()
			check(t, f.SetAttr("v", 2))
			check(t, f.Flush())
			check(t, f.SetAttr("unflushed", make([]byte, 100000)))
		}
		fmt.Println("ready")
		must(io.ReadAll(os.Stdin)) // until it is killed
		return
	}
	path := tempPath(t)
	versionedFile(t, path, 1)
	before := must(os.ReadFile(path))
	cmd := subprocess(t, path)
	must(cmd.StdinPipe())
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	wantEqual(t, must(out.ReadString('\n')), "ready\n")
	check(t, cmd.Process.Kill())
	if cmd.Wait() == nil {
		t.Fatal("the process ended by itself")
	}
	wantEqual(t, must(os.ReadFile(path)), before)
	python(t, `assert h5py.File(sys.argv[1]).attrs["v"] == 2`, path+".new")
}

func TestChildProcessDoesNotKeepTheFileLocked(t *testing.T) {
	f := newFile(t)
	cat := exec.Command("cat")
	stdin := must(cat.StdinPipe())
	check(t, cat.Start())
	h5pyCheck(t, f, "")
	check(t, stdin.Close())
	check(t, cat.Wait())
}

func TestInMemoryFiles(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	a, b := closing(t, must(hdf5x.CreateInMemory())), closing(t, must(hdf5x.CreateInMemory()))
	check(t, a.SetAttr("who", "a"))
	wantEqual(t, len(must(b.AttrNames())), 0)
	path := tempPath(t)
	check(t, os.WriteFile(path, must(a.Bytes()), 0o600))
	python(t, `
assert h5py.File(sys.argv[1]).attrs["who"] == "a"
for format in "earliest", "latest":
    with h5py.File(sys.argv[1] + format, "w", libver=format, userblock_size=512) as f: f.attrs["who"] = format`, path)

	for _, format := range []string{"earliest", "latest"} {
		image := must(os.ReadFile(path + format))
		original := bytes.Clone(image)
		f := closing(t, must(hdf5x.OpenBytes(image)))
		check(t, f.SetAttr("more", 1))
		again := closing(t, must(hdf5x.OpenBytes(must(f.Bytes()))))
		wantEqual(t, must(again.AttrNames()), []string{"more", "who"})
		wantEqual(t, image, original)
	}
}

func TestLibraryPrintsNothing(t *testing.T) {
	if _, ok := inSubprocess(); ok {
		f := newFile(t)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				runtime.LockOSThread() // for good, so that each has a new thread
				wantError(t, errorOf(f.OpenGroup("none")), fs.ErrNotExist, "none")
				wantError(t, errorOf(hdf5x.OpenBytes([]byte("junk"))), nil, "open")
			})
		}
		wg.Wait()
		return
	}
	var stderr bytes.Buffer
	cmd := subprocess(t, "")
	cmd.Stderr = &stderr
	if out, err := cmd.Output(); err != nil || stderr.Len() > 0 {
		t.Errorf("%v\n%s%s", err, out, &stderr)
	}
}

//handlecheck:ignore it forgets groups on purpose
func TestConcurrentUseForgettingAndClose(t *testing.T) {
	defer handle.OnLeak(func(handle.Leak) {})()
	ledger := hdf5fuzz.Ledger()()
	f := must(hdf5x.Create(tempPath(t)))
	check(t, f.SetAttr("shared", 0))
	var wg, warm sync.WaitGroup
	for worker := range 8 {
		warm.Add(1)
		step := func(i int) error {
			g, err := f.CreateGroup(fmt.Sprint(worker, "/", i))
			if err != nil {
				return err
			}
			if err := f.SetAttr("shared", []any{i, "text", []int{i}}[i%3]); err != nil {
				return err
			}
			if _, err := hdf5x.Attr[any](f, "shared"); err != nil { // never caught half replaced
				return err
			}
			return g.SetAttr("i", i)
		}
		wg.Go(func() {
			done := sync.OnceFunc(warm.Done)
			defer done()
			for i := 0; ; i++ {
				if err := step(i); err != nil {
					wantError(t, err, handle.ErrClosed, "closed")
					return
				}
				if i%40 == worker {
					runtime.GC()
				}
				if i == 100 {
					done()
				}
			}
		})
	}
	warm.Wait()
	h5pyCheck(t, f, `assert all(f[f"{w}/{i}"].attrs["i"] == i for w in range(8) for i in range(101))`)
	wg.Wait()
	check(t, ledger())
}

// residentBytes is the process's memory, C's included.
func residentBytes() int {
	runtime.GC()
	pages := strings.Fields(string(must(os.ReadFile("/proc/self/statm"))))[1]
	return must(strconv.Atoi(pages)) * os.Getpagesize()
}

func TestMemoryStaysFlat(t *testing.T) {
	if _, ok := inSubprocess(); !ok {
		cmd := subprocess(t, "")
		cmd.Env = append(cmd.Env, "ASAN_OPTIONS=quarantine_size_mb=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	ledger := hdf5fuzz.Ledger()()
	f := must(hdf5x.Create(tempPath(t)))
	text := strings.Repeat("x", 1000)
	check(t, f.SetAttr("text", text))
	check(t, must(f.CreateGroup("g")).Close())
	run := func(n int) int {
		for range n {
			wantEqual(t, must(hdf5x.Attr[string](f, "text")), text)
			g, err := f.OpenGroup("g")
			check(t, err)
			check(t, g.Close())
		}
		return residentBytes()
	}
	// Leaking the strings would take 100 MB. The race detector takes 15 MB for
	// itself during the warm-up.
	if before, after := run(60000), run(100000); after-before > 16<<20 {
		t.Errorf("memory grew from %d to %d bytes", before, after)
	}
	check(t, f.Close())
	check(t, ledger())
}
