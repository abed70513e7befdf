//go:build cgo

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (g *group) Delete(path string) error {
	return g.file.changeHeap(true, int64(len(path)), func(l h5.Lib) error { // the heap has the mappings of virtual datasets
		if err := checkDepth(l, g.id, path); err != nil {
			return err
		}
		return l.Ldelete(g.id, path)
	})
}

// checkDepth refuses a tree so deep that libhdf5 would overflow its stack to delete it.
func checkDepth(l h5.Lib, at h5.ID, path string) error {
	if path == "" {
		return store.ErrNoName
	}
	if link, err := l.Lget(at, path); err != nil || link.Kind != store.HardLink {
		return err
	}
	if info, err := l.Ostat(at, path); err != nil || !info.IsGroup {
		return err
	}
	if simple, err := l.LisShallowTree(at, path, store.MaxDepth); err != nil || simple {
		return err
	}
	_, err := survey(l, at, path)
	return err
}

var errIntoItself = errors.New("a group cannot be moved into itself")

func (g *group) Move(from, to, here string) error {
	return g.file.change(int64(len(from)+len(to)), func(l h5.Lib) error {
		if err := store.CheckNames(to); err != nil {
			return err
		}
		return g.withParents(l, to, func() error {
			if taken, err := l.Lexists(g.id, to); err != nil {
				return err
			} else if taken {
				return fmt.Errorf("to %.200q: %w", to, errTaken)
			}
			link, err := l.Lget(g.id, from)
			if err != nil {
				return err
			}
			if link.Kind == store.HardLink {
				link.Target = from
				if err := checkOutside(l, g.id, from, to, here); err != nil {
					return err
				}
			}
			return relink(l, g.id, link, from, to)
		})
	})
}

// relink moves a link by adding and deleting. H5Lmove would also rewrite the
// paths that libhdf5 keeps for open objects, and crashes on a group that has
// none: one that was deleted, or opened by reference.
func relink(l h5.Lib, at h5.ID, link store.Link, from, to string) error {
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
func checkOutside(l h5.Lib, at h5.ID, from, to, here string) error {
	source, _ := store.Split(from)
	destination, _ := store.Split(to)
	if source == destination {
		return nil
	}
	mover, err := l.Ostat(at, from)
	if err != nil || !mover.IsGroup {
		return err
	}
	target, err := l.Ostat(at, destination)
	if err != nil {
		return err
	}
	// Looking up from the destination is quick, however much is moving.
	if path := store.Join(here, destination); path != "" {
		end, err := onlyRoute(l, at, path, mover.Identity)
		if end == target.Identity || err != nil && !errors.Is(err, fs.ErrNotExist) { // the group may have moved since it was opened
			return err
		}
	}
	below, err := survey(l, at, from)
	if _, inside := below[target.Identity]; inside && err == nil {
		return errIntoItself
	}
	return err
}

// onlyRoute returns the group at an absolute path, if the path is the only way
// there and does not pass through avoid. Otherwise it returns no identity.
func onlyRoute(l h5.Lib, at h5.ID, path string, avoid h5.Identity) (h5.Identity, error) {
	var info h5.Info
	dir := ""
	// From the root down, so that no link is followed before it is known to be hard.
	for name := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		if dir = strings.TrimSuffix(dir, "/") + "/" + name; name != "" {
			if link, err := l.Lget(at, dir); err != nil || link.Kind != store.HardLink {
				return h5.Identity{}, err
			}
		}
		var err error
		if info, err = l.Ostat(at, dir); err != nil || !info.IsGroup || info.Links != 1 || info.Identity == avoid {
			return h5.Identity{}, err
		}
	}
	return info.Identity, nil
}

// heights gives, for each group in a tree, the longest chain of links below it.
type heights map[h5.Identity]int

// survey finds the groups that hang from a link, if that is a hard one.
func survey(l h5.Lib, at h5.ID, path string) (heights, error) {
	if path == "" {
		return nil, store.ErrNoName
	}
	if link, err := l.Lget(at, path); err != nil || link.Kind != store.HardLink {
		return nil, err
	}
	h := make(heights)
	_, err := h.measure(l, at, path, 0)
	return h, err
}

// measure returns the height of the object at path.
func (h heights) measure(l h5.Lib, at h5.ID, path string, depth int) (height int, err error) {
	info, err := l.Ostat(at, path)
	if err != nil {
		return 0, err
	}
	height, seen := h[info.Identity]
	if depth+height > store.MaxDepth { // a longer way may lead to a group that was met before
		return 0, store.ErrTooDeep
	}
	if seen || !info.IsGroup {
		return height, nil
	}
	h[info.Identity] = 0
	links, err := l.Llist(at, path, store.ByName)
	if err != nil || len(links) == 0 {
		return 0, err
	}
	group, err := l.Oopen(at, path)
	if err != nil {
		return 0, err
	}
	defer l.Oclose(group, &err)
	for _, link := range links {
		if link.Kind == store.HardLink {
			below, err := h.measure(l, group, link.Name, depth+1)
			if err != nil {
				return 0, err
			}
			height = max(height, below+1)
		}
	}
	h[info.Identity] = height
	return height, nil
}
