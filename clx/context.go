package clx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/handle/fault"
	"github.com/safehandle/safehandle/internal/cl"
)

// A Context owns everything that is made for one device. It may be used from
// any number of goroutines, as may all that it owns.
type Context struct {
	h       *handle.Owned[cl.Object]
	raw     cl.Object // h's value, for the constructors of its children
	device  Device
	sched   *sched.Scheduler
	account *account
	service *Queue  // for the package's own commands
	stager  *stager // nil if transfers are not staged
	cache   string  // the folder of built programs, if any

	formats   [len(imageKinds)][3]atomic.Pointer[formatList] // by kind and Access, once known
	callbacks atomic.Int32                                   // users' callbacks that are running inside a borrow
}

// A ContextOption is an option for [Open].
type ContextOption func(*contextConfig)

type contextConfig struct {
	criteria []criterion
	budget   *handle.Budget
	staging  *int
	cache    *string
	trace    *Trace
}

// Budget charges the context's buffers and images to b, which several contexts
// may share. By default a context may have nine tenths of a device's own
// memory, or half of the memory that a device shares with the host.
func Budget(b *handle.Budget) ContextOption {
	return func(cfg *contextConfig) { cfg.budget = b }
}

// Staging sends blocking transfers of at least minBytes through page-locked memory,
// in pieces. The cores copy one piece while the device moves another. Zero turns
// that off. The default is 32 MiB on a discrete GPU, and off elsewhere.
func Staging(minBytes int) ContextOption {
	return func(cfg *contextConfig) { cfg.staging = &minBytes }
}

func configure[C any, O ~func(*C)](opts []O) C {
	var cfg C
	for _, opt := range opts {
		if opt != nil {
			opt(&cfg)
		}
	}
	return cfg
}

// Open makes a context on the best device that the options allow: a GPU if
// there is one. It skips devices that are too old, or whose driver fails.
//
// If no option chooses a device, the environment variable
// SAFEHANDLE_OPENCL_DEVICE may. It holds cpu, gpu, accelerator, an index into
// [Devices], or part of a name.
func Open(opts ...ContextOption) (*Context, error) {
	c, err := open(configure(opts))
	return made(c, "open", "context", err)
}

func open(cfg contextConfig) (*Context, error) {
	devices, err := listDevices()
	if err != nil {
		return nil, err
	}
	if devices, err = chooseDevices(devices, cfg.criteria); err != nil {
		return nil, err
	}
	var failures error
	for _, d := range devices {
		c, err := newContext(d, cfg, func() (cl.Object, error) { return cl.CreateContext(d.Platform.id, d.id) })
		if err == nil || errors.Is(err, fault.ErrInjected) {
			return c, err
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func newContext(device Device, cfg contextConfig, create func() (cl.Object, error)) (_ *Context, err error) {
	// The loader has every function, and would jump through a null pointer for
	// one that an older driver lacks.
	if v := device.Version; strings.HasPrefix(v, "OpenCL 1.0") || strings.HasPrefix(v, "OpenCL 1.1") {
		return nil, fmt.Errorf("%v has %s, and 1.2 is needed: %w", device, v, errors.ErrUnsupported)
	}
	c := &Context{device: device, sched: new(sched.Scheduler)}
	if c.cache, err = openCache(cfg.cache); err != nil {
		return nil, fmt.Errorf("the program cache: %w", err)
	}
	trace, endTrace := traceFor(cfg.trace)
	if trace != nil {
		c.sched.Record = trace.recorder(device)
	}
	var leave func() error
	c.h, err = handle.New(func() (raw cl.Object, err error) {
		if c.raw, err = create(); err == nil {
			c.account, leave = openAccount(cmp.Or(cfg.budget, defaultBudget(&device)), c.sched)
		}
		return c.raw, err
	}, func(raw cl.Object) error { return errors.Join(leave(), raw.Release(), endTrace()) }, handle.Name("clx.Context"))
	if err != nil {
		return nil, err
	}
	if c.service, err = c.newQueue(0); err == nil {
		c.stager, err = c.newStager(cfg.staging)
	}
	if err != nil {
		return nil, errors.Join(err, c.closeHandles())
	}
	return c, nil
}

// Device describes the context's device.
func (c *Context) Device() Device { return orZero(c).device }

// Budget returns the budget that buffers and images are charged to.
func (c *Context) Budget() *handle.Budget { return orZero(orZero(c).account).budget }

// Close fails the user events that are unset, waits for work in flight, and
// closes everything that the context owns.
//
// Close does not wait for a Map or WithPointer callback. The objects that the
// callback uses are released when it returns.
func (c *Context) Close() error {
	c = orZero(c)
	if c.h == nil {
		return nil
	}
	wasOpen := c.h.Use(func(cl.Object) error { return nil }) == nil
	err := c.closeHandles()
	if c.callbacks.Load() > 0 { // this may be one of them, and would wait for itself
		err = errors.Join(err, c.sched.Drain())
	} else if released := c.h.Wait(context.Background()); wasOpen {
		err = released
	}
	return wrap("close", "context", err)
}

// closeHandles closes c, and the children that it made for itself.
func (c *Context) closeHandles() error {
	return errors.Join(c.h.Close(), orZero(c.stager).h.Close(), orZero(c.service).h.Close())
}

// callback runs a user's function inside a borrow.
func (c *Context) callback(f func()) {
	c.callbacks.Add(1)
	defer c.callbacks.Add(-1)
	f()
}
