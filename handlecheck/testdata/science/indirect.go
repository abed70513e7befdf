package science

import (
	"io"
	"log"
	"sync"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/hdf5x"
)

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func closeAndLog(c io.Closer) {
	if err := c.Close(); err != nil {
		log.Print(err)
	}
}

func closeIf(done bool, f *hdf5x.File) {
	if !done {
		return
	}
	closeAndLog(f)
}

func closeIfAsked(f *hdf5x.File) { closeIf(false, f) }

type archive struct{ file *hdf5x.File }

func returnsClosedFile(path string, wrapped bool) (any, error) {
	f := orPanic(hdf5x.Open(path))
	defer f.Close()
	if wrapped {
		return &archive{file: f}, nil // want `closed before the caller gets it: Close is deferred on f`
	}
	return f, nil // want `closed before the caller gets it`
}

func returnsChildOfClosedFile(path string) (*hdf5x.Dataset, error) {
	f := orPanic(hdf5x.Open(path))
	defer closeAndLog(f)
	g := orPanic(f.OpenGroup("g"))
	if d, err := g.OpenDataset("d"); err == nil {
		return d, nil // want `closed before the caller gets it: closeAndLog is deferred on f`
	}
	return f.OpenDataset("d") // want `closed before the caller gets it`
}

func returnsBufferOfClosedContext() (*clx.Buffer[int32], error) {
	c := orPanic(clx.Open())
	defer c.Close()
	return clx.NewBuffer[int32](c, 8) // want `closed before the caller gets it`
}

func closedByHelper(path string) {
	f := orPanic(hdf5x.Open(path))
	g := orPanic(f.OpenGroup("g"))
	d := orPanic(g.OpenDataset("d"))
	closeAndLog(f)
	f.Names() // want `use of f after closeAndLog`
	g.Names() // want `use of g after`
	d.Dims()  // want `use of d after`
}

func usedAfterDiscard(f *hdf5x.File) {
	f.Discard()
	f.Flush() // want `use of f after Discard`
}

func waitsOutsideTheCallback(b *clx.Buffer[int32], q *clx.Queue) {
	var wg sync.WaitGroup
	b.Map(q, clx.ReadWrite, func(s []int32) error {
		wg.Go(func() { s[0]++ }) // want `given to a goroutine`
		return nil
	})
	wg.Wait()
}

// All that follows is fine.

func waitsInsideTheCallback(b *clx.Buffer[int32], q *clx.Queue) {
	b.Map(q, clx.ReadWrite, func(s []int32) error {
		var wg sync.WaitGroup
		wg.Go(func() { s[0]++ })
		wg.Wait()
		return nil
	})
}

func helperMayNotClose(f *hdf5x.File) error {
	closeIf(false, f)
	closeIfAsked(f)
	return f.Flush()
}

func deferredOnAnotherPath(path string, peek bool) *hdf5x.File {
	f := orPanic(hdf5x.Open(path))
	if peek {
		defer f.Close()
		return nil
	}
	return f
}

func deferredOnAnEarlierValue(path string) *hdf5x.File {
	f := orPanic(hdf5x.Open(path))
	defer f.Close()
	f = orPanic(hdf5x.Open(path))
	return f
}

func datasetOutlivesItsGroup(f *hdf5x.File) (*hdf5x.Dataset, error) {
	g := orPanic(f.OpenGroup("g"))
	defer g.Close()
	return g.OpenDataset("d")
}

func kernelOutlivesItsProgram(c *clx.Context) (*clx.Kernel, error) {
	p := orPanic(c.Build(""))
	defer p.Close()
	return p.Kernel("k")
}

func returnsPlainData[T any](path string) ([]T, error) {
	f := orPanic(hdf5x.Open(path))
	defer f.Close()
	return hdf5x.ReadDataset[T](f, "d")
}

// copyGroup makes a child of src, but returns one of dst.
func copyGroup(dst, src *hdf5x.File) (*hdf5x.Group, error) {
	dst.Copy(orPanic(src.OpenGroup("g")), "g")
	return dst.OpenGroup("g")
}

func childOfAnotherFile(dst *hdf5x.File, path string) (*hdf5x.Group, error) {
	src := orPanic(hdf5x.Open(path))
	defer src.Close()
	g, err := copyGroup(dst, src)
	src.Close()
	g.Names()
	return g, err
}
