// Detector logs frames to an HDF5 file while other processes watch it grow.
//
// Usage:
//
//	detector [-frames n] [-every duration] log FILE
//	detector [-frames n] [-every duration] watch FILE
//
// Start the logger in one terminal and the watcher in another. Kill the logger
// and start it again: it goes on after the last frame that it had flushed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"slices"
	"time"

	"github.com/safehandle/safehandle/hdf5x"
)

const height, width = 64, 64

func main() {
	frames := flag.Int("frames", 1000, "stop when the file has this many frames")
	every := flag.Duration("every", 100*time.Millisecond, "the time between frames, or between looks")
	flag.Parse()
	log.SetFlags(0)
	run := map[string]func(io.Writer, string, int, time.Duration) error{"log": logFrames, "watch": watch}[flag.Arg(0)]
	if run == nil || flag.NArg() != 2 {
		log.Fatal("usage: detector [-frames n] [-every duration] log|watch FILE")
	}
	if err := run(os.Stdout, flag.Arg(1), *frames, *every); err != nil {
		log.Fatal(err)
	}
}

// exposure stands in for a camera: a spot that gets brighter.
func exposure(n int) []uint16 {
	pixels := make([]uint16, height*width)
	pixels[n%len(pixels)] = uint16(100 + n)
	return pixels
}

func createLog(path string) error {
	f, err := hdf5x.Create(path, hdf5x.ForSWMR())
	if err != nil {
		return err
	}
	defer f.Discard()
	d, err := hdf5x.CreateDataset[uint16](f, "frames",
		hdf5x.Shape(0, height, width), hdf5x.Chunks(1, height, width), hdf5x.Shuffle(), hdf5x.Deflate(1))
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.SetAttr("units", "counts"); err != nil {
		return err
	}
	return f.Close()
}

func logFrames(out io.Writer, path string, frames int, every time.Duration) error {
	if err := createLog(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	f, err := hdf5x.OpenReadWrite(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.StartSWMR(); err != nil {
		return err
	}
	d, err := f.OpenDataset("frames")
	if err != nil {
		return err
	}
	defer d.Close()
	dims, err := d.Dims()
	if err != nil {
		return err
	}
	for n := dims[0]; n < frames; n++ {
		if err := hdf5x.Append(d, exposure(n)); err != nil {
			return err
		}
		if err := f.Flush(); err != nil { // now readers see the frame, and a crash keeps it
			return err
		}
		fmt.Fprintln(out, "logged frame", n)
		time.Sleep(every)
	}
	return f.Close()
}

func watch(out io.Writer, path string, frames int, every time.Duration) error {
	f, err := hdf5x.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	d, err := f.OpenDataset("frames")
	if err != nil {
		return err
	}
	defer d.Close()
	for seen := 0; seen < frames; time.Sleep(every) {
		if err := d.Refresh(); err != nil {
			return err
		}
		dims, err := d.Dims()
		if err != nil {
			return err
		}
		for ; seen < dims[0]; seen++ {
			pixels, err := hdf5x.Read[uint16](d, []int{seen, 0, 0}, []int{1, height, width})
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "frame %d peaks at %d\n", seen, slices.Max(pixels))
		}
	}
	return nil
}
