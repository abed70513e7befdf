//go:build linux && cgo

package hdf5test

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/fuzz/malloc"
	"github.com/safehandle/safehandle/hdf5x"
)

// The tests below prove nothing unless the check sees the fault in plain libhdf5.
func TestPlainCLeavesALongDoublesTailInTheFile(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("long double has no padding here")
	}
	got, err := malloc.FindStaleBytes(t, func(dir string) error { return writeLongDoubleFromC(filepath.Join(dir, "c.h5")) })
	if len(got) != 1 || got[0].Poison != 6 {
		t.Errorf("want 6 stale bytes, got %v", err)
	}
}

type padded struct {
	Unit  byte
	Value float64
	Inner [2]struct {
		Wide   int32
		Narrow int8
	}
	Flag bool
}

// samples returns slices of each kind of element that has bytes to spare.
func samples(n int) (doubles []hdf5x.LongDouble, structs []padded, particles []particle, text []string, fixed []hdf5x.FixedString) {
	for i := range n {
		doubles = append(doubles, 1e80*hdf5x.LongDouble(i+1))
		structs = append(structs, padded{Unit: 'm', Value: float64(i)})
		particles = append(particles, electron)
		text = append(text, strings.Repeat("x", i%11))
		fixed = append(fixed, hdf5x.FixedString(text[i]))
	}
	return doubles, malloc.Dirty(structs), malloc.Dirty(particles), text, fixed
}

func noStaleBytes(t *testing.T, write func(*hdf5x.File) error) {
	malloc.NoStaleBytes(t, func(dir string) error { return withFile(hdf5x.Create, filepath.Join(dir, "out.h5"), write) })
}

func TestNoStaleBytesInAttributes(t *testing.T) {
	doubles, structs, particles, text, fixed := samples(13)
	_, large, _, _, _ := samples(5000)
	for name, value := range map[string]any{
		"long double": doubles[0], "long doubles": doubles,
		"struct": structs[0], "structs": structs, "over 64 KiB": large, "structs with strings": particles,
		"string": "abc", "strings": text, "fixed strings": fixed,
	} {
		t.Run(name, func(t *testing.T) {
			noStaleBytes(t, func(f *hdf5x.File) error { return f.SetAttr("value", value) })
		})
	}
}

// writeAll stores data in each layout. 35 elements as 5 by 7 leave chunks of 2
// by 4 hanging over both edges, and half the datasets are mostly never written.
func writeAll[T any](data []T) func(*hdf5x.File) error {
	shape, chunks := hdf5x.Shape(5, 7), hdf5x.Chunks(2, 4)
	return func(f *hdf5x.File) error {
		for i, opts := range [][]hdf5x.DatasetOption{
			{shape},
			{shape, chunks},
			{shape, chunks, hdf5x.Deflate(4)},
			{shape, chunks, hdf5x.Shuffle(), hdf5x.Deflate(1)},
		} {
			if err := hdf5x.WriteDataset(f, fmt.Sprint("whole", i), data, opts...); err != nil {
				return err
			}
			d, err := hdf5x.CreateDataset[T](f, fmt.Sprint("part", i), opts...)
			if err != nil {
				return err
			}
			if err := hdf5x.Write(d, data[:4], []int{3, 3}, []int{2, 2}); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestNoStaleBytesInDatasets(t *testing.T) {
	doubles, structs, particles, text, fixed := samples(35)
	for name, write := range map[string]func(*hdf5x.File) error{
		"numbers":              writeAll(slices.Repeat([]int16{7}, 35)),
		"long doubles":         writeAll(doubles),
		"structs":              writeAll(structs),
		"structs with strings": writeAll(particles),
		"strings":              writeAll(text),
		"fixed strings": func(f *hdf5x.File) error {
			return hdf5x.WriteDataset(f, "d", fixed, hdf5x.Chunks(8), hdf5x.Deflate(4))
		},
		"fill value": func(f *hdf5x.File) error {
			d, err := hdf5x.CreateDataset[padded](f, "d", hdf5x.Shape(0), hdf5x.MaxShape(99), hdf5x.Chunks(8),
				hdf5x.Fill(structs[1]), hdf5x.Deflate(4), hdf5x.Checksum())
			if err != nil {
				return err
			}
			return errors.Join(hdf5x.Append(d, structs[:11]), d.Resize(30), hdf5x.Append(d, structs[:3]))
		},
	} {
		t.Run(name, func(t *testing.T) { noStaleBytes(t, write) })
	}
}

func TestNoStaleBytesAfterReplacingAndDeleting(t *testing.T) {
	doubles, structs, _, text, _ := samples(13)
	noStaleBytes(t, func(f *hdf5x.File) error {
		for i := range 30 { // enough for dense storage
			name := fmt.Sprint("group", i)
			g, err := f.CreateGroup(name + "/inner")
			if err != nil {
				return err
			}
			if err := inTurn(
				func() error { return f.SetAttr(name, structs) },
				func() error { return f.SetAttr(name, doubles[:i%13]) },
				func() error { return g.SetAttr("text", text) },
				func() error { return g.DeleteAttr("text") }); err != nil {
				return err
			}
		}
		return f.Delete("group7")
	})
}
