//go:build cgo

package native

import (
	"cmp"
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

func (g *group) Copy(src store.Editor, path string) error {
	from := src.(interface{ base() *object }).base()
	return g.file.changeHeap(true, int64(len(path)), func(l h5.Lib) error {
		home, err := l.Ostat(g.id, ".")
		if err = cmp.Or(err, from.file.Revoked()); err != nil {
			return err
		}
		cp := copier{Lib: l, from: from.file, to: g.file, at: g.id, home: home.File, copies: make(map[h5.Identity]string)}
		return g.withParents(l, path, func() error {
			err := cp.tree(from.id, path)
			if err != nil && cp.begun {
				err = errors.Join(err, l.Ldelete(g.id, path))
			}
			return err
		})
	})
}

// A copier copies a tree one piece at a time. Left to H5Ocopy, nobody could
// make room first, and libhdf5 1.10 would crash on an object with more than
// eight attributes if one was a string.
type copier struct {
	h5.Lib
	from, to *file
	at       h5.ID  // where the paths of the copies start
	home     uint64 // the number of its file

	begun  bool                   // the top of the copy exists
	top    h5.Identity            // which it is
	copies map[h5.Identity]string // the path of each object's copy
}

// A place is where a copy goes. Creating it in an open group keeps the cost
// from growing with depth, and H5Ocopy from following links: it takes no access list.
type place struct {
	group h5.ID
	name  string
	path  string // from copier.at
}

func (c *copier) tree(src h5.ID, path string) (err error) {
	dir, name := store.Split(path)
	group, err := c.Oopen(c.at, dir)
	if err != nil {
		return err
	}
	defer c.Oclose(group, &err)
	return c.object(src, ".", place{group, name, path}, 0)
}

func (c *copier) object(parent h5.ID, name string, to place, depth int) (err error) {
	if depth > store.MaxDepth {
		return store.ErrTooDeep
	}
	src, err := c.Oopen(parent, name)
	if err != nil {
		return err
	}
	defer c.Oclose(src, &err)
	info, err := c.Ostat(src, ".")
	who := info.Identity
	if err != nil || who == c.top { // a group is being copied into itself
		return err
	}
	if first, ok := c.copies[who]; ok {
		return c.link(c.at, to.path, store.Link{Kind: store.HardLink, Target: first})
	}
	c.copies[who] = to.path
	kind, err := c.Ikind(src)
	if err != nil {
		return err
	}
	foreign := who.File != c.home
	dst, err := c.bare(src, kind, to, foreign)
	if err != nil {
		return err
	}
	defer c.Oclose(dst, &err)
	if depth == 0 {
		top, err := c.Ostat(dst, ".")
		if err != nil {
			return err
		}
		c.top = top.Identity
	}
	if err := c.attrs(src, dst, foreign); err != nil || kind != h5.Group {
		return err
	}
	return c.members(src, dst, to.path, depth+1)
}

func (c *copier) members(group, dst h5.ID, path string, depth int) error {
	links, err := c.Llist(group, ".", store.ByName)
	for i := 0; i < len(links) && err == nil; i++ {
		if name := links[i].Name; links[i].Kind == store.HardLink {
			err = c.object(group, name, place{dst, name, path + "/" + name}, depth)
		} else {
			err = c.link(dst, name, links[i])
		}
	}
	return err
}

func (c *copier) link(at h5.ID, path string, to store.Link) error {
	if err := c.to.reserve(c.Lib, int64(len(path)+len(to.File)+len(to.Target))); err != nil {
		return err
	}
	return c.Lcreate(at, path, to)
}

// bare copies an object without its attributes and members, and opens the copy.
func (c *copier) bare(src h5.ID, kind h5.Kind, to place, foreign bool) (dst h5.ID, err error) {
	var size int64
	if kind == h5.Dataset {
		size, err = c.prepareDataset(src, foreign)
	}
	if err == nil {
		err = c.to.reserve(c.Lib, size+int64(len(to.name)))
	}
	if err != nil {
		return 0, err
	}
	if kind == h5.Group {
		dst, err = c.Gcreate(to.group, to.name, 0)
		c.begun = c.begun || err == nil
		return dst, err
	}
	if err := c.Ocopy(src, to.group, to.name); err != nil {
		return 0, err
	}
	c.begun = true
	return c.Oopen(to.group, to.name)
}

func (c *copier) attrs(src, dst h5.ID, foreign bool) error {
	names, err := c.Anames(src, store.ByName)
	for i := 0; i < len(names) && err == nil; i++ {
		err = withAttr(c.Lib, src, names[i], func(a h5.Attr) error {
			return c.loadAttr(a, func(raw []byte) error {
				if foreign {
					convert.ClearReferences(a.Type, raw)
				}
				size := int64(len(names[i])+len(a.Type.Encode())) + convert.StoredSize(a.Type, raw)
				if err := c.to.reserve(c.Lib, size); err != nil {
					return err
				}
				if err := c.to.checkAttrFits(c.Lib, dst, names[i], &store.Value{Type: a.Type, Dims: a.Dims, Null: a.Null}); err != nil {
					return err
				}
				_, err := c.Aput(dst, names[i], a.Datatype, a.Space, raw)
				return err
			})
		})
	}
	return err
}

// loadAttr is that of the source's file, with strings from our own reading of the heap if there is any.
func (c *copier) loadAttr(a h5.Attr, use func(raw []byte) error) error {
	if a.Null || !a.Type.HasPointers() || a.Type.HasNewReferences() {
		return c.from.loadAttr(c.Lib, a, use)
	}
	stored := store.Attr{Type: a.Type.Stored()}
	if _, err := c.from.readAttr(c.Lib, a, &stored); err != nil {
		return err
	}
	defer stored.Done()
	var buf convert.Buffer
	defer buf.Release()
	if err := buf.Unstow(a.Type, stored.Data, convert.Origin{Type: a.Type.Stored(), Heap: stored.Heap, Limit: int64(c.from.limit)}); err != nil {
		return err
	}
	return use(buf.Bytes)
}
