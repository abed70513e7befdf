package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz/internal/raw"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/hdf5x"
)

func drop(id int64) { native(func() bool { raw.DecRef(id); return true }) }

func TestLedgerSeesEveryKindOfLeak(t *testing.T) {
	dir := t.TempDir()
	python(t, dir, `
with h5py.File("a.h5", "w") as f:
    f.create_group("g"); f["d"] = [1]; f["t"] = np.dtype("i4"); f.attrs["a"] = 1`)
	f, err := hdf5x.Open(dir + "/a.h5")
	check(t, err)
	defer f.Close()
	check(t, f.WithID(func(file int64) error {
		for _, c := range []struct {
			want string
			leak func() int64
		}{
			{`b.h5"`, func() int64 { return raw.CreateFile(dir + "/b.h5") }},
			{`a.h5"`, func() int64 { return raw.IncRef(file) }},
			{`group "/g"`, func() int64 { return raw.OpenObject(file, "g") }},
			{`dataset "/d"`, func() int64 { return raw.OpenObject(file, "d") }},
			{`attribute "a"`, func() int64 { return raw.OpenAttr(file, "a") }},
			{"datatype", func() int64 { return raw.OpenObject(file, "t") }},
			{"datatype", raw.Datatype},
			{"dataspace", raw.Dataspace},
			{"property list", raw.PropertyList},
			{"error stack", raw.ErrorStack},
		} {
			leaky, clean := hdf5fuzz.Ledger()(), hdf5fuzz.Ledger()()
			id := native(c.leak)
			if err := leaky(); err == nil || !strings.Contains(err.Error(), c.want) || strings.Count(err.Error(), "leak:") != 1 ||
				!strings.HasPrefix(err.Error(), "internal/raw/raw.go:") || !strings.Contains(err.Error(), "ledger_test.go:") {
				t.Errorf("leaking one %s: the ledger says %v", c.want, err)
			}
			drop(id)
			if err := clean(); err != nil {
				t.Errorf("after closing the %s: %v", c.want, err)
			}
		}
		return nil
	}))
}

func TestLedgerIsNotFooledByAnEqualCount(t *testing.T) {
	old := native(raw.Dataspace)
	ledger := hdf5fuzz.Ledger()()
	drop(old)
	defer drop(native(raw.Dataspace))
	if ledger() == nil {
		t.Error("closing an old dataspace hid the leak of a new one")
	}
}

func TestSweepFindsALeakOnAnErrorPath(t *testing.T) {
	var leaked []int64
	var want string
	defer func() {
		for _, id := range leaked {
			drop(id)
		}
	}()
	_, err := fuzz.RunSweep(func() error {
		_, _, line, _ := runtime.Caller(0)
		space := native(raw.Dataspace)
		want = fmt.Sprintf("ledger_test.go:%d: ", line+1)
		if err := fault.Point("write"); err != nil {
			leaked = append(leaked, space)
			return err // the planted bug
		}
		drop(space)
		return nil
	}, hdf5fuzz.Ledger())
	if err == nil || errors.Is(err, fault.ErrArmed) || !strings.Contains(err.Error(), "dataspace") || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("the sweep says %v", err)
	}
}

func TestLeakKeepsItsStackAmongManyClosedIDs(t *testing.T) {
	ledger := hdf5fuzz.Ledger()()
	defer drop(native(raw.Datatype))
	for range 2000 {
		drop(native(raw.Dataspace))
	}
	defer drop(native(raw.PropertyList))
	if err := fmt.Sprint(ledger()); !strings.Contains(err, "raw.Datatype") || !strings.Contains(err, "raw.PropertyList") || strings.Contains(err, "raw.Dataspace") {
		t.Errorf("the ledger says %v", err)
	}
}
