package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/txn"
)

// maxHops is how many soft and external links one path may take, as in libhdf5.
const maxHops = 16

// open opens the object at path, and says which file it is in.
func (s *fileState) open(l h5.Lib, at h5.ID, path string) (h5.ID, *fileState, error) {
	if path == "" {
		return 0, nil, errNoName
	}
	id, err := l.Oopen(at, path)
	if errors.Is(err, h5.ErrExternalLink) {
		return s.follow(l, at, path)
	}
	return id, s, err
}

// visit keeps the object at path open while f runs.
func (s *fileState) visit(l h5.Lib, at h5.ID, path string, f func(h5.ID) error) (err error) {
	id, _, err := s.open(l, at, path)
	if err != nil {
		return err
	}
	defer l.Oclose(id, &err)
	return f(id)
}

// follow takes a path one link at a time, so that we choose which files open.
func (s *fileState) follow(l h5.Lib, at h5.ID, path string) (h5.ID, *fileState, error) {
	here, err := l.Oopen(at, ".")
	if err != nil {
		return 0, nil, err
	}
	moveTo := func(next h5.ID, err error) error {
		if err == nil {
			l.Oclose(here, &err)
			here = next
		}
		return err
	}
	for hops := 0; path != "" && err == nil; {
		name, rest, _ := strings.Cut(path, "/")
		path = strings.TrimLeft(rest, "/")
		link := h5.Link{Kind: h5.HardLink}
		if name == "" {
			name = "/"
		} else if name != "." {
			if link, err = l.Lget(here, name); err != nil {
				break
			}
		}
		if link.Kind != h5.SoftLink && link.Kind != h5.ExternalLink {
			err = moveTo(l.Oopen(here, name))
			continue
		}
		path = link.Target + "/" + path
		if hops++; hops > maxHops {
			err = errors.New("too many links")
		} else if link.Kind == h5.ExternalLink {
			var root h5.ID
			root, s, err = s.openExternal(l, link.File)
			err = moveTo(root, err)
		}
	}
	if err != nil {
		l.Oclose(here, &err)
	}
	return here, s, err
}

// openExternal opens the root group of the file that a link names. libhdf5
// keeps that file open for as long as any of its objects is.
func (s *fileState) openExternal(l h5.Lib, name string) (h5.ID, *fileState, error) {
	path, err := s.locate(name)
	if err != nil {
		return 0, nil, err
	}
	d, err := openUnmarked(path)
	if err != nil {
		return 0, nil, fmt.Errorf("%s: %w", path, err)
	}
	file, err := txn.Attach(l, d, path)
	if err = errors.Join(err, d.Release()); err != nil {
		return 0, nil, fmt.Errorf("%s: %w", path, err)
	}
	other := &fileState{fileOptions: s.fileOptions, File: &txn.File{Disk: d}, name: path, path: path, top: s.top}
	root, err := l.Oopen(file, "/")
	rootOpen := err == nil
	if l.Fclose(file, &err); err != nil && rootOpen {
		l.Oclose(root, &err)
	}
	return root, other, err
}

// locate finds a file that this one names. The result has no symbolic links,
// and lies in the folder tree of the file that the user opened, unless
// AllowExternal lifts that rule.
func (s *fileState) locate(name string) (string, error) {
	if s.top == "" && !s.allowExternal {
		return "", fmt.Errorf("%s is on disk, and this file is not: %w", name, ErrExternal)
	}
	places := s.places(name)
	path, err := realPath(places[0])
	for i := 1; i < len(places) && errors.Is(err, fs.ErrNotExist); i++ {
		if other, otherErr := realPath(places[i]); !errors.Is(otherErr, fs.ErrNotExist) {
			path, err = other, otherErr
		}
	}
	// A missing file gets the same answer, or a link could test for one.
	top, _ := filepath.Split(s.top)
	if !s.allowExternal && (err == nil && !s.inTree(path) || err != nil && !within(top, places[0])) {
		return "", fmt.Errorf("%s is outside the file's folder: %w", name, ErrExternal)
	}
	if err != nil {
		return "", err
	}
	_, err = disk.StatRegular(path)
	return path, err
}

// places lists where libhdf5 looks for a file that this one names, in its
// order: this file's folder, the working folder, and the folder that this file
// is really in. An absolute name is tried as it is, and then without its
// folder, since the files may have been moved together.
func (s *fileState) places(name string) (paths []string) {
	if filepath.IsAbs(name) {
		paths, name = append(paths, name), filepath.Base(name)
	}
	dir, _ := filepath.Split(s.path)
	paths = append(paths, dir+name, name)
	if self, err := filepath.EvalSymlinks(s.path); err == nil {
		paths = append(paths, filepath.Dir(self)+"/"+name)
	}
	return paths
}

// inTree reports whether a real path is in the folder tree of the file that the user
// opened. If that was a symbolic link, both its folder and its target's count.
func (s *fileState) inTree(path string) bool {
	dir, _ := filepath.Split(s.top)
	realDir, dirErr := filepath.EvalSymlinks(dir)
	self, selfErr := filepath.EvalSymlinks(s.top)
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
