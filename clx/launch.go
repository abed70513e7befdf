package clx

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/cl"
)

// Run enqueues a launch of k over r. It does not wait, and makes no event.
//
// The arguments are checked against the kernel's declaration:
//
//   - A pointer takes a [*Buffer] of its type, or nil for NULL. A pointer to float4
//     also takes a buffer of float32, and so on. For a pointer to a struct, the
//     elements must have the struct's size, or be bytes.
//   - A local pointer takes a [Local], an image an [*Image], a sampler a [*Sampler].
//   - A scalar takes the Go type of the same size and sign, or an int or float64
//     whose value fits. A vector takes an array, such as [4]float32 for float4.
//   - A typedef takes the same as the type that it stands for. An enum takes an
//     int32, a uint32 or an int.
//   - A struct takes a [Raw] of its size.
//
// If r is empty, the arguments are checked and nothing runs.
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
	switch {
	case err != nil:
	case r.empty():
		for i := range uses {
			uses[i].span = sched.Span{} // it touches no memory
		}
		e, err = q.mark(m, uses...)
	default:
		e, err = q.command(m, &sched.Work{Name: k.info.Name}, uses,
			func(o cl.Order) error { return k.launcher.launch(q.lane, &o, values, &r.shape) },
			func() step { return k.launcher.later(q.lane, values, r.shape) })
	}
	return made(e, "run kernel", k.info.Name, err)
}

// A launcher sets a kernel's arguments and enqueues it. The scheduler's lock makes
// that one step, which it is not in OpenCL.
type launcher struct {
	driver  cl.Launcher
	current []argument  // the arguments that are set, so that equal ones are skipped
	epoch   uint64      // current is forgotten with each run of a test that injects faults
	shared  atomic.Bool // other code has the kernel too, and may set arguments
	overlap *overlap    // nil unless the driver has the sharesVariants quirk
	copies  bool        // each launch goes through launchCopy
}

func (l *launcher) launch(on *sched.Lane, o *cl.Order, values []argument, shape *cl.NDRange) error {
	if l.copies {
		return l.launchCopy(on, o, values, shape)
	}
	if epoch := fault.Epoch(); epoch != l.epoch || l.shared.Load() {
		l.epoch = epoch
		clear(l.current)
	}
	for i := range values {
		v := &values[i]
		if v.equal(&l.current[i]) {
			continue
		}
		if err := l.driver.Set(i, &v.Arg); err != nil {
			l.current[i] = argument{}
			return err
		}
		l.current[i] = *v
	}
	if l.overlap == nil {
		return l.driver.Launch(o, shape)
	}
	return l.overlap.launch(on, o, shape, &l.driver)
}

// launchCopy launches a copy of the kernel, which ends with the launch. Otherwise the
// driver would keep the arguments' memory, outside the budget, after they were closed.
func (l *launcher) launchCopy(on *sched.Lane, o *cl.Order, values []argument, shape *cl.NDRange) error {
	kernel, err := cl.CloneKernel(l.driver.Kernel)
	if err != nil {
		return err
	}
	once := &launcher{driver: cl.Launcher{Kernel: kernel}, current: make([]argument, len(values))}
	err = once.launch(on, o, values, shape)
	return errors.Join(err, once.driver.Kernel.ReleaseQuietly())
}

// later returns a step that launches with a copy of values.
func (l *launcher) later(on *sched.Lane, values []argument, shape cl.NDRange) step {
	kept := slices.Clone(values)
	return func(o cl.Order) error {
		shape := shape // taking the address of the captured one would move it to the heap
		return l.launch(on, &o, kept, &shape)
	}
}

func (l *launcher) share() { l.shared.Store(true) }
