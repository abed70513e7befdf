package hdf5x

import (
	"errors"
	"io/fs"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// Delete removes the link at path. An object goes, with all below it, once
// no hard link leads to it and it is closed. The file does not shrink.
func (c *container) Delete(path string) error {
	return c.modify("delete", path, 0, func(l h5.Lib, id h5.ID) error {
		// Surveying refuses a tree so deep that libhdf5 would overflow its stack.
		if err := surveyLink(l, id, path, func(h5.Identity) error { return nil }); err != nil {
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
			if taken, err := l.Lexists(id, to); err != nil {
				return err
			} else if taken {
				return fs.ErrExist
			}
			fromDir, _ := split(from)
			if toDir, _ := split(to); toDir != fromDir {
				if err := checkOutside(l, id, toDir, from); err != nil {
					return err
				}
			}
			return relink(l, id, from, to)
		})
	})
}

// relink moves a link by adding and deleting. H5Lmove would also rewrite the
// paths that libhdf5 keeps for open objects, and crashes on a group that has
// none: one that was deleted, or opened by reference.
func relink(l h5.Lib, at h5.ID, from, to string) error {
	link, err := l.Lget(at, from)
	if err != nil {
		return err
	}
	if link.Kind == h5.HardLink {
		link.Target = from
	}
	if err := l.Lcreate(at, to, link); err != nil {
		return err
	}
	if err := l.Ldelete(at, from); err != nil {
		return errors.Join(err, l.Ldelete(at, to))
	}
	return nil
}

// checkOutside refuses a destination below the group that is moving, for
// that would cut the group off from the file, and lose all in it.
func checkOutside(l h5.Lib, at h5.ID, destination, moving string) error {
	group, err := l.Oopen(at, destination)
	if err != nil {
		return err
	}
	parent, _, err := l.Oinfo(group)
	if l.Oclose(group, &err); err != nil {
		return err
	}
	return surveyLink(l, at, moving, func(who h5.Identity) error {
		if who == parent {
			return errIntoItself
		}
		return nil
	})
}

// A surveyor is called, under the lock, for each object in a tree.
type surveyor func(h5.Identity) error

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
	if err := f(who); err != nil || kind != h5.Group {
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
