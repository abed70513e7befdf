package hdf5x

import (
	"errors"
	"io/fs"
	"iter"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/h5"
)

// A Container is a [*File] or a [*Group]. Its methods take paths whose parts
// are separated by slashes. A path that starts with one is from the root group.
type Container interface {
	Object

	CreateGroup(path string) (*Group, error)
	OpenGroup(path string) (*Group, error)
	OpenDataset(path string) (*Dataset, error)
	OpenObject(path string) (Object, error)
	Exists(path string) (bool, error)

	Names() ([]string, error)
	Children() iter.Seq2[Object, error]
	Walk(visit func(Entry) error) error

	Link(path string) (Link, error)
	Links() iter.Seq2[Link, error]
	CreateHardLink(target, path string) error
	CreateSoftLink(target, path string) error
	CreateExternalLink(file, target, path string) error

	Delete(path string) error
	Move(from, to string) error
	Copy(src Object, path string) error

	isContainer()
}

// container is what File and Group share.
type container struct{ object }

func (*container) isContainer() {}

// A Group holds other objects by name. It is safe for concurrent use.
type Group struct{ container }

// Close closes the group. Objects that were opened through it stay open, for
// they belong to the [File]. Closing again, or a nil Group, does nothing.
func (g *Group) Close() error { return baseOf(g).Close() }

// CreateGroup creates a group, and any missing groups above it. If path is
// taken, the error matches [fs.ErrExist].
func (c *container) CreateGroup(path string) (*Group, error) {
	o, err := c.create("create group", path, 0, func(l h5.Lib, id h5.ID) (group h5.ID, err error) {
		err = c.withParents(l, id, path, func() error {
			group, err = l.Gcreate(id, path)
			return err
		})
		return group, err
	})
	if err != nil {
		return nil, err
	}
	return &Group{container{o}}, nil
}

// OpenGroup opens the group at path.
func (c *container) OpenGroup(path string) (*Group, error) {
	o, _, err := c.open("open group", path, h5.Group)
	if err != nil {
		return nil, err
	}
	return &Group{container{o}}, nil
}

// OpenObject opens whatever is at path: a [*Group], a [*Dataset] or a
// [*NamedType]. One that is reached through an external link is read-only.
func (c *container) OpenObject(path string) (Object, error) {
	return typed(c.open("open", path, anyKind))
}

// Exists reports whether path leads to an object. A dangling link does not.
func (c *container) Exists(path string) (bool, error) {
	err := c.do("look up", path, func(l h5.Lib, id h5.ID) error {
		return c.file.visit(l, id, path, func(h5.ID) error { return nil })
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Names returns the names in the group, sorted.
func (c *container) Names() (names []string, err error) {
	err = c.do("list", "", func(l h5.Lib, id h5.ID) error {
		names, _, err = l.Lnames(id, ".")
		return err
	})
	return names, err
}

// Children opens each object in the group in turn, by name, and closes it
// when the loop's body ends. A link that cannot be followed yields an error,
// and the loop may go on.
func (c *container) Children() iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		names, err := c.Names()
		if err != nil {
			yield(nil, err)
		}
		for _, name := range names {
			more := true
			err := c.withObject(name, func(o Object) error {
				more = yield(o, nil)
				return nil
			})
			if !more || err != nil && !yield(nil, err) {
				return
			}
		}
	}
}

// withObject keeps the object at path open while f runs.
func (c *container) withObject(path string, f func(Object) error) (err error) {
	o, err := c.OpenObject(path)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := o.Close(); closeErr != nil && (err == nil || isSkip(err)) {
			err = closeErr
		}
	}()
	return f(o)
}

// open opens the object at path, which must be of the kind wanted.
func (c *container) open(op, path string, want h5.Kind) (object, h5.Kind, error) {
	return c.child(op, path, func(l h5.Lib, at h5.ID) (opened, error) {
		id, file, err := c.file.open(l, at, path)
		if err != nil {
			return opened{}, err
		}
		return identify(l, id, file, want)
	})
}

// create makes a new object at path, which adds up to size bytes to the file.
func (c *container) create(op, path string, size int64, create func(h5.Lib, h5.ID) (h5.ID, error)) (object, error) {
	o, _, err := c.child(op, path, func(l h5.Lib, at h5.ID) (opened, error) {
		if err := c.file.reserve(l, size+int64(len(path))); err != nil {
			return opened{}, err
		}
		id, err := create(l, at)
		return opened{id: id, file: c.file}, err
	})
	return o, err
}

// withParents creates the missing groups above path, then calls link to put
// something there. If that fails it removes them again. libhdf5 could create
// them itself, but would stamp them with the time and leave them behind.
func (c *container) withParents(l h5.Lib, at h5.ID, path string, link func() error) (err error) {
	if path == "" {
		return errNoName
	}
	created := ""
	defer func() {
		if err != nil && created != "" {
			err = errors.Join(err, l.Ldelete(at, created))
		}
	}()
	dir, _ := split(path)
	if strings.Count(dir, "/") > maxDepth {
		return errTooDeep
	}
	for name := range strings.SplitSeq(path, "/") {
		if len(name) > maxName {
			return errLongName
		}
	}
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
		if err := c.file.reserve(l, int64(len(path))); err != nil {
			return err
		}
		group, err := l.Gcreate(at, parent)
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

// split returns the path of the group that holds a link, and the link's name.
func split(path string) (dir, name string) {
	trimmed := strings.TrimRight(path, "/")
	if trimmed == "" {
		return path, "."
	}
	i := strings.LastIndexByte(trimmed, '/')
	if i < 0 {
		return ".", trimmed
	}
	return trimmed[:i+1], trimmed[i+1:]
}
