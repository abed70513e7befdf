package main

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/safehandle/safehandle/hdf5x"
)

// mostShown is how many of a dimension's coordinates are printed.
const mostShown = 6

// read prints each variable that is not itself a dimension.
func read(out io.Writer, name string) error {
	f, err := hdf5x.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Walk(func(e hdf5x.Entry) error {
		d, ok := e.Object.(*hdf5x.Dataset)
		if !ok {
			return nil
		}
		if scale, err := d.ScaleInfo(); err != nil || scale != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		fmt.Fprintln(out, e.Path, info.Type)
		for dim, length := range info.Dims {
			text, err := describeDimension(d, dim, length)
			if err != nil {
				return err
			}
			fmt.Fprintln(out, " ", text)
		}
		return nil
	})
}

func describeDimension(d *hdf5x.Dataset, dim, length int) (string, error) {
	scales, err := d.OpenScales(dim)
	if err != nil {
		return "", err
	}
	for _, scale := range scales {
		defer scale.Close()
	}
	if len(scales) == 0 {
		return fmt.Sprintf("unnamed = %d", length), nil
	}
	scale := scales[0]
	text := fmt.Sprintf("%s = %d", path.Base(scale.Path()), length)
	if info, err := scale.ScaleInfo(); err != nil || info == nil || strings.HasPrefix(info.Name, noCoordinates) {
		return text, err
	}
	// A dimension that can grow may have fewer coordinates than steps.
	dims, err := scale.Dims()
	if err != nil || len(dims) != 1 {
		return text, err
	}
	coordinates, err := hdf5x.ReadSlice(scale, nil, []int{min(dims[0], mostShown)})
	if text += fmt.Sprint(": ", coordinates); dims[0] > mostShown {
		text += " ..."
	}
	return text, err
}
