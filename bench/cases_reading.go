package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	add(Case{ // the other listings find the names in the cache
		Name:  "hdf5x/open a file and list 1000 groups",
		Input: treeOf(1000),
		Ours: func(b *B) {
			for path := b.Path("input"); b.Loop(); {
				f := must(hdf5x.Open(path))
				tree := must(f.OpenGroup("tree"))
				must(tree.Names())
				check(errors.Join(tree.Close(), f.Close()))
			}
		},
		Peers: []Peer{C("hdf5", "first_list", 1000).Faster(3)},
	})
	for _, files := range []int{1, 2} {
		add(Case{
			Name:  fmt.Sprintf("hdf5x/read a group's attributes, 2 goroutines on %s", map[int]string{1: "one file", 2: "two files"}[files]),
			Input: treeOf(1000),
			Ours:  readGroups(2, files),
			Peers: []Peer{Go("1 goroutine", readGroups(1, 1)).Faster(1.7)},
		})
	}
	for _, t := range []table[float32]{
		{"8 MiB float32, deflate, without cgo", 8 << 18, 4, signal, []hdf5x.DatasetOption{hdf5x.Deflate(4)}},
		{"8 MiB float32, shuffle+deflate, without cgo", 8 << 18, 4, signal, []hdf5x.DatasetOption{hdf5x.Deflate(4), hdf5x.Shuffle()}},
	} {
		add(t.newCase("read", readWithoutCgo, C("datasets", "read_all", 0).Faster(1.5)))
	}
}

// readGroups shares the operations among goroutines. Each opens a group, and reads its two attributes.
func readGroups(goroutines, files int) func(*B) {
	return func(b *B) {
		var trees []*hdf5x.Group
		for range files {
			f := must(hdf5x.Open(b.Path("input")))
			defer f.Close()
			trees = append(trees, must(f.OpenGroup("tree")))
		}
		names := numbered("g", 1000)
		failures := make([]error, goroutines)
		for n := range b.Batches() {
			var all sync.WaitGroup
			for worker := range goroutines {
				all.Go(func() {
					failures[worker] = attempt(func() {
						for i := worker; i < n; i += goroutines {
							g := must(trees[worker%files].OpenGroup(names[i%len(names)]))
							must(hdf5x.Attr[float64](g, "time"))
							must(hdf5x.Attr[string](g, "unit"))
							check(g.Close())
						}
					})
				})
			}
			all.Wait()
			check(errors.Join(failures...))
		}
	}
}

func readWithoutCgo(b *B) {
	build := exec.Command("go", "build", "-o", b.Path("nocgo"), "github.com/safehandle/safehandle/bench/nocgo")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	cmd := exec.Command(b.Path("nocgo"), b.Path("input"))
	cmd.Stderr = os.Stderr
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	defer in.Close()
	must(out.ReadString('\n'))
	for n := range b.Batches() {
		must(fmt.Fprintln(in, n))
		must(out.ReadString('\n'))
	}
	check(errors.Join(in.Close(), cmd.Wait()))
}
