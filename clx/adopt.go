package clx

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/internal/cl"
)

// adopt gives own the reference p, and releases it unless own has taken it.
func adopt[T any](class *cl.Class, p unsafe.Pointer, own func(raw *cl.Object) (*T, error)) (*T, error) {
	if p == nil {
		return nil, wrap("adopt", class.Name, invalid("the pointer is nil"))
	}
	if err := cl.Load(); err != nil {
		return nil, wrap("adopt", class.Name, err)
	}
	raw := class.Own(uintptr(p))
	v, err := own(&raw)
	return made(v, "adopt", class.Name, errors.Join(err, raw.Release()))
}

// adoptChild is adopt for an object that must belong to c.
func adoptChild[T any](c *Context, class *cl.Class, p unsafe.Pointer, own func(raw *cl.Object) (*T, error)) (*T, error) {
	return adopt(class, p, func(raw *cl.Object) (v *T, err error) {
		err = orZero(c).h.Use(func(context cl.Object) error {
			c.share()
			id, err := raw.ContextID()
			if err == nil && id != context.ID {
				err = invalid("it belongs to another context")
			}
			if err == nil {
				v, err = own(raw)
			}
			return err
		})
		return v, err
	})
}

// AdoptContext takes over one reference to a cl_context for a single device. It
// releases that reference if it fails. Options that choose a device have no effect.
func AdoptContext(p unsafe.Pointer, opts ...ContextOption) (*Context, error) {
	return adopt(cl.Context, p, func(raw *cl.Object) (*Context, error) {
		q := raw.Query()
		ids := cl.Values[uintptr](q, cl.CONTEXT_DEVICES)
		if len(ids) != 1 {
			return nil, cmp.Or(q.Err, invalid("it has %d devices, not one", len(ids)))
		}
		q = cl.QueryDevice(ids[0])
		platformID := cl.Value[uintptr](q, cl.DEVICE_PLATFORM)
		if q.Err != nil {
			return nil, q.Err
		}
		platform, err := describePlatform(platformID)
		if err != nil {
			return nil, err
		}
		device, err := describeDevice(platform, ids[0])
		if err != nil {
			return nil, err
		}
		c, err := newContext(device, configure(opts), take(raw))
		if err == nil {
			c.share()
		}
		return c, err
	})
}

// AdoptQueue takes over one reference to an in-order cl_command_queue of c. It
// releases that reference if it fails.
func (c *Context) AdoptQueue(p unsafe.Pointer) (*Queue, error) {
	return adoptChild(c, cl.Queue, p, func(raw *cl.Object) (*Queue, error) {
		q := raw.Query()
		properties := cl.Value[uintptr](q, cl.QUEUE_PROPERTIES)
		if properties&cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 || q.Err != nil {
			return nil, cmp.Or(q.Err, invalid("it runs commands out of order"))
		}
		return c.ownQueue(properties, take(raw))
	})
}

func accessOf(q *cl.Query) Access {
	switch flags := cl.Value[uint64](q, cl.MEM_FLAGS); {
	case flags&cl.MEM_READ_ONLY != 0:
		return ReadOnly
	case flags&cl.MEM_WRITE_ONLY != 0:
		return WriteOnly
	}
	return ReadWrite
}

// AdoptBuffer takes over one reference to a cl_mem of c that is a buffer, and
// charges it to the budget. It releases that reference if it fails.
func AdoptBuffer[T any](c *Context, p unsafe.Pointer) (*Buffer[T], error) {
	return adoptChild(c, cl.Memory, p, func(raw *cl.Object) (_ *Buffer[T], err error) {
		q, elem := raw.Query(), elementFor[T]()
		b := buffer{
			elem:   elem,
			access: accessOf(q),
			base:   q.Size(cl.MEM_OFFSET),
			host:   cl.Value[uintptr](q, cl.MEM_HOST_PTR),
		}
		store := cl.Object{ID: cmp.Or(cl.Value[uintptr](q, cl.MEM_ASSOCIATED_MEMOBJECT), raw.ID), Class: cl.Memory}
		kind, size := q.Uint(cl.MEM_TYPE), q.Size(cl.MEM_SIZE)
		if err := cmp.Or(q.Err, elem.err); err != nil {
			return nil, err
		}
		if kind != cl.MEM_OBJECT_BUFFER || size%elem.size != 0 {
			return nil, invalid("it is not a buffer of whole elements of %v", elem.typ)
		}
		b.length = size / elem.size
		if b.object, err = c.allocate("clx.Buffer", size, 0, take(raw)); err == nil {
			b.block.Store = store
		}
		return &Buffer[T]{b}, err
	})
}

// AdoptImage takes over one reference to a cl_mem of c that is an image or an array
// of images, and charges it to the budget. It releases that reference if it fails.
func AdoptImage[T any](c *Context, p unsafe.Pointer) (*Image[T], error) {
	return adoptChild(c, cl.Memory, p, func(raw *cl.Object) (_ *Image[T], err error) {
		q := raw.Query()
		m, code := picture{access: accessOf(q)}, uintptr(q.Uint(cl.MEM_TYPE))
		for imageKinds[m.kind].code != code {
			if m.kind++; int(m.kind) == len(imageKinds) {
				return nil, cmp.Or(q.Err, invalid("it is not an image with memory of its own"))
			}
		}
		q = cl.QueryImage(*raw)
		format := cl.Value[cl.ImageFormat](q, cl.IMAGE_FORMAT)
		m.format = Format{ChannelOrder(format.Order), ChannelType(format.Type)}
		var n [3]int
		for axis, param := range imageKinds[m.kind].axes {
			n[axis] = q.Size(param)
		}
		m.size = Size{n[0], n[1], n[2]}
		if err := cmp.Or(q.Err, m.format.holds(elementFor[T]())); err != nil {
			return nil, err
		}
		m.object, err = c.allocate("clx.Image", m.bytes(m.size), 0, take(raw))
		return &Image[T]{m}, err
	})
}

// AdoptSampler takes over one reference to a cl_sampler of c. It releases that
// reference if it fails.
func (c *Context) AdoptSampler(p unsafe.Pointer) (*Sampler, error) {
	return adoptChild(c, cl.Sampler, p, func(raw *cl.Object) (*Sampler, error) {
		o, err := c.own("clx.Sampler", take(raw))
		return &Sampler{o}, err
	})
}

// AdoptProgram takes over one reference to a cl_program of c that was built with
// -cl-kernel-arg-info. It releases that reference if it fails.
func (c *Context) AdoptProgram(p unsafe.Pointer) (*Program, error) {
	return adoptChild(c, cl.Program, p, func(raw *cl.Object) (*Program, error) {
		origins, err := c.originsOfAdopted(*raw)
		p := new(Program)
		if err == nil {
			p.declared, err = c.declare(*raw, origins...)
		}
		if err == nil || cl.HasCode(err, cl.KERNEL_ARG_INFO_NOT_AVAILABLE) { // each kernel then says so
			p.object, err = c.own("clx.Program", take(raw))
		}
		return p, err
	})
}

// AdoptKernel takes over one reference to a cl_kernel of c whose program was
// built with -cl-kernel-arg-info. It releases that reference if it fails.
func (c *Context) AdoptKernel(p unsafe.Pointer) (*Kernel, error) {
	return adoptChild(c, cl.Kernel, p, func(raw *cl.Object) (*Kernel, error) {
		k, err := c.ownKernel(declarations{}, take(raw))
		if err == nil {
			k.launcher.share()
		}
		return k, err
	})
}

// AdoptEvent takes over one reference to the cl_event of a command in c, whose
// queue the caller has flushed. It releases that reference if it fails. It
// refuses a user event, since nothing could end a wait for one that is never set.
func (c *Context) AdoptEvent(p unsafe.Pointer) (*Event, error) {
	return adoptChild(c, cl.Event, p, func(raw *cl.Object) (*Event, error) {
		q := raw.Query()
		if q.Uint(cl.EVENT_COMMAND_TYPE) == cl.COMMAND_USER || q.Err != nil {
			return nil, cmp.Or(q.Err, invalid("it is a user event"))
		}
		return c.newEvent(func() (*sched.Command, error) {
			event, err := take(raw)()
			return c.sched.Adopt(event), err
		}, (*sched.Command).Release)
	})
}
