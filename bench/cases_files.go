package main

import (
	"fmt"
	"os"
	"strconv"

	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	describe("hdf5x", func() string { return "libhdf5 " + hdf5x.Version() })
	for _, n := range []int{100, 1000} {
		addReadingCases(n)
		addEditingCases(n)
	}
	add(Case{
		Name:  "hdf5x/open and close a file",
		Input: treeOf(8),
		Ours: func(b *B) {
			path := b.Path("input")
			for b.Loop() {
				check(must(hdf5x.Open(path)).Close())
			}
		},
		Peers: readingPeers(3, "open_file"),
	}, Case{
		Name: "hdf5x/create a file with one attribute",
		Ours: func(b *B) {
			path := b.Path("out.h5")
			for b.Loop() {
				f := must(hdf5x.Create(path))
				check(f.SetAttr("a", 1.5))
				check(f.Close())
				check(os.Remove(path))
			}
		},
		Peers: hdf5Peers("create_file"),
	}, Case{
		Name: "hdf5x/create it in memory, take its bytes",
		Ours: func(b *B) {
			for b.Loop() {
				f := must(hdf5x.CreateInMemory())
				check(f.SetAttr("a", 1.5))
				must(f.Bytes())
				check(f.Close())
			}
		},
		Peers: hdf5Peers("create_in_memory"),
	})
}

func hdf5Peers(function string, args ...any) []Peer {
	return []Peer{C("hdf5", function, args...), Python("hdf5", function, args...).Named("h5py")}
}

// readingPeers is hdf5Peers for what Go does alone, with the least speed-up over C.
func readingPeers(overC float64, function string, args ...any) []Peer {
	peers := hdf5Peers(function, args...)
	peers[0] = peers[0].Faster(overC)
	return peers
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// treeOf writes a file whose group "tree" has n attributes and n groups, each
// with two attributes of its own.
func treeOf(n int) func(path string) {
	return func(path string) {
		f := must(hdf5x.Create(path))
		defer f.Close()
		tree := must(f.CreateGroup("tree"))
		for _, name := range numbered("g", n) {
			check(tree.SetAttr(name, 1.5))
			g := must(tree.CreateGroup(name))
			check(g.SetAttr("time", 1.5))
			check(g.SetAttr("unit", "second"))
			check(g.Close())
		}
		check(f.Close())
	}
}

// addReadingCases times ways to go through all of a tree.
func addReadingCases(n int) {
	for _, c := range []struct {
		title, function string
		overC           float64
		count           func(*hdf5x.Group) int
	}{
		{"list %d groups", "list_groups", 3, func(g *hdf5x.Group) int { return len(must(g.Names())) }},
		{"list %d attributes", "list_attrs", 3, func(g *hdf5x.Group) int { return len(must(g.AttrNames())) }},
		{"read all %d attributes", "read_all_attrs", 5, func(g *hdf5x.Group) (count int) {
			for _, err := range g.Attrs() {
				check(err)
				count++
			}
			return count
		}},
		{"walk %d groups", "walk", 3, func(g *hdf5x.Group) (count int) {
			check(g.Walk(func(hdf5x.Entry) error { count++; return nil }))
			return count
		}},
	} {
		add(Case{
			Name:  "hdf5x/" + fmt.Sprintf(c.title, n),
			Input: treeOf(n),
			Ours: func(b *B) {
				f := must(hdf5x.Open(b.Path("input")))
				defer f.Close()
				tree := must(f.OpenGroup("tree"))
				for b.Loop() {
					if got := c.count(tree); got != n {
						check(fmt.Errorf("found %d of %d", got, n))
					}
				}
			},
			Peers: readingPeers(c.overC, c.function, n),
		})
	}
}

// addEditingCases times changes that leave a tree as they found it.
func addEditingCases(n int) {
	for _, c := range []struct {
		title, function string
		edit            func(b *B, f *hdf5x.File, tree *hdf5x.Group)
	}{
		{"replace one of %d attributes", "replace_attr", func(_ *B, _ *hdf5x.File, tree *hdf5x.Group) {
			check(tree.SetAttr("g7", 2.5))
		}},
		{"copy %d groups", "copy_tree", func(b *B, f *hdf5x.File, tree *hdf5x.Group) {
			check(f.Copy(tree, "copy"))
			b.Pause()
			check(f.Delete("copy"))
			b.Resume()
		}},
		{"delete %d groups", "delete_tree", func(b *B, f *hdf5x.File, tree *hdf5x.Group) {
			b.Pause()
			check(f.Copy(tree, "copy"))
			b.Resume()
			check(f.Delete("copy"))
		}},
		{"move %d groups to another, and back", "move_tree", func(_ *B, f *hdf5x.File, _ *hdf5x.Group) {
			check(f.Move("tree", "shelf/tree"))
			check(f.Move("shelf/tree", "tree"))
		}},
	} {
		add(Case{
			Name:  "hdf5x/" + fmt.Sprintf(c.title, n),
			Input: treeOf(n),
			Ours: func(b *B) {
				f := must(hdf5x.OpenReadWrite(b.Path("input")))
				defer f.Close()
				check(must(f.CreateGroup("shelf")).Close())
				tree := must(f.OpenGroup("tree"))
				for b.Loop() {
					c.edit(b, f, tree)
				}
				check(f.Close())
			},
			Peers: hdf5Peers(c.function),
		})
	}
}
