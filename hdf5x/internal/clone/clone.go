// Package clone copies a tree of objects from any store to one that can be edited.
//
// The copy is built in a stage: a group that no path leads to. It is linked into
// the file only once it is whole, so a failure leaves nothing, and a group can be
// copied into itself. Values that hold references are written in a second pass,
// when all their targets exist.
package clone

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/hdf5x/internal/array"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
	"github.com/safehandle/safehandle/hdf5x/internal/tree"
)

type copier struct {
	src, dst  tree.Node // the top of the original, and the group that path starts from
	path      string
	options   *array.Options
	tools     *array.Tools
	announcer Announcer

	inherited store.Tracking                  // what each copy tracks, besides what its original does
	copies    map[store.Address]store.Address // by the address of the original
	held      []store.Object                  // open, since what was copied out of turn has no link yet
	postponed []rest
	complete  bool // every object exists
	buf       convert.Buffer

	outside   map[store.Address]store.Address // what follow has found of objects that are not copied
	referrers []store.Address                 // for the announcer
	refersOut bool                            // follow has kept a reference to the outside, since finish last cleared this
	inFile    func(store.Address) string      // see pathInFile
	below     func(store.Address) string      // see pathWithin
	bytes     int64                           // of elements, for Progress
}

// An Announcer tells the rest of a file about a copy that is whole. referrers are the
// new objects with an attribute that refers to something outside the copy, and isOutside
// says whether an object is such a target. It calls publish, which gives the copy its
// name, and takes back its own changes if that fails.
type Announcer func(referrers []store.Address, isOutside func(store.Address) bool, publish func() error) error

// Copy copies src, and all below it, to a path from the group dst. If the path is
// "/", the attributes and links of src go into the root.
func Copy(dst tree.Node, path string, src tree.Node, options *array.Options, tools *array.Tools, announce Announcer) (err error) {
	to, ok := dst.Object.(store.GroupEditor)
	if !ok {
		return store.ErrReadOnly
	}
	if err := options.CheckRecoding(); err != nil {
		return err
	}
	c := &copier{src: src, dst: dst, path: path, options: options, tools: tools, outside: make(map[store.Address]store.Address), copies: make(map[store.Address]store.Address)}
	c.announcer = announce
	// We know objects by their addresses, which a new one could take from a deleted one.
	if changing, ok := src.File.Backend.(store.Changing); ok {
		unpin, pinErr := changing.Pin()
		if pinErr != nil {
			return pinErr
		}
		defer func() { err = join(err, unpin()) }()
	}
	defer func() {
		c.buf.Release()
		for _, o := range c.held {
			err = join(err, o.Close())
		}
	}()
	if path != "" && strings.Trim(path, "/") == "" && src.Kind() == store.KindGroup {
		return c.toRoot(to)
	}
	return c.withStage(to, path, func(stage store.GroupEditor) error {
		link := store.Link{Name: "copy"}
		err := c.object(src.Object, stage, link.Name, 0)
		if err == nil {
			err = c.finish()
		}
		if err != nil {
			return err
		}
		return c.announce(func() error { return publish(stage, link, to, path) })
	})
}

func (c *copier) announce(publish func() error) error {
	if len(c.referrers) == 0 {
		return publish()
	}
	return c.announcer(c.referrers, func(at store.Address) bool { return c.outside[at] != 0 }, publish)
}

// join is errors.Join that leaves a lone error as it is.
func join(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return errors.Join(a, b)
}

// using returns a function that runs f with o, and closes o, unless err is set.
func using(o store.Object, err error) func(f func(store.Object) error) error {
	return func(f func(store.Object) error) (result error) {
		if err != nil {
			return err
		}
		defer func() { result = join(result, o.Close()) }()
		return f(o)
	}
}

func (c *copier) withStage(to store.GroupEditor, path string, f func(store.GroupEditor) error) error {
	own, err := c.src.Tracks()
	if err != nil {
		return err
	}
	stage, inherited, err := to.Stage(path)
	c.inherited = inherited &^ own
	return using(stage, err)(func(o store.Object) error { return f(o.(store.GroupEditor)) })
}

// publish gives a link of the stage its place in the file.
func publish(stage store.GroupEditor, link store.Link, to store.GroupEditor, path string) error {
	if link.Kind != store.HardLink {
		return to.CreateLink(path, link)
	}
	return using(stage.(store.Group).Open(link))(func(o store.Object) error { return to.LinkObject(o, path) })
}

func (c *copier) toRoot(to store.GroupEditor) error {
	if err := c.matchRoot(); err != nil {
		return err
	}
	links, linksErr := c.src.Object.(store.Group).Links(store.ByCreation)
	attrs, attrsErr := c.src.AttrNames(store.ByCreation)
	top, _, err := c.src.Stat()
	if err := cmp.Or(linksErr, attrsErr, err); err != nil {
		return err
	}
	return using(c.dst.File.Backend.Root())(func(o store.Object) (err error) {
		root := o.(store.GroupEditor)
		if err := checkFree(root, links, attrs); err != nil {
			return err
		}
		if c.copies[top], _, err = root.Stat(); err != nil {
			return err
		}
		if c.sameFile() { // a link back to the root must not lead into what is being added
			c.copies[c.copies[top]] = c.copies[top]
		}
		return c.withStage(to, "/", func(stage store.GroupEditor) error {
			err := c.members(c.src.Object, links, stage, 1)
			if err == nil {
				err = c.finish()
			}
			if err != nil {
				return err
			}
			return c.announce(func() error { return c.fillRoot(root, stage, links, attrs) })
		})
	})
}

// matchRoot gives an untouched new file what only its creation can.
func (c *copier) matchRoot() (err error) {
	var root store.Root
	if root.Tracks, err = c.src.Tracks(); err != nil {
		return err
	}
	at, _, err := c.src.Stat()
	if err != nil {
		return err
	}
	err = using(c.src.File.Backend.Root())(func(o store.Object) error {
		rootAt, _, err := o.Stat()
		if err == nil && rootAt == at {
			root.UserBlock, err = c.src.File.UserBlock()
		}
		return err
	})
	if err != nil || root.IsPlain() {
		return err
	}
	return c.dst.File.Backend.(store.Changing).Reformat(root)
}

// checkFree refuses names that the root has already.
func checkFree(root store.GroupEditor, links []store.Link, attrs []string) error {
	oldLinks, err := root.(store.Group).Links(store.ByName)
	if err != nil {
		return err
	}
	for _, link := range links {
		if _, taken := slices.BinarySearchFunc(oldLinks, link.Name, func(l store.Link, name string) int { return cmp.Compare(l.Name, name) }); taken {
			return store.Errorf(fs.ErrExist, "the name %.200q is taken", link.Name)
		}
	}
	oldAttrs, err := root.AttrNames(store.ByName)
	for _, name := range attrs {
		if _, taken := slices.BinarySearch(oldAttrs, name); taken {
			return store.Errorf(fs.ErrExist, "the attribute %.200q is taken", name)
		}
	}
	return err
}

// fillRoot adds all the links and attributes to the root, or none.
func (c *copier) fillRoot(root, stage store.GroupEditor, links []store.Link, attrs []string) (err error) {
	var undo []func() error
	for i := 0; i < len(links) && err == nil; i++ {
		if err = publish(stage, links[i], root, links[i].Name); err == nil {
			undo = append(undo, func() error { return root.Delete(links[i].Name) })
		}
	}
	for i := 0; i < len(attrs) && err == nil; i++ {
		if _, err = c.attrs(c.src.Object, root, attrs[i:i+1], 0); err == nil {
			undo = append(undo, func() error { return root.DeleteAttr(attrs[i]) })
		}
	}
	if err == nil {
		err = c.commentRoot(root)
	}
	for i := 0; i < len(undo) && err != nil; i++ {
		err = join(err, undo[i]())
	}
	return err
}

// commentRoot gives the root the original's comment, but replaces none.
func (c *copier) commentRoot(root store.Editor) error {
	comment, err := c.src.Comment()
	if comment == "" {
		return err
	}
	switch old, err := root.Comment(); {
	case err != nil || old == comment:
		return err
	case old != "":
		return store.Errorf(fs.ErrExist, "the root has another comment")
	}
	return root.SetComment(comment)
}

func (c *copier) sameFile() bool { return c.src.File.Identity() == c.dst.File.Identity() }

// object copies src to a name in a group of the stage.
func (c *copier) object(src store.Object, parent store.GroupEditor, name string, depth int) error {
	if depth > store.MaxDepth {
		return store.ErrTooDeep
	}
	at, _, err := src.Stat()
	if err != nil {
		return err
	}
	if _, copied := c.copies[at]; !copied && src.Kind() == store.KindNamedType {
		if err := c.newType(src, at, depth); err != nil {
			return err
		}
	}
	if first, copied := c.copies[at]; copied {
		return using(c.dst.File.Backend.Object(first))(func(o store.Object) error { return parent.LinkObject(o, name) })
	}
	tracks, err := src.Tracks()
	if err != nil {
		return err
	}
	if tracks |= c.inherited; src.Kind() == store.KindDataset {
		return c.dataset(src, at, parent, name, tracks, depth)
	}
	links, err := src.(store.Group).Links(store.ByCreation)
	if err != nil {
		return err
	}
	return using(parent.CreateGroup(name, tracks))(func(dst store.Object) error {
		if err := c.begin(src, at, dst, depth); err != nil {
			return err
		}
		return c.members(src, links, dst.(store.GroupEditor), depth+1)
	})
}

func (c *copier) members(group store.Object, links []store.Link, dst store.GroupEditor, depth int) (err error) {
	for _, link := range links {
		if link.Kind == store.HardLink {
			err = using(group.(store.Group).Open(link))(func(o store.Object) error { return c.object(o, dst, link.Name, depth) })
		} else {
			err = dst.CreateLink(link.Name, link)
		}
		if err != nil {
			return within(link.Name, err)
		}
	}
	return nil
}

// A placedError says which object below the top it is about.
type placedError struct {
	path string
	error
}

func (e *placedError) Error() string { return fmt.Sprintf("%.500q: %v", e.path, e.error) }
func (e *placedError) Unwrap() error { return e.error }

func within(name string, err error) error {
	if e, ok := err.(*placedError); ok { //nolint:errorlint // only one that members has just returned
		return &placedError{name + "/" + e.path, e.error}
	}
	return &placedError{name, err}
}

// begin notes that dst is the copy of src, and gives it the comment and the attributes.
func (c *copier) begin(src store.Object, at store.Address, dst store.Object, depth int) (err error) {
	if c.copies[at], _, err = dst.Stat(); err != nil {
		return err
	}
	comment, err := src.Comment()
	if comment != "" {
		err = dst.(store.Editor).SetComment(comment)
	}
	if err != nil {
		return err
	}
	names, err := src.AttrNames(store.ByCreation)
	if err == nil {
		names, err = c.attrs(src, dst.(store.Editor), names, depth)
	}
	if len(names) > 0 {
		c.postponed = append(c.postponed, rest{at, names})
	}
	return err
}

// pathWithin returns the path to an object from the top of the original, with a
// leading slash, or "" if it is not in that tree.
func (c *copier) pathWithin(at store.Address) (_ string, err error) {
	if c.below == nil {
		if c.below, err = c.src.Paths(); err != nil {
			return "", err
		}
	}
	return c.below(at), nil
}

// namedType returns the named type that copies use in place of the one at an address, if any.
func (c *copier) namedType(at store.Address, depth int) (store.Address, error) {
	if copied, ok := c.copies[at]; ok || at == 0 {
		return copied, nil
	}
	if c.sameFile() {
		if path, err := c.pathWithin(at); path == "" || err != nil {
			return at, err
		}
	}
	if depth > store.MaxDepth { // its attributes can have named types too
		return 0, store.ErrTooDeep
	}
	err := using(c.src.File.Backend.Object(at))(func(src store.Object) error { return c.newType(src, at, depth+1) })
	return c.copies[at], err
}

// newType copies a named type, and leaves it without a name.
func (c *copier) newType(src store.Object, at store.Address, depth int) error {
	if err := (tree.Node{Object: src}).Want(store.KindNamedType); err != nil {
		return err
	}
	t, err := src.(store.NamedType).Type()
	if err != nil {
		return err
	}
	tracks, err := src.Tracks()
	if err != nil {
		return err
	}
	dst, err := c.dst.Object.(store.GroupEditor).CreateUnnamedType(t.Memory(), tracks)
	if err != nil {
		return err
	}
	c.held = append(c.held, dst)
	return c.begin(src, at, dst, depth)
}
