package hdf5x_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

// TestCorpus compares every file under $SAFEHANDLE_CORPUS with h5py.
func TestCorpus(t *testing.T) {
	dir := os.Getenv("SAFEHANDLE_CORPUS")
	if dir == "" {
		t.Skip("SAFEHANDLE_CORPUS names no folder of HDF5 files")
	}
	compareWithH5py(t, dir)
}

func TestEveryKindThatH5pyWrites(t *testing.T) {
	dir := t.TempDir()
	python(t, "import os, runpy; os.chdir(sys.argv[1]); runpy.run_path(sys.argv[2])",
		dir, must(filepath.Abs("testdata/make_kinds.py")))
	if unreadable := compareWithH5py(t, dir); unreadable > 0 {
		t.Errorf("h5py cannot read %d of its own values", unreadable)
	}
}

// TestLinkedVersion keeps scripts/hdf5-matrix honest.
func TestLinkedVersion(t *testing.T) {
	want := os.Getenv("SAFEHANDLE_HDF5_VERSION")
	if got := hdf5x.Version(); got == "" || want != "" && !strings.HasPrefix(got+".", want+".") {
		t.Errorf("linked with HDF5 %q, want %q", got, want)
	}
}

// A reading is one thing that h5py has read, in the form that canonical gives.
type reading struct {
	File, Kind string
	Path, Attr []byte
	Value      any
	Unreadable string // why h5py could not
}

// compareWithH5py checks both back ends: Go's on the files, and libhdf5's on copies.
func compareWithH5py(t *testing.T, dir string) (unreadable int) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	var paths []string
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	script := "import runpy, warnings; warnings.simplefilter('ignore'); runpy.run_path('testdata/dump_values.py')"
	var readings []reading
	for d := json.NewDecoder(strings.NewReader(python(t, script, paths...))); d.More(); {
		var r reading
		check(t, d.Decode(&r))
		if readings = append(readings, r); r.Unreadable != "" {
			unreadable++
		}
	}
	if len(readings) == 0 {
		t.Fatalf("no HDF5 file in %s", dir)
	}
	copies := t.TempDir()
	check(t, os.CopyFS(copies, os.DirFS(dir)))
	t.Run("Open", func(t *testing.T) {
		compareReadings(t, readings, func(path string) (*hdf5x.File, error) { return hdf5x.Open(path, hdf5x.AllowExternal()) })
	})
	t.Run("OpenReadWrite", func(t *testing.T) {
		if hdf5x.Version() == "" {
			t.Skip("this program was built without cgo")
		}
		compareReadings(t, readings, func(path string) (*hdf5x.File, error) {
			return hdf5x.OpenReadWrite(filepath.Join(copies, must(filepath.Rel(dir, path))), hdf5x.AllowExternal(), hdf5x.NoSync())
		})
	})
	t.Logf("%d readings; h5py failed at %d", len(readings), unreadable)
	return unreadable
}

// compareReadings takes the readings of one file after another.
func compareReadings(t *testing.T, readings []reading, open func(path string) (*hdf5x.File, error)) {
	var f *hdf5x.File
	defer func() { check(t, f.Close()) }()
	for i, want := range readings {
		if i == 0 || want.File != readings[i-1].File {
			err := f.Close()
			check(t, err)
			if f, err = open(want.File); err != nil {
				t.Error(err)
			}
		}
		if f == nil {
			continue
		}
		got, err := repeat(f, want)
		switch {
		case want.Unreadable != "": // any answer will do, but it must come
		case err != nil:
			t.Error(err)
		case !reflect.DeepEqual(got, want.Value):
			t.Errorf("%s:%s, %s %s:\n got %.300s\nwant %.300s", want.File, want.Path, want.Kind, want.Attr, fmt.Sprint(got), fmt.Sprint(want.Value))
		case want.Kind == "dataset":
			compareParts(t, f, want)
		}
	}
}

// compareParts reads random parts of a dataset, half of them with strides.
func compareParts(t *testing.T, f *hdf5x.File, r reading) {
	d := must(f.OpenDataset(string(r.Path)))
	defer d.Close()
	all, dims := r.Value.([]any), must(d.Dims())
	random := rand.New(rand.NewPCG(uint64(len(all)), uint64(len(r.Path))))
	for round := 0; round < 6 && len(all) > 1; round++ {
		var start, count, stride []int
		offsets := []int{0}
		for _, size := range dims {
			from, step := random.IntN(size), 1+round%2*random.IntN(1+size/(1+random.IntN(8)))
			n := 1 + random.IntN((size-from-1)/step+1)
			start, count, stride = append(start, from), append(count, n), append(stride, step)
			var next []int
			for _, offset := range offsets {
				for i := range n {
					next = append(next, offset*size+from+i*step)
				}
			}
			offsets = next
		}
		got, err := hdf5x.ReadStrided[any](d, start, count, stride)
		if err != nil || !slices.EqualFunc(got, offsets, func(v any, at int) bool { return reflect.DeepEqual(canonical(d, v), all[at]) }) {
			t.Errorf("%s:%s: the part %v, %v, %v differs: %v", r.File, r.Path, start, count, stride, err)
		}
	}
}

// repeat reads what h5py has read.
func repeat(f *hdf5x.File, r reading) (_ any, err error) {
	o, err := f.OpenObject(string(r.Path))
	if err != nil {
		return nil, err
	}
	defer o.Close()
	var value any
	switch r.Kind {
	case "names":
		return hexNames(o.(*hdf5x.Group).Names())
	case "attributes":
		return hexNames(o.AttrNames())
	case "attribute":
		value, err = hdf5x.Attr[any](o, string(r.Attr))
	case "shape":
		value, err = o.(*hdf5x.Dataset).Dims()
	default:
		value, err = hdf5x.Read[any](o.(*hdf5x.Dataset), nil, nil)
	}
	return canonical(o, value), err
}

func hexNames(names []string, err error) (any, error) {
	list := []any{}
	for _, name := range names {
		list = append(list, hex.EncodeToString([]byte(name)))
	}
	return list, err
}

// canonical turns a value read from o into JSON's types, losing no bit.
func canonical(o hdf5x.Object, value any) any {
	if x, ok := value.(hdf5x.ExactFloat); ok {
		if v := x.Big(); v != nil && v.Cmp(big.NewFloat(x.Float64())) != 0 {
			ratio, _ := v.Rat(nil)
			return fmt.Sprintf("ratio %x/%x", ratio.Num(), ratio.Denom())
		}
		value = x.Float64()
	}
	switch v := reflect.ValueOf(value); {
	case value == nil || v.Kind() == reflect.Bool:
		return value
	case v.CanInt() || v.CanUint():
		return fmt.Sprint("int ", value)
	case v.CanFloat() && math.IsNaN(v.Float()):
		return "float nan"
	case v.CanFloat():
		return fmt.Sprintf("float %016x", math.Float64bits(v.Float()))
	case v.CanComplex():
		return map[string]any{"r": canonical(o, real(v.Complex())), "i": canonical(o, imag(v.Complex()))}
	case v.Kind() == reflect.String:
		return fmt.Sprintf("string %x", value)
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = canonical(o, v.Index(i).Interface())
		}
		return list
	case v.Kind() == reflect.Map:
		fields := make(map[string]any)
		for name, field := range value.(map[string]any) {
			fields[name] = canonical(o, field)
		}
		return fields
	case v.IsZero():
		return "null reference"
	}
	if region, ok := value.(hdf5x.RegionRef); ok {
		d, _, err := o.DerefRegion(region)
		return []any{canonicalTarget(d, err), canonical(o, must(hdf5x.ReadRegion[any](o, region)))}
	}
	return canonicalTarget(o.Deref(value.(hdf5x.Ref)))
}

func canonicalTarget(o hdf5x.Object, err error) string {
	if err != nil {
		return err.Error()
	}
	defer o.Close()
	return fmt.Sprintf("reference %x", o.Path())
}
