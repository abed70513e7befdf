package hdf5fuzz_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/hdf5x"
)

func refuseUnless(ok bool) error {
	if !ok {
		return errRefused
	}
	return nil
}

type attrArgs struct {
	Object fuzz.Ref[anyObject]
	Name   uint8
}

func attrName(n uint8) string { return fmt.Sprint("n", n%12) }

type setAttrArgs struct {
	On    fuzz.Ref[anyObject]
	Name  uint8
	Value valueArg
}

func setAttr(_ *world, a setAttrArgs) edit {
	o, name := a.On.Value.self(), attrName(a.Name)
	stored, read := a.Value.values()
	return edit{on: o, real: func() error { return o.SetAttr(name, stored) }, model: func() error {
		if !a.Value.storable() {
			return errRefused
		}
		o.node.attrs[name] = show(read)
		return nil
	}}
}

// setMany moves an object's attributes to dense storage, which begins at nine.
// It returns the edits that it has tried.
func setMany(w *world, a setAttrArgs) (tried []edit, err error) {
	if a.On.Value.self().file.unknown {
		return nil, fuzz.ErrSkip
	}
	for a.Value.N &^= 1; len(tried) < 10 && err == nil; a.Name++ { // an even N is never the large value
		tried = append(tried, setAttr(w, a))
		err = tried[len(tried)-1].real()
	}
	return tried, err
}

func checkSetMany(_ *world, _ setAttrArgs, r fuzz.Result[[]edit]) error {
	last := len(r.Value) - 1
	for _, e := range r.Value[:last] {
		if e.model() != nil || r.Closed || e.on.file.readOnly {
			return errors.New("SetAttr succeeded, and should not have")
		}
	}
	return r.Value[last].check(r.Err, r.Faulted, r.Closed)
}

func deleteAttr(_ *world, a attrArgs) edit {
	o, name := a.Object.Value.self(), attrName(a.Name)
	if names := slices.Sorted(maps.Keys(o.node.attrs)); int(a.Name) < len(names) {
		name = names[a.Name]
	}
	return edit{on: o, real: func() error { return o.DeleteAttr(name) }, model: func() error {
		defer delete(o.node.attrs, name)
		return refuseUnless(o.node.attrs[name] != "")
	}}
}

type pathArgs struct {
	In   fuzz.Ref[anyGroup]
	Path pathArg
}

func (a pathArgs) parts() (*object, hdf5x.Container, string) {
	return a.In.Value.self(), a.In.Value.container(), a.Path.String()
}

func (a pathArgs) String() string { return fmt.Sprintf("%v, %q", a.In.Item, a.Path.String()) }

func createGroup(w *world, a pathArgs) edit {
	o, c, path := a.parts()
	n := newGroup()
	return edit{on: o, model: func() error { return o.place().addNode(path, n) }, real: func() error {
		g, err := c.CreateGroup(path)
		if err == nil {
			w.addObject(g, o, n)
		}
		return err
	}}
}

func openObject(w *world, a pathArgs) edit {
	o, c, path := a.parts()
	n := o.place().find(path)
	return edit{on: o, reads: true, model: func() error { return refuseUnless(n != nil) }, real: func() error {
		opened, err := c.OpenObject(path)
		if err == nil {
			w.addObject(opened, o, n)
		}
		return err
	}}
}

func deleteLink(_ *world, a pathArgs) edit {
	o, c, path := a.parts()
	return edit{on: o, real: func() error { return c.Delete(path) }, model: func() error {
		links, _, name := o.place().parent(path)
		defer delete(links, name)
		return refuseUnless(links[name].Kind != "")
	}}
}

type linkArgs struct {
	At     pathArgs
	Target pathArg
	Kind   uint8
}

func createLink(_ *world, a linkArgs) edit {
	o, c, path := a.At.parts()
	target := a.Target.String()
	l := hdf5x.Link{Kind: hdf5x.SoftLink, Target: target}
	real := func() error { return c.CreateSoftLink(target, path) }
	switch a.Kind % 5 {
	case 0, 2:
		l = hdf5x.Link{Kind: hdf5x.HardLink}
		real = func() error { return c.CreateHardLink(target, path) }
	case 4:
		l = hdf5x.Link{Kind: hdf5x.ExternalLink, File: "missing.h5", Target: target}
		real = func() error { return c.CreateExternalLink(l.File, target, path) }
	}
	return edit{on: o, real: real, model: func() error {
		return o.place().add(path, func() (link, error) {
			if l.Kind != hdf5x.HardLink {
				return link{Link: l}, nil
			}
			to := o.place().find(target)
			return hardLink(to), refuseUnless(to != nil)
		})
	}}
}

type moveArgs struct {
	From pathArgs
	To   pathArg
}

func move(_ *world, a moveArgs) edit {
	o, c, from := a.From.parts()
	to := a.To.String()
	return edit{on: o, real: func() error { return c.Move(from, to) }, model: func() error { return o.place().move(from, to) }}
}

type copyArgs struct {
	Source fuzz.Ref[anyObject]
	To     pathArgs
}

func copyObject(_ *world, a copyArgs) edit {
	o, c, path := a.To.parts()
	src := a.Source.Value.self()
	if src.file.unknown || len(src.node.reach()) > 16 { // copies of copies double
		return edit{}
	}
	return edit{on: o, real: func() error { return c.Copy(src.Object, path) }, model: func() error {
		made := src.node.clone(map[*node]*node{}) // before any missing group is
		return o.place().add(path, func() (link, error) { return hardLink(made), nil })
	}}
}

type datasetArgs struct {
	At                          pathArgs
	Kind, Rows, Columns, First  uint8
	Fixed                       bool
	Chunk                       [2]uint8
	Deflate, Shuffle, Checksums bool
}

// writeDataset also opens the dataset, for later steps to use.
func writeDataset(w *world, a datasetArgs) edit {
	o, c, path := a.At.parts()
	t := &table{kind: elementKinds[a.Kind%4], columns: 1 + int(a.Columns%maxColumns), resizable: !a.Fixed}
	elements := counting(a.First, int(a.Rows%7)*t.columns)
	t.rows = slices.Collect(slices.Chunk(elements, t.columns))
	opts := []hdf5x.DatasetOption{hdf5x.Shape(t.dims()...)}
	include := func(wanted bool, more ...hdf5x.DatasetOption) {
		if wanted {
			opts = append(opts, more...)
		}
	}
	include(t.resizable, hdf5x.MaxShape(hdf5x.Unlimited, maxColumns))
	include(t.resizable || a.Chunk[0] > 0, hdf5x.Chunks(2+int(a.Chunk[0]%4), 2+int(a.Chunk[1]%5)))
	include(a.Deflate, hdf5x.Deflate(1))
	include(a.Shuffle, hdf5x.Shuffle())
	include(a.Checksums && !t.kind.variable, hdf5x.Checksum())
	n := &node{attrs: map[string]string{}, table: t}
	return edit{on: o, model: func() error { return o.place().addNode(path, n) }, real: func() error {
		if err := t.kind.create(c, path, elements, opts...); err != nil {
			return err
		}
		d, err := c.OpenDataset(path)
		if err == nil {
			w.addObject(d, o, n)
		}
		return err
	}}
}

type partArgs struct {
	Dataset fuzz.Ref[dataset]
	Part    partArg
	First   uint8
}

func write(_ *world, a partArgs) edit {
	d := a.Dataset.Value
	t := d.node.table
	start, count, stride, targets, ok := a.Part.in(t)
	elements := counting(a.First, count[0]*count[1])
	return edit{
		on:   d.object,
		real: func() error { return t.kind.write(d.real(), elements, start, count, stride) },
		model: func() error {
			for i, target := range targets {
				*target = elements[i]
			}
			return refuseUnless(ok)
		},
		partly: func() error { // each element is old or new
			found, err := hdf5x.ReadStrided[any](d.real(), start, count, stride)
			for i, value := range found {
				if fmt.Sprint(value) == fmt.Sprint(t.kind.read(elements[i : i+1])[0]) {
					*targets[i] = elements[i]
				}
			}
			return errors.Join(err, d.compare())
		},
	}
}

func read(_ *world, a partArgs) ([]any, error) {
	d := a.Dataset.Value
	start, count, stride, _, ok := a.Part.in(d.node.table)
	if !ok || d.file.unknown {
		return nil, fuzz.ErrSkip
	}
	return hdf5x.ReadStrided[any](d.real(), start, count, stride)
}

func checkRead(_ *world, a partArgs, r fuzz.Result[[]any]) error {
	r.Faulted = r.Faulted || a.Dataset.Value.droppedWrites(r.Err)
	if err := r.Verify(); err != nil || r.Err != nil {
		return err
	}
	t := a.Dataset.Value.node.table
	_, _, _, sources, _ := a.Part.in(t)
	var elements []int
	for _, source := range sources {
		elements = append(elements, *source)
	}
	if want := t.kind.read(elements); fmt.Sprint(r.Value) != fmt.Sprint(want) {
		return fmt.Errorf("read %v, want %v", r.Value, want)
	}
	return nil
}

type appendArgs struct {
	Dataset     fuzz.Ref[dataset]
	Rows, First uint8
}

func appendRows(_ *world, a appendArgs) edit {
	d := a.Dataset.Value
	t := d.node.table
	elements := counting(a.First, (1+int(a.Rows%6))*t.columns)
	return edit{on: d.object, real: func() error { return t.kind.append(d.real(), elements) }, model: func() error {
		if t.resizable {
			t.rows = slices.AppendSeq(t.rows, slices.Chunk(elements, t.columns))
		}
		return refuseUnless(t.resizable)
	}}
}

type resizeArgs struct {
	Dataset       fuzz.Ref[dataset]
	Rows, Columns uint8
}

func resize(_ *world, a resizeArgs) edit {
	d := a.Dataset.Value
	t, rows, columns := d.node.table, int(a.Rows%10), 1+int(a.Columns%(maxColumns+1))
	if !t.resizable {
		return edit{}
	}
	return edit{on: d.object, real: func() error { return d.real().Resize(rows, columns) }, model: func() error {
		if columns <= maxColumns {
			t.resize(rows, columns)
		}
		return refuseUnless(columns <= maxColumns)
	}}
}
