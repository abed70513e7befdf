//go:build linux && cgo

package malloc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/safehandle/safehandle/internal/heap"
)

// outputEnv names the folder into which a worker's write function writes.
const outputEnv = "SAFEHANDLE_MALLOC_OUTPUT"

// A Difference is the part of a file that changes from run to run.
type Difference struct {
	File   string // relative to the folder
	Offset int64  // of the first byte that differs
	Bytes  int64  // how many differ
	Poison int64  // how many of those are the poison itself, in both runs
}

func (d Difference) String() string {
	cause := fmt.Sprintf("%d are uninitialised or freed memory", d.Poison)
	if d.Poison == 0 {
		cause = "none is plain poison, so they are addresses, time stamps, or poison that was compressed or summed"
	}
	return fmt.Sprintf("%s: %d bytes differ, the first at offset %d; %s", d.File, d.Bytes, d.Offset, cause)
}

// NoStaleBytes fails the test if the files that write creates in dir hold
// uninitialised or freed memory. It is [FindStaleBytes] for tests.
func NoStaleBytes(t *testing.T, write func(dir string) error) {
	t.Helper()
	if _, err := FindStaleBytes(t, write); err != nil {
		t.Error(err)
	}
}

// FindStaleBytes calls write in two worker processes, which fill new and freed
// C memory and the C stack with different bytes, and compares the files that it
// creates under dir. Those must not depend on the time or on chance. The error
// lists the differences, or says why the check could not be done.
//
// The stack is filled on entry to each cgo call. What one C function leaves there
// for a later one within that call shows only if it differs between processes.
//
// As with [RunSweep], a test or subtest holds at most one such call.
func FindStaleBytes(t testing.TB, write func(dir string) error) ([]Difference, error) {
	proceed, err := enter(t, func() {
		heap.WarmUp()
		heap.Arm()
		failedEarlier := t.Failed()
		res := result{Err: text(write(os.Getenv(outputEnv)))}
		if t.Failed() && !failedEarlier {
			res.Wrong = markedFailed
		}
		finish(res)
	})
	var differences []Difference
	if proceed {
		differences, err = comparePoisons(t)
	}
	for _, d := range differences {
		err = errors.Join(err, errors.New(d.String()))
	}
	if err != nil {
		err = &Error{Op: "compare", Test: t.Name(), Err: err}
	}
	return differences, err
}

func comparePoisons(t testing.TB) ([]Difference, error) {
	root := t.TempDir()
	a, b := filepath.Join(root, "a"), filepath.Join(root, "b")
	namesA, err := writePoisoned(t, heap.PoisonA, a)
	if err != nil {
		return nil, err
	}
	namesB, err := writePoisoned(t, heap.PoisonB, b)
	switch {
	case err != nil:
		return nil, err
	case len(namesA) == 0:
		return nil, errors.New("no file was written, so there is nothing to compare")
	case !slices.Equal(namesA, namesB):
		return nil, fmt.Errorf("one run wrote %q and the other %q", namesA, namesB)
	}
	var differences []Difference
	for _, name := range namesA {
		d, err := compareFiles(filepath.Join(a, name), filepath.Join(b, name))
		if err != nil {
			return nil, err
		}
		if d.Bytes > 0 {
			d.File = name
			differences = append(differences, d)
		}
	}
	return differences, nil
}

// writePoisoned runs the write function, moves its folder to dest and lists the
// files. Each run has a new server, and so new addresses: a stale pointer shows
// too. Each writes to the same path, which a file may record.
func writePoisoned(t testing.TB, poison byte, dest string) (names []string, err error) {
	dir := filepath.Join(filepath.Dir(dest), "out")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	// Lazy binding would run the loader on the poisoned stack, just before a function's first call.
	err = withServer(t, []string{outputEnv + "=" + dir, "LD_BIND_NOW=1"}, func(srv *heap.Server) error {
		run, err := runWorker(srv, heap.Plan{Poison: poison}, cleanLimit, nil)
		if err == nil && run.Outcome != Success {
			err = fmt.Errorf("writing under poison %#x: %s", poison, run.describe())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := os.Rename(dir, dest); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(dest), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

func compareFiles(pathA, pathB string) (d Difference, err error) {
	var readers [2]*bufio.Reader
	for i, path := range []string{pathA, pathB} {
		file, err := os.Open(path)
		if err != nil {
			return d, err
		}
		defer file.Close()
		readers[i] = bufio.NewReaderSize(file, 64<<10)
	}
	for offset := int64(0); ; offset++ {
		a, errA := readers[0].ReadByte()
		b, errB := readers[1].ReadByte()
		for _, err := range []error{errA, errB} {
			if err != nil && !errors.Is(err, io.EOF) {
				return d, err
			}
		}
		if errA != nil && errB != nil {
			return d, nil
		}
		if a == b && errA == nil && errB == nil {
			continue
		}
		if d.Bytes == 0 {
			d.Offset = offset
		}
		d.Bytes++
		if a == heap.PoisonA && b == heap.PoisonB {
			d.Poison++
		}
	}
}
