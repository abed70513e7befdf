package main

import (
	"github.com/safehandle/safehandle/hdf5x"
)

// The attributes that openPMD 1.1 asks of a file, an iteration and a scalar mesh.
type (
	series struct {
		Version           hdf5x.FixedString `h5:"openPMD"`
		Extension         uint32            `h5:"openPMDextension"`
		BasePath          hdf5x.FixedString `h5:"basePath"`
		MeshesPath        hdf5x.FixedString `h5:"meshesPath"`
		IterationEncoding hdf5x.FixedString `h5:"iterationEncoding"`
		IterationFormat   hdf5x.FixedString `h5:"iterationFormat"`
	}
	iteration struct {
		Time       hdf5x.LongDouble `h5:"time"`
		Step       hdf5x.LongDouble `h5:"dt"`
		TimeUnitSI float64          `h5:"timeUnitSI"`
	}
	mesh struct {
		Geometry      hdf5x.FixedString    `h5:"geometry"`
		DataOrder     hdf5x.FixedString    `h5:"dataOrder"`
		AxisLabels    [2]hdf5x.FixedString `h5:"axisLabels"`
		GridSpacing   [2]float64           `h5:"gridSpacing"`
		GridOffset    [2]float64           `h5:"gridGlobalOffset"`
		GridUnitSI    float64              `h5:"gridUnitSI"`
		Position      [2]float64           `h5:"position"`
		TimeOffset    float64              `h5:"timeOffset"`
		UnitSI        float64              `h5:"unitSI"`
		UnitDimension [7]float64           `h5:"unitDimension"`
	}
)

// A quantity is a mesh's path and its powers of the SI base units.
type quantity struct {
	path  string
	units [7]float64
}

var (
	electricField = quantity{"/data/0/meshes/E", [7]float64{1, 1, -3, -1}}
	energyDensity = quantity{"/data/0/meshes/energyDensity", [7]float64{-1, 1, -2}}
)

func writeMesh(path string, q quantity, values []float32, r run) error {
	f, err := hdf5x.Create(path, hdf5x.Overwrite())
	if err != nil {
		return err
	}
	defer f.Discard() // keeps the old file, unless Close is reached

	if err := hdf5x.SaveAttrs(f, series{"1.1.0", 0, "/data/%T/", "meshes/", "groupBased", "/data/%T/"}); err != nil {
		return err
	}
	g, err := f.CreateGroup("/data/0")
	if err != nil {
		return err
	}
	defer g.Close()
	if err := hdf5x.SaveAttrs(g, iteration{Step: 1e-15, TimeUnitSI: 1}); err != nil {
		return err
	}
	if err := hdf5x.WriteDataset(f, q.path, values, hdf5x.Shape(cells, cells), hdf5x.Deflate(4)); err != nil {
		return err
	}
	d, err := f.OpenDataset(q.path)
	if err != nil {
		return err
	}
	defer d.Close()
	err = hdf5x.SaveAttrs(d, mesh{
		Geometry: "cartesian", DataOrder: "C", AxisLabels: [2]hdf5x.FixedString{"y", "x"},
		GridSpacing: [2]float64{1, 1}, GridUnitSI: 1e-6, UnitSI: 1, UnitDimension: q.units,
	})
	if err != nil {
		return err
	}
	if err := hdf5x.SaveAttrs(d, r); err != nil {
		return err
	}
	return f.Close() // nil means that the data is in the file
}

func readMesh(path string, q quantity) (values []float32, r run, err error) {
	f, err := hdf5x.Open(path)
	if err != nil {
		return nil, r, err
	}
	defer f.Close()

	d, err := f.OpenDataset(q.path)
	if err != nil {
		return nil, r, err
	}
	defer d.Close()
	if err := hdf5x.LoadAttrs(d, &r); err != nil {
		return nil, r, err
	}
	values, err = hdf5x.ReadDataset[float32](f, q.path)
	return values, r, err
}
