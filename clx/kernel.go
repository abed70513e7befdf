package clx

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
)

// A Kernel is a function that a device can run. It holds no arguments between
// launches, so goroutines may share it.
type Kernel struct {
	object
	info     KernelInfo
	params   []param
	samples  bool // it has a sampler parameter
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
	k.samples = slices.ContainsFunc(k.params, func(p param) bool { return p.class == samplerParam })
	k.launcher = &launcher{driver: cl.Launcher{Kernel: raw}, current: make([]argument, len(params))}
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

// Run enqueues a launch of k over r. It does not wait, and makes no event.
//
// The arguments are checked against the kernel's declaration:
//
//   - A pointer takes a [*Buffer]. If it points to a built-in type, the elements
//     must be of that type; a buffer of scalars also serves for their vectors.
//   - A local pointer takes a [Local], an image an [*Image], a sampler a [*Sampler].
//   - A scalar takes the Go type of the same size and sign, or an int or float64
//     whose value fits. A vector takes an array, such as [4]float32 for float4.
//   - A struct or a typedef, which cannot be checked, takes a [Raw].
//
// Buffers and images may be closed, or dropped, as soon as Run returns.
func (q *Queue) Run(k *Kernel, r Range, args ...any) error {
	_, err := orZero(q).run(detached, orZero(k), &r, args)
	return err
}

// RunAsync is Run with an event.
func (q *Queue) RunAsync(k *Kernel, r Range, args ...any) (*Event, error) {
	return orZero(q).run(async, orZero(k), &r, args)
}

func (q *Queue) run(m mode, k *Kernel, r *Range, args []any) (e *Event, err error) {
	// On the stack, unless there are many.
	values, uses := make([]argument, 8), make([]use, 1+8)
	if len(args) > len(values) {
		values, uses = make([]argument, len(args)), make([]use, 1+len(args))
	}
	uses[0].object = &k.object
	used, err := k.bind(args, values, uses[1:])
	if values, uses = values[:len(args)], uses[:1+used]; err == nil {
		err = r.check(k)
	}
	if err == nil {
		err = q.borrowWith(uses, func() (err error) {
			if m == detached {
				if err := q.lane.throttle(commandBytes); err != nil {
					return err
				}
				if !k.samples && q.isClear() {
					return k.launcher.launch(cl.Order{Queue: q.raw}, values, &r.shape)
				}
			}
			launcher, values, shape := k.launcher, slices.Clone(values), r.shape
			e, err = q.start(m, &task{enqueue: func(o cl.Order) error { return launcher.launch(o, values, &shape) }}, uses)
			return err
		})
	}
	return made(e, "run kernel", k.info.Name, err)
}

// A launcher makes setting the arguments and enqueuing one step, which they are
// not in OpenCL.
type launcher struct {
	mu      sync.Mutex
	driver  cl.Launcher
	current []argument // what the driver has, so that it is not told again
	shared  bool       // other code has the kernel too, and may set arguments
}

func (l *launcher) launch(o cl.Order, values []argument, shape *cl.NDRange) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Under faults, the calls that are made must not depend on earlier runs.
	remember := !l.shared && !fault.Armed()
	for i := range values {
		v := &values[i]
		if remember && *v == l.current[i] {
			continue
		}
		if err := l.driver.Set(i, &v.Arg); err != nil {
			l.current[i] = argument{}
			return err
		}
		l.current[i] = *v
	}
	return l.driver.Launch(o, shape)
}

func (l *launcher) share() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shared = true
}
