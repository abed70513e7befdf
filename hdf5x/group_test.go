package hdf5x_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/fuzz/hdf5fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func TestGroups(t *testing.T) {
	f := newFile(t)
	c := must(f.CreateGroup("a//b/./c/"))
	wantEqual(t, c.Path(), "/a/b/c")
	wantEqual(t, must(c.CreateGroup("/größe")).Path(), "/größe")
	wantEqual(t, must(c.CreateGroup("..")).Path(), "/a/b/c/..")
	must(f.CreateGroup("a/A"))
	wantEqual(t, must(must(c.OpenGroup("/a")).Names()), []string{"A", "b"})
	wantEqual(t, []bool{must(f.Exists("a/b")), must(f.Exists("/")), must(f.Exists("x/y"))}, []bool{true, true, false})

	wantError(t, errorOf(f.CreateGroup("a/b")), fs.ErrExist, `create group "a/b"`)
	wantError(t, errorOf(f.CreateGroup("/")), fs.ErrExist, "create group")
	wantError(t, errorOf(f.CreateGroup("")), nil, "empty")
	wantError(t, errorOf(f.CreateGroup("x\x00y")), nil, "NUL")
	for _, missing := range []string{"none", "none/below", "a/none"} {
		wantError(t, errorOf(f.OpenGroup(missing)), fs.ErrNotExist, missing)
		wantError(t, errorOf(f.Link(missing)), fs.ErrNotExist, missing)
		wantError(t, f.Delete(missing), fs.ErrNotExist, missing)
		wantError(t, f.Move(missing, "new/place"), fs.ErrNotExist, missing)
		wantError(t, f.CreateHardLink(missing, "new/place"), fs.ErrNotExist, "place")
	}
	wantError(t, f.Delete("/"), nil, "delete")
	check(t, f.Delete("a/b"))
	h5pyCheck(t, f, `names = []; f.visit(names.append); assert names == ["a", "a/A", "größe"], names`)
}

const linkedTree = `
g = f.create_group("g"); g["cycle"] = f["/"]; g["d"] = [1]; g.attrs["n"] = 1
f["twin"] = g["d"]
f["dangling"] = h5py.SoftLink("/none")
f["loop"] = h5py.SoftLink("/loop")
f["out"] = h5py.ExternalLink("missing.h5", "/x")
f["soft"] = h5py.SoftLink("g")
f["type"] = np.dtype("i2")`

func openLinkedTree(t *testing.T) *hdf5x.File {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	return closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, linkedTree), hdf5x.AllowFolder())))
}

func TestWrongKindOfObject(t *testing.T) {
	f := openLinkedTree(t)
	wantError(t, errorOf(f.OpenGroup("twin")), nil, "it is a dataset, not a group")
	wantError(t, errorOf(f.OpenDataset("g")), nil, "it is a group, not a dataset")
	wantError(t, errorOf(f.CreateGroup("twin/below/further")), nil, "create group")
	wantEqual(t, must(f.Exists("twin/below")), false)
	named := must(f.OpenObject("type"))
	check(t, named.SetAttr("unit", "m"))
	h5pyCheck(t, f, `assert f["type"].attrs["unit"] == "m"`)
}

func TestWalkSurvivesCycles(t *testing.T) {
	f := openLinkedTree(t)
	var got []string
	check(t, f.Walk(func(e hdf5x.Entry) error {
		got = append(got, fmt.Sprintf("%d %s %s %T %s", e.Depth, e.Path, e.Kind, e.Object, e.File+e.Target+e.SameAs))
		return errorOf(f.AttrNames()) // no lock is held here
	}))
	wantEqual(t, got, []string{
		"0 /dangling soft <nil> /none",
		"0 /g hard *hdf5x.Group ",
		"1 /g/cycle hard <nil> /",
		"1 /g/d hard *hdf5x.Dataset ",
		"0 /loop soft <nil> /loop",
		"0 /out external <nil> missing.h5/x",
		"0 /soft soft <nil> g",
		"0 /twin hard <nil> /g/d",
		"0 /type hard *hdf5x.NamedType ",
	})

	mine := errors.New("mine")
	for result, want := range map[error]int{fs.SkipDir: 7, fs.SkipAll: 2, mine: 2} {
		visits := 0
		err := f.Walk(func(e hdf5x.Entry) error {
			if visits++; e.Name == "g" {
				return result
			}
			return nil
		})
		if visits != want || (err != nil) != errors.Is(result, mine) {
			t.Errorf("returning %v: %d visits and the error %v", result, visits, err)
		}
	}
}

func TestChildrenGoOnPastBrokenLinks(t *testing.T) {
	f := openLinkedTree(t)
	var opened []string
	failures := 0
	for o, err := range f.Children() {
		if err != nil {
			failures++
		} else if opened = append(opened, o.Path()); o.Path() == "/twin" {
			break
		}
	}
	wantEqual(t, []any{opened, failures}, []any{[]string{"/g", "/soft", "/twin"}, 3})
	wantEqual(t, []bool{must(f.Exists("dangling")), must(f.Exists("out"))}, []bool{false, false})
}

func TestCreateLinks(t *testing.T) {
	f := newFile(t)
	must(f.CreateGroup("g"))
	check(t, f.CreateHardLink("g", "links/hard"))
	check(t, f.CreateSoftLink("/g", "links/soft"))
	check(t, f.CreateExternalLink("other.h5", "/x", "links/out"))
	wantError(t, f.CreateSoftLink("/", "g"), fs.ErrExist, "create link")
	wantError(t, f.CreateSoftLink("a\x00", "s"), nil, "NUL")
	wantError(t, f.CreateSoftLink(strings.Repeat("x", 70000), "s"), nil, "longer than")
	var links []hdf5x.Link
	for link, err := range must(f.OpenGroup("links")).Links() {
		check(t, err)
		links = append(links, link)
		wantEqual(t, must(f.Link("/links/"+link.Name)), link)
	}
	wantEqual(t, links, []hdf5x.Link{
		{Name: "hard", Kind: hdf5x.HardLink},
		{Name: "out", Kind: hdf5x.ExternalLink, File: "other.h5", Target: "/x"},
		{Name: "soft", Kind: hdf5x.SoftLink, Target: "/g"},
	})
	h5pyCheck(t, f, `
assert f["links/hard"] == f["links/soft"] == f["g"]
out = f.get("links/out", getlink=True); assert (out.filename, out.path) == ("other.h5", "/x")`)
}

func TestMoveAndCopy(t *testing.T) {
	from := openLinkedTree(t)
	check(t, from.Delete("g/cycle"))
	f := closing(t, must(hdf5x.Create(tempPath(t))))
	check(t, f.Copy(must(from.OpenGroup("g")), "copies/g"))
	check(t, f.Copy(from, "whole"))
	check(t, f.Copy(must(f.OpenGroup("copies")), "copies/g/inner"))
	check(t, f.Move("copies/g", "moved/here"))
	check(t, f.Move("moved", "renamed"))
	wantError(t, f.Move("whole", "renamed"), fs.ErrExist, "move")
	wantError(t, f.Copy(from, "renamed"), fs.ErrExist, "copy")

	check(t, f.CreateSoftLink("/renamed/here", "shortcut"))
	for _, to := range []string{"renamed/x", "renamed/new/x", "shortcut/x"} {
		wantError(t, f.Move("renamed", to), nil, "into itself")
	}
	h5pyCheck(t, f, `
assert list(f["renamed"]) == ["here"] and list(f["copies"]) == []
assert f["renamed/here"].attrs["n"] == 1 and f["renamed/here/inner/g/d"][0] == 1
assert f["whole/twin"] == f["whole/g/d"] and f.get("whole/soft", getlink=True).path == "g"`)
}

func TestMoveThroughAGroupThatHasNoPath(t *testing.T) {
	f := newFile(t)
	g := must(f.CreateGroup("g"))
	defer g.Close()
	check(t, must(g.CreateGroup("a")).Close())
	check(t, g.CreateSoftLink("nowhere", "soft"))
	byReference := must(f.Deref(must(g.Ref()))).(*hdf5x.Group)
	defer byReference.Close()
	check(t, byReference.Move("a", "b"))
	check(t, byReference.Move("soft", "still soft"))
	wantEqual(t, must(g.Link("still soft")).Target, "nowhere")

	check(t, f.Delete("g"))
	check(t, g.Move("b", "c"))
	for _, from := range []string{".", "/", "c/.", "missing"} {
		wantError(t, g.Move(from, "d"), nil, "move")
	}
	wantEqual(t, must(g.Names()), []string{"c", "still soft"})
}

func TestCopyKeepsAttributesCyclesAndTypes(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	path := tempPath(t)
	python(t, `
with h5py.File(sys.argv[1], "w", libver="latest") as f:
    g = f.create_group("g"); g["self"] = g; g["type"] = np.dtype(">i2")
    d = g.create_dataset("d", data=[1, 2], dtype=g["type"], compression="gzip", track_order=True)
    g["many"] = np.array(["x"] * 20000, h5py.string_dtype())
    for o in g, d, g["type"]:
        for i in range(20): o.attrs[f"s{i}"] = f"text {i}"
    g.attrs.create("typed", 7, dtype=g["type"]); g.attrs["null"] = h5py.Empty("f4")
    g.attrs["row"] = row = np.array((1, d.ref), [("n", "u1"), ("to", h5py.ref_dtype)])
    g.create_dataset("refs", data=[d.ref], dtype=h5py.ref_dtype)
    f["bad/a"] = 1; f["bad/rows"] = row`, path)
	from := closing(t, must(hdf5x.OpenReadWrite(path)))
	f := closing(t, must(hdf5x.Create(tempPath(t))))
	for _, to := range []*hdf5x.File{f, from} {
		check(t, to.Copy(must(from.OpenGroup("g")), "copy"))
	}
	wantError(t, f.Copy(must(from.OpenGroup("bad")), "new/bad"), nil, "not being copied")
	const same = `
g = f["copy"]
assert g["self"] == g and list(g["d"]) == [1, 2] and g["d"].compression == "gzip" and g["many"][-1] == b"x"
assert g.attrs["typed"] == 7 and g.attrs["null"] == h5py.Empty("f4")
for o in g, g["d"], g["type"]: assert all(o.attrs[f"s{i}"] == f"text {i}" for i in range(20))
refs = g.attrs["row"]["to"], g["refs"][0]
assert all(f[r] == g["d"] for r in refs)
`
	h5pyCheck(t, f, same+`assert list(f) == ["copy"]`)
	h5pyCheck(t, from, same)
}

func TestExternalLinksStayInTheFolderTree(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	dir := t.TempDir()
	python(t, `
import os
os.chdir(sys.argv[1]); os.makedirs("tree/sub"); os.makedirs("tree2")
for name in "outside.h5", "tree2/alike.h5", "tree/beside.h5", "tree/sub/below.h5":
    with h5py.File(name, "w") as f:
        f.create_group("g/h").attrs["file"] = name
        f["up"] = h5py.ExternalLink("../beside.h5", "/g")
        f["escape"] = h5py.ExternalLink("../../outside.h5", "/g")
os.symlink("../outside.h5", "tree/symlink.h5"); os.symlink("../tree/main.h5", "tree2/link.h5"); os.mkfifo("tree/pipe.h5")
with h5py.File("tree/main.h5", "w") as f:
    for name, file, target in [
        ("beside", "beside.h5", "/g"), ("below", "sub/below.h5", "g"), ("chain", "sub/below.h5", "up"),
        ("absolute", os.path.abspath("tree/beside.h5"), "/g"), ("moved", "/no/longer/beside.h5", "/g"),
        ("parent", "../outside.h5", "/g"), ("alike", "../tree2/alike.h5", "/g"), ("symlink", "symlink.h5", "/g"),
        ("far", os.path.abspath("outside.h5"), "/g"), ("escape", "sub/below.h5", "escape"),
        ("probe", "../none.h5", "/g"), ("cwd", "outside.h5", "/g"), ("pipe", "pipe.h5", "/g"), ("loop", "main.h5", "loop"),
        ("as opened", "tree/beside.h5", "/g"), ("missing", "none.h5", "/g"),
    ]: f[name] = h5py.ExternalLink(file, target)
    f["soft"] = h5py.SoftLink("/below")`, dir)
	t.Chdir(dir)
	outside := must(os.ReadFile("outside.h5"))
	source := func(f *hdf5x.File, link string) (string, error) {
		g, err := f.OpenGroup(link + "/h")
		if err != nil {
			return "", err
		}
		defer g.Close()
		wantError(t, g.SetAttr("file", 1), fs.ErrPermission, "reading only")
		return hdf5x.Attr[string](g, "file")
	}
	strict := closing(t, must(hdf5x.OpenReadWrite(filepath.Join("tree", "main.h5"), hdf5x.AllowFolder())))
	lax := closing(t, must(hdf5x.OpenReadWrite(filepath.Join(dir, "tree", "main.h5"), hdf5x.AllowExternal())))
	for link, want := range map[string]string{
		"beside": "tree/beside.h5", "below": "tree/sub/below.h5", "soft": "tree/sub/below.h5",
		"chain": "tree/beside.h5", "absolute": "tree/beside.h5", "moved": "tree/beside.h5", "as opened": "tree/beside.h5",
	} {
		wantEqual(t, must(source(strict, link)), want)
	}
	for link, want := range map[string]string{
		"parent": "outside.h5", "alike": "tree2/alike.h5", "symlink": "outside.h5", "far": "outside.h5", "escape": "outside.h5",
		"cwd": "outside.h5",
	} {
		wantError(t, errorOf(source(strict, link)), hdf5x.ErrExternal, "AllowExternal")
		wantError(t, errorOf(strict.Link(link+"/h")), fs.ErrPermission, "AllowExternal")
		wantEqual(t, must(source(lax, link)), want)
	}
	wantError(t, errorOf(source(strict, "probe")), hdf5x.ErrExternal, "AllowExternal")
	wantError(t, errorOf(source(strict, "missing")), fs.ErrNotExist, "none.h5")
	linked := closing(t, must(hdf5x.Open("tree2/link.h5", hdf5x.AllowFolder())))
	wantEqual(t, must(source(linked, "below")), "tree/sub/below.h5")
	wantError(t, errorOf(source(linked, "far")), hdf5x.ErrExternal, "AllowExternal")
	wantError(t, errorOf(source(strict, "pipe")), nil, "not a regular file")
	wantError(t, errorOf(source(strict, "loop")), nil, "too many links")

	own := must(strict.CreateGroup("own"))
	for _, err := range []error{
		errorOf(strict.CreateGroup("parent/new")), strict.Delete("parent/h"), strict.Move("parent/h", "h"), strict.Move("own", "parent/own"),
		strict.Copy(own, "parent/own"), strict.CreateSoftLink("/", "parent/s"), strict.CreateHardLink("parent", "hard"),
	} {
		wantError(t, err, nil, "another file")
	}
	wantEqual(t, must(os.ReadFile("outside.h5")), outside)

	memory := closing(t, must(hdf5x.OpenBytes(must(strict.Bytes()))))
	wantError(t, errorOf(source(memory, "cwd")), hdf5x.ErrExternal, "AllowExternal")
}

func TestLinkCannotTellWhatExistsOutsideTheFolder(t *testing.T) {
	dir := t.TempDir()
	check(t, errors.Join(os.MkdirAll(dir+"/tree/sub", 0o700), os.Mkdir(dir+"/work", 0o700), os.Symlink("tree", dir+"/alias")))
	check(t, errors.Join(os.Symlink("../secret", dir+"/tree/out"), os.Symlink("../secret/../tree/beside.h5", dir+"/tree/back")))
	check(t, errors.Join(os.Symlink(dir+"/tree/beside.h5", dir+"/tree/in"), os.Symlink("loop", dir+"/tree/loop")))
	t.Chdir(dir + "/work")
	versionedFile(t, dir+"/tree/beside.h5", 1)
	f := closing(t, must(hdf5x.Create(dir+"/tree/main.h5", hdf5x.AllowFolder())))
	follow := func(name string) error {
		check(t, f.CreateExternalLink(name, "/", "link"))
		g, err := f.OpenGroup("link")
		check(t, errors.Join(g.Close(), f.Delete("link")))
		return err
	}
	for _, name := range []string{dir + "/alias/beside.h5", "../tree/beside.h5", "sub/../beside.h5", "in", dir + "/tree/old/beside.h5"} {
		check(t, follow(name))
	}
	wantError(t, follow("sub/../../tree/none.h5"), fs.ErrNotExist, "none.h5")
	wantError(t, follow("loop"), syscall.ELOOP, "symbolic links")

	secret := dir + "/secret"
	check(t, follow(secret+"/beside.h5")) // it has been moved here
	for _, change := range []func() error{
		func() error { return nil },
		func() error { return os.WriteFile(secret, nil, 0o600) },
		func() error { return errors.Join(os.Remove(secret), os.Mkdir(secret, 0o700)) },
		func() error { return os.Link(dir+"/tree/beside.h5", secret+"/beside.h5") },
		func() error { return os.Link(dir+"/tree/beside.h5", secret+"/other.h5") },
	} {
		check(t, change())
		for _, name := range []string{
			secret, secret + "/.", secret + "/other.h5", dir + "/tree/out/beside.h5", secret + "/../tree/beside.h5", secret + "/../tree/none.h5",
			"../secret", "../secret/../tree/beside.h5", "../secret/../tree/none.h5", "out", "out/beside.h5", "out/../tree/beside.h5", "back",
		} {
			wantError(t, follow(name), hdf5x.ErrExternal, name+" is outside the file's folder")
		}
		wantError(t, follow("none/../../secret"), fs.ErrNotExist, "none")
	}
	// libhdf5 would now read the file that is outside, so ours must not stand in for it.
	wantError(t, follow(secret+"/beside.h5"), hdf5x.ErrExternal, "outside the file's folder")
}

func TestDeepNesting(t *testing.T) {
	fuzz.NoLeaks(t, hdf5fuzz.Ledger(), fuzz.AllowCascade())
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
for name, depth in (b"deep", 20000), (b"fine", 990):
    g = h5py.h5g.create(f.id, None)
    for _ in range(depth):
        parent = h5py.h5g.create(f.id, None); h5py.h5o.link(g, parent, b"g"); g = parent
    h5py.h5o.link(g, f.id, name)`))))
	deep, fine := must(f.OpenGroup("deep")), must(f.OpenGroup("fine"))
	for _, err := range []error{
		deep.Walk(func(hdf5x.Entry) error { return nil }), f.Copy(deep, "copy"), f.Delete("deep"),
		errorOf(f.CreateGroup(strings.Repeat("x/", 2000))),
	} {
		wantError(t, err, nil, "nested more than 1000 deep")
	}
	count := 0
	check(t, fine.Walk(func(hdf5x.Entry) error { count++; return nil }))
	wantEqual(t, count, 990)
	check(t, f.Copy(fine, "copy"))
	check(t, f.Delete("copy"))
}

// Every group of the chain is also one step from the top, and is met there first.
func TestDeepNestingBehindShortCuts(t *testing.T) {
	f := closing(t, must(hdf5x.OpenReadWrite(h5pyFile(t, `
top = f.create_group("top"); below = top.create_group("00000")
for i in range(1, 1500):
    g = top.create_group(f"{i:05}"); g["next"] = below; below = g`))))
	wantError(t, f.Delete("top"), nil, "nested more than 1000 deep")
}

func TestMoveFindsEveryWayIntoItself(t *testing.T) {
	f := newFile(t)
	for _, path := range []string{"a/b/c", "other/deep", "free"} {
		check(t, createGroup(f, path))
	}
	check(t, f.CreateHardLink("other", "a/b/twin"))
	c, free := must(f.OpenGroup("a/b/c")), must(f.OpenGroup("free"))
	wantError(t, f.Move("a", "other/deep/a"), nil, "into itself")
	wantError(t, c.Move("/a", "a"), nil, "into itself")

	// The path that free was opened by comes to name nothing, and then another group.
	check(t, f.Move("free", "a/b/free"))
	wantError(t, free.Move("/a", "a"), nil, "into itself")
	check(t, createGroup(f, "free"))
	wantError(t, free.Move("/a", "a"), nil, "into itself")
	check(t, free.Move("/free", "in"))
	wantEqual(t, must(f.Names()), []string{"a", "other"})
	wantEqual(t, must(free.Names()), []string{"in"})
}

func TestMoveThroughAGroupWhoseOldPathIsTaken(t *testing.T) {
	for _, usurper := range []string{"dataset", "external", "loop"} {
		f := newFile(t)
		check(t, errors.Join(createGroup(f, "a/b/x"), createGroup(f, "a/b/y"), hdf5x.WriteDataset(f, "dataset", []int{1}),
			f.CreateExternalLink("none.h5", "/", "external"), f.CreateSoftLink("/a", "loop")))
		b := must(f.OpenGroup("a/b"))
		check(t, errors.Join(f.Move("a", "z"), f.Move(usurper, "a"), b.Move("x", "y/x")))
		wantEqual(t, must(f.Exists("z/b/y/x")), true)
	}
}

func TestLinkedFileOutlivesItsName(t *testing.T) {
	dir := t.TempDir()
	target := must(hdf5x.Create(dir + "/target.h5"))
	check(t, errors.Join(target.SetAttr("s", "text"), hdf5x.WriteDataset(target, "d", []string{"text"}), target.Close()))
	f := closing(t, must(hdf5x.Create(dir+"/links.h5", hdf5x.AllowFolder())))
	check(t, f.CreateExternalLink("target.h5", "/", "there"))
	g := must(f.OpenGroup("there"))
	check(t, os.Remove(dir+"/target.h5"))
	wantEqual(t, must(hdf5x.Attr[string](g, "s")), "text")
	wantEqual(t, must(hdf5x.ReadDataset[string](g, "d")), []string{"text"})
}

func TestNameOfABrokenLinkIsTaken(t *testing.T) {
	f := newFile(t)
	check(t, f.CreateSoftLink("/nowhere", "soft"))
	check(t, f.CreateExternalLink("none.h5", "/", "external"))
	g := must(f.CreateGroup("g"))
	check(t, hdf5x.WriteDataset(f, "d", []int{1}))
	for _, name := range []string{"soft", "external"} {
		wantError(t, f.Copy(must(f.OpenDataset("d")), name), fs.ErrExist, name)
		wantError(t, errorOf(f.CreateGroup(name)), fs.ErrExist, name)
		wantError(t, f.Copy(g, name), fs.ErrExist, name)
		wantError(t, hdf5x.WriteDataset(f, name, []int{1}), fs.ErrExist, name)
	}
	wantError(t, errorOf(f.OpenGroup("d/below")), fs.ErrNotExist, "not a group")
}

func TestOnlyUTF8NamesAreMarkedAsSuch(t *testing.T) {
	f := newFile(t)
	for _, name := range []string{"plain", "é", "\xff"} {
		check(t, createGroup(f, name))
		check(t, f.SetAttr(name, 1))
		check(t, hdf5x.WriteDataset(f, name+" data", []int{1}))
	}
	h5pyCheck(t, f, `
for name, cset in (b"plain", 0), ("é".encode(), 1), (b"\xff", 0):
    assert f.id.links.get_info(name).cset == h5py.h5a.get_info(f.id, name).cset == cset, name
    assert f.id.links.get_info(name + b" data").cset == cset, name`)
}

func TestMoveIntoADeletedGroupIsRefused(t *testing.T) {
	f := newFile(t)
	check(t, errors.Join(createGroup(f, "kept/inner"), createGroup(f, "gone/below"), hdf5x.WriteDataset(f, "d", []int{1}),
		f.CreateSoftLink("/", "gone/root"), f.CreateHardLink("kept", "gone/twin")))
	gone := must(f.OpenGroup("gone"))
	check(t, errors.Join(gone.Move("/d", "d"), gone.Move("d", "/d"), f.Delete("gone")))
	for _, from := range []string{"/kept", "/d", "root/kept", "twin/inner"} {
		for _, to := range []string{"x", "below/x", "new/x"} {
			wantError(t, gone.Move(from, to), nil, "deleted")
		}
	}
	check(t, errors.Join(gone.Move("below", "/saved"), gone.Move("/d", "/kept/d"), gone.Close()))
	h5pyCheck(t, f, `assert list(f) == ["kept", "saved"] and list(f["kept"]) == ["d", "inner"]`)
}
