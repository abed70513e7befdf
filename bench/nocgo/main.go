// Nocgo is the side of a case that must be built without cgo. For each number on
// its input, it reads the dataset "data" of a file that often, and prints a line.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/safehandle/safehandle/hdf5x"
)

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	if hdf5x.Version() != "" {
		return errors.New("built with cgo")
	}
	f, err := hdf5x.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	d, err := f.OpenDataset("data")
	if err != nil {
		return err
	}
	defer d.Close()
	values, err := hdf5x.Read[float32](d, nil, nil)
	for n := 0; err == nil; {
		fmt.Println()
		if _, err := fmt.Scanln(&n); errors.Is(err, io.EOF) {
			return nil
		}
		for ; n > 0 && err == nil; n-- {
			err = hdf5x.ReadInto(d, values, nil, nil)
		}
	}
	return err
}
