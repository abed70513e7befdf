//go:build linux && cgo

package cgosweep

import (
	"errors"
	"os"
	"path/filepath"
)

// A workDir is a copy of a package's folder for one worker at a time. Tests that
// write beside themselves then neither collide, nor leave files in the module
// when they crash. The folders around it are links to the real ones, so that
// "../data" works.
type workDir struct {
	source, root string
	original     map[string]bool // the names in the copy; nil until it is made
}

// inWorkDir calls use with a folder that no other worker has, and then removes what was added to it.
func (p *pkg) inWorkDir(use func(dir string) error) error {
	w := <-p.workDirs
	defer func() { p.workDirs <- w }()
	dir := filepath.Join(w.root, w.source)
	if w.original == nil {
		if err := w.make(dir); err != nil {
			return err
		}
	}
	useErr := use(dir)
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !w.original[e.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return errors.Join(useErr, err)
}

func (w *workDir) make(dir string) error {
	entries, err := os.ReadDir(w.source)
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	w.original = map[string]bool{}
	for _, e := range entries {
		w.original[e.Name()] = true
		if err := copyOrLink(filepath.Join(w.source, e.Name()), filepath.Join(dir, e.Name()), e); err != nil {
			return err
		}
	}
	for inner := w.source; inner != filepath.Dir(inner); inner = filepath.Dir(inner) {
		siblings, _ := os.ReadDir(filepath.Dir(inner)) // what we may not list, a test does without
		for _, e := range siblings {
			if path := filepath.Join(filepath.Dir(inner), e.Name()); path != inner {
				err = errors.Join(err, os.Symlink(path, filepath.Join(w.root, path)))
			}
		}
	}
	return err
}

// copyOrLink copies the package's files and its testdata. Other folders may be huge.
func copyOrLink(from, to string, e os.DirEntry) error {
	info, err := e.Info()
	switch {
	case err != nil:
		return err
	case e.IsDir() && e.Name() == "testdata":
		return os.CopyFS(to, os.DirFS(from))
	case !info.Mode().IsRegular():
		return os.Symlink(from, to)
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, info.Mode().Perm())
}
