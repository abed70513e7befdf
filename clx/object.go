package clx

import (
	"sync/atomic"

	"github.com/safehandle/safehandle/clx/internal/sched"
	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// An object is a driver object that belongs to a Context.
type object struct {
	h      *handle.Owned[cl.Object]
	raw    cl.Object // h's value: valid only while h is borrowed, or a child of h is open
	serial uint64    // tells it from an earlier object that had its ID
	ctx    *Context
	block  *block // for a buffer or an image
}

var serials atomic.Uint64

// own makes a child of c from what create returns, and releases it plainly.
func (c *Context) own(name string, create func() (cl.Object, error)) (object, error) {
	return c.ownWith(create, cl.Object.Release, handle.Name(name), handle.Parent(c.h))
}

// ownWith is own with a choice of options, and of release, which must not refer
// to c: that would keep a forgotten Context from being collected.
func (c *Context) ownWith(create func() (cl.Object, error), release func(cl.Object) error, opts ...handle.Option) (o object, err error) {
	o.serial, o.ctx = serials.Add(1), c
	o.h, err = handle.New(func() (raw cl.Object, err error) {
		o.raw, err = create()
		return o.raw, err
	}, release, opts...)
	return o, err
}

// borrow runs f while the object cannot be released.
func (o *object) borrow(f func() error) error {
	return o.h.Use(func(cl.Object) error { return f() })
}

// A use is a command's need for an object.
type use struct {
	*object
	span sched.Span // for memory, the bytes that the command touches
}

// borrowAll runs f while the objects, and q unless it is nil, are borrowed,
// provided that they belong to c.
func (c *Context) borrowAll(q *Queue, uses []use, f func() error) error {
	handles := make([]*handle.Owned[cl.Object], 0, 8)
	if q != nil {
		handles = append(handles, q.h)
	}
	for i := range uses {
		handles = append(handles, uses[i].h)
	}
	return handle.UseAll(handles, func([]cl.Object) error {
		for i := range uses {
			u := &uses[i]
			if u.ctx != c {
				return invalid("the %s belongs to another context", u.raw.Class.Name)
			}
		}
		return f()
	})
}

// orZero lets a nil pointer stand for the zero value, which acts as closed.
func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

// made returns v, or nil and the wrapped error.
func made[T any](v *T, op, subject string, err error) (*T, error) {
	if err != nil {
		return nil, wrap(op, subject, err)
	}
	return v, nil
}
