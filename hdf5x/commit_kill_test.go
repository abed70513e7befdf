package hdf5x_test

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/hdf5x/internal/disk"
)

// The workload is a series of rounds, each one commit. What the file holds
// follows from the number of the last round.
const (
	rowsPerRound = 3000
	manyGroups   = 20000
)

func hasManyGroups(round int) bool { return round%16 >= 12 && round%16 < 14 }

func logValues(from, to int) (values []int) {
	for i := from; i < to; i++ {
		values = append(values, i*i%1009)
	}
	return values
}

func scratchValues(round int) []int { return slices.Repeat([]int{round}, 1000+round%5*20000) }

func playRound(t *testing.T, f *hdf5x.File, log *hdf5x.Dataset, round int) {
	check(t, hdf5x.Append(log, logValues((round-1)*rowsPerRound, round*rowsPerRound)))
	check(t, f.Delete(fmt.Sprint("scratch", round-1)))
	check(t, hdf5x.WriteDataset(f, fmt.Sprint("scratch", round), scratchValues(round)))
	if hasManyGroups(round) && !hasManyGroups(round-1) {
		for i := range manyGroups {
			check(t, createGroup(f, fmt.Sprint("many/", i)))
		}
	} else if !hasManyGroups(round) && hasManyGroups(round-1) {
		check(t, f.Delete("many"))
	}
	check(t, f.SetAttr("round", round))
	check(t, log.SetAttr(fmt.Sprint("note", round), strings.Repeat("x", round)))
}

// lastRound checks all of the file, and returns the number of its last round.
func lastRound(t *testing.T, path string) int {
	f := must(hdf5x.Open(path))
	defer f.Close()
	round := must(hdf5x.Attr[int](f, "round"))
	names := []string{"log", fmt.Sprint("scratch", round)}
	if hasManyGroups(round) {
		names = slices.Insert(names, 1, "many")
		many := must(f.OpenGroup("many"))
		wantEqual(t, len(must(many.Names())), manyGroups)
		wantEqual(t, len(must(must(many.OpenGroup(strconv.Itoa(rand.N(manyGroups)))).Names())), 0)
	}
	wantEqual(t, must(f.Names()), names)
	log := must(f.OpenDataset("log"))
	if !slices.Equal(must(hdf5x.Read[int](log, nil, nil)), logValues(0, round*rowsPerRound)) ||
		!slices.Equal(must(hdf5x.ReadDataset[int](f, names[len(names)-1])), scratchValues(round)) {
		t.Errorf("round %d has wrong values", round)
	}
	wantEqual(t, len(must(log.AttrNames())), round)
	for i := 1; i <= round; i++ {
		wantEqual(t, must(hdf5x.Attr[string](log, fmt.Sprint("note", i))), strings.Repeat("x", i))
	}
	return round
}

// judge answers each line "new OPTIONS" with a fresh file, and any other with the
// number of the file's last round, or with what is wrong.
const judge = `
import sys, h5py, numpy as np
def new(options):
    with h5py.File(sys.argv[1], "w", **eval("dict(%s)" % options)) as f:
        f.create_dataset("log", (0,), "i8", maxshape=(None,), chunks=(4096,), compression="gzip")
        f["scratch0"] = np.zeros(1000, "i8")
        f.attrs["round"] = 0
def last_round():
    with h5py.File(sys.argv[1], "r") as f:
        n = int(f.attrs["round"])
        many = 12 <= n % 16 < 14
        assert list(f) == ["log"] + ["many"] * many + ["scratch%d" % n]
        assert np.array_equal(f["log"][()], np.arange(n * 3000) ** 2 % 1009)
        assert np.array_equal(f["scratch%d" % n][()], np.full(1000 + n % 5 * 20000, n))
        assert dict(f["log"].attrs) == {"note%d" % i: "x" * i for i in range(1, n + 1)}
        if many:
            seen = []
            h5py.h5o.visit(f["many"].id, seen.append)
            assert sorted(map(int, seen)) == list(range(20000))
        return n
for line in sys.stdin:
    try:
        print(new(line[4:]) if line.startswith("new ") else last_round(), flush=True)
    except Exception as e:
        print(repr(e).replace("\n", " "), flush=True)
`

// SAFEHANDLE_KILLS sets the number of kills.
func TestKilledWriterLeavesOneWholeCommit(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		f := must(hdf5x.OpenReadWrite(path))
		defer f.Close()
		log := must(f.OpenDataset("log"))
		for round := must(hdf5x.Attr[int](f, "round")) + 1; ; round++ {
			playRound(t, f, log, round)
			fmt.Println("committing")
			check(t, f.Flush())
			fmt.Println(round)
		}
	}
	path := tempPath(t)
	h5py := exec.Command(cmp.Or(os.Getenv("PYTHON"), "/usr/bin/python3"), "-c", judge, path)
	h5py.Stderr = os.Stderr
	questions, answers := must(h5py.StdinPipe()), bufio.NewReader(must(h5py.StdoutPipe()))
	check(t, h5py.Start())
	defer h5py.Wait() //nolint:errcheck // only cleaning up
	defer questions.Close()
	ask := func(question string) string {
		must(fmt.Fprintln(questions, question))
		return strings.TrimSpace(must(answers.ReadString('\n')))
	}

	formats := []string{
		`libver="earliest"`, `libver="latest"`,
		`libver="latest", fs_strategy="fsm", fs_persist=True`, `fs_strategy="page", fs_persist=True`,
	}
	kills := must(strconv.Atoi(cmp.Or(os.Getenv("SAFEHANDLE_KILLS"), "12")))
	r := rand.New(rand.NewPCG(1, uint64(kills)))
	var round, unaided, inCommit, withMany int
	for kill := range kills {
		if perFile := min(kills/len(formats), 10); kill%perFile == 0 {
			wantEqual(t, ask("new "+formats[kill/perFile%len(formats)]), "None")
			round = 0
		}
		flushed, committing := killWriter(t, path, r)
		flushed = max(flushed, round)
		if round = lastRound(t, path); round != flushed && (round != flushed+1 || !committing) {
			t.Errorf("round %d was the last to be flushed, but the file has round %d", flushed, round)
		}
		want := strconv.Itoa(round)
		if ask("check") == want {
			unaided++
		}
		check(t, must(hdf5x.OpenReadWrite(path)).Close())
		wantEqual(t, lastRound(t, path), round)
		if wantEqual(t, ask("check"), want); t.Failed() {
			t.Fatalf("at kill %d", kill)
		}
		if committing {
			inCommit++
		}
		if hasManyGroups(round) || hasManyGroups(round+1) {
			withMany++
		}
	}
	t.Logf("%d kills: %d during Flush, %d with or while making %d groups; h5py read %d rightly before any recovery",
		kills, inCommit, withMany, manyGroups, unaided)
}

// killWriter lets the workload run a few rounds, and kills it at a random
// instant, which is often within a commit.
func killWriter(t *testing.T, path string, r *rand.Rand) (flushed int, committing bool) {
	writer := subprocess(t, path)
	lines := bufio.NewReader(must(writer.StdoutPipe()))
	check(t, writer.Start())
	read := func() bool {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return false
		}
		if committing = line == "committing\n"; !committing {
			if flushed, err = strconv.Atoi(strings.TrimSpace(line)); err != nil {
				t.Fatalf("the writer says: %s%s", line, must(io.ReadAll(lines)))
			}
		}
		return true
	}
	for range r.IntN(10) {
		read()
	}
	time.Sleep(time.Duration(r.IntN(2000<<r.IntN(16))) * time.Nanosecond)
	check(t, writer.Process.Kill())
	for read() {
	}
	if err := writer.Wait(); fmt.Sprint(err) != "signal: killed" {
		t.Fatalf("the writer ended with %v", err)
	}
	return flushed, committing
}

// killedAfter runs change on the file in another process, and kills that.
func killedAfter(t *testing.T, makeFile func() string, change func(f *hdf5x.File)) (path string) {
	if path, ok := inSubprocess(); ok {
		change(must(hdf5x.OpenReadWrite(path)))
		check(t, must(os.FindProcess(os.Getpid())).Kill())
		select {}
	}
	path = makeFile()
	if out, err := subprocess(t, path).CombinedOutput(); fmt.Sprint(err) != "signal: killed" {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// earlyEOF reports the end of the file along with its last bytes, as io.ReaderAt allows.
type earlyEOF struct{ *bytes.Reader }

func (r earlyEOF) ReadAt(p []byte, off int64) (int, error) {
	n, err := r.Reader.ReadAt(p, off)
	if off+int64(n) == r.Size() {
		err = io.EOF
	}
	return n, err
}

func TestEveryWayToOpenShowsOneWholeCommit(t *testing.T) {
	for _, rows := range []int{500, 100000} { // a small log and a large one
		f := newFile(t, hdf5x.UserBlock([]byte("header")))
		check(t, hdf5x.WriteDataset(f, "a", slices.Repeat([]int{1}, rows)))
		check(t, hdf5x.WriteDataset(f, "between", logValues(0, 5000)))
		check(t, errors.Join(hdf5x.WriteDataset(f, "b", slices.Repeat([]int{1}, rows)), f.Flush()))
		for _, name := range []string{"a", "b"} {
			check(t, hdf5x.Write(must(f.OpenDataset(name)), slices.Repeat([]int{2}, rows), nil, nil))
		}
		check(t, hdf5x.WriteDataset(f, "added", []string{"text"}))
		for at, left := range instantsOf(f.Name(), func() { check(t, f.Flush()) }) {
			for way, seen := range map[string]*hdf5x.File{
				"Open":          must(hdf5x.Open(written(t, left))),
				"OpenReadWrite": must(hdf5x.OpenReadWrite(written(t, left), hdf5x.NoSync())),
				"OpenReaderAt":  must(hdf5x.OpenReaderAt(earlyEOF{bytes.NewReader(left)}, int64(len(left)))),
				"OpenBytes":     must(hdf5x.OpenBytes(left)),
			} {
				want := 1
				if must(seen.Exists("added")) {
					want = 2
				}
				for _, name := range []string{"a", "b"} {
					if !slices.Equal(must(hdf5x.ReadDataset[int](seen, name)), slices.Repeat([]int{want}, rows)) {
						t.Errorf("%s, %d rows, before operation %d: %s is not of commit %d", way, rows, at, name, want)
					}
				}
				check(t, seen.Discard())
			}
		}
	}
}

func TestKillWithoutFlushLeavesEveryOldByte(t *testing.T) {
	for name, change := range map[string]func(f *hdf5x.File){
		"append": func(f *hdf5x.File) {
			d := must(f.OpenDataset("deflated"))
			check(t, hdf5x.Append(d, logValues(0, 10000)))
			check(t, d.Close())
		},
		"reuse": func(f *hdf5x.File) {
			check(t, f.Delete("plain"))
			check(t, hdf5x.WriteDataset(f, "other", make([]int, 100000)))
		},
		"groups": func(f *hdf5x.File) {
			for i := range manyGroups {
				check(t, createGroup(f, strconv.Itoa(i)))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var before []byte
			path := killedAfter(t, func() string {
				path := h5pyFile(t, `
f.create_dataset("deflated", data=np.arange(10000), chunks=(4096,), maxshape=(None,), compression="gzip")
f["plain"] = np.arange(100000)`)
				before = must(os.ReadFile(path))
				return path
			}, change)
			if after := must(os.ReadFile(path)); !slices.Equal(after[:len(before)], before) {
				t.Error("a committed byte has changed")
			}
			python(t, `f = h5py.File(sys.argv[1]); assert list(f) == ["deflated", "plain"] and f["deflated"].shape == (10000,)`, path)
		})
	}
}

func TestFlushedFileOfTheNewestFormatOpensAfterAKill(t *testing.T) {
	path := killedAfter(t, func() string {
		path := tempPath(t)
		python(t, `h5py.File(sys.argv[1], "w", libver="latest").close()`, path)
		return path
	}, func(f *hdf5x.File) {
		check(t, f.SetAttr("v", 1))
		check(t, f.Flush())
	})
	python(t, `assert h5py.File(sys.argv[1], "r+").attrs["v"] == 1`, path)
	wantVersion(t, path, 1)
}

func TestCloseCommitsADatasetThatAnotherFileHasOpen(t *testing.T) {
	path := killedAfter(t, func() string {
		return h5pyFile(t, `f.create_dataset("d", (0,), "i8", maxshape=(None,), chunks=(4096,))`)
	}, func(first *hdf5x.File) {
		must(must(hdf5x.OpenReadWrite(first.Name())).OpenDataset("d"))
		check(t, hdf5x.Append(must(first.OpenDataset("d")), []int{1, 2, 3}))
		check(t, first.Close())
	})
	python(t, `assert list(h5py.File(sys.argv[1])["d"]) == [1, 2, 3]`, path)
}

// libhdf5 updates a file's list of free space only when it closes the file.
func TestFlushedFileOffersNoSpaceThatIsInUse(t *testing.T) {
	dir := t.TempDir()
	python(t, `
formats = dict(libver="latest", fs_strategy="fsm"), dict(fs_strategy="fsm"), dict(fs_strategy="page", userblock_size=4096)
for i in range(9):
    with h5py.File("%s/%d" % (sys.argv[1], i), "w", fs_persist=True, **formats[i // 3]) as f:
        f["gone"], f["kept"] = np.zeros(9000), np.arange(9000)
        del f["gone"]`, dir)
	for i := range 9 {
		path := fmt.Sprint(dir, "/", i)
		var slow *disk.File
		if i%3 > 0 { // another OpenReadWrite has locked the file, and has not reached libhdf5 yet
			slow = must(disk.OpenWritable(path, false))
		}
		if i%3 > 1 { // and meanwhile libhdf5 closes the file, which writes a new list
			f := must(hdf5x.OpenReadWrite(path))
			check(t, hdf5x.WriteDataset(f, "gone", logValues(0, 9000)))
			check(t, hdf5x.WriteDataset(f, "last", logValues(0, 9000)))
			check(t, errors.Join(f.Delete("gone"), f.Close()))
		}
		f := must(hdf5x.OpenReadWrite(path))
		check(t, hdf5x.WriteDataset(f, "ours", logValues(0, 9000)))
		check(t, f.Flush())
		left := must(os.ReadFile(path))
		if check(t, f.Discard()); slow != nil {
			check(t, slow.Drop())
		}
		check(t, os.WriteFile(path, left, 0o600))
	}
	python(t, `
for i in range(9):
    path = "%s/%d" % (sys.argv[1], i)
    with h5py.File(path, "r+") as f:
        for name in "abcde": f[name] = np.ones(9000)
    f = h5py.File(path)
    assert np.array_equal(f["kept"], np.arange(9000)) and np.array_equal(f["ours"], np.arange(9000) ** 2 % 1009), i`, dir)
}
