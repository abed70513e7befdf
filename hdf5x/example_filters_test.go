package hdf5x_test

import (
	"fmt"
	"log"

	"github.com/safehandle/safehandle/hdf5x"
)

func ExampleBitshuffleLZ4() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	pixels := make([]uint16, 10*256*256)

	err = hdf5x.WriteDataset(f, "frames", pixels,
		hdf5x.Shape(10, 256, 256), hdf5x.Chunks(1, 256, 256), hdf5x.BitshuffleLZ4())
	if err != nil {
		log.Fatal(err)
	}

	d, err := f.OpenDataset("frames")
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()
	info, err := d.Info()
	fmt.Println(info.Filters, err)
	// Output: [bitshuffle] <nil>
}
