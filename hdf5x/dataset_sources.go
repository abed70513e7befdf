package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/disk"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// checkExternal refuses raw storage in other files, unless it is allowed.
func (s *fileState) checkExternal(files []string) error {
	for _, name := range files {
		if !s.allowExternal {
			return fmt.Errorf("the elements are stored in %s: %w", name, ErrExternal)
		}
		if _, err := disk.StatRegular(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// checkSources visits all that libhdf5 would open for a virtual dataset, and
// refuses what the file may not lead to. A source that is missing is no error:
// by the format's rule its elements have the fill value.
func (s *fileState) checkSources(l h5.Lib, dataset h5.ID, mappings []h5.Mapping) error {
	if mappings == nil {
		return nil
	}
	return sourceCheck{l, make(map[h5.Source]bool)}.all(s, dataset, mappings, 0)
}

type sourceCheck struct {
	l      h5.Lib
	passed map[h5.Source]bool // under the paths of their files
}

func (c sourceCheck) all(s *fileState, dataset h5.ID, mappings []h5.Mapping, depth int) error {
	// This also ends a cycle, in which libhdf5 would overflow its stack.
	if depth > maxHops {
		return errors.New("virtual datasets are nested too deeply, or in a cycle")
	}
	for _, m := range mappings {
		for block := 0; ; block++ {
			source := expand(m.Source, block)
			err := c.one(s, dataset, source, depth)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err != nil || !numbered(m.Source) {
				break
			}
		}
	}
	return nil
}

// expand returns the source of one block. In a pattern, %b is its number.
func expand(pattern h5.Source, block int) h5.Source {
	if !strings.Contains(pattern.File, "%") && !strings.Contains(pattern.Dataset, "%") {
		return pattern
	}
	r := strings.NewReplacer("%%", "%", "%b", strconv.Itoa(block))
	return h5.Source{File: r.Replace(pattern.File), Dataset: r.Replace(pattern.Dataset)}
}

// numbered reports whether each block of a mapping has a source of its own.
func numbered(pattern h5.Source) bool { return expand(pattern, 0) != expand(pattern, 1) }

func (c sourceCheck) one(s *fileState, dataset h5.ID, source h5.Source, depth int) error {
	key := h5.Source{File: s.path + "\x00" + source.File, Dataset: source.Dataset}
	if c.passed[key] {
		return nil
	}
	return s.withSource(c.l, dataset, source, func(home *fileState, id h5.ID) error {
		creation, err := creationOf(c.l, id)
		if err != nil {
			return err
		}
		if err := home.checkExternal(creation.External); err != nil {
			return err
		}
		err = c.all(home, id, creation.Mappings, depth+1)
		c.passed[key] = err == nil
		return err
	})
}

// withSource keeps a source of a virtual dataset open while f runs.
func (s *fileState) withSource(l h5.Lib, dataset h5.ID, source h5.Source, f func(*fileState, h5.ID) error) (err error) {
	var root h5.ID
	if source.File == "." {
		root, err = l.Oopen(dataset, "/")
	} else {
		root, s, err = s.openExternal(l, source.File)
	}
	if err != nil {
		return err
	}
	defer l.Oclose(root, &err)
	id, s, err := s.open(l, root, source.Dataset)
	if err != nil {
		return err
	}
	defer l.Oclose(id, &err)
	return f(s, id)
}
