//go:build linux && cgo

package cgosweep

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// libraryBytes is the amount of C above which a package is taken to bundle a
// library.
const libraryBytes = 128 << 10

// owners tells a binding's own C from a library that is compiled in with it.
type owners struct {
	dirs  []string // of the packages that call C, the deepest first
	known sync.Map // what isLibrary has said of each file
}

func newOwners(dirs []string) *owners {
	return &owners{dirs: slices.SortedFunc(slices.Values(dirs), func(a, b string) int { return len(b) - len(a) })}
}

// isLibrary reports whether some C belongs to a library. It does if it is outside
// any package, as in an archive. It also does if its package has more than
// libraryBytes of C, unless its file is tied to Go.
func (o *owners) isLibrary(file string) bool {
	if answer, ok := o.known.Load(file); ok {
		return answer.(bool)
	}
	i := slices.IndexFunc(o.dirs, func(dir string) bool { return strings.HasPrefix(file, dir+"/") })
	answer := !tiedToGo(file) && (i < 0 || bytesOfC(o.dirs[i]) > libraryBytes)
	o.known.Store(file, answer)
	return answer
}

// tiedToGo reports whether a file is a cgo preamble, is x.c beside x.go, or calls
// Go.
func tiedToGo(file string) bool {
	_, err := os.Stat(strings.TrimSuffix(file, filepath.Ext(file)) + ".go")
	text, _ := os.ReadFile(file) // a library's source may not be here
	return err == nil || strings.HasPrefix(filepath.Base(file), "_cgo_") || bytes.Contains(text, []byte("_cgo_export.h"))
}

// bytesOfC measures the C and C++ in a package's folder, and in those below it that are not packages.
func bytesOfC(root string) (size int64) {
	tree := os.DirFS(root)
	_ = fs.WalkDir(tree, ".", func(path string, e fs.DirEntry, err error) error { // what cannot be read was not compiled
		if err != nil {
			return nil
		}
		if e.IsDir() && path != "." {
			if goFiles, _ := fs.Glob(tree, path+"/*.go"); len(goFiles) > 0 || e.Name() == "testdata" || e.Name() == "vendor" {
				return fs.SkipDir
			}
		}
		if info, err := e.Info(); err == nil && slices.Contains([]string{".c", ".cc", ".cpp", ".cxx"}, filepath.Ext(path)) {
			size += info.Size()
		}
		return nil
	})
	return size
}
