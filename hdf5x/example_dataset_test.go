package hdf5x_test

import (
	"context"
	"fmt"
	"log"

	"github.com/safehandle/safehandle/hdf5x"
)

// inMemory runs an example on a new file.
func inMemory(example func(f *hdf5x.File) error) {
	f, err := hdf5x.CreateInMemory()
	if err == nil {
		err = example(f)
	}
	if closeErr := f.Close(); err != nil || closeErr != nil {
		log.Fatal(err, closeErr)
	}
}

func ExampleWriteDataset() {
	inMemory(func(f *hdf5x.File) error {
		field := []float32{1, 2, 3, 4, 5, 6}
		err := hdf5x.WriteDataset(f, "fields/E", field, hdf5x.Shape(2, 3), hdf5x.Shuffle(), hdf5x.Deflate(4))
		if err != nil {
			return err
		}
		values, err := hdf5x.ReadDataset[float64](f, "fields/E") // flat, row-major
		fmt.Println(values)
		return err
	})
	// Output: [1 2 3 4 5 6]
}

func ExampleReadInto() {
	inMemory(func(f *hdf5x.File) error {
		d, err := hdf5x.CreateDataset[int32](f, "grid", hdf5x.Shape(3, 4), hdf5x.Fill(-1))
		if err != nil {
			return err
		}
		defer d.Close()
		// Every other column of the middle row: start, count and stride.
		if err := hdf5x.WriteStrided(d, []int{7, 8}, []int{1, 0}, []int{1, 2}, []int{1, 2}); err != nil {
			return err
		}
		row := make([]int32, 4)
		err = hdf5x.ReadInto(d, row, []int{1, 0}, []int{1, 4})
		fmt.Println(row)
		return err
	})
	// Output: [7 -1 8 -1]
}

func ExampleAppend() {
	inMemory(func(f *hdf5x.File) error {
		type event struct {
			Time float64 `h5:"time"`
			Name string  `h5:"name"`
		}
		events, err := hdf5x.CreateDataset[event](f, "events") // empty, and able to grow
		if err != nil {
			return err
		}
		defer events.Close()
		if err := hdf5x.Append(events, []event{{0.5, "start"}, {2, "stop"}}); err != nil {
			return err
		}
		last, err := hdf5x.Read[event](events, []int{1}, nil)
		fmt.Println(last)
		return err
	})
	// Output: [{2 stop}]
}

func ExampleBlocks() {
	ctx := context.Background()
	inMemory(func(f *hdf5x.File) error {
		d, err := hdf5x.CreateDataset[float32](f, "large", hdf5x.Shape(2048, 1024), hdf5x.Deflate(4), hdf5x.Fill(0.5))
		if err != nil {
			return err
		}
		defer d.Close()
		sum := 0.0
		for block, err := range hdf5x.Blocks[float64](ctx, d, 0) {
			if err != nil {
				return err
			}
			for _, v := range block.Data {
				sum += v
			}
			fmt.Printf("%d%% done\n", 100*block.Done/block.Total)
		}
		fmt.Println(int(sum))
		return nil
	})
	// Output:
	// 50% done
	// 100% done
	// 1048576
}
