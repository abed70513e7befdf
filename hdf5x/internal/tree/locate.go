package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// A Reach says which other files one may lead to.
type Reach uint8

// The reaches, each of which includes those before it.
const (
	Nowhere  Reach = iota
	Folder         // by links and virtual datasets, within the top file's folder tree
	Anywhere       // and by external storage too
)

// ErrExternal is matched by the refusal of a file that is out of reach.
var ErrExternal = store.Errorf(fs.ErrPermission, "the data is in another file")

// A prefixVariable is in the environment, and lists folders in which libhdf5
// looks for one kind of file.
type prefixVariable string

const (
	linkPrefix    prefixVariable = "HDF5_EXT_PREFIX"
	virtualPrefix prefixVariable = "HDF5_VDS_PREFIX"
	rawPrefix     prefixVariable = "HDF5_EXTFILE_PREFIX"
)

// expand replaces a leading ${ORIGIN} with f's folder.
func (f *File) expand(prefix string) string {
	if rest, ok := strings.CutPrefix(prefix, "${ORIGIN}"); ok {
		dir, _ := filepath.Split(f.Path)
		return dir + "." + string(filepath.Separator) + rest
	}
	return prefix
}

// locate finds an HDF5 file that f names, if it is within reach. The result has
// no symbolic links.
func (f *File) locate(name string, prefix prefixVariable) (string, error) {
	if f.Reach == Nowhere {
		return "", store.Errorf(ErrExternal, "%s is another file: reading it needs AllowFolder or AllowExternal", name)
	}
	if f.Reach == Folder && f.Top == "" {
		return "", store.Errorf(ErrExternal, "%s is on disk, and this file is not: reading it needs AllowExternal", name)
	}
	resolve := func(p place) (string, error) { return realPath(p.folder + p.name) }
	if f.Reach == Folder {
		roots := f.roots()
		resolve = func(p place) (string, error) { return resolveInside(roots, p) }
	}
	var path string
	var err error
	moved := false
	for _, p := range f.places(name, prefix) {
		if path, err = resolve(p); errors.Is(err, errMoved) {
			moved = true
		} else if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if errors.Is(err, errOutside) || moved && errors.Is(err, fs.ErrNotExist) {
		return "", store.Errorf(ErrExternal, "%s is outside the file's folder: reading it needs AllowExternal", name)
	}
	return path, err
}

// A place is where a file may be.
type place struct {
	folder string // chosen by the program; it is empty or ends in a separator
	name   string // chosen by whoever made the file
	named  bool   // this is where the name itself points; the other places are only searched
}

// places lists where libhdf5 looks for a file that f names, in its order: the
// prefixes, f's folder, the working folder, and the folder that f is really in.
// An absolute name is tried as it is, and then without its folder, since the
// files may have been moved together.
func (f *File) places(name string, prefix prefixVariable) (places []place) {
	isAbs := filepath.IsAbs(name)
	if isAbs {
		places, name = append(places, place{name: name, named: true}), filepath.Base(name)
	}
	for _, folder := range filepath.SplitList(os.Getenv(string(prefix))) {
		if folder != "" {
			places = append(places, place{folder: f.expand(folder) + "/", name: name})
		}
	}
	dir, _ := filepath.Split(f.Path)
	places = append(places, place{folder: dir, name: name, named: !isAbs}, place{name: name})
	if self, err := filepath.EvalSymlinks(f.Path); err == nil {
		places = append(places, place{folder: filepath.Dir(self) + "/", name: name})
	}
	return places
}

var (
	errOutside = errors.New("outside the folder")
	errMoved   = errors.New("outside the folder, and no longer there")
)

// resolveInside is realPath for a place that must be in the folder tree of the file that
// the user opened. A name that leads out of the tree gives errOutside, whatever
// exists there, so that a crafted name cannot find that out. The exception is a plain
// absolute name of a missing file, which may have been moved into the tree.
func resolveInside(roots []string, p place) (string, error) {
	w := walk{roots: roots}
	if !filepath.IsAbs(p.name) {
		at, err := realPath(p.folder)
		if err != nil {
			return "", err
		}
		w.at, w.entered = at, w.isInside(at)
	}
	switch err := w.follow(p.name); {
	case w.isInside(w.at):
		return w.at, err
	case err != nil && !w.entered && filepath.IsAbs(p.name) && p.name == filepath.Clean(p.name):
		return "", errMoved
	case p.named, w.entered && filepath.IsLocal(p.name):
		return "", errOutside
	case err == nil && filepath.IsLocal(p.name):
		// libhdf5 would use this file. To pass over it could turn a virtual dataset's
		// elements into fill values. The program has chosen the folder that this reveals.
		return "", errOutside
	}
	return "", &fs.PathError{Op: "open", Path: p.name, Err: syscall.ENOENT}
}

// roots returns the real folder of the file that the user opened. If that was a
// symbolic link, both its folder and its target's count.
func (r *Rules) roots() (roots []string) {
	dir, _ := filepath.Split(r.Top)
	if dir, err := filepath.EvalSymlinks(dir); err == nil {
		roots = append(roots, dir)
	}
	if self, err := filepath.EvalSymlinks(r.Top); err == nil {
		roots = append(roots, filepath.Dir(self))
	}
	return roots
}

// A walk follows a name one part at a time.
type walk struct {
	roots   []string
	at      string // a real path; after a failure, the last one that was reached
	entered bool   // it has been inside the roots
	links   int
}

func (w *walk) isInside(path string) bool {
	return slices.ContainsFunc(w.roots, func(root string) bool { return within(root, path) })
}

func (w *walk) follow(name string) error {
	if volume := filepath.VolumeName(name); filepath.IsAbs(name) {
		w.at, name = volume+string(filepath.Separator), name[len(volume):]
	}
	for part := range strings.SplitSeq(filepath.ToSlash(name), "/") {
		if err := w.step(part); err != nil {
			return err
		}
		w.entered = w.entered || w.isInside(w.at)
	}
	return nil
}

func (w *walk) step(part string) error {
	next, inside := filepath.Join(w.at, part), w.isInside(w.at)
	// To come back from a folder that is not on the way to the tree would show that it exists.
	if part == ".." && !inside && !slices.ContainsFunc(w.roots, func(root string) bool { return within(w.at, root) }) {
		return errOutside
	}
	// A symbolic link in the tree may have come with the file, so its target is one more name.
	if target, err := os.Readlink(next); err == nil && inside {
		if w.links++; w.links > 40 { // as Linux allows
			return syscall.ELOOP
		}
		return w.follow(target)
	}
	next, err := filepath.EvalSymlinks(next)
	if err == nil {
		w.at = next
	}
	return err
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func realPath(path string) (string, error) {
	path, err := absolute(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// absolute is filepath.Abs without cleaning, which would change the meaning
// of ".." after a symbolic link.
func absolute(path string) (string, error) {
	switch {
	case filepath.IsAbs(path):
		return path, nil
	case filepath.Separator != '/': // Windows has drives, and cleans every path itself
		return filepath.Abs(path)
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}

// RawPath returns where a file of external storage is, if f may lead there. It
// may not exist yet.
func (f *File) RawPath(name string) (string, error) {
	if f.Reach != Anywhere {
		return "", store.Errorf(ErrExternal, "the elements are stored in %s: reading it needs AllowExternal", name)
	}
	if prefix := os.Getenv(string(rawPrefix)); prefix != "" && !filepath.IsAbs(name) {
		name = f.expand(prefix) + "/" + name
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() { // opening a pipe would hang
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	return name, nil
}
