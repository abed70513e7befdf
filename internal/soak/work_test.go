//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x"
)

// A device is shared by all the goroutines.
type device struct {
	*clx.Context
	kernel *clx.Kernel
}

func openDevice() (_ device, err error) {
	var s handle.Scope
	defer s.End(&err)
	c, err := clx.Open()
	if err != nil {
		return device{}, err
	}
	s.Add(c)
	program, err := c.Build(`kernel void add(global int *x, int n) { x[get_global_id(0)] += n; }`)
	if err != nil {
		return device{}, err
	}
	defer program.Close()
	kernel, err := program.Kernel("add")
	if err == nil {
		s.Keep()
	}
	return device{c, kernel}, err
}

type worker struct {
	device
	dir    string
	random *rand.Rand
}

// own closes c with the scope, or now and then forgets it.
func (w worker) own(s *handle.Scope, c io.Closer) {
	if w.random.IntN(10) > 0 {
		s.Add(c)
	}
}

// job passes numbers through the device and then through a file.
func (w worker) job(ctx context.Context) error {
	data, want := make([]int32, 1+w.random.IntN(20_000)), []int32(nil)
	n := w.random.Int32N(1000)
	for i := range data {
		data[i], want = int32(i), append(want, int32(i)+n)
	}
	if err := w.compute(context.WithoutCancel(ctx), data, n); err != nil {
		return err
	}
	path := filepath.Join(w.dir, strconv.FormatUint(w.random.Uint64(), 16))
	defer os.Remove(path) //nolint:errcheck // a failed job may have made none
	if err := w.store(path, data); err != nil {
		return err
	}
	if w.random.IntN(2) == 0 {
		if err := w.extend(path, data); err != nil {
			return err
		}
		want = append(want, want...)
	}
	if w.random.IntN(4) == 0 {
		if err := w.repack(path); err != nil {
			return err
		}
	}
	got, err := w.load(path)
	if err == nil && !slices.Equal(got, want) {
		return errors.New("wrong result")
	}
	return err
}

func (w worker) compute(ctx context.Context, data []int32, n int32) (err error) {
	var s handle.Scope
	defer s.End(&err)
	q, err := w.NewQueue()
	if err != nil {
		return err
	}
	w.own(&s, q)
	b, err := clx.BufferFrom(w.Context, data)
	if err != nil {
		return err
	}
	w.own(&s, b)
	e, err := q.RunAsync(w.kernel, clx.Global(len(data)).Local(1), b, n)
	if err != nil {
		return err
	}
	w.own(&s, e)
	if err := e.Wait(ctx); err != nil {
		return err
	}
	return b.Read(q, data)
}

type summary struct {
	Count int
	Label string
}

func summarize(data []int32) summary { return summary{len(data), fmt.Sprint("from ", data[0])} }

func (w worker) store(path string, data []int32) (err error) {
	var s handle.Scope
	defer s.End(&err)
	f, err := hdf5x.Create(path)
	if err != nil {
		return err
	}
	s.Add(f)
	g, err := f.CreateGroup("run/1")
	if err != nil {
		return err
	}
	w.own(&s, g)
	if err := g.SetAttr("summary", summarize(data)); err != nil {
		return err
	}
	return hdf5x.WriteDataset(g, "x", data, hdf5x.MaxShape(hdf5x.Unlimited), hdf5x.Chunks(4096), hdf5x.Shuffle(), hdf5x.Deflate(1))
}

// extend appends data twice, but commits only the first.
func (w worker) extend(path string, data []int32) (err error) {
	f, err := hdf5x.OpenReadWrite(path, hdf5x.NoSync())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Discard()) }()
	var s handle.Scope
	defer s.End(&err)
	g, err := f.OpenGroup("run/1")
	if err != nil {
		return err
	}
	w.own(&s, g)
	d, err := g.OpenDataset("x")
	if err != nil {
		return err
	}
	w.own(&s, d)
	if err := hdf5x.Append(d, data); err != nil {
		return err
	}
	if err := g.SetAttr("summary", summarize(slices.Concat(data, data))); err != nil {
		return err
	}
	if err := f.Flush(); err != nil {
		return err
	}
	return hdf5x.Append(d, data)
}

// repack replaces the file with a copy that has another filter.
func (w worker) repack(path string) (err error) {
	var s handle.Scope
	defer s.End(&err)
	src, err := hdf5x.Open(path)
	if err != nil {
		return err
	}
	w.own(&s, src)
	dst, err := hdf5x.Create(path, hdf5x.Overwrite(), hdf5x.NoSync())
	if err != nil {
		return err
	}
	s.Add(dst)
	filters := []hdf5x.DatasetOption{hdf5x.Zstd(1), hdf5x.LZF(), hdf5x.BitshuffleLZ4(), hdf5x.BloscLZ4()}
	return dst.Copy(src, "/", filters[w.random.IntN(len(filters))])
}

func (w worker) load(path string) (_ []int32, err error) {
	var s handle.Scope
	defer s.End(&err)
	f, err := hdf5x.Open(path)
	if err != nil {
		return nil, err
	}
	w.own(&s, f)
	g, err := f.OpenGroup("run/1")
	if err != nil {
		return nil, err
	}
	w.own(&s, g)
	data, err := hdf5x.ReadDataset[int32](g, "x")
	if err != nil {
		return nil, err
	}
	got, err := hdf5x.Attr[summary](g, "summary")
	if err == nil && got != summarize(data) {
		return nil, fmt.Errorf("wrong summary %v", got)
	}
	return data, err
}
