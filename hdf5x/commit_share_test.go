package hdf5x_test

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/internal/diskhook"
)

func TestDiscardReturnsToTheLastCommit(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := h5pyFile(t, `f["d"] = np.zeros(20 << 20, "u1")`)
	f := must(hdf5x.OpenReadWrite(path))
	check(t, f.SetAttr("v", 1))
	check(t, f.Flush())
	committed := must(os.ReadFile(path))
	d, changed := must(f.OpenDataset("d")), incompressible(20<<20, 1) // more than is held in memory
	check(t, hdf5x.Write(d, changed, nil, nil))
	check(t, hdf5x.WriteDataset(f, "more", changed))
	check(t, f.SetAttr("v", 2))
	if !slices.Equal(must(hdf5x.Read[byte](d, nil, nil)), changed) {
		t.Error("the writer does not see its own change")
	}
	check(t, f.Discard())
	if !slices.Equal(must(os.ReadFile(path)), committed) {
		t.Error("the file is not as it was flushed")
	}
}

func TestDiscardWithOtherFilesOnThePath(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	path := tempPath(t)
	versionedFile(t, path, 1)
	writer := must(hdf5x.OpenReadWrite(path))
	check(t, writer.SetAttr("v", 2))
	wantVersion(t, path, 2) // a reader shares the writer's state, and commits nothing
	check(t, must(hdf5x.OpenReadWrite(path)).Discard())
	wantEqual(t, must(hdf5x.Attr[int](writer, "v")), 2) // that one had nothing to undo

	other, reader := must(hdf5x.OpenReadWrite(path)), must(hdf5x.Open(path))
	check(t, writer.Discard())
	wantVersion(t, path, 1)
	wantError(t, errorOf(hdf5x.Attr[int](reader, "v")), nil, "discarded")
	wantError(t, other.SetAttr("v", 3), nil, "discarded")
	wantError(t, other.Close(), nil, "discarded")
	check(t, reader.Close())
	wantVersion(t, path, 1)
}

func TestDiscardWithNothingToUndoDisturbsNoOtherOpen(t *testing.T) {
	path := tempPath(t)
	versionedFile(t, path, 1)
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for i := 0; i < 500 && !t.Failed(); i++ {
				f, err := hdf5x.OpenReadWrite(path, hdf5x.NoSync())
				if err == nil {
					err = errors.Join(errorOf(hdf5x.Attr[int](f, "v")), f.Discard())
				}
				if runtime.Gosched(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

// Each Append is in a commit whole, or not at all.
func TestFlushDuringAppendsCommitsNoUnwrittenRow(t *testing.T) {
	f := newFile(t, hdf5x.NoSync())
	d := must(hdf5x.CreateDataset[int](f, "d", hdf5x.Chunks(1000), hdf5x.Deflate(1)))
	var appenders sync.WaitGroup
	for range 3 {
		appenders.Go(func() {
			for range 100 {
				if err := hdf5x.Append(d, slices.Repeat([]int{1}, 2500)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer appenders.Wait()
	for rows := 0; rows < 3*100*2500 && !t.Failed(); {
		check(t, f.Flush())
		commit := must(hdf5x.OpenBytes(must(os.ReadFile(f.Name()))))
		values := must(hdf5x.ReadDataset[int](commit, "d"))
		check(t, commit.Close())
		if rows = len(values); slices.Contains(values, 0) {
			t.Fatalf("a commit of %d rows has some that were not written", rows)
		}
	}
}

// Locks do not stop cp, and libhdf5 empties a file before it asks for the lock.
func TestCloseReportsThatAnotherProgramRewroteTheFile(t *testing.T) {
	other := must(os.ReadFile(h5pyFile(t, `f["theirs"] = np.arange(50000)`)))
	for _, theirs := range [][]byte{nil, other} {
		for _, added := range []int{0, 10, 100000} {
			for _, end := range []func(*hdf5x.File) error{(*hdf5x.File).Close, (*hdf5x.File).Discard} {
				path := tempPath(t)
				versionedFile(t, path, 1)
				f := must(hdf5x.OpenReadWrite(path, hdf5x.NoSync()))
				check(t, hdf5x.WriteDataset(f, "flushed", logValues(0, 1000)))
				check(t, f.Flush())
				check(t, os.WriteFile(path, theirs, 0o600))
				if added > 0 {
					_ = hdf5x.WriteDataset(f, "later", logValues(0, added)) // which may notice already
				}
				wantError(t, end(f), nil, "another program")
				if added == 0 && !slices.Equal(must(os.ReadFile(path)), theirs) {
					t.Error("the other program's file has been changed")
				}
			}
		}
	}
}

// mv and rsync give the name to another file, and leave ours with none.
func TestCloseReportsThatAnotherProgramReplacedTheFile(t *testing.T) {
	for _, open := range []opener{hdf5x.Create, hdf5x.OpenReadWrite} {
		closeAfter := func(meanwhile func(path, other string) error) error {
			path, other := tempPath(t), tempPath(t)
			versionedFile(t, other, 2)
			f, err := open(path, hdf5x.NoSync())
			if errors.Is(err, fs.ErrNotExist) {
				versionedFile(t, path, 1)
				f = must(open(path, hdf5x.NoSync()))
			}
			check(t, errors.Join(f.SetAttr("v", 3), f.Flush(), meanwhile(path, other)))
			return f.Close()
		}
		wantError(t, closeAfter(func(path, other string) error { return os.Rename(other, path) }), nil, "another program")
		check(t, closeAfter(func(path, _ string) error { return os.Remove(path) }))
		check(t, closeAfter(func(path, other string) error { return errors.Join(os.Rename(path, path+".1"), os.Rename(other, path)) }))
	}
}

func TestOneOfTwoCreatesWins(t *testing.T) {
	dir := t.TempDir()
	for round := range 100 {
		path := fmt.Sprint(dir, "/", round)
		var errs [2]error
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() {
				f, err := hdf5x.Create(path)
				if errs[i] = err; err == nil {
					errs[i] = errors.Join(f.SetAttr("v", i), f.Close())
				}
			})
		}
		wg.Wait()
		winner := slices.Index(errs[:], nil)
		if winner < 0 {
			t.Fatal(errs)
		}
		wantError(t, errs[1-winner], fs.ErrExist, "create")
		wantVersion(t, path, winner)
	}
}

func TestDiscardLeavesAnotherFileWithTheSameName(t *testing.T) {
	path := tempPath(t)
	first := must(hdf5x.Create(path))
	check(t, os.Rename(path, path+".moved"))
	versionedFile(t, path, 2)
	check(t, first.Discard())
	wantVersion(t, path, 2)
}

// h5pyWriter runs a script that opens f for writing. Once finish is called, it
// sets the attribute "v" to 5 and closes it.
func h5pyWriter(t *testing.T, path, script string, env ...string) (finish func()) {
	script = "import sys, h5py\n" + script + "\nprint(flush=True); input(); f.attrs.modify('v', 5); f.close()"
	cmd := exec.Command(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), "-c", script, path)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	must(out.ReadString('\n'))
	return func() {
		must(fmt.Fprintln(in))
		check(t, cmd.Wait())
	}
}

func TestOverwriteLosesNoWritersWork(t *testing.T) {
	const open, noLocks = `f = h5py.File(sys.argv[1], "r+", libver="latest")`, "HDF5_USE_FILE_LOCKING=FALSE"
	old := func() string {
		path := tempPath(t)
		python(t, `h5py.File(sys.argv[1], "w", libver="latest").attrs["v"] = 1`, path)
		return path
	}
	refused := func(t *testing.T, script string, env ...string) {
		path := old()
		finish := h5pyWriter(t, path, script, env...)
		wantError(t, errorOf(hdf5x.Create(path, hdf5x.Overwrite())), syscall.EWOULDBLOCK, "open for writing")
		finish()
		wantVersion(t, path, 5)
	}
	t.Run("SWMR writer", func(t *testing.T) { refused(t, open+"; f.swmr_mode = True") })
	t.Run("writer with no lock", func(t *testing.T) { refused(t, open, noLocks) })
	t.Run("later writer", func(t *testing.T) {
		path := old()
		f := closing(t, must(hdf5x.Create(path, hdf5x.Overwrite())))
		wantError(t, errorOf(hdf5x.OpenReadWrite(f.Name())), syscall.EWOULDBLOCK, "open already")
		python(t, "try: h5py.File(sys.argv[1], 'r+')\nexcept OSError: sys.exit()\nassert False", path)
	})
	t.Run("another Overwrite", func(t *testing.T) {
		path := old()
		slow, quick := must(hdf5x.Create(path, hdf5x.Overwrite())), must(hdf5x.Create(path, hdf5x.Overwrite()))
		check(t, errors.Join(quick.SetAttr("v", 5), quick.Close()))
		wantError(t, slow.Close(), syscall.EWOULDBLOCK, "stays at")
		wantVersion(t, path, 5)
	})
	t.Run("another Overwrite at the same instant", func(t *testing.T) {
		path := tempPath(t)
		versionedFile(t, path, 1)
		first, second := must(hdf5x.Create(path, hdf5x.Overwrite())), must(hdf5x.Create(path, hdf5x.Overwrite()))
		check(t, errors.Join(first.SetAttr("v", 5), second.SetAttr("v", 6)))
		var secondErr error
		interrupted := false
		defer must(diskhook.Set(func(op diskhook.Op) error {
			if op.Kind == diskhook.Rename && !interrupted { // first has found the old file unchanged
				interrupted = true
				secondErr = second.Close()
			}
			return nil
		}))()
		check(t, first.Close())
		wantError(t, secondErr, syscall.EWOULDBLOCK, "stays at")
		wantVersion(t, path, 5)
	})
	for _, finishesFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("later writer with no lock ", finishesFirst), func(t *testing.T) {
			path := old()
			f := must(hdf5x.Create(path, hdf5x.Overwrite()))
			finish := sync.OnceFunc(h5pyWriter(t, path, open, noLocks))
			if finishesFirst {
				finish()
			}
			wantError(t, f.Close(), syscall.EWOULDBLOCK, "stays at")
			finish()
			wantVersion(t, path, 5)
		})
	}
}

func TestOverwriteKeepsAccessListAndExtendedAttributes(t *testing.T) {
	path := tempPath(t)
	versionedFile(t, path, 1)
	// The owner and user 1234 may read and write, and the group nothing. The
	// mode then shows the mask, 0660, in the group's place.
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{0x01, 6, ^uint32(0)}, {0x02, 6, 1234}, {0x04, 0, ^uint32(0)}, {0x10, 6, ^uint32(0)}, {0x20, 0, ^uint32(0)}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, e[0]|e[1]<<16), e[2])
	}
	attrs := map[string][]byte{"system.posix_acl_access": acl, "user.origin": []byte("beamline 7")}
	for name, value := range attrs {
		check(t, unix.Setxattr(path, name, value, 0))
	}
	wantKept := func(path string) {
		for name, value := range attrs {
			buf := make([]byte, 100)
			wantEqual(t, buf[:must(unix.Getxattr(path, name, buf))], value)
		}
	}
	f := must(hdf5x.Create(path, hdf5x.Overwrite()))
	wantKept(must(filepath.Glob(filepath.Dir(path) + "/.*.tmp"))[0])
	check(t, f.Close())
	wantKept(path)
}

// SAFEHANDLE_CORPUS names a folder of files that other software has written.
func TestCorpusFilesTakeACommitOrStayAsTheyWere(t *testing.T) {
	corpus := os.Getenv("SAFEHANDLE_CORPUS")
	if corpus == "" {
		t.Skip("SAFEHANDLE_CORPUS is not set")
	}
	dir := t.TempDir()
	var changed, refused []string
	check(t, filepath.WalkDir(corpus, func(original string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		contents, path := must(os.ReadFile(original)), dir+"/"+strings.ReplaceAll(original[len(corpus)+1:], "/", "-")
		check(t, os.WriteFile(path, contents, 0o600))
		f, err := hdf5x.OpenReadWrite(path)
		if err == nil {
			if failed, err := createGroup(f, "discarded") != nil, f.Discard(); !failed {
				check(t, err)
			}
		}
		if !slices.Equal(must(os.ReadFile(path)), contents) {
			t.Errorf("%s is changed after Discard", original)
		}
		if err != nil {
			return nil
		}
		f = must(hdf5x.OpenReadWrite(path)) // so it is not locked
		if err := errors.Join(createGroup(f, "added"), f.Close()); err == nil {
			changed = append(changed, original, path)
		} else if refused = append(refused, err.Error()); !slices.Equal(must(os.ReadFile(path)), contents) {
			t.Errorf("%s is changed after the error %v", original, err)
		}
		f = must(hdf5x.Open(path))
		must(f.Names())
		return f.Close()
	}))
	t.Logf("%d files changed; refused:\n%s", len(changed)/2, strings.Join(refused, "\n"))
	python(t, `
def names(path):
    found = []
    h5py.File(path).id.links.visit(found.append)
    return sorted(found)
assert len(sys.argv) > 200
for original, copy in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        want = sorted(names(original) + [b"added"])
    except Exception:
        continue # too new for this h5py
    assert names(copy) == want, copy`, changed...)
}
