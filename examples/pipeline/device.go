package main

import (
	"context"
	"errors"

	"github.com/safehandle/safehandle/clx"
	"github.com/safehandle/safehandle/handle"
)

const source = `kernel void energy_density(global float *e, float permittivity) {
	size_t i = get_global_id(0);
	e[i] = permittivity / 2 * e[i] * e[i];
}`

type device struct {
	*clx.Context
	queue  *clx.Queue
	kernel *clx.Kernel
}

func openDevice() (_ *device, err error) {
	var s handle.Scope
	defer s.End(&err)

	d := new(device)
	if d.Context, err = clx.Open(); err != nil {
		return nil, err
	}
	s.Add(d.Context)
	if d.queue, err = d.NewQueue(clx.Profiling()); err != nil {
		return nil, err
	}
	s.Add(d.queue)
	program, err := d.Build(source)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	if d.kernel, err = program.Kernel("energy_density"); err != nil {
		return nil, err
	}
	s.Keep()
	return d, nil
}

func (d *device) Close() error {
	return errors.Join(d.kernel.Close(), d.queue.Close(), d.Context.Close())
}

func (d *device) energyDensity(field []float32) ([]float32, run, error) {
	buffer, err := clx.BufferFrom(d.Context, field)
	if err != nil {
		return nil, run{}, err
	}
	defer buffer.Close()

	launch, err := d.queue.RunAsync(d.kernel, clx.Global(len(field)), buffer, permittivity)
	if err != nil {
		return nil, run{}, err
	}
	defer launch.Close()
	if err := launch.Wait(context.Background()); err != nil {
		return nil, run{}, err
	}
	profile, err := launch.Profile()
	if err != nil {
		return nil, run{}, err
	}

	density := make([]float32, len(field))
	return density, run{d.Device().Name, profile.Duration().Seconds()}, buffer.Read(d.queue, density)
}
