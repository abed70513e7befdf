package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
	places, expected := f.places(name, prefix)
	path, err := "", error(nil)
	for _, place := range places {
		if path, err = realPath(place); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	// A name that points outside is refused whether or not its file exists.
	top, _ := filepath.Split(f.Top)
	if f.Reach == Folder && (err == nil && !f.inTree(path) || err != nil && !within(top, expected)) {
		return "", store.Errorf(ErrExternal, "%s is outside the file's folder: reading it needs AllowExternal", name)
	}
	return path, err
}

// places lists where libhdf5 looks for a file that f names, in its order: the
// prefixes, f's folder, the working folder, and the folder that f is really in.
// An absolute name is tried as it is, and then without its folder, since the
// files may have been moved together. expected is where the name itself points.
func (f *File) places(name string, prefix prefixVariable) (paths []string, expected string) {
	dir, _ := filepath.Split(f.Path)
	if expected = dir + name; filepath.IsAbs(name) {
		expected, paths, name = name, append(paths, name), filepath.Base(name)
	}
	for _, folder := range filepath.SplitList(os.Getenv(string(prefix))) {
		if folder != "" {
			paths = append(paths, f.expand(folder)+"/"+name)
		}
	}
	paths = append(paths, dir+name, name)
	if self, err := filepath.EvalSymlinks(f.Path); err == nil {
		paths = append(paths, filepath.Dir(self)+"/"+name)
	}
	return paths, expected
}

// inTree reports whether a real path is in the folder tree of the file that the user
// opened. If that was a symbolic link, both its folder and its target's count.
func (r *Rules) inTree(path string) bool {
	dir, _ := filepath.Split(r.Top)
	realDir, dirErr := filepath.EvalSymlinks(dir)
	self, selfErr := filepath.EvalSymlinks(r.Top)
	return dirErr == nil && within(realDir, path) || selfErr == nil && within(filepath.Dir(self), path)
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
