package clx

import (
	"cmp"
	"errors"
	"fmt"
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
		if _, ok := p.declared.Signatures[name]; !ok && p.declared.Signatures != nil || strings.ContainsRune(name, 0) {
			return p.noSuchKernel()
		}
		declared, err := p.declarationsFor(name)
		if err != nil {
			return err
		}
		k, err = p.ctx.ownKernel(declared, func() (cl.Object, error) { return cl.CreateKernel(p.raw, name) })
		return err
	})
	return made(k, "create kernel", name, err)
}

// noSuchKernel gives the driver's error for a wrong name, with the right names.
func (p *Program) noSuchKernel() error {
	return fmt.Errorf("%w: %w", invalid("the program's kernels are %q", p.kernelNames()),
		&cl.Error{Call: "clCreateKernel", Code: cl.INVALID_KERNEL_NAME})
}

// Kernels returns all the program's kernels, by name.
func (p *Program) Kernels() (map[string]*Kernel, error) {
	p = orZero(p)
	kernels := map[string]*Kernel{}
	err := p.borrow(func() (err error) {
		declared, err := p.declarationsFor(p.kernelNames()...)
		if err != nil {
			return err
		}
		raws, err := cl.CreateKernels(p.raw)
		if err != nil {
			return err
		}
		var scope handle.Scope
		defer scope.End(&err)
		for i := range raws {
			k, err := p.ctx.ownKernel(declared, take(&raws[i]))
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

func (c *Context) ownKernel(declared declarations, create func() (cl.Object, error)) (k *Kernel, err error) {
	k = new(Kernel)
	k.object, err = c.own("clx.Kernel", func() (cl.Object, error) {
		raw, err := create()
		if err != nil {
			return cl.Object{}, err
		}
		return unlessFailed(raw, k.describe(c, raw, declared))
	})
	return k, err
}

// declareKernel describes a kernel that other code has built.
func (c *Context) declareKernel(kernel cl.Object) (declarations, error) {
	program, err := programOf(kernel)
	if err != nil {
		return declarations{}, err
	}
	origins, err := c.originsOfAdopted(program)
	if err != nil {
		return declarations{}, err
	}
	return c.declareKernels([]cl.Object{kernel}, origins)
}

func (k *Kernel) describe(c *Context, raw cl.Object, declared declarations) (err error) {
	q, d := raw.Query(), &c.device
	name := q.Text(cl.KERNEL_FUNCTION_NAME)
	if err := cmp.Or(q.Err, checkKernelName(name, d)); err != nil {
		return err
	}
	if _, ok := declared.Signatures[name]; !ok {
		if declared, err = c.declareKernel(raw); err != nil {
			return err
		}
	}
	params := declared.Signatures[name]
	q = cl.QueryWorkGroup(raw, d.id)
	k.info = KernelInfo{
		Name:              name,
		Params:            params,
		MaxWorkGroupSize:  q.Size(cl.KERNEL_WORK_GROUP_SIZE),
		WorkGroupMultiple: q.Size(cl.KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
		RequiredLocal:     cl.Value[[3]int](q, cl.KERNEL_COMPILE_WORK_GROUP_SIZE),
		LocalMemory:       cl.Value[int64](q, cl.KERNEL_LOCAL_MEM_SIZE),
	}
	for _, from := range params {
		p := classify(from, declared.Types[name])
		if p.class >= imageParam && p.Type != p.builtin && d.quirks().namesImages {
			return fmt.Errorf("PoCL needs the parameter %q to be declared as %s, with no typedef: %w", p.Param, p.builtin, errors.ErrUnsupported)
		}
		k.params = append(k.params, p)
	}
	k.launcher = &launcher{
		driver: cl.Launcher{Kernel: raw}, current: make([]argument, len(params)), overlap: overlapOf(d, name), copies: d.quirks().keepsArguments,
	}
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
