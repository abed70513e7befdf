package hdf5x_test

import (
	"fmt"
	"log"

	"github.com/safehandle/safehandle/hdf5x"
)

func Example_copy() {
	src, dst := must(hdf5x.CreateInMemory()), must(hdf5x.CreateInMemory())
	defer src.Close()
	defer dst.Close()
	if err := hdf5x.WriteDataset(src, "runs/7/counts", []int{3, 1, 4}); err != nil {
		log.Fatal(err)
	}

	err := dst.Copy(src, "/", hdf5x.Shuffle(), hdf5x.Zstd(3)) // a whole file, recompressed on every core
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hdf5x.ReadDataset[int](dst, "runs/7/counts"))
	// Output: [3 1 4] <nil>
}

func ExampleVirtual() {
	f := must(hdf5x.CreateInMemory())
	defer f.Close()
	d, err := hdf5x.CreateDataset[float32](f, "all", hdf5x.Shape(0, 100), hdf5x.Virtual(hdf5x.Source{
		File: "run%b.h5", Dataset: "spectrum",
		To: hdf5x.Slab{Count: []int{hdf5x.Unlimited, 1}, Block: []int{1, 100}},
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	fmt.Println(d.Path())
	// Output: /all
}
