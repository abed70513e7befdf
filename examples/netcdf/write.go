package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/safehandle/safehandle/hdf5x"
)

// A dimension with this name, followed by its length, has no coordinates.
const noCoordinates = "This is a netCDF dimension but not a netCDF variable."

// A dimension is a name with a value for each step along it.
type dimension struct {
	name, units string
	values      []float64
	limit       int
}

var dimensions = []dimension{
	{"time", "days since 2026-01-01", []float64{0, 1}, hdf5x.Unlimited},
	{"lat", "degrees_north", []float64{-30, 0, 30}, 3},
	{"lon", "degrees_east", []float64{0, 90, 180, 270}, 4},
}

// write creates a file with air temperatures by time and place, and the bounds of each day.
func write(path string) error {
	// netCDF numbers its variables and attributes in the order of their creation.
	f, err := hdf5x.Create(path, hdf5x.TrackOrder())
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := f.SetAttr("title", hdf5x.FixedString("Made-up weather")); err != nil {
		return err
	}

	var scales []*hdf5x.Dataset
	for _, dim := range dimensions {
		scale, err := writeCoordinates(f, dim)
		if err != nil {
			return err
		}
		defer scale.Close()
		scales = append(scales, scale)
	}
	ends, err := createDimension(f, "ends", 2)
	if err != nil {
		return err
	}
	defer ends.Close()

	var air []float32
	for _, day := range dimensions[0].values {
		for _, lat := range dimensions[1].values {
			for _, lon := range dimensions[2].values {
				air = append(air, float32(300-math.Abs(lat)/2+lon/90+day/2))
			}
		}
	}
	if err := writeVariable(f, "air", "K", air, scales...); err != nil {
		return err
	}
	if err := writeVariable(f, "day_bounds", "1", []int32{0, 1, 1, 2}, scales[0], ends); err != nil {
		return err
	}
	return f.Close()
}

// writeCoordinates creates a dimension, which is also a variable of the same name.
func writeCoordinates(f *hdf5x.File, dim dimension) (*hdf5x.Dataset, error) {
	d, err := hdf5x.CreateDataset[float64](f, dim.name, hdf5x.Shape(len(dim.values)), hdf5x.MaxShape(dim.limit))
	if err != nil {
		return nil, err
	}
	err = errors.Join(hdf5x.Write(d, dim.values, nil, nil), d.MakeScale(dim.name), d.SetAttr("units", hdf5x.FixedString(dim.units)))
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// createDimension creates a dimension that has only a length.
func createDimension(f *hdf5x.File, name string, length int) (*hdf5x.Dataset, error) {
	d, err := hdf5x.CreateDataset[float32](f, name, hdf5x.Shape(length))
	if err != nil {
		return nil, err
	}
	if err := d.MakeScale(fmt.Sprintf("%s%10d", noCoordinates, length)); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// writeVariable stores values with the shape that the scales give.
func writeVariable[T any](f *hdf5x.File, name, units string, values []T, scales ...*hdf5x.Dataset) error {
	var shape, limits []int
	for _, scale := range scales {
		info, err := scale.Info()
		if err != nil {
			return err
		}
		shape, limits = append(shape, info.Dims[0]), append(limits, info.MaxDims[0])
	}
	if err := hdf5x.WriteDataset(f, name, values, hdf5x.Shape(shape...), hdf5x.MaxShape(limits...), hdf5x.Deflate(4)); err != nil {
		return err
	}
	d, err := f.OpenDataset(name)
	if err != nil {
		return err
	}
	defer d.Close()
	for dim, scale := range scales {
		if err := d.AttachScale(dim, scale); err != nil {
			return err
		}
	}
	return d.SetAttr("units", hdf5x.FixedString(units))
}
