package main

import (
	"fmt"
	"strconv"

	"github.com/safehandle/safehandle/hdf5x"
)

// A reading is the struct that is stored as an attribute.
type reading struct {
	ID    int32
	Value float64
	At    [3]float32
}

// An attrKind is a value to store, and how to read it back.
type attrKind struct {
	name  string // known to the peers
	value any
	read  func(hdf5x.Object, string) error
}

func kindOf[T any](name string, value T) attrKind {
	return attrKind{name, value, func(o hdf5x.Object, attr string) error {
		_, err := hdf5x.Attr[T](o, attr)
		return err
	}}
}

func init() {
	scalar := kindOf("scalar", 1.5)
	addAttrCases(scalar, 8, 1.25, 3)
	addAttrCases(scalar, 5000, 1.25, 3)
	for _, kind := range []attrKind{
		kindOf("string", "a unit of measure"),
		kindOf("array100", make([]float64, 100)),
		kindOf("array1000", make([]float64, 1000)),
		kindOf("struct", reading{1, 2, [3]float32{3, 4, 5}}),
	} {
		addAttrCases(kind, 8, 0, 1)
		if kind.name == "string" || kind.name == "struct" {
			addAttrCases(kind, 5000, 0, 1)
		}
	}
}

// addAttrCases times one attribute of a group that gets perGroup of them. The
// time includes its share of opening and closing the group.
func addAttrCases(kind attrKind, perGroup int, withinC, timesH5py float64) {
	const total = 5000
	for _, c := range []struct {
		verb  string
		ours  func(attrKind, int) func(*B)
		input func(string)
	}{
		{"set", setAttrs, nil},
		{"read", readAttrs(total), func(path string) { writeAttrs(path, kind, total/perGroup, perGroup) }},
	} {
		peers := hdf5Peers(c.verb+"_attrs", kind.name, perGroup, total/perGroup)
		if c.input != nil {
			peers = append(peers, C("hdf5", "read_attrs_checked", kind.name, perGroup, total/perGroup).Named("C, checking the type"))
		}
		for i, p := range peers {
			if p.language == langPython {
				peers[i] = p.Faster(timesH5py)
			} else if c.input != nil {
				peers[i] = p.Faster(5)
			} else if withinC > 0 {
				peers[i] = p.Within(withinC)
			}
		}
		if withinC > 0 && perGroup > 8 && c.input == nil {
			peers = append(peers, Go("8 to a group", c.ours(kind, 8)).Within(1))
		}
		add(Case{
			Name:  fmt.Sprintf("hdf5x/%s %s attribute, %d to a group", c.verb, kind.name, perGroup),
			Input: c.input, Ours: c.ours(kind, perGroup), Peers: peers,
		})
	}
}

func writeAttrs(path string, kind attrKind, groups, perGroup int) {
	f := must(hdf5x.Create(path))
	defer f.Close()
	for _, name := range numbered("g", groups) {
		g := must(f.CreateGroup(name))
		for _, attr := range numbered("a", perGroup) {
			check(g.SetAttr(attr, kind.value))
		}
		check(g.Close())
	}
	check(f.Close())
}

// eachAttr runs b's loop over the attributes of one group after another.
func eachAttr(b *B, perGroup int, group func(i int) (*hdf5x.Group, error), do func(g *hdf5x.Group, attr string) error) {
	attrs := numbered("a", perGroup)
	var g *hdf5x.Group
	for i := 0; b.Loop(); i++ {
		if i%perGroup == 0 {
			check(g.Close())
			g = must(group(i / perGroup))
		}
		check(do(g, attrs[i%perGroup]))
	}
}

func setAttrs(kind attrKind, perGroup int) func(*B) {
	return func(b *B) {
		f := must(hdf5x.Create(b.Path("out.h5")))
		defer f.Close()
		eachAttr(b, perGroup,
			func(i int) (*hdf5x.Group, error) { return f.CreateGroup("g" + strconv.Itoa(i)) },
			func(g *hdf5x.Group, attr string) error { return g.SetAttr(attr, kind.value) })
		check(f.Close())
	}
}

func readAttrs(total int) func(attrKind, int) func(*B) {
	return func(kind attrKind, perGroup int) func(*B) {
		return func(b *B) {
			f := must(hdf5x.Open(b.Path("input")))
			defer f.Close()
			groups := numbered("g", total/perGroup)
			eachAttr(b, perGroup,
				func(i int) (*hdf5x.Group, error) { return f.OpenGroup(groups[i%len(groups)]) },
				func(g *hdf5x.Group, attr string) error { return kind.read(g, attr) })
		}
	}
}
