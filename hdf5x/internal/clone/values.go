package clone

import (
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/format"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// A rest is what the copy of an object still lacks: some attributes, or else its elements.
type rest struct {
	at    store.Address
	attrs []string
}

func hasReferences(t *dtype.Type) bool {
	return t.Contains(func(t *dtype.Type) bool { return t.Class == dtype.Reference })
}

// finish writes all that has been postponed.
func (c *copier) finish() error {
	c.complete = true
	for _, r := range c.postponed {
		err := using(c.src.File.Backend.Object(r.at))(func(src store.Object) error {
			return using(c.dst.File.Backend.Object(c.copies[r.at]))(func(dst store.Object) error {
				if r.attrs == nil {
					return c.elements(c.array(src, c.src.File), dst)
				}
				c.refersOut = false
				_, err := c.attrs(src, dst.(store.Editor), r.attrs, 0)
				if c.refersOut {
					c.referrers = append(c.referrers, c.copies[r.at])
				}
				return err
			})
		})
		if err != nil {
			if path, _ := c.pathWithin(r.at); len(path) > 1 { // it only adds to the error
				return within(path[1:], err)
			}
			return err
		}
	}
	return nil
}

// attrs copies attributes in order. Until every object exists it stops at the first
// that holds references, and returns the names from there on.
func (c *copier) attrs(src store.Object, dst store.Editor, names []string, depth int) (left []string, err error) {
	for i, name := range names {
		done, err := c.attr(src, dst, name, depth)
		if err != nil {
			return nil, fmt.Errorf("attribute %.200q: %w", name, err)
		} else if !done {
			return names[i:], nil
		}
	}
	return nil, nil
}

func (c *copier) attr(src store.Object, dst store.Editor, name string, depth int) (done bool, err error) {
	a, err := src.Attr(name, true)
	if err != nil {
		return false, err
	}
	if hasReferences(a.Type) && !c.complete {
		a.Done()
		return false, nil
	}
	v := store.Value{Type: a.Type.Memory(), Dims: a.Dims, Null: a.Null}
	buf := &c.buf
	if a.Named != 0 { // making that type may copy attributes too
		buf = new(convert.Buffer)
		defer buf.Release()
	}
	err = c.load(buf, v.Type, a.Type, a.Data, a.Heap)
	if a.Done(); err == nil {
		v.Named, err = c.namedType(a.Named, depth)
	}
	if err != nil {
		return false, err
	}
	v.Data, v.Size = buf.Bytes, buf.StoredSize()
	return true, dst.Refer(buf.Refs, func() error { return dst.SetAttr(name, &v) })
}

// load puts stored values of the original in buf, as the copy's file takes them.
func (c *copier) load(buf *convert.Buffer, memory, stored *dtype.Type, data []byte, heap *gheap.Heap) error {
	return buf.Unstow(memory, data, c.origin(stored, heap))
}

func (c *copier) origin(t *dtype.Type, heap *gheap.Heap) convert.Origin {
	return convert.Origin{Type: t, Heap: heap, File: c.src.File, Limit: int64(c.src.File.MaxRead), Follow: c.follow}
}

// follow returns what a reference to the object at an address leads to in the copy.
// It is null only if the reference was broken already.
func (c *copier) follow(at store.Address, broken error) (store.Address, error) {
	if broken != nil {
		if errors.Is(broken, format.ErrDamaged) || errors.Is(broken, gheap.ErrDamaged) {
			return 0, nil
		}
		return 0, broken
	}
	if copied, ok := c.copies[at]; ok {
		return copied, nil
	}
	if _, known := c.outside[at]; !known {
		switch path, err := c.pathInFile(at); {
		case err != nil:
			return 0, err
		case path == "":
			c.outside[at] = 0
		case c.sameFile():
			c.outside[at] = at
		default:
			return 0, fmt.Errorf("a reference leads to %.200q, which is not being copied: copy a group that holds both", path)
		}
	}
	c.refersOut = c.refersOut || c.outside[at] != 0
	return c.outside[at], nil
}

// pathInFile returns a path to an object of the original's file, or "" if it has been
// deleted. PathOf searches a writable file again for each of those, so after the
// first we keep a search of our own.
func (c *copier) pathInFile(at store.Address) (string, error) {
	if c.inFile != nil {
		return c.inFile(at), nil
	}
	path, err := c.src.PathOf(at)
	if path == "" && err == nil {
		err = c.src.Visit("/", func(root tree.Node) (err error) {
			c.inFile, err = root.Paths()
			return err
		})
	}
	return path, err
}
