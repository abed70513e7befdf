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

var (
	errIntoItself  = errors.New("a group cannot be moved into itself")
	errIntoDeleted = errors.New("nothing can be moved into a group that has been deleted")
)

func (g *group) Move(from, to, here string) error {
	return g.file.change(int64(len(from)+len(to)), func(l h5.Lib) error {
		if err := store.CheckNames(to); err != nil {
			return err
		}
		err := g.withParents(l, to, func() error {
			link, err := l.Lget(g.id, from)
			if err == nil {
				err = g.checkDestination(l, link, to, here)
			}
			if err != nil {
				return err
			}
			if link.Kind == store.HardLink {
				link.Target = from
			}
			return relink(l, g.id, link, from, to)
		})
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("to %.200q: %w", to, err)
		}
		return err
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

// checkDestination refuses a move after which no path from the root might lead to
// the link, for all below it would be lost. The link's Name is its path from g.
func (g *group) checkDestination(l h5.Lib, link store.Link, to, here string) error {
	source, _ := store.Split(link.Name)
	destination, _ := store.Split(to)
	path := store.Join(here, destination)
	fromRoot := g == &g.file.top || to[0] == '/' // so path is still right, even if g has moved
	if source == destination || fromRoot && path == "/" {
		return nil
	}
	if !fromRoot {
		if err := g.checkInFile(l, here); err != nil {
			return err
		}
	}
	if link.Kind != store.HardLink {
		return nil
	}
	mover, err := l.Ostat(g.id, link.Name)
	if err != nil || !mover.IsGroup {
		return err
	}
	// Following the path is quick, however much is moving.
	end, err := onlyRoute(l, g.id, path, mover.Identity)
	if err != nil || fromRoot && end != (h5.Identity{}) {
		return err
	}
	target, err := l.Ostat(g.id, destination)
	if err != nil || end == target.Identity {
		return err
	}
	below, err := survey(l, g.id, link.Name)
	if _, inside := below[target.Identity]; inside && err == nil {
		return errIntoItself
	}
	return err
}

// checkInFile refuses a group that is still open, but to which no path leads. here
// is the path that it was opened by, if any.
func (g *group) checkInFile(l h5.Lib, here string) error {
	now := g.file.heap.deletions + 1
	if g.inFileAt == now && !g.file.Lent(l) {
		return nil
	}
	self, err := l.Ostat(g.id, ".")
	if err != nil {
		return err
	}
	end, err := onlyRoute(l, g.id, here, h5.Identity{})
	if err == nil && end != self.Identity {
		var all heights
		all, err = survey(l, g.id, "/")
		if _, found := all[self.Identity]; !found && err == nil {
			err = errIntoDeleted
		}
	}
	if err == nil {
		g.inFileAt = now
	}
	return err
}

// onlyRoute returns the group at an absolute path, if the path is the only way
// there and does not pass through avoid. Otherwise, and if the path is empty or
// leads nowhere, it returns no identity.
func onlyRoute(l h5.Lib, at h5.ID, path string, avoid h5.Identity) (none h5.Identity, err error) {
	if path == "" {
		return none, nil
	}
	var info h5.Info
	dir := ""
	// From the root down, so that no link is followed before it is known to be hard.
	for name := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		if dir = strings.TrimSuffix(dir, "/") + "/" + name; name != "" {
			if link, err := l.Lget(at, dir); errors.Is(err, fs.ErrNotExist) {
				return none, nil
			} else if err != nil || link.Kind != store.HardLink {
				return none, err
			}
		}
		if info, err = l.Ostat(at, dir); err != nil || !info.IsGroup || info.Links != 1 || info.Identity == avoid {
			return none, err
		}
	}
	return info.Identity, nil
}

// heights gives, for each group in a tree, the longest chain of links below it.
type heights map[h5.Identity]int

// survey finds the group at path, and all the groups below it.
func survey(l h5.Lib, at h5.ID, path string) (heights, error) {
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
