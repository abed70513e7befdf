package main

import (
	"fmt"
	"math"
	"path/filepath"
)

const (
	inputFile, resultFile = "input.h5", "result.h5"

	cells        = 32 // along each axis
	permittivity = 8.8541878188e-12
)

// A run says where and how fast a result was computed.
type run struct {
	Device        string  `h5:"device"`
	KernelSeconds float64 `h5:"kernelSeconds"`
}

func pipeline(d *device, dir string) (run, error) {
	input, result := filepath.Join(dir, inputFile), filepath.Join(dir, resultFile)
	wave := make([]float32, cells*cells)
	for i := range wave {
		wave[i] = float32(1e6 * math.Sin(float64(i)/cells))
	}
	if err := writeMesh(input, electricField, wave, run{}); err != nil {
		return run{}, err
	}

	field, _, err := readMesh(input, electricField)
	if err != nil {
		return run{}, err
	}
	density, r, err := d.energyDensity(field)
	if err != nil {
		return run{}, err
	}
	if err := writeMesh(result, energyDensity, density, r); err != nil {
		return run{}, err
	}

	stored, storedRun, err := readMesh(result, energyDensity)
	if err != nil {
		return run{}, err
	}
	if storedRun != r || len(stored) != len(wave) {
		return run{}, fmt.Errorf("read back %d values of %v, want %d of %v", len(stored), storedRun, len(wave), r)
	}
	for i, e := range wave {
		if want := permittivity / 2 * float64(e) * float64(e); math.Abs(float64(stored[i])-want) > 1e-5*want {
			return run{}, fmt.Errorf("cell %d holds %g, want %g", i, stored[i], want)
		}
	}
	return r, nil
}
