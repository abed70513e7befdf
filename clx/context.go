package clx

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// A Context owns everything that is made for one device. It may be used from
// any number of goroutines, as may all that it owns.
type Context struct {
	h       *handle.Owned[cl.Object]
	raw     cl.Object // h's value, for the constructors of its children
	device  Device
	sched   *scheduler
	account *account
	service *Queue  // initializes memory, so that no user's queue is needed
	stager  *stager // nil if transfers are not staged

	formats   [2][3]atomic.Pointer[[]Format] // by dimensions and Access, once known
	callbacks atomic.Int32                   // users' callbacks that are running inside a borrow
}

// A ContextOption is an option for [Open].
type ContextOption func(*contextConfig)

type contextConfig struct {
	criteria []criterion
	budget   *handle.Budget
	staging  *int
}

// Budget charges the context's buffers and images to b, which several contexts
// may share. By default a context may have nine tenths of a device's own
// memory, or half of the memory that a device shares with the host.
func Budget(b *handle.Budget) ContextOption {
	return func(cfg *contextConfig) { cfg.budget = b }
}

// Staging sends blocking transfers of at least minBytes through pinned memory,
// in pieces that all cores copy while the device moves the piece before. Zero
// turns that off. The default is 32 MiB on a discrete GPU, and off elsewhere.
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
// there is one.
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
	device, err := chooseDevice(devices, cfg.criteria)
	if err != nil {
		return nil, err
	}
	return newContext(device, cfg, func() (cl.Object, error) { return cl.CreateContext(device.Platform.id, device.id) })
}

func newContext(device Device, cfg contextConfig, create func() (cl.Object, error)) (_ *Context, err error) {
	// The loader has every function, and would jump through a null pointer for
	// one that an older driver lacks.
	if v := device.Version; strings.HasPrefix(v, "OpenCL 1.0") || strings.HasPrefix(v, "OpenCL 1.1") {
		return nil, fmt.Errorf("%v has %s, and 1.2 is needed: %w", device, v, errors.ErrUnsupported)
	}
	c := &Context{device: device, sched: new(scheduler), account: newAccount(device, cfg.budget)}
	c.h, err = handle.New(func() (raw cl.Object, err error) {
		c.raw, err = create()
		return c.raw, err
	}, cl.Object.Release, handle.Name("clx.Context"))
	if err != nil {
		return nil, err
	}
	var scope handle.Scope
	defer scope.End(&err)
	scope.Add(c.h)
	if c.service, err = c.newQueue(0); err != nil {
		return nil, err
	}
	if c.stager, err = c.newStager(cfg.staging); err != nil {
		return nil, err
	}
	scope.Keep()
	return c, nil
}

// Device describes the context's device.
func (c *Context) Device() Device { return orZero(c).device }

// Budget returns the budget that buffers and images are charged to.
func (c *Context) Budget() *handle.Budget { return orZero(orZero(c).account).budget }

// Close fails the user events that are unset, waits for work in flight, and
// closes everything that the context owns.
//
// What a Map or WithPointer callback is using is released when that returns, and
// Close does not wait for it.
func (c *Context) Close() error {
	c = orZero(c)
	if c.h.Use(func(cl.Object) error { return nil }) != nil {
		return nil
	}
	err := c.h.Close()
	if c.callbacks.Load() > 0 { // this may be one of them, and would wait for itself
		err = errors.Join(err, c.sched.drain())
	} else {
		err = c.h.Wait(context.Background())
	}
	return wrap("close", "context", err)
}

// callback runs a user's function inside a borrow.
func (c *Context) callback(f func()) {
	c.callbacks.Add(1)
	defer c.callbacks.Add(-1)
	f()
}
