package main

import (
	"fmt"
	"os/exec"

	"github.com/safehandle/safehandle/hdf5x"
)

// addRepack adds copying a file to a new one, beside h5repack with the given flags.
func addRepack(title string, input func(path string), bytes int, target float64, opts []hdf5x.DatasetOption, flags ...string) {
	ours := func(b *B) {
		eachNewFile(b, func(path string) {
			src := must(hdf5x.Open(b.Path("input")))
			defer src.Close()
			dst := must(hdf5x.Create(path))
			defer dst.Close()
			check(dst.Copy(src, "/", opts...))
			check(dst.Close())
		})
	}
	h5repack := func(b *B) {
		eachNewFile(b, func(path string) { check(exec.Command("h5repack", append(flags, b.Path("input"), path)...).Run()) })
	}
	add(Case{Name: "hdf5x/repack " + title, Input: input, Bytes: int64(bytes), Ours: ours, Peers: []Peer{Go("h5repack", h5repack).Faster(target)}})
}

func init() {
	shuffled := []hdf5x.DatasetOption{hdf5x.Shuffle(), hdf5x.Deflate(4)}
	for _, mib := range []int{8, 80} {
		t := table[float32]{n: mib << 18, value: signal, opts: []hdf5x.DatasetOption{hdf5x.Deflate(1)}}
		input := func(path string) { t.writeFile(path, t.values()) }
		addRepack(fmt.Sprint(mib, " MiB, deflate to shuffle+deflate"), input, mib<<20, 3, shuffled, "-f", "SHUF", "-f", "GZIP=4")
		addRepack(fmt.Sprint(mib, " MiB as it is"), input, mib<<20, 1, nil)
	}
	addRepack("1000 groups", treeOf(1000), 0, 1, nil)
}
