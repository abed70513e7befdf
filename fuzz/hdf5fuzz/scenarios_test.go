package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz/hdf5fuzz/internal/raw"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addScenarios(map[string]scenario{
		"create": createScenario, "overwrite": overwriteScenario, "image": imageScenario,
		"attributes": attributesScenario, "struct": structScenario, "tree": treeScenario,
		"listing": listingScenario, "external": externalScenario, "references": referencesScenario,
		"interop": interopScenario, "refusals": refusalsScenario,
	})
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// using runs body on a file that has just been opened, and closes it.
func using(f *hdf5x.File, err error) func(body func(*hdf5x.File) error) error {
	return func(body func(*hdf5x.File) error) error {
		if err != nil {
			return err
		}
		return errors.Join(body(f), f.Close())
	}
}

// bothWays runs body on the file at path as Go reads it, and then as libhdf5 does.
func bothWays(path string, body func(*hdf5x.File) error, opts ...hdf5x.FileOption) func() error {
	opts = append(opts, hdf5x.NoSync())
	return func() error {
		if err := using(hdf5x.Open(path, opts...))(body); err != nil {
			return err
		}
		return using(hdf5x.OpenReadWrite(path, opts...))(body)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// closed closes an object that has just been opened.
func closed[T io.Closer](v T, err error) error {
	if err != nil {
		return err
	}
	return v.Close()
}

func createScenario(t *testing.T) func() error {
	path := filepath.Join(t.TempDir(), "new.h5")
	return func() error {
		f, err := hdf5x.Create(path)
		if _, statErr := os.Stat(path); err != nil && statErr == nil {
			t.Errorf("a failed Create left a file: %v", err)
		}
		err = using(f, err)(func(f *hdf5x.File) error {
			return inOrder(func() error { return closed(f.CreateGroup("a/b/c")) }, f.Flush)
		})
		if err == nil {
			err = using(hdf5x.OpenReadWrite(path))(func(f *hdf5x.File) error { return f.Delete("a") })
		}
		return errors.Join(err, os.RemoveAll(path))
	}
}

func overwriteScenario(t *testing.T) func() error {
	dir := t.TempDir()
	path := filepath.Join(dir, "old.h5")
	return func() error {
		check(t, os.WriteFile(path, []byte("old"), 0o600))
		f, err := hdf5x.Create(path, hdf5x.Overwrite())
		if err == nil {
			if err = f.SetAttr("a", 1); err == nil {
				err = f.Close()
			}
			err = errors.Join(err, f.Discard())
		}
		contents, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		wantKept, wantFiles := err != nil && !strings.Contains(err.Error(), "has replaced the old"), 1
		if err != nil && strings.Contains(err.Error(), "stays at "+filepath.Join(dir, files[0].Name())) {
			wantFiles = 2
			check(t, os.Remove(filepath.Join(dir, files[0].Name())))
		}
		if kept := string(contents) == "old"; kept != wantKept || len(files) != wantFiles {
			t.Errorf("after the error %v: old file kept: %v, files: %v", err, kept, files)
		}
		return err
	}
}

func imageScenario(*testing.T) func() error {
	return func() error {
		return using(hdf5x.CreateInMemory())(func(f *hdf5x.File) error {
			image, err := f.Bytes()
			if err != nil {
				return err
			}
			return using(hdf5x.OpenBytes(image))((*hdf5x.File).Flush)
		})
	}
}

type sample struct {
	Name   string
	Counts []int16
	At     [2]hdf5x.LongDouble
}

func attributesScenario(*testing.T) func() error {
	return func() error {
		return using(hdf5x.CreateInMemory())(func(f *hdf5x.File) error {
			for _, v := range []any{1, 2, []string{"a", "b"}, nil, sample{"x", []int16{1}, [2]hdf5x.LongDouble{1e80}}} {
				if err := f.SetAttr("a", v); err != nil {
					return err
				}
			}
			return inOrder(
				func() error { return errorOf(hdf5x.Attr[sample](f, "a")) },
				func() error { return errorOf(f.AttrInfo("a")) },
				func() error { return drain(f.Attrs()) },
				func() error { return f.DeleteAttr("a") },
			)
		})
	}
}

func structScenario(*testing.T) func() error {
	return func() error {
		return using(hdf5x.CreateInMemory())(func(f *hdf5x.File) error {
			var loaded struct {
				Name   string
				Absent int `h5:",optional"`
			}
			return inOrder(
				func() error { return hdf5x.SaveAttrs(f, sample{Name: "x"}) },
				func() error { return hdf5x.LoadAttrs(f, &loaded) },
			)
		})
	}
}

func drain[T any](seq func(func(T, error) bool)) error {
	for _, err := range seq {
		if err != nil {
			return err
		}
	}
	return nil
}

// fixture has h5py write in.h5, and other.h5 for it to link to.
func fixture(t *testing.T) string {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("other.h5", "w") as f:
    f.create_group("there/deeper"); f["hop"] = h5py.SoftLink("there")
with h5py.File("in.h5", "w") as f:
    g = f.create_group("g"); g["cycle"] = g; g["names"] = ["a", "b"]; g["numbers"] = [1, 2]
    f["type"] = np.dtype("i2")
    f["soft"] = h5py.SoftLink("/g")
    f["ext"] = h5py.ExternalLink("other.h5", "/hop")
    d = f.create_dataset("d", (4, 4), "f4")
    f.attrs["box"] = d.regionref[1:3, 0:2]
    f.attrs["points"] = d.regionref[np.eye(4, dtype=bool)]
    space = d.id.get_space()
    space.select_hyperslab((0, 0), (1, 1), block=(2, 2)); space.select_hyperslab((2, 1), (1, 1), block=(1, 3), op=h5py.h5s.SELECT_OR)
    f.attrs["boxes"] = h5py.h5r.create(f.id, b"d", h5py.h5r.DATASET_REGION, space)`)
	return filepath.Join(dir, "in.h5")
}

func treeScenario(t *testing.T) func() error {
	image, err := os.ReadFile(fixture(t))
	check(t, err)
	return func() error {
		return using(hdf5x.OpenBytes(image))(func(f *hdf5x.File) error {
			g, err := f.OpenGroup("g")
			if err != nil {
				return err
			}
			defer g.Close()
			return inOrder(
				func() error { return f.Copy(g, "new/copy") },
				func() error { return f.CreateHardLink("d", "hard") },
				func() error { return f.CreateSoftLink("d", "s") },
				func() error { return f.CreateExternalLink("x.h5", "/", "x") },
				func() error { return f.Move("hard", "moved/hard") },
				func() error { return f.Delete("moved") },
				g.Close,
			)
		})
	}
}

func listingScenario(t *testing.T) func() error {
	path := fixture(t)
	return bothWays(path, func(f *hdf5x.File) error {
		return inOrder(
			func() error { return errorOf(f.Exists("g/none")) },
			func() error {
				return f.Walk(func(e hdf5x.Entry) error {
					switch o := e.Object.(type) {
					case *hdf5x.NamedType:
						return errorOf(o.Type())
					case *hdf5x.Group:
						return drain(o.Children())
					}
					return nil
				})
			},
		)
	})
}

func externalScenario(t *testing.T) func() error {
	path := fixture(t)
	return bothWays(path, func(f *hdf5x.File) error { return closed(f.OpenGroup("ext/deeper")) }, hdf5x.AllowFolder())
}

func referencesScenario(t *testing.T) func() error {
	path := fixture(t)
	return bothWays(path, func(f *hdf5x.File) error {
		for _, name := range []string{"box", "boxes", "points"} {
			region, err := hdf5x.Attr[hdf5x.RegionRef](f, name)
			if err != nil {
				return err
			}
			d, _, err := f.DerefRegion(region)
			if err := closed(d, err); err != nil {
				return err
			}
		}
		ref, err := f.Ref()
		if err != nil {
			return err
		}
		o, err := f.Deref(ref)
		return closed(o, err)
	})
}

func interopScenario(t *testing.T) func() error {
	path := filepath.Join(t.TempDir(), "theirs.h5")
	return func() error {
		id := native(func() int64 { return raw.CreateFile(path) })
		return using(hdf5x.AdoptFile(id))(func(f *hdf5x.File) error {
			return f.WithID(func(file int64) error {
				return closed(f.Adopt(native(func() int64 { return raw.OpenObject(file, "/") })))
			})
		})
	}
}

// refusalsScenario sweeps the paths that real errors take.
func refusalsScenario(t *testing.T) func() error {
	image, err := os.ReadFile(fixture(t))
	check(t, err)
	refused := func(want error, call func() error) func() error {
		return func() error {
			switch err := call(); {
			case errors.Is(err, fault.ErrInjected):
				return err
			case err == nil || want != nil && !errors.Is(err, want):
				return fmt.Errorf("got the error %v, want %v", err, want) //nolint:errorlint // must not match either
			}
			return nil
		}
	}
	return func() error {
		return using(hdf5x.OpenBytes(image))(func(f *hdf5x.File) error {
			return inOrder(
				refused(fs.ErrNotExist, func() error { return errorOf(hdf5x.Attr[int](f, "none")) }),
				refused(nil, func() error { return errorOf(hdf5x.Attr[string](f, "box")) }),
				refused(nil, func() error { return errorOf(f.OpenGroup("d")) }),
				refused(fs.ErrExist, func() error { return errorOf(f.CreateGroup("g")) }),
				refused(hdf5x.ErrExternal, func() error { return errorOf(f.OpenObject("ext")) }),
				refused(nil, func() error { return f.Move("g", "g/new/g") }),
				refused(nil, func() error { return errorOf(hdf5x.OpenBytes([]byte("not HDF5"))) }),
			)
		})
	}
}

// setUnderFault fails the nth point of one SetAttr, and all later ones too if
// persist is set. It returns what is then stored, by name.
func setUnderFault(t *testing.T, old, value any, n int, persist bool) (stored map[string]any, fired bool, setErr error) {
	f, err := hdf5x.CreateInMemory()
	check(t, err)
	defer f.Close()
	check(t, f.SetAttr("a", old))
	count := 0
	disarm, err := fault.Arm(func(fault.Site) bool {
		count++
		return count == n || persist && count > n
	})
	check(t, err)
	setErr = f.SetAttr("a", value)
	disarm()
	stored = make(map[string]any)
	for a, err := range f.Attrs() {
		check(t, err)
		stored[a.Name] = a.Value
	}
	return stored, count >= n, setErr
}

func TestFailedSetAttrKeepsTheOldValueOrTheNew(t *testing.T) {
	const old = "old"
	for _, value := range []any{"in place", []string{"another", "shape"}} {
		for _, persist := range []bool{false, true} {
			for n := 1; ; n++ {
				stored, fired, err := setUnderFault(t, old, value, n, persist)
				if !fired {
					break
				}
				ok := slices.ContainsFunc([]any{old, value}, func(v any) bool { return reflect.DeepEqual(stored["a"], v) })
				if !persist {
					ok = ok && len(stored) == 1
				} else if !ok {
					ok = reflect.DeepEqual(stored["a~new"], value) && strings.Contains(fmt.Sprint(err), `"a~new"`)
				}
				if !ok || !errors.Is(err, fault.ErrInjected) {
					t.Errorf("point %d, persisting %v: stored %v after the error %v", n, persist, stored, err)
				}
			}
		}
	}
}

func TestFailedChildCloseSticksToTheFile(t *testing.T) {
	f, err := hdf5x.CreateInMemory()
	check(t, err)
	g, err := f.CreateGroup("g")
	check(t, err)
	disarm, err := fault.Arm(func(s fault.Site) bool { return s.Name == "H5Oclose" })
	check(t, err)
	closeErr := g.Close()
	disarm()
	for i, err := range []error{closeErr, f.Flush(), f.Close(), f.Close()} {
		if !errors.Is(err, fault.ErrInjected) {
			t.Errorf("call %d returned %v", i, err)
		}
	}
}
