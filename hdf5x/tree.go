package hdf5x

import (
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// Delete removes the link at path. An object goes, with all below it, once
// no hard link leads to it and it is closed. The file does not shrink.
func (c *container) Delete(path string) error {
	return c.modify("delete", path, 0, func(l h5.Lib, id h5.ID) error {
		// Surveying refuses a tree so deep that libhdf5 would overflow its stack.
		if err := surveyLink(l, id, path, func(h5.ID, h5.Kind, h5.Identity) error { return nil }); err != nil {
			return err
		}
		return l.Ldelete(id, path)
	})
}

var errIntoItself = errors.New("a group cannot be moved into itself")

// Move gives the link at from a new path, and creates missing groups above
// that. Open objects stay open, but keep their old [Object.Path].
func (c *container) Move(from, to string) error {
	return c.modify("move", from, int64(len(to)), func(l h5.Lib, id h5.ID) error {
		if err := checkNames(to); err != nil {
			return err
		}
		return c.withParents(l, id, to, func() error {
			fromDir, _ := split(from)
			if toDir, _ := split(to); toDir != fromDir {
				if err := c.checkOutside(l, id, toDir, from); err != nil {
					return err
				}
			}
			return l.Lmove(id, from, to)
		})
	})
}

// checkOutside refuses a destination below the group that is moving, for
// libhdf5 would cut the group off from the file, and lose all in it.
func (c *container) checkOutside(l h5.Lib, at h5.ID, destination, moving string) error {
	return c.file.visit(l, at, destination, func(group h5.ID) error {
		parent, _, err := l.Oinfo(group)
		if err != nil {
			return err
		}
		return surveyLink(l, at, moving, func(_ h5.ID, _ h5.Kind, who h5.Identity) error {
			if who == parent {
				return errIntoItself
			}
			return nil
		})
	})
}

// Copy copies src, with its attributes and all below it, to a new path. src
// may be in another file; references in the copy are then null. Soft and
// external links are copied as links.
func (c *container) Copy(src Object, path string) error {
	from := baseOf(src)
	return c.wrap("copy to", path, from.h.Use(func(source h5.ID) error {
		return c.locked(path, func(l h5.Lib, id h5.ID) error {
			size, err := copySize(l, source)
			if err == nil {
				err = c.file.reserve(l, size+int64(len(path)))
			}
			if err != nil {
				return err
			}
			return c.withParents(l, id, path, func() error {
				dir, name := split(path)
				// H5Ocopy takes no access list, and would follow any link.
				parent, err := l.Oopen(id, dir)
				if err != nil {
					return err
				}
				err = l.Ocopy(source, parent, name)
				l.Oclose(parent, &err)
				return err
			})
		})
	}))
}

// copySize returns the most bytes that a copy of an object can take.
func copySize(l h5.Lib, object h5.ID) (size int64, err error) {
	err = survey(l, object, ".", 0, make(map[h5.Identity]bool), func(id h5.ID, kind h5.Kind, _ h5.Identity) error {
		n, err := l.OmetadataSize(id)
		size += 2 * n // indexes are rebuilt, and may be half empty
		return err
	})
	return size, err
}

// A surveyor is called, under the lock, for each object in a tree.
type surveyor func(h5.ID, h5.Kind, h5.Identity) error

// surveyLink surveys what hangs from a link, if that is a hard one.
func surveyLink(l h5.Lib, at h5.ID, path string, f surveyor) error {
	if path == "" {
		return errNoName
	}
	link, err := l.Lget(at, path)
	if err != nil || link.Kind != h5.HardLink {
		return err
	}
	return survey(l, at, path, 0, make(map[h5.Identity]bool), f)
}

// survey calls f once for the object at path and each one below it.
func survey(l h5.Lib, at h5.ID, path string, depth int, seen map[h5.Identity]bool, f surveyor) (err error) {
	if depth > maxDepth {
		return errTooDeep
	}
	id, err := l.Oopen(at, path)
	if err != nil {
		return err
	}
	defer l.Oclose(id, &err)
	who, _, err := l.Oinfo(id)
	if err != nil || seen[who] {
		return err
	}
	seen[who] = true
	kind, err := l.Ikind(id)
	if err != nil {
		return err
	}
	if err := f(id, kind, who); err != nil || kind != h5.Group {
		return err
	}
	names, indirect, err := l.Lnames(id)
	for _, name := range names {
		if err == nil && !indirect[name] {
			err = survey(l, id, name, depth+1, seen, f)
		}
	}
	return err
}
