package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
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
	other := &fileState{fileOptions: s.fileOptions, name: path, path: path, top: s.top}
	file, _, err := openOnDisk(l, func() (h5.ID, error) { return l.Fopen(path, false, l.DiskAccess()) })
	if err != nil {
		return 0, nil, fmt.Errorf("%s: %w", path, err)
	}
	root, err := l.Oopen(file, "/")
	rootOpen := err == nil
	if l.Fclose(file, &err); err != nil && rootOpen {
		l.Oclose(root, &err)
	}
	return root, other, err
}

// locate finds a file that this one names. A relative name starts from this
// file's folder. An absolute one that is missing is tried in that folder too,
// as libhdf5 does, since the files may have been moved together. The result
// has no symbolic links, and lies in the folder tree of the file that the user
// opened, unless AllowExternal lifts that rule.
func (s *fileState) locate(name string) (string, error) {
	if s.top == "" && !s.allowExternal {
		return "", fmt.Errorf("%s is on disk, and this file is not: %w", name, ErrExternal)
	}
	dir, _ := filepath.Split(s.path)
	wanted := name
	if !filepath.IsAbs(name) {
		wanted = dir + name
	}
	path, err := realPath(wanted)
	if errors.Is(err, fs.ErrNotExist) && filepath.IsAbs(name) {
		path, err = realPath(dir + filepath.Base(name))
	}
	if !s.allowExternal {
		top, _ := filepath.Split(s.top)
		// A missing file gets the same answer, or a link could test for one.
		outside := err != nil && !within(top, wanted)
		if err == nil {
			if top, err = realPath(top); err == nil {
				outside = !within(top, path)
			}
		}
		if outside {
			return "", fmt.Errorf("%s is outside the file's folder: %w", name, ErrExternal)
		}
	}
	if err != nil {
		return "", err
	}
	_, err = statRegular(path)
	return path, err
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

// statRegular refuses what libhdf5 would hang on, holding the lock, such as a pipe.
func statRegular(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	return info, err
}
