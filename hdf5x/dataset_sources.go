package hdf5x

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// checkExternal refuses raw storage in other files, unless it is allowed.
func (s *fileState) checkExternal(files []string) error {
	for _, name := range files {
		if !s.allowExternal {
			return fmt.Errorf("the elements are stored in %s: %w", name, ErrExternal)
		}
		if _, err := statRegular(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// checkSources visits all that libhdf5 would open for a virtual dataset, and
// refuses what the file may not lead to. A source that is missing is no error:
// by the format's rule its elements have the fill value.
func (s *fileState) checkSources(l h5.Lib, dataset h5.ID, sources []h5.Source) error {
	if sources == nil {
		return nil
	}
	return sourceCheck{l, make(map[h5.Source]bool)}.all(s, dataset, sources, 0)
}

type sourceCheck struct {
	l      h5.Lib
	passed map[h5.Source]bool // under the paths of their files
}

func (c sourceCheck) all(s *fileState, dataset h5.ID, sources []h5.Source, depth int) error {
	// This also ends a cycle, in which libhdf5 would overflow its stack.
	if depth > maxHops {
		return errors.New("virtual datasets are nested too deeply, or in a cycle")
	}
	for _, pattern := range sources {
		for block := 0; ; block++ {
			source := expand(pattern, block)
			err := c.one(s, dataset, source, depth)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err != nil || source == expand(pattern, block+1) {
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

func (c sourceCheck) one(s *fileState, dataset h5.ID, source h5.Source, depth int) (err error) {
	key := h5.Source{File: s.path + "\x00" + source.File, Dataset: source.Dataset}
	if c.passed[key] {
		return nil
	}
	root, home, err := c.openRoot(s, dataset, source.File)
	if err != nil {
		return err
	}
	defer c.l.Oclose(root, &err)
	id, home, err := home.open(c.l, root, source.Dataset)
	if err != nil {
		return err
	}
	defer c.l.Oclose(id, &err)
	creation, err := creationOf(c.l, id)
	if err != nil {
		return err
	}
	if err := home.checkExternal(creation.External); err != nil {
		return err
	}
	if err := c.all(home, id, creation.Sources, depth+1); err != nil {
		return err
	}
	c.passed[key] = true
	return nil
}

// openRoot opens the root group of the file that a source names.
func (c sourceCheck) openRoot(s *fileState, dataset h5.ID, name string) (h5.ID, *fileState, error) {
	if name == "." {
		root, err := c.l.Oopen(dataset, "/")
		return root, s, err
	}
	return s.openExternal(c.l, name)
}
