//go:build cgo

package native

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

type group struct {
	object

	// Under the gate's lock.
	orders      store.Tracking
	knowsOrders bool
	inFileAt    uint64 // one more than the file's deletions, when a path last led here
}

var errTaken = store.Errorf(fs.ErrExist, "the name is taken")

func (*group) Kind() store.Kind { return store.KindGroup }

func (g *group) Link(name string) (link store.Link, err error) {
	err = g.file.do(func(l h5.Lib) error {
		link, err = l.Lget(g.id, name)
		return err
	})
	return link, err
}

func (g *group) Links(order store.Order) (links []store.Link, err error) {
	err = g.file.do(func(l h5.Lib) error {
		links, err = l.Llist(g.id, ".", order)
		return err
	})
	return links, err
}

func (g *group) Open(link store.Link) (store.Object, error) {
	return g.file.open(func(l h5.Lib) (h5.ID, error) { return l.Oopen(g.id, link.Name) })
}

func (g *group) OpenPath(path string) (store.Object, error) {
	o, err := g.file.open(func(l h5.Lib) (h5.ID, error) { return l.Oopen(g.id, path) })
	if errors.Is(err, h5.ErrExternalLink) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return o, err
}

func (g *group) CreateGroup(path string, tracks store.Tracking) (store.Object, error) {
	made := &group{object: object{file: g.file, staged: g.staged}, knowsOrders: true}
	err := g.file.change(int64(len(path)), func(l h5.Lib) error {
		inherited, err := g.inherited(l, path)
		if err != nil {
			return err
		}
		made.orders = tracks | inherited
		return g.withParents(l, path, func() (err error) {
			made.id, err = l.Gcreate(g.id, path, made.orders)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}

func (g *group) CreateLink(path string, to store.Link) error {
	_, name := store.Split(path)
	names := []string{to.Target}
	switch to.Kind {
	case store.SoftLink:
		names = append(names, name)
	case store.ExternalLink:
		names = append(names, name, to.File)
	}
	return g.file.change(int64(len(path)+len(to.File)+len(to.Target)), func(l h5.Lib) error {
		if err := store.CheckStored(names...); err != nil {
			return err
		}
		return g.withParents(l, path, func() error { return l.Lcreate(g.id, path, to) })
	})
}

// checkPath refuses a path that no new link can have.
func checkPath(path string) error {
	if path == "" {
		return store.ErrNoName
	}
	if dir, _ := store.Split(path); strings.Count(dir, "/") > store.MaxDepth {
		return store.ErrTooDeep
	}
	for name := range strings.SplitSeq(path, "/") {
		if len(name) > store.MaxName {
			return store.ErrLongName
		}
	}
	return nil
}

// withParents creates the missing groups above path, then calls link to put
// something there. If that fails it removes them again. libhdf5 could create
// them itself, but would stamp them with the time and leave them behind.
func (g *group) withParents(l h5.Lib, path string, link func() error) (err error) {
	if g.staged {
		return link()
	}
	at := g.id
	if err := checkPath(path); err != nil {
		return err
	}
	created := ""
	defer func() {
		if err != nil && created != "" {
			err = errors.Join(err, l.Ldelete(at, created))
		}
	}()
	dir, _ := store.Split(path)
	end := 0
	for part := range strings.SplitAfterSeq(dir, "/") {
		end += len(part)
		if name := strings.TrimSuffix(part, "/"); name == "" || name == "." {
			continue
		}
		parent := strings.TrimSuffix(dir[:end], "/")
		if exists, err := l.Lexists(at, parent); err != nil {
			return err
		} else if exists {
			continue
		}
		if err := g.file.reserve(l, int64(len(path))); err != nil {
			return err
		}
		inherited, err := g.inherited(l, parent)
		if err != nil {
			return err
		}
		group, err := l.Gcreate(at, parent, inherited)
		if err != nil {
			return err
		}
		if created == "" {
			created = parent
		}
		if l.Oclose(group, &err); err != nil {
			return err
		}
	}
	err = link()
	// If a link has the name, libhdf5 may follow it and report where that failed.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, h5.ErrExternalLink) {
		if taken, lookErr := l.Lexists(at, path); lookErr != nil {
			return lookErr
		} else if taken {
			return errTaken
		}
	}
	return err
}
