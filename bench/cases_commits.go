package main

import (
	"fmt"
	"math"
	"os"

	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	for _, groups := range []int{1, 100} {
		addCommitCase(fmt.Sprintf("add %d groups and commit, NoSync", groups), groups, C("commits", "add_groups", groups, 0).Within(1.25), hdf5x.NoSync())
	}
	addCommitCase("add 100 groups and commit, synced", 100, C("commits", "add_groups", 100, 1).Named("C, one sync"))
	add(Case{
		Name:  "hdf5x/change an attribute and commit, NoSync",
		Input: treeOf(1000),
		Ours: func(b *B) {
			f := must(hdf5x.OpenReadWrite(b.Path("input"), hdf5x.NoSync()))
			defer f.Close()
			for i := range 1000 { // fills the metadata cache, as in C
				check(must(f.OpenGroup(fmt.Sprint("tree/g", i))).Close())
			}
			g := must(f.OpenGroup("tree/g500"))
			for i := 0.0; b.Loop(); i++ {
				check(g.SetAttr("time", i))
				check(f.Flush())
			}
		},
		Peers: []Peer{C("commits", "change_attr").Within(1.25)},
	})
	addOverwriteCase("NoSync", C("commits", "overwrite", 0).Within(2.5), hdf5x.NoSync())
	addOverwriteCase("synced", C("commits", "overwrite", 1).Named("C, one sync").Within(2.5))
	addOverwriteCase("InPlace, NoSync", C("commits", "overwrite", 0), hdf5x.InPlace(), hdf5x.NoSync())
	for _, c := range []struct{ rows, chunk int }{{100, 0}, {100, 8192}, {65536, 65536}} {
		addLoggingCase(c.rows, c.chunk)
	}
}

// addCommitCase makes 1,000 groups in each file, so that every turn does the same work.
func addCommitCase(title string, groups int, peer Peer, opts ...hdf5x.FileOption) {
	add(Case{
		Name: "hdf5x/" + title,
		Ours: func(b *B) {
			names, path := numbered("g", 1000), b.Path("out.h5")
			f := must(hdf5x.Create(path, opts...))
			for n := 0; b.Loop(); n += groups {
				if n == len(names) {
					b.Pause()
					check(f.Discard())
					f, n = must(hdf5x.Create(path, opts...)), 0
					b.Resume()
				}
				for _, name := range names[n : n+groups] {
					check(must(f.CreateGroup(name)).Close())
				}
				check(f.Flush())
			}
			check(f.Discard())
		},
		Peers: []Peer{peer},
	})
}

func addOverwriteCase(how string, peer Peer, opts ...hdf5x.FileOption) {
	const size, piece = 1 << 30, 16 << 20
	write := func(d *hdf5x.Dataset, values []uint64) {
		for at := 0; at < size/8; at += len(values) {
			check(hdf5x.Write(d, values, []int{at}, []int{len(values)}))
		}
	}
	add(Case{
		Name:  "hdf5x/overwrite 1 GiB, " + how,
		Bytes: size,
		Input: func(path string) {
			f := must(hdf5x.Create(path))
			defer f.Close()
			write(must(hdf5x.CreateDataset[uint64](f, "data", hdf5x.Shape(size/8))), counted(piece/8, 1))
			check(f.Close())
		},
		Ours: func(b *B) {
			for turn := uint64(2); b.Loop(); turn++ {
				b.Pause()
				values := counted(piece/8, turn)
				b.Resume()
				f := must(hdf5x.OpenReadWrite(b.Path("input"), opts...))
				write(must(f.OpenDataset("data")), values)
				check(f.Close())
			}
		},
		Peers: []Peer{peer},
	})
}

func counted(n int, from uint64) []uint64 {
	values := make([]uint64, n)
	for i := range values {
		values[i] = from + uint64(i)
	}
	return values
}

// addLoggingCase leaves the chunks to each library if chunk is zero.
func addLoggingCase(rows, chunk int) {
	const appends = 100
	title, opts := "default chunks", []hdf5x.DatasetOption{hdf5x.Deflate(4)}
	if chunk > 0 {
		title, opts = fmt.Sprint("chunks of ", chunk), append(opts, hdf5x.Chunks(chunk))
	}
	add(Case{
		Name: fmt.Sprintf("hdf5x/%d deflated appends of %d values, each flushed, %s", appends, rows, title),
		Ours: func(b *B) {
			values := make([]float64, appends*rows)
			for i := range values {
				values[i] = math.Round(1000*math.Sin(float64(i)*float64(i)/1e4)) / 8
			}
			for b.Loop() {
				f := must(hdf5x.Create(b.Path("out.h5"), hdf5x.NoSync()))
				d := must(hdf5x.CreateDataset[float64](f, "data", opts...))
				for i := range appends {
					check(hdf5x.Append(d, values[i*rows:][:rows]))
					check(f.Flush())
				}
				check(f.Close())
				check(os.Remove(b.Path("out.h5")))
			}
		},
		Peers: []Peer{Python("commits", "log", appends, rows, chunk).Named("h5py")},
	})
}
