package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// commits returns a scenario in which each step is one commit of a.h5. The file
// must be as the last step that was reached left it, or the next.
func commits(setup func(path string) error, opts []hdf5x.FileOption, steps ...func(*hdf5x.File) error) hdf5fuzz.CrashScenario {
	var dumps []string
	remember := func(f *hdf5x.File) error {
		dump, err := dumpObject(f)
		dumps = append(dumps, dump)
		return err
	}
	return hdf5fuzz.CrashScenario{
		Setup: func(dir string) error { return setup(dir + "/a.h5") },
		Run: func(dir string, reached func()) error {
			err := using(hdf5x.OpenReadWrite(dir+"/a.h5", opts...))(func(f *hdf5x.File) error {
				err := remember(f)
				for i, step := range steps {
					if err = errors.Join(err, step(f), remember(f)); i < len(steps)-1 {
						err = errors.Join(err, f.Flush())
						reached()
					}
				}
				return err
			})
			reached()
			return err
		},
		Check: func(c hdf5fuzz.Crash) error {
			dump, err := dumpFile(hdf5x.Open(c.Dir + "/a.h5"))
			if err == nil && !slices.Contains(dumps[c.Reached:min(c.Reached+2, len(dumps))], dump) {
				err = fmt.Errorf("the file is not the last commit or the next: it is number %d", slices.Index(dumps, dump))
			}
			return err
		},
	}
}

func dumpFile(f *hdf5x.File, err error) (dump string, _ error) {
	err = using(f, err)(func(f *hdf5x.File) (err error) {
		dump, err = dumpObject(f)
		return err
	})
	return dump, err
}

func randomBytes(n int, seed byte) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p) // cannot fail
	return p
}

func oldLaboratory(path string) error {
	return using(hdf5x.Create(path))(func(f *hdf5x.File) error {
		return errors.Join(
			hdf5x.WriteDataset(f, "log", randomBytes(1000, 1), hdf5x.MaxShape(hdf5x.Unlimited), hdf5x.Chunks(700), hdf5x.Deflate(1)),
			hdf5x.WriteDataset(f, "g/doomed", randomBytes(3000, 2)),
			f.SetAttr("note", "old"))
	})
}

var laboratorySteps = []func(*hdf5x.File) error{
	func(f *hdf5x.File) error {
		return withDataset(f, "log", func(d *hdf5x.Dataset) error { return hdf5x.Append(d, randomBytes(900, 3)) })
	},
	func(f *hdf5x.File) error { // into the space of the deleted one
		return errors.Join(f.Delete("g/doomed"), hdf5x.WriteDataset(f, "g/heir", randomBytes(3000, 4)), f.SetAttr("note", "new"))
	},
	func(f *hdf5x.File) error { return hdf5x.WriteDataset(f, "last", randomBytes(9000, 5)) },
	func(f *hdf5x.File) error { return f.Delete("last") }, // which shortens the file
}

// rewriting changes the same bytes in each commit, so that each log has the
// place and the shape of the one before.
func rewriting() hdf5fuzz.CrashScenario {
	const size = 100 << 10
	rewrite := func(seed byte) func(*hdf5x.File) error {
		return func(f *hdf5x.File) error {
			values := make([]uint64, size/8)
			for i := range 200 {
				values[i], values[len(values)-1-i] = uint64(seed), uint64(seed)
			}
			return withDataset(f, "d", func(d *hdf5x.Dataset) error { return hdf5x.Write(d, values, nil, nil) })
		}
	}
	return commits(func(path string) error {
		return using(hdf5x.Create(path))(func(f *hdf5x.File) error { return hdf5x.WriteDataset(f, "d", make([]uint64, size/8)) })
	}, nil, rewrite(1), rewrite(2), rewrite(3))
}

func writeVersion(path string, version int, flush bool, opts ...hdf5x.FileOption) error {
	return using(hdf5x.Create(path, opts...))(func(f *hdf5x.File) error {
		err := hdf5x.WriteDataset(f, "v", slices.Repeat([]int{version}, 500))
		if err == nil && flush {
			err = f.Flush()
		}
		return err
	})
}

func readVersion(path string) (version int, err error) {
	err = using(hdf5x.Open(path))(func(f *hdf5x.File) error {
		values, err := hdf5x.ReadDataset[int](f, "v")
		if values = slices.Compact(values); err == nil && len(values) != 1 {
			return fmt.Errorf("the file mixes the versions %v", values)
		} else if err == nil {
			version = values[0]
		}
		return err
	})
	return version, err
}

func overwriting() hdf5fuzz.CrashScenario {
	return hdf5fuzz.CrashScenario{
		Setup: func(dir string) error { return writeVersion(dir+"/a.h5", 0, false) },
		Run: func(dir string, reached func()) error {
			defer reached()
			return writeVersion(dir+"/a.h5", 1, false, hdf5x.Overwrite())
		},
		Check: func(c hdf5fuzz.Crash) error {
			version, err := readVersion(c.Dir + "/a.h5")
			if err == nil && version < c.Reached {
				err = errors.New("the old file is back")
			}
			return err
		},
	}
}

func creating(flush bool) hdf5fuzz.CrashScenario {
	return hdf5fuzz.CrashScenario{
		Run: func(dir string, reached func()) error {
			defer reached()
			return writeVersion(dir+"/a.h5", 7, flush)
		},
		Check: func(c hdf5fuzz.Crash) error {
			version, err := readVersion(c.Dir + "/a.h5")
			if c.Reached == 0 && errors.Is(err, os.ErrNotExist) { // the file, or the dataset
				return nil
			} else if info, _ := os.Stat(c.Dir + "/a.h5"); c.Reached == 0 && info.Size() == 0 {
				return nil
			} else if err == nil && version != 7 {
				return fmt.Errorf("the file has %d", version)
			}
			return err
		},
	}
}

func killsOnly(s hdf5fuzz.CrashScenario) hdf5fuzz.CrashScenario {
	s.KillsOnly = true
	return s
}

func TestEveryCrashLeavesOneCommit(t *testing.T) {
	foreign := func(options string) func(string) error {
		return func(path string) error {
			python(t, filepath.Dir(path), `
with h5py.File("a.h5", "w", `+options+`) as f:
    f.create_dataset("log", data=np.arange(1000).astype("u1"), maxshape=(None,), chunks=(700,), compression="gzip")
    f["g/doomed"] = np.arange(3000).astype("u1")
    f.attrs["note"] = "old"`)
			return nil
		}
	}
	for name, s := range map[string]hdf5fuzz.CrashScenario{
		"ours":       commits(oldLaboratory, nil, laboratorySteps...),
		"oldest":     commits(foreign(`libver="earliest", userblock_size=1024`), nil, laboratorySteps...),
		"newest":     commits(foreign(`libver="latest", fs_strategy="fsm", fs_persist=True`), nil, laboratorySteps...),
		"swmr":       commits(foreign(`libver="latest"`), nil, (*hdf5x.File).StartSWMR, laboratorySteps[0], laboratorySteps[0], laboratorySteps[0]),
		"no sync":    killsOnly(commits(oldLaboratory, []hdf5x.FileOption{hdf5x.NoSync()}, laboratorySteps...)),
		"rewriting":  rewriting(),
		"overwrite":  overwriting(),
		"create":     creating(true),
		"only close": killsOnly(creating(false)),
	} {
		t.Run(name, func(t *testing.T) {
			report := hdf5fuzz.SweepCrashes(t, s)
			if name == "ours" && (report.InRecovery == 0 || report.Crashes < 2*report.Operations) {
				t.Errorf("the sweep is thin: %v", report)
			}
		})
	}
}

func TestCrashSweepFindsWhatIsNotSafe(t *testing.T) {
	nothing := hdf5fuzz.CrashScenario{Run: func(string, func()) error { return nil }, Check: func(hdf5fuzz.Crash) error { return nil }}
	elsewhere := t.TempDir() + "/a.h5"
	linkedAway := func(path string) error { return errors.Join(oldLaboratory(elsewhere), os.Symlink(elsewhere, path)) }
	for name, c := range map[string]struct {
		scenario hdf5fuzz.CrashScenario
		want     string
	}{
		"in place":      {killsOnly(commits(oldLaboratory, []hdf5x.FileOption{hdf5x.InPlace()}, laboratorySteps...)), "a kill"},
		"no sync":       {commits(oldLaboratory, []hdf5x.FileOption{hdf5x.NoSync()}, laboratorySteps...), "a power cut"},
		"never flushed": {creating(false), "a power cut"},
		"linked away":   {commits(linkedAway, nil, laboratorySteps...), "outside its folder"},
		"no file":       {nothing, "nothing to crash"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := hdf5fuzz.RunCrashSweep(c.scenario)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want a failure after %s", err, c.want)
			}
		})
	}
}

func TestCrashSweepKeepsFoldersAndLinks(t *testing.T) {
	s := commits(oldLaboratory, nil, laboratorySteps[0])
	setup, checkFile := s.Setup, s.Check
	s.Setup = func(dir string) error {
		return errors.Join(os.MkdirAll(dir+"/data/empty", 0o700), setup(dir+"/data"), os.Symlink("data/a.h5", dir+"/a.h5"))
	}
	s.Check = func(c hdf5fuzz.Crash) error {
		_, err := os.ReadDir(c.Dir + "/data/empty")
		return errors.Join(err, checkFile(c))
	}
	hdf5fuzz.SweepCrashes(t, s)
}

func TestCrashFailureNamesTheLineAndReplays(t *testing.T) {
	unsafe := func() hdf5fuzz.CrashScenario {
		return commits(oldLaboratory, []hdf5x.FileOption{hdf5x.NoSync()}, laboratorySteps...)
	}
	_, err := hdf5fuzz.RunCrashSweep(unsafe())
	_, command, ok := strings.Cut(fmt.Sprint(err), "replay: SAFEHANDLE_CRASH=")
	if !ok || !strings.HasPrefix(err.Error(), "crash_test.go:") {
		t.Fatalf("got %v", err)
	}
	t.Setenv("SAFEHANDLE_CRASH", strings.Fields(command)[0])
	report, again := hdf5fuzz.RunCrashSweep(unsafe())
	if firstLine := func(err error) string { return strings.Split(fmt.Sprint(err), "\n")[0] }; firstLine(again) != firstLine(err) || report.Checks > 2 {
		t.Errorf("the replay made %d checks, and gave %v, not %v", report.Checks, again, err)
	}
}
