package disk

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/internal/diskhook"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// superblockOf returns the start of a file of the given size.
func superblockOf(size int) []byte {
	b := []byte("\x89HDF\r\n\x1a\n\x02\x08\x08\x00")
	for _, address := range []int{0, -1, size, 48} {
		b = le.AppendUint64(b, uint64(address))
	}
	return b
}

func noise(r *rand.Rand, n int) []byte {
	p := make([]byte, n)
	must(rand.NewChaCha8([32]byte{byte(r.Int()), byte(r.Int()), byte(r.Int())}).Read(p))
	return p
}

func newFileOf(t *testing.T, r *rand.Rand, size int) (path string, contents []byte) {
	path, contents = filepath.Join(t.TempDir(), "a"), noise(r, size)
	copy(contents, superblockOf(size))
	check(t, os.WriteFile(path, contents, 0o600))
	return path, contents
}

func all(f *File) []byte { return must(io.ReadAll(io.NewSectionReader(f, 0, f.Size()))) }

func watch(t *testing.T, f func(diskhook.Op) error) { t.Cleanup(must(diskhook.Set(f))) }

// afterCrash returns what a reader sees of a file with these bytes, and checks
// that it changes nothing, and that a writer then makes the file just that.
func afterCrash(t *testing.T, left []byte) ([]byte, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "crashed")
	check(t, os.WriteFile(path, left, 0o600))
	defer os.Remove(path) //nolint:errcheck // only cleaning up
	reader, err := Open(path)
	if err != nil {
		if _, writeErr := OpenWritable(path, false); writeErr == nil || !bytes.Equal(must(os.ReadFile(path)), left) {
			t.Fatalf("a reader gets %v, but a writer opens or changes the file", err)
		}
		return nil, err
	}
	seen := all(reader)
	seen = seen[:must(readSuperblock(reader, reader.Size())).end]
	check(t, reader.Release())
	if !bytes.Equal(must(os.ReadFile(path)), left) {
		t.Fatal("a reader has changed the file")
	}
	check(t, must(OpenWritable(path, false)).Release())
	if !bytes.HasPrefix(must(os.ReadFile(path)), seen) {
		t.Fatal("recovery gives another file than a reader saw")
	}
	return seen, nil
}

// Random writes, with so little memory that the tape is stored and has to move,
// on a disk that now and then writes half and fails, and with kills throughout.
func TestFileMatchesAModel(t *testing.T) {
	defer func(bound, gap int64) { memoryBound, tapeGap = bound, gap }(memoryBound, tapeGap)
	memoryBound, tapeGap = 20<<10, 16<<10
	var onDisk func(diskhook.Op) error
	watch(t, func(op diskhook.Op) error { return onDisk(op) })
	kills := 0
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 1))
		path, committed := newFileOf(t, r, 1000+r.IntN(600<<10))
		model, failing := slices.Clone(committed), seed%2 == 1
		var left [][]byte
		onDisk = func(op diskhook.Op) error {
			switch {
			case op.Kind == diskhook.Sync:
				return diskhook.ErrDone
			case op.Path != path:
			case r.IntN(12) == 0:
				left = append(left, must(os.ReadFile(path)))
			case failing && op.Kind == diskhook.Write && op.End > must(op.File.Stat()).Size() && r.IntN(4) == 0:
				must(op.File.WriteAt([]byte{0xee}, op.End-1))
				return syscall.ENOSPC
			}
			return nil
		}
		f := must(OpenWritable(path, false))
		for range 6 {
			bits := []int{20, 20, 12}[r.IntN(3)] // small writes make a small log
			for range r.IntN(20) {
				off, p := 44+r.IntN(len(model)+5000), noise(r, 1+r.IntN(1<<r.IntN(bits)))
				if r.IntN(5) == 0 {
					clear(p)
				}
				model = append(model, make([]byte, max(off+len(p)-len(model), 0))...)
				copy(model[off:], p)
				f.Write(p, int64(off))
			}
			if r.IntN(2) == 0 {
				model = model[:44+r.IntN(len(model)-43)]
				f.Resize(int64(len(model)))
			}
			f.Write(superblockOf(len(model)), 0)
			copy(model, superblockOf(len(model)))
			if !bytes.Equal(all(f), model) {
				t.Fatalf("seed %d: the writer does not see what it wrote", seed)
			}
			err := f.BeginCommit().Finish(PowerCut)
			for errors.Is(err, syscall.ENOSPC) && f.Err() == nil {
				err = f.BeginCommit().Finish(PowerCut)
			}
			left = append(left, must(os.ReadFile(path)))
			if tail, ok := bytes.CutPrefix(left[len(left)-1], model); err == nil && (!ok || !bytes.HasPrefix(zeros[:], tail)) {
				t.Fatalf("seed %d: the commit is not what was written, and then zeros", seed)
			}
			for _, contents := range left {
				if seen := must(afterCrash(t, contents)); !bytes.Equal(seen, committed) && !bytes.Equal(seen, model) {
					t.Fatalf("seed %d: a kill left neither the last commit nor the next", seed)
				}
				kills++
			}
			if committed, left = slices.Clone(model), nil; err != nil {
				break
			}
		}
		sound := f.Err() == nil
		if check(t, f.Drop()); sound && !bytes.Equal(must(os.ReadFile(path)), committed) {
			t.Fatalf("seed %d: the closed file is not just its last commit", seed)
		}
	}
	t.Log(kills, "kills")
}

// halfApplied returns a file's old bytes and its new ones, and what a kill
// leaves when the log is whole and its first change has been applied.
func halfApplied(t *testing.T, seed uint64) (before, after, left []byte) {
	r := rand.New(rand.NewPCG(seed, 2))
	path, before := newFileOf(t, r, 20000)
	writes := 0
	unset := must(diskhook.Set(func(op diskhook.Op) error {
		if op.Kind == diskhook.Write {
			if writes++; writes == 3 {
				left = must(os.ReadFile(path))
			}
		}
		return nil
	}))
	defer unset()
	f := must(OpenWritable(path, false))
	for _, off := range []int64{1000, 10000, 19000} {
		f.Write(noise(r, 700), off)
	}
	check(t, f.Release())
	return before, must(os.ReadFile(path)), left
}

func TestOnlyAWholeLogOfThisFileIsApplied(t *testing.T) {
	before, after, left := halfApplied(t, 1)
	log := left[len(before):]
	logAt := int(must(findLog(bytes.NewReader(left), int64(len(left)))).base)
	want := func(what string, left, want []byte) {
		t.Helper()
		if got, err := afterCrash(t, left); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s: the file is not as it should be; error: %v", what, err)
		}
	}
	want("whole", left, after)
	want("not begun", slices.Concat(before, log), before)
	want("applied", slices.Concat(after, log), after)

	// A torn log has never been begun, so here any change shows that it was trusted.
	for at := logAt; at < len(left); at += 1 + min(len(left)-at, 200)/8 {
		want("cut short", left[:at], left[:len(before)])
		torn := slices.Clone(left)
		torn[at] ^= 1
		if at >= len(left)-11 && at < len(left)-8 { // the version is now a later one
			if _, err := afterCrash(t, torn); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("a later version gives %v", err)
			}
			continue
		}
		want("torn", torn, left[:len(before)])
	}

	other, _, _ := halfApplied(t, 2)
	want("another file's", slices.Concat(other, log), other)
	edited := slices.Clone(after)
	edited[10100]++
	want("stale", slices.Concat(edited, log), edited)
	inside := slices.Clone(left)
	copy(inside, superblockOf(len(inside)))
	want("in a dataset", inside, inside)

	left[10100]++
	if _, err := afterCrash(t, left); !errors.Is(err, errEditedHalfway) {
		t.Errorf("half applied and then edited: got %v", err)
	}
}

// Users have files with logs of version 1 in them.
func TestLogOfVersion1StillApplies(t *testing.T) {
	_, after, _ := halfApplied(t, 1)
	if got := must(afterCrash(t, must(os.ReadFile("testdata/half-applied-v1")))); !bytes.Equal(got, after) {
		t.Error("the log is not applied")
	}
}

func TestSmallCommitsRarelyChangeTheLength(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	path, _ := newFileOf(t, r, 20000)
	f, lengths := must(OpenWritable(path, false)), make(map[int64]bool)
	watch(t, func(diskhook.Op) error {
		lengths[must(os.Stat(path)).Size()] = true
		return nil
	})
	for range 200 {
		f.Write(noise(r, 2000), 1000+r.Int64N(9000))
		f.Write(noise(r, 100), f.Size())
		check(t, f.BeginCommit().Finish(Kill))
	}
	if check(t, f.Release()); len(lengths) > 4 || must(os.Stat(path)).Size() != 40000 {
		t.Errorf("the file has had the lengths %v, and has %d bytes when closed", lengths, must(os.Stat(path)).Size())
	}
}

// The file grows over the place that the tape has left.
func TestTapeThatCannotBeErasedIsNeverCommitted(t *testing.T) {
	defer func(bound, gap int64) { memoryBound, tapeGap = bound, gap }(memoryBound, tapeGap)
	memoryBound, tapeGap = 20<<10, 16<<10
	r := rand.New(rand.NewPCG(5, 6))
	path, before := newFileOf(t, r, 100000)
	f := must(OpenWritable(path, false))
	f.Write(noise(r, 15000), 1000)
	f.Write(noise(r, 15000), 20000)
	tapeEnd := f.held.end()
	unset := must(diskhook.Set(func(op diskhook.Op) error {
		if op.Kind == diskhook.Write && op.End == tapeEnd {
			return syscall.EIO
		}
		return nil
	}))
	f.Write([]byte{1}, tapeEnd+1000)
	unset()
	if err := f.BeginCommit().Finish(Kill); !errors.Is(err, syscall.EIO) {
		t.Errorf("the commit gives %v", err)
	}
	if check(t, f.Drop()); !bytes.Equal(must(os.ReadFile(path)), before) {
		t.Error("the file is not its last commit")
	}
}

func TestNumberOfSyncs(t *testing.T) {
	syncs := 0
	watch(t, func(op diskhook.Op) error {
		if op.Kind == diskhook.Sync {
			syncs++
		}
		return nil
	})
	f := must(Create(filepath.Join(t.TempDir(), "a"), false, false))
	defer f.Release() //nolint:errcheck // only cleaning up
	for i, c := range []struct {
		writes bool
		d      Durability
		want   int
	}{{true, PowerCutUnlessNew, 0}, {true, Kill, 0}, {true, PowerCut, 2}, {false, PowerCut, 0}, {true, PowerCutUnlessNew, 2}} {
		if syncs = 0; c.writes {
			f.Write(bytes.Repeat([]byte{byte(i + 1)}, 5000), 0)
		}
		if check(t, f.BeginCommit().Finish(c.d)); syncs != c.want {
			t.Errorf("commit %d made %d syncs, want %d", i, syncs, c.want)
		}
	}
}
