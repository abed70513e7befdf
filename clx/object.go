package clx

import (
	"github.com/safehandle/safehandle/clx/internal/cl"
	"github.com/safehandle/safehandle/handle"
)

// An object is a driver object that belongs to a Context.
type object struct {
	h   *handle.Owned[cl.Object]
	raw cl.Object // h's value: valid only while h is borrowed, or a child of h is open
	ctx *Context

	charge *charge // for a buffer or an image
}

// own makes a child of c from what create returns, and releases it plainly.
func (c *Context) own(name string, create func() (cl.Object, error)) (object, error) {
	return c.ownWith(name, create, cl.Object.Release, handle.Option{})
}

// ownWith is own with a choice of release, which must not refer to c: that
// would keep a forgotten Context from being collected.
func (c *Context) ownWith(name string, create func() (cl.Object, error), release func(cl.Object) error, opt handle.Option) (object, error) {
	o := object{ctx: c}
	h, err := handle.New(func() (raw cl.Object, err error) {
		o.raw, err = create()
		return o.raw, err
	}, release, handle.Parent(c.h), handle.Name(name), opt)
	o.h = h
	return o, err
}

// borrow runs f while the object cannot be released.
func (o *object) borrow(f func() error) error {
	return o.h.Use(func(cl.Object) error { return f() })
}

// A use is a command's need for an object.
type use struct {
	*object
	span span // for a buffer, the bytes that the command touches
}

// borrowAll runs f while all the objects are borrowed, provided that they
// belong to c and that no mapping is in the way.
func (c *Context) borrowAll(uses []use, f func() error) error {
	if len(uses) == 0 {
		return f()
	}
	u := &uses[0]
	return u.h.Use(func(cl.Object) error {
		if u.ctx != c {
			return invalid("the %s belongs to another context", u.raw.Class.Name)
		}
		if mappings.any() && mappings.conflict(u.span) {
			return ErrMapped
		}
		return c.borrowAll(uses[1:], f)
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
