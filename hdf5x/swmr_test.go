package hdf5x_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/internal/diskhook"
)

// The writer appends to each of these. Value i of each is i+1, so an element
// that was not written yet shows.
var swmrDatasets = map[string][]hdf5x.DatasetOption{
	"plain":    {hdf5x.Chunks(64)},
	"deflated": {hdf5x.Chunks(100), hdf5x.Deflate(1)},
	"btree":    {hdf5x.Shape(0, 1), hdf5x.MaxShape(hdf5x.Unlimited, hdf5x.Unlimited), hdf5x.Chunks(16, 1)},
}

func counting(from, n int) (values []int) {
	for i := range n {
		values = append(values, from+i+1)
	}
	return values
}

func openSWMR(t *testing.T, path string) *hdf5x.File {
	f := must(hdf5x.OpenReadWrite(path, hdf5x.NoSync()))
	check(t, f.StartSWMR())
	return f
}

// logUntilKilled prints the number of rows after each Flush.
func logUntilKilled(t *testing.T, path string) {
	f := openSWMR(t, path)
	defer f.Close()
	var datasets []*hdf5x.Dataset
	for name := range swmrDatasets {
		datasets = append(datasets, must(f.OpenDataset(name)))
	}
	for rows := must(datasets[0].Dims())[0]; ; time.Sleep(100 * time.Microsecond) {
		fmt.Println(rows)
		added := counting(rows, 1+rand.N(150))
		for _, d := range datasets {
			check(t, hdf5x.Append(d, added))
		}
		check(t, f.Flush())
		rows += len(added)
	}
}

// startLogger returns when the file is in SWMR mode. kill returns the rows that had been flushed.
func startLogger(t *testing.T, path string) (kill func() int) {
	cmd := subprocess(t, path)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	lines.Scan()
	last := make(chan string, 1)
	go func() {
		line := lines.Text()
		for lines.Scan() {
			if _, err := strconv.Atoi(line); err == nil {
				line = lines.Text()
			} else {
				line += lines.Text()
			}
		}
		last <- line
	}()
	return func() int {
		check(t, cmd.Process.Kill())
		defer cmd.Wait() //nolint:errcheck // only cleaning up
		return must(strconv.Atoi(<-last))
	}
}

func newLog(t *testing.T) string {
	f := must(hdf5x.Create(tempPath(t), hdf5x.ForSWMR()))
	for name, opts := range swmrDatasets {
		check(t, must(hdf5x.CreateDataset[int](f, name, opts...)).Close())
	}
	check(t, f.Close())
	return f.Name()
}

const followInH5py = `
f = h5py.File(sys.argv[1], "r", swmr=True)
for d in f.values():
    seen, steps = 0, 0
    while steps < int(sys.argv[2]):
        d.refresh()
        start, n = max(seen - 200, 0), len(d)
        assert n >= seen and np.array_equal(d[start:n].ravel(), np.arange(start, n) + 1), (d.name, start, n)
        seen, steps = n, steps + (n > seen)
    assert seen >= int(sys.argv[3])`

func TestReadersFollowASWMRWriter(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		logUntilKilled(t, path)
	}
	path := newLog(t)
	kill := startLogger(t, path)
	python(t, followInH5py, path, "100", "0")
	for name := range swmrDatasets {
		for range 10 { // opening may fall within a commit too
			f := must(hdf5x.Open(path))
			d := must(f.OpenDataset(name))
			for seen, steps := must(d.Dims())[0], 0; steps < 15; {
				check(t, d.Refresh())
				dims := must(d.Dims())
				start := make([]int, len(dims))
				start[0] = max(seen-200, 0)
				if !slices.Equal(must(hdf5x.Read[int](d, start, nil)), counting(start[0], dims[0]-start[0])) {
					t.Fatalf("%s: rows %d to %d are wrong", name, start[0], dims[0])
				}
				if dims[0] > seen {
					seen, steps = dims[0], steps+1
				}
			}
			check(t, f.Close())
		}
	}
	wantError(t, errorOf(hdf5x.OpenReadWrite(path)), syscall.EWOULDBLOCK, "open already")
	wantError(t, errorOf(hdf5x.Create(path, hdf5x.Overwrite())), syscall.EWOULDBLOCK, "open for writing")
	kill()
}

func TestKilledSWMRWriterKeepsFlushedRowsAndStartsAgain(t *testing.T) {
	if path, ok := inSubprocess(); ok {
		logUntilKilled(t, path)
	}
	path := newLog(t)
	flushed := 0
	for i := range 20 {
		kill := startLogger(t, path)
		watcher := closing(t, must(hdf5x.Open(path))) // which must not keep the next writer out
		time.Sleep(rand.N(20 * time.Millisecond))
		flushed = kill()
		after := must(hdf5x.Open(path))
		for _, f := range []*hdf5x.File{watcher, after} {
			for name := range swmrDatasets {
				if values := must(hdf5x.ReadDataset[int](f, name)); len(values) < flushed && f == after || !slices.Equal(values, counting(0, len(values))) {
					t.Fatalf("%s has %d rows, or wrong ones; %d were flushed", name, len(values), flushed)
				}
			}
		}
		if check(t, after.Close()); i%10 == 9 && flushed > 0 {
			python(t, followInH5py, path, "1", strconv.Itoa(flushed))
		}
	}
	check(t, must(hdf5x.OpenReadWrite(path)).Close())
	python(t, `assert len(h5py.File(sys.argv[1])["plain"]) >= int(sys.argv[2])`, path, strconv.Itoa(flushed))
}

// instantsOf returns the bytes of a file before each disk operation of run. It leaves out the syncs.
func instantsOf(path string, run func()) (instants [][]byte) {
	defer must(diskhook.Set(func(op diskhook.Op) error {
		if op.Kind == diskhook.Sync {
			return diskhook.ErrDone
		}
		instants = append(instants, must(os.ReadFile(path)))
		return nil
	}))()
	run()
	return instants
}

// The reader starts by reading through the dead writer's log, which the next writer removes.
func TestSWMRReaderFollowsAWriterThatStartsAgainWithinACommit(t *testing.T) {
	f := closing(t, openSWMR(t, newLog(t)))
	d := must(f.OpenDataset("plain"))
	check(t, errors.Join(hdf5x.Append(d, counting(0, 10)), f.Flush(), hdf5x.Append(d, counting(10, 100))))
	for _, left := range instantsOf(f.Name(), func() { check(t, f.Flush()) }) {
		path := written(t, left)
		watched := must(closing(t, must(hdf5x.Open(path))).OpenDataset("plain"))
		writer := closing(t, openSWMR(t, path))
		d := must(writer.OpenDataset("plain"))
		rows := must(d.Dims())[0]
		check(t, errors.Join(hdf5x.Append(d, counting(rows, 2000-rows)), writer.Flush()))
		values := must(hdf5x.Read[int](watched, nil, nil))
		wantEqual(t, values, counting(0, len(values)))
		check(t, watched.Refresh())
		wantEqual(t, must(hdf5x.Read[int](watched, nil, nil)), counting(0, 2000))
	}
}

func TestFileOfAKilledH5pySWMRWriterCanBeWrittenAgain(t *testing.T) {
	path := tempPath(t)
	python(t, `
import os
f = h5py.File(sys.argv[1], "w", libver="latest")
d = f.create_dataset("d", (0,), "i8", maxshape=(None,), chunks=(100,))
f.swmr_mode = True
d.resize((5000,)); d[:] = np.arange(5000) + 1; d.flush()
os._exit(0)`, path)
	f := must(hdf5x.OpenReadWrite(path))
	check(t, hdf5x.Append(must(f.OpenDataset("d")), counting(5000, 5000)))
	h5pyCheck(t, f, `assert np.array_equal(f["d"], np.arange(10000) + 1)`)
}

func TestSWMRRefusesWhatItCannotDoAndLosesNothing(t *testing.T) {
	old := newFile(t)
	wantError(t, old.StartSWMR(), nil, "format of HDF5 1.10")
	wantError(t, closing(t, must(hdf5x.CreateInMemory(hdf5x.ForSWMR()))).StartSWMR(), nil, "in memory")
	check(t, old.Close())

	path := old.Name()
	f := must(hdf5x.Create(path, hdf5x.Overwrite(), hdf5x.ForSWMR()))
	d := must(hdf5x.CreateDataset[int](f, "d", hdf5x.Chunks(10), hdf5x.Deflate(1)))
	for i := range 20 {
		check(t, d.SetAttr(strconv.Itoa(i), strings.Repeat("x", 100*i)))
	}
	wantError(t, f.StartSWMR(), nil, "close the file's groups and datasets")
	check(t, d.Close())
	check(t, f.StartSWMR())
	wantFileCount(t, path, 1)

	d = must(f.OpenDataset("d"))
	check(t, hdf5x.Append(d, counting(0, 95)))
	for _, err := range []error{
		d.SetAttr("0", 1), d.DeleteAttr("1"), f.Delete("d"), f.Move("d", "e"), f.Copy(d, "e"), createGroup(f, "g"),
		f.CreateSoftLink("d", "e"), hdf5x.WriteDataset(f, "e", []int{1}),
	} {
		wantError(t, err, errors.ErrUnsupported, "before StartSWMR")
	}
	check(t, d.Resize(42))
	check(t, f.Flush())
	const judge = `assert list(f) == ["d"] and np.array_equal(f["d"], np.arange(42) + 1) and len(f["d"].attrs) == 20`
	python(t, "f = h5py.File(sys.argv[1], swmr=True); "+judge, path)
	check(t, hdf5x.Append(d, counting(42, 100)))
	check(t, f.Discard())
	python(t, "f = h5py.File(sys.argv[1]); "+judge, path)
}

// A reader in another process knows nothing of the log, and may look between any two writes.
func TestSWMRFileIsSoundBetweenAnyTwoWrites(t *testing.T) {
	f := closing(t, openSWMR(t, newLog(t)))
	instants := instantsOf(f.Name(), func() {
		for rows := 0; rows < 3000; rows += 130 {
			for name := range swmrDatasets {
				check(t, hdf5x.Append(must(f.OpenDataset(name)), counting(rows, 130)))
			}
			check(t, f.Flush())
		}
	})
	for _, left := range instants[len(instants)-40:] { // it may also watch the next writer recover from a kill
		path := written(t, left)
		instants = append(instants, instantsOf(path, func() { check(t, must(hdf5x.OpenReadWrite(path, hdf5x.NoSync())).Discard()) })...)
	}
	for _, contents := range instants {
		contents = append(contents, 0) // which hides the log
		seen := must(hdf5x.OpenReaderAt(bytes.NewReader(contents), int64(len(contents))))
		for name := range swmrDatasets {
			if values := must(hdf5x.ReadDataset[int](seen, name)); !slices.Equal(values, counting(0, len(values))) {
				t.Fatalf("%s has wrong values among %d", name, len(values))
			}
		}
		check(t, seen.Close())
	}
}
