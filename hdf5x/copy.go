package hdf5x

import (
	"errors"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// Copy copies src, with its attributes and all below it, to a new path. Soft
// and external links are copied as links. If it fails, nothing is left at path.
//
// src may be in another file. References in the copy are then null, and a
// dataset that has them inside compounds, arrays or sequences is refused.
func (c *container) Copy(src Object, path string) error {
	from := baseOf(src)
	return c.wrap("copy to", path, from.h.Use(func(source h5.ID) error {
		return c.locked(path, func(l h5.Lib, id h5.ID) error {
			if err := c.file.reserve(l, int64(len(path))); err != nil {
				return err
			}
			home, err := l.Ostat(id, ".")
			if err != nil {
				return err
			}
			cp := copier{Lib: l, from: from.file, to: c.file, at: id, home: home.File, copies: make(map[h5.Identity]string)}
			return c.withParents(l, id, path, func() error {
				err := cp.tree(source, path)
				if err != nil && cp.begun {
					err = errors.Join(err, l.Ldelete(id, path))
				}
				return err
			})
		})
	}))
}

// A copier copies a tree one piece at a time. Left to H5Ocopy, nobody could
// make room first, and libhdf5 1.10 would crash on an object with more than
// eight attributes if one was a string.
type copier struct {
	h5.Lib
	from, to *fileState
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
	dir, name := split(path)
	group, err := c.Oopen(c.at, dir)
	if err != nil {
		return err
	}
	defer c.Oclose(group, &err)
	return c.object(src, ".", place{group, name, path}, 0)
}

func (c *copier) object(parent h5.ID, name string, to place, depth int) (err error) {
	if depth > maxDepth {
		return errTooDeep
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
		return c.link(c.at, to.path, h5.Link{Kind: h5.HardLink, Target: first})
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
	names, indirect, err := c.Lnames(group, ".")
	for i := 0; i < len(names) && err == nil; i++ {
		var link h5.Link
		if name := names[i]; !indirect[name] {
			err = c.object(group, name, place{dst, name, path + "/" + name}, depth)
		} else if link, err = c.Lget(group, name); err == nil {
			err = c.link(dst, name, link)
		}
	}
	return err
}

func (c *copier) link(at h5.ID, path string, to h5.Link) error {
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
		dst, err = c.Gcreate(to.group, to.name)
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
	names, err := c.Anames(src)
	for i := 0; i < len(names) && err == nil; i++ {
		err = withAttr(c.Lib, src, names[i], func(a openAttr) error {
			return a.load(c.Lib, c.from, func(raw []byte) error {
				if foreign {
					convert.ClearReferences(a.Type, raw)
				}
				size := int64(len(names[i])+len(a.Type.Encode())) + convert.StoredSize(a.Type, raw)
				if err := c.to.reserve(c.Lib, size); err != nil {
					return err
				}
				if err := c.to.checkAttrFits(c.Lib, dst, names[i], a.layout()); err != nil {
					return err
				}
				_, err := c.Aput(dst, names[i], a.Datatype, a.Space, raw)
				return err
			})
		})
	}
	return err
}
