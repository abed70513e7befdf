package hdf5fuzz

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/hdf5x"
	"github.com/safehandle/safehandle/internal/replay"
)

// A CrashScenario is code that writes HDF5 files with hdf5x, and what must be
// true of them whenever it is stopped.
//
// The sweep copies the folder at every disk operation, so keep the files to a
// few megabytes. Files that other code writes there are copied too. The sweep
// cannot see their syncs, so it assumes that a power cut loses none of them.
type CrashScenario struct {
	// Setup, if set, writes the files that Run finds in dir. It is not crashed.
	Setup func(dir string) error

	// Run is the code under test. It runs once. It calls reached after each
	// step that a crash must not undo, such as a Flush.
	Run func(dir string, reached func()) error

	// Check looks at what a crash has left. It may change the files.
	Check func(Crash) error

	// KillsOnly leaves out power cuts, for code that uses hdf5x.NoSync.
	KillsOnly bool
}

// A Crash describes what one crash has left on the disk.
type Crash struct {
	// Dir has the files. Each has been recovered, as by hdf5x.OpenReadWrite, so
	// any HDF5 program can read it. A new file may be missing or empty if a kill
	// came before Create returned, or a power cut before its first Flush did.
	Dir string

	Reached  int  // how often Run had called reached
	PowerCut bool // or else the process was killed
}

// A CrashReport sums up a crash sweep.
type CrashReport struct {
	Operations int // disk operations in the scenario's run
	Crashes    int // different states of the disk that a crash left
	InRecovery int // those among them that a second crash left, during recovery
	Checks     int // calls of Check: crashes that recover to the same files share one
}

func (r CrashReport) String() string {
	return fmt.Sprintf("%d disk operations, %d crashes (%d during recovery)", r.Operations, r.Crashes, r.InRecovery)
}

// crashEnv names the one crash to check, in a replay.
const crashEnv = "SAFEHANDLE_CRASH"

// SweepCrashes stops s at every disk operation, recovers its files, and calls
// its Check. Each stop is a kill, which may come in the middle of a write, and
// several power cuts, in which writes that were not synced are lost, torn or
// reordered. Where recovery changes a file, it is crashed in the same ways.
//
// The test fails at the first error, with a command that replays that crash.
// The disk is watched for the whole process, so sweeps cannot run in parallel.
func SweepCrashes(t testing.TB, s CrashScenario) CrashReport {
	t.Helper()
	report, err := sweepCrashes(s, t.Name())
	if err != nil {
		t.Fatal(err)
	}
	t.Log(report)
	return report
}

// RunCrashSweep is [SweepCrashes] without a test.
func RunCrashSweep(s CrashScenario) (CrashReport, error) { return sweepCrashes(s, "") }

type crashSweep struct {
	CrashScenario
	CrashReport
	test, only string
	dir        string
	seen       map[outcome]bool
}

// An outcome is all that can affect a check.
type outcome struct {
	digest    uint64
	reached   int
	powerCut  bool
	recovered bool
}

func sweepCrashes(s CrashScenario, test string) (_ CrashReport, err error) {
	if s.Run == nil || s.Check == nil {
		return CrashReport{}, errors.New("hdf5fuzz: a CrashScenario needs Run and Check")
	}
	w := &crashSweep{CrashScenario: s, test: test, only: os.Getenv(crashEnv), seen: make(map[outcome]bool)}
	top, err := os.MkdirTemp("", "crashes")
	if err != nil {
		return CrashReport{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(top)) }()
	if top, err = filepath.Abs(top); err == nil {
		w.dir = filepath.Join(top, "disk")
		err = w.sweep()
	}
	return w.CrashReport, err
}

func (w *crashSweep) sweep() error {
	err := os.Mkdir(w.dir, 0o700)
	if err == nil && w.Setup != nil {
		err = w.Setup(w.dir)
	}
	if err != nil {
		return fmt.Errorf("hdf5fuzz: setting up: %w", err)
	}
	h, err := record(w.dir, func(reached func()) error { return w.Run(w.dir, reached) })
	if err != nil {
		return fmt.Errorf("hdf5fuzz: the scenario fails with no crash: %w", err)
	}
	if w.Operations = h.operations(); w.Operations == 0 {
		return errors.New("hdf5fuzz: there is nothing to crash: the scenario writes no file in its folder with hdf5x")
	}
	for c := range h.crashes(!w.KillsOnly, powerCuts) {
		if err := w.try(c, h, true); err != nil {
			return err
		}
	}
	if w.Checks == 0 {
		return fmt.Errorf("hdf5fuzz: this scenario has no crash %s=%s", crashEnv, w.only)
	}
	return nil
}

// try recovers from c and checks the result. Unless c itself came during a
// recovery, it then crashes this recovery too.
func (w *crashSweep) try(c crash, run *history, first bool) error {
	if w.only != "" && w.only != c.id && !strings.HasPrefix(w.only, c.id+"/") || !w.isNew(c, c.folder, false) {
		return nil
	}
	if w.Crashes++; !first {
		w.InRecovery++
	}
	if err := c.folder.writeTo(w.dir); err != nil {
		return err
	}
	recovery, err := record(w.dir, func(func()) error { return recoverFiles(w.dir, run.written(c.folder)) })
	if err == nil && w.isNew(c, recovery.last(), true) {
		w.Checks++
		err = w.check(Crash{w.dir, c.reached, c.powerCut})
	}
	if err != nil {
		return fmt.Errorf("%shdf5fuzz: after %s, having reached %d:\n%w\nreplay: %s",
			c.line, c.what, c.reached, err, replay.Command(crashEnv, c.id, w.test))
	}
	if !first || recovery.operations() == 0 {
		return nil
	}
	for again := range recovery.crashes(!w.KillsOnly, 1) {
		again.id, again.what = c.id+"/"+again.id, c.what+", and during recovery "+again.what
		again.line, again.reached, again.powerCut = c.line, c.reached, c.powerCut || again.powerCut
		again.folder.keepIdentities(c.folder)
		if err := w.try(again, run, false); err != nil {
			return err
		}
	}
	return nil
}

func (w *crashSweep) isNew(c crash, f folder, recovered bool) bool {
	key := outcome{f.digest(), c.reached, c.powerCut, recovered}
	seen := w.seen[key]
	w.seen[key] = true
	return !seen
}

func (w *crashSweep) check(c Crash) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("Check panics: %v", p) //nolint:staticcheck // the field's name
		}
	}()
	return w.Check(c)
}

func recoverFiles(dir string, names []string) error {
	for _, name := range names {
		// It is for Check to say whether a file that does not open should have.
		if f, err := hdf5x.OpenReadWrite(filepath.Join(dir, name)); err == nil {
			if err := f.Discard(); err != nil {
				return err
			}
		}
	}
	return nil
}
