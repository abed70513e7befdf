package hdf5fuzz_test

import (
	"errors"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz/internal/raw"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x"
)

func wantReferences(t *testing.T, id int64, want int) {
	t.Helper()
	if got := native(func() int { return raw.References(id) }); got != want {
		t.Errorf("the id has %d references, want %d", got, want)
	}
}

func memoryFile(t *testing.T) (*hdf5x.File, *hdf5x.Group) {
	f, err := hdf5x.CreateInMemory()
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	g, err := f.CreateGroup("g")
	check(t, err)
	t.Cleanup(func() { check(t, g.Close()) })
	return f, g
}

func TestWithIDHoldsOneReference(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	f, g := memoryFile(t)
	var lent int64
	mine := errors.New("mine")
	if err := g.WithID(func(id int64) error {
		lent = id //handlecheck:ignore to count its references afterwards
		wantReferences(t, id, 2)
		return mine
	}); !errors.Is(err, mine) {
		t.Errorf("got %v, want the callback's error", err)
	}
	wantReferences(t, lent, 1)

	func() {
		defer func() { _ = recover() }()
		_ = g.WithID(func(int64) error { panic("in the callback") })
	}()
	wantReferences(t, lent, 1)

	check(t, g.WithID(func(id int64) error {
		check(t, f.Close()) // must not wait for this callback
		wantReferences(t, id, 1)
		return nil
	}))
	wantReferences(t, lent, 0)
	if err := g.WithID(func(int64) error { return nil }); !errors.Is(err, handle.ErrClosed) {
		t.Errorf("lending a closed group: %v", err)
	}
}

func TestAdoptFileTakesOneReference(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	dir := t.TempDir()
	id := native(func() int64 { return raw.IncRef(raw.CreateFile(dir + "/a.h5")) })
	f, err := hdf5x.AdoptFile(id)
	check(t, err)
	wantReferences(t, id, 2)
	check(t, f.SetAttr("n", 7))
	check(t, f.Close())
	wantReferences(t, id, 1)
	// Close has flushed, although the other reference keeps the file open.
	python(t, dir, `
import shutil; shutil.copy("a.h5", "b.h5")
assert h5py.File("b.h5").attrs["n"] == 7`)
	drop(id)
}

func TestAdoptedObjectClosesWithItsFile(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	f, _ := memoryFile(t)
	var id int64
	check(t, f.WithID(func(file int64) error {
		id = native(func() int64 { return raw.OpenObject(file, "g") })
		return nil
	}))
	o, err := f.Adopt(id)
	check(t, err)
	defer o.Close()
	if g, ok := o.(*hdf5x.Group); !ok || g.Path() != "/g" {
		t.Errorf("adopted a %T at %q", o, o.Path())
	}
	wantReferences(t, id, 1)
	check(t, f.Close())
	wantReferences(t, id, 0)
}

func TestFailedAdoptionDropsTheReference(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger())
	f, _ := memoryFile(t)
	closed, foreign := memoryFile(t)
	refuse := func(what string, id int64, err error, left int) {
		t.Helper()
		if err == nil {
			t.Errorf("adopted %s", what)
		}
		wantReferences(t, id, left)
	}
	space := native(raw.Dataspace)
	_, err := hdf5x.AdoptFile(space)
	refuse("a dataspace as a file", space, err, 0)
	_, err = hdf5x.AdoptFile(space)
	refuse("a closed id", space, err, 0)
	transient := native(raw.Datatype)
	_, err = f.Adopt(transient)
	refuse("a type that is in no file", transient, err, 0)
	check(t, foreign.WithID(func(id int64) error {
		share := func() int64 { return raw.IncRef(id) }
		_, err = f.Adopt(native(share))
		refuse("another file's group", id, err, 2)
		check(t, closed.Close())
		_, err = closed.Adopt(native(share)) //handlecheck:ignore it must be refused
		refuse("a group into a closed file", id, err, 1)
		return nil
	}))
}
