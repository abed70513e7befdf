package clx

import (
	"errors"
	"slices"
	"strings"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Kernel is a function that a device can run. It holds no arguments between
// launches, so goroutines may share it.
type Kernel struct {
	object
	info     KernelInfo
	params   []param
	launcher *launcher
}

// KernelInfo describes a kernel, and its limits on the context's device.
type KernelInfo struct {
	Name              string
	Params            []Param
	MaxWorkGroupSize  int
	WorkGroupMultiple int    // work-group sizes that are a multiple of this run best
	RequiredLocal     [3]int // from reqd_work_group_size, or zero
	LocalMemory       int64  // the bytes that it declares itself
}

// Kernel returns the kernel of the given name.
func (p *Program) Kernel(name string) (*Kernel, error) {
	p = orZero(p)
	var k *Kernel
	err := p.borrow(func() (err error) {
		if strings.ContainsRune(name, 0) {
			return invalid("the name contains NUL")
		}
		k, err = p.ctx.ownKernel(p.signatures, func() (cl.Object, error) { return cl.CreateKernel(p.raw, name) })
		return err
	})
	return made(k, "create kernel", name, err)
}

// Kernels returns all the program's kernels, by name.
func (p *Program) Kernels() (map[string]*Kernel, error) {
	p = orZero(p)
	kernels := map[string]*Kernel{}
	err := p.borrow(func() (err error) {
		raws, err := cl.CreateKernels(p.raw)
		if err != nil {
			return err
		}
		var scope handle.Scope
		defer scope.End(&err)
		for i := range raws {
			k, err := p.ctx.ownKernel(p.signatures, take(&raws[i]))
			if err != nil {
				return errors.Join(err, cl.ReleaseAll(raws))
			}
			scope.Add(k.h)
			kernels[k.info.Name] = k
		}
		scope.Keep()
		return nil
	})
	if err != nil {
		return nil, wrap("create", "kernels", err)
	}
	return kernels, nil
}

// take returns a constructor that moves the reference out of *o. If it is never
// called, the reference is still there to release.
func take(o *cl.Object) func() (cl.Object, error) {
	return func() (taken cl.Object, err error) {
		taken, *o = *o, cl.Object{}
		return taken, nil
	}
}

func (c *Context) ownKernel(signatures map[string][]Param, create func() (cl.Object, error)) (k *Kernel, err error) {
	k = new(Kernel)
	k.object, err = c.own("clx.Kernel", func() (cl.Object, error) {
		raw, err := create()
		if err != nil {
			return cl.Object{}, err
		}
		return unlessFailed(raw, k.describe(raw, c.device, signatures))
	})
	return k, err
}

func (k *Kernel) describe(raw cl.Object, d Device, signatures map[string][]Param) error {
	name, params, err := readSignature(raw, &d, signatures)
	if err != nil {
		return err
	}
	q := cl.QueryWorkGroup(raw, d.id)
	k.info = KernelInfo{
		Name:              name,
		Params:            params,
		MaxWorkGroupSize:  q.Size(cl.KERNEL_WORK_GROUP_SIZE),
		WorkGroupMultiple: q.Size(cl.KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
		RequiredLocal:     cl.Value[[3]int](q, cl.KERNEL_COMPILE_WORK_GROUP_SIZE),
		LocalMemory:       cl.Value[int64](q, cl.KERNEL_LOCAL_MEM_SIZE),
	}
	for _, p := range params {
		k.params = append(k.params, classify(p))
	}
	k.launcher = &launcher{driver: cl.Launcher{Kernel: raw}, current: make([]argument, len(params)), overlap: overlapOf(&d, name)}
	return q.Err
}

// Info describes the kernel.
func (k *Kernel) Info() KernelInfo {
	info := orZero(k).info
	info.Params = slices.Clone(info.Params)
	return info
}

// Close releases the kernel. Launches that have been enqueued still run.
func (k *Kernel) Close() error {
	k = orZero(k)
	return wrap("close kernel", k.info.Name, k.h.Close())
}
