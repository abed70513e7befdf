package hdf5x_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/safehandle/safehandle/hdf5x"
)

func saveRun(path string) error {
	f, err := hdf5x.Create(path, hdf5x.Overwrite())
	if err != nil {
		return err
	}
	defer f.Discard() // keeps the old file, unless Close is reached

	mesh, err := f.CreateGroup("data/100/mesh")
	if err != nil {
		return err
	}
	defer mesh.Close()
	if err := mesh.SetAttr("gridSpacing", []float64{0.5, 0.25}); err != nil {
		return err
	}
	return f.Close() // closes what is still open, and reports any loss
}

func loadSpacing(path string) ([]float32, error) {
	f, err := hdf5x.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	mesh, err := f.OpenGroup("data/100/mesh")
	if err != nil {
		return nil, err
	}
	defer mesh.Close()
	return hdf5x.Attr[[]float32](mesh, "gridSpacing")
}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(dir, "run.h5")
	fmt.Println(saveRun(path))
	fmt.Println(loadSpacing(path))
	fmt.Println(os.RemoveAll(dir))
	// Output:
	// <nil>
	// [0.5 0.25] <nil>
	// <nil>
}

func ExampleAttr() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	if err := f.SetAttr("counts", [][]int{{1, 2}, {3, 400}}); err != nil {
		log.Fatal(err)
	}

	fmt.Println(hdf5x.Attr[[]float64](f, "counts")) // flat
	fmt.Println(hdf5x.Attr[any](f, "counts"))       // in its own shape
	_, err = hdf5x.Attr[[]int8](f, "counts")
	fmt.Println(err)
	_, err = hdf5x.Attr[string](f, "unit")
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output:
	// [1 2 3 400] <nil>
	// [[1 2] [3 400]] <nil>
	// hdf5x: read attribute "counts" in (memory):/: 400 overflows int8
	// true
}

func ExampleSaveAttrs() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	type Header struct {
		Version hdf5x.FixedString `h5:"openPMD"`
		Step    float64           `h5:"dt"`
		Author  string            `h5:"author,optional"`
	}
	if err := hdf5x.SaveAttrs(f, Header{Version: "1.1.0", Step: 0.5}); err != nil {
		log.Fatal(err)
	}
	var h Header
	if err := hdf5x.LoadAttrs(f, &h); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", h)

	for a, err := range f.Attrs() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s is a %v\n", a.Name, a.Type)
	}
	// Output:
	// {Version:1.1.0 Step:0.5 Author:}
	// author is a string
	// dt is a float64
	// openPMD is a string(5)
}

func ExampleFile_Walk() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	if err := errors.Join(
		hdf5x.WriteDataset(f, "runs/1/energy", []float64{1, 2}),
		f.CreateHardLink("/runs", "runs/1/all"),
		f.CreateSoftLink("/runs/1", "latest"),
	); err != nil {
		log.Fatal(err)
	}

	err = f.Walk(func(e hdf5x.Entry) error {
		switch {
		case e.Object != nil:
			fmt.Printf("%s is a %T\n", e.Path, e.Object)
		case e.SameAs != "":
			fmt.Println(e.Path, "is", e.SameAs, "again")
		default:
			fmt.Println(e.Path, "leads to", e.Target)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// /latest leads to /runs/1
	// /runs is a *hdf5x.Group
	// /runs/1 is a *hdf5x.Group
	// /runs/1/all is /runs again
	// /runs/1/energy is a *hdf5x.Dataset
}

func ExampleRef() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	g, err := f.CreateGroup("detector")
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	ref, err := g.Ref()
	if err != nil {
		log.Fatal(err)
	}

	// A reference can be stored like any value, and survives a move.
	if err := errors.Join(f.SetAttr("source", ref), f.Move("detector", "instrument/detector")); err != nil {
		log.Fatal(err)
	}
	source, err := f.Deref(ref)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	fmt.Println(source.Path())
	// Output: /instrument/detector
}

func ExampleOpenBytes() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()
	if err := f.SetAttr("unit", "eV"); err != nil {
		log.Fatal(err)
	}
	contents, err := f.Bytes() // to send, or to store
	if err != nil {
		log.Fatal(err)
	}

	received, err := hdf5x.OpenBytes(contents)
	if err != nil {
		log.Fatal(err)
	}
	defer received.Close()
	fmt.Println(hdf5x.Attr[string](received, "unit"))
	// Output: eV <nil>
}

func ExampleFile_WithID() {
	f, err := hdf5x.CreateInMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer f.Close()

	err = f.WithID(func(id int64) error {
		return hdf5x.Exclusive(func() error {
			fmt.Println(id > 0) // pass C.hid_t(id) to libhdf5 here
			return nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: true
}
