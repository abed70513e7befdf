package clone

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

// array borrows a dataset. No source of a virtual one is opened through the
// result, so it needs no Close.
func (c *copier) array(o store.Object, f *tree.File) *array.Dataset {
	return array.New(tree.Node{Object: o, File: f}, c.tools)
}

func (c *copier) dataset(o store.Object, at store.Address, parent store.GroupEditor, name string, tracks store.Tracking, depth int) error {
	src := c.array(o, c.src.File)
	st, err := src.Storage()
	if err != nil {
		return err
	}
	spec, err := src.PlanCopy(c.options)
	if err != nil {
		return err
	}
	spec.Tracks = tracks
	if spec.Named, err = c.namedType(st.Named, depth); err != nil {
		return err
	}
	if spec.Mappings, err = c.mappings(src.Node, st.Mappings); err != nil {
		return err
	}
	var fill convert.Buffer
	defer fill.Release()
	if st.Fill != nil && (st.Type.IsVerbatim() || slices.Max(st.Fill) > 0) {
		if err := c.loadFill(&fill, spec.Type, st, depth); err != nil {
			return fmt.Errorf("fill value: %w", err)
		}
		if _, copied := c.copies[at]; copied { // it refers to a group that holds this dataset
			return c.object(o, parent, name, depth)
		}
		spec.Fill = fill.Bytes
	}
	write := func(dst store.Object) error {
		if err := c.begin(o, at, dst, depth); err != nil {
			return err
		}
		if hasReferences(st.Type) {
			c.postponed = append(c.postponed, rest{at: at})
			return nil
		}
		return c.elements(src, dst)
	}
	return parent.Refer(fill.Refs, func() error {
		return using(parent.CreateDataset(name, spec, write))(func(store.Object) error { return nil })
	})
}

// loadFill is load for a fill value. That cannot be postponed, so an object that
// it refers to, as MATLAB's do, is copied ahead of its turn.
func (c *copier) loadFill(buf *convert.Buffer, memory *dtype.Type, st *store.Storage, depth int) error {
	from := c.origin(st.Type, st.Heap)
	from.Follow = func(at store.Address, broken error) (store.Address, error) {
		if _, copied := c.copies[at]; !copied && broken == nil {
			if err := c.copyEarly(at, depth+1); err != nil {
				return 0, err
			}
		}
		return c.follow(at, broken)
	}
	return buf.Unstow(memory, st.Fill, from)
}

// copyEarly copies an object of the tree, if there is one at the address, to a stage of its own.
func (c *copier) copyEarly(at store.Address, depth int) error {
	if path, err := c.pathWithin(at); path == "" || err != nil {
		return err
	}
	stage, _, err := c.dst.Object.(store.GroupEditor).Stage("/")
	if err != nil {
		return err
	}
	c.held = append(c.held, stage)
	return using(c.src.File.Backend.Object(at))(func(o store.Object) error { return c.object(o, stage.(store.GroupEditor), "copy", depth) })
}

func (c *copier) elements(src *array.Dataset, dst store.Object) error {
	return src.CopyTo(c.array(dst, c.dst.File), array.Copying{
		Load: c.load,
		Advance: func(bytes int64) {
			if c.bytes += min(bytes, math.MaxInt64-c.bytes); c.options.Progress != nil {
				c.options.Progress(c.bytes)
			}
		},
	})
}

// mappings returns those of the copy of the virtual dataset d.
func (c *copier) mappings(d tree.Node, mappings []store.Mapping) ([]store.Mapping, error) {
	mappings = slices.Clone(mappings)
	for i := range mappings {
		m := &mappings[i]
		if m.File != "." && !names(d.File, m.File) {
			continue
		}
		inside, exists, err := c.locate(d, m.Dataset)
		switch {
		case err != nil:
			return nil, err
		case inside != "":
			top, err := c.destination()
			if err != nil {
				return nil, err
			}
			m.File, m.Dataset = ".", store.Join("/", escape(top)+inside)
		case exists && m.File == "." && !c.sameFile():
			return nil, fmt.Errorf("its source %.200q is not being copied: copy a group that holds both", m.Dataset)
		}
	}
	return mappings, nil
}

// escape returns a path as a mapping stores it.
func escape(path string) string { return strings.ReplaceAll(path, "%", "%%") }

// names reports whether a mapping's file name is that of f itself.
func names(f *tree.File, name string) bool {
	if name = strings.ReplaceAll(name, "%%", "%"); !filepath.IsAbs(name) {
		dir, _ := filepath.Split(f.Path)
		name = dir + name
	}
	if filepath.Base(name) != filepath.Base(f.Path) { // and so a stranger's file cannot probe for others
		return false
	}
	own, ownErr := os.Stat(f.Path)
	named, err := os.Stat(name)
	return ownErr == nil && err == nil && os.SameFile(own, named)
}

// locate finds a source in the original's file. If it is in the tree, inside is
// its name from the top, with a leading slash.
func (c *copier) locate(d tree.Node, source string) (inside string, exists bool, err error) {
	top, err := c.src.Path()
	if err != nil {
		return "", false, err
	}
	// By name first: the source may be numbered, or not exist yet.
	full := store.Join("/", source)
	if rest, ok := strings.CutPrefix(full+"/", strings.TrimSuffix(escape(top), "/")+"/"); ok && top != "" {
		return "/" + rest, true, nil
	}
	err = d.Visit(strings.NewReplacer("%%", "%", "%b", "0").Replace(full), func(n tree.Node) error {
		at, _, err := n.Stat()
		if exists = true; err == nil && n.File == d.File && !strings.Contains(full, "%b") {
			inside, err = c.pathWithin(at)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, tree.ErrExternal) {
		return "", errors.Is(err, tree.ErrExternal), nil
	}
	return escape(inside), exists, err
}

// destination returns the absolute path that the top of the copy will have.
func (c *copier) destination() (string, error) {
	if strings.HasPrefix(c.path, "/") {
		return c.path, nil
	}
	dir, err := c.dst.Path()
	if err == nil && dir == "" {
		err = errors.New("a virtual dataset cannot name its source in a group that has been deleted")
	}
	return store.Join(dir, c.path), err
}
