package cl

import (
	"errors"
	"sync/atomic"

	"github.com/safehandle/safehandle/handle/fault"
)

// A Class is a kind of reference-counted object.
type Class struct {
	Name                  string
	retain, release, info function
	root                  bool // other objects count on it; see ledger
	countParam            uintptr
	contextParam          uintptr
	held                  atomic.Int64 // how many references this package has
}

var classes []*Class

func class(name, suffix string, root bool, countParam, contextParam uintptr) *Class {
	c := &Class{
		Name:         name,
		root:         root,
		release:      declare("clRelease"+suffix, 1, fault.Release),
		info:         declare("clGet"+suffix+"Info", 5, fault.Call),
		countParam:   countParam,
		contextParam: contextParam,
	}
	if root || name == "event" { // no command keeps one of these
		c.retain = declareQuiet("clRetain"+suffix, 1)
	} else {
		c.retain = declare("clRetain"+suffix, 1, fault.Acquire)
	}
	classes = append(classes, c)
	return c
}

// The classes.
var (
	Context = class("context", "Context", true, CONTEXT_REFERENCE_COUNT, 0)
	Queue   = class("queue", "CommandQueue", true, QUEUE_REFERENCE_COUNT, QUEUE_CONTEXT)
	Memory  = class("memory object", "MemObject", false, MEM_REFERENCE_COUNT, MEM_CONTEXT)
	Sampler = class("sampler", "Sampler", false, SAMPLER_REFERENCE_COUNT, SAMPLER_CONTEXT)
	Program = class("program", "Program", true, PROGRAM_REFERENCE_COUNT, PROGRAM_CONTEXT)
	Kernel  = class("kernel", "Kernel", false, KERNEL_REFERENCE_COUNT, KERNEL_CONTEXT)
	Event   = class("event", "Event", false, EVENT_REFERENCE_COUNT, EVENT_CONTEXT)
)

// An Object is one reference to a driver object. The zero Object is none.
type Object struct {
	ID    uintptr
	Class *Class
}

// Own returns the Object for a reference that the caller has been given.
func (c *Class) Own(id uintptr) Object {
	o := Object{id, c}
	ledger.add(o)
	return o
}

// Retain takes another reference.
func (o Object) Retain() (Object, error) {
	if err := o.Class.retain.with(o.ID).status(); err != nil {
		return Object{}, err
	}
	return o.Class.Own(o.ID), nil
}

// Release gives the reference up.
func (o Object) Release() error { return o.release(false) }

// ReleaseQuietly is Release at a moment that depends on timing.
func (o Object) ReleaseQuietly() error { return o.release(true) }

func (o Object) release(quiet bool) error {
	if o.ID == 0 {
		return nil
	}
	ledger.remove(o)
	return function{o.Class.release.symbol, quiet}.with(o.ID).status()
}

// ReleaseAll releases objects, last first.
func ReleaseAll(objects []Object) error {
	var errs []error
	for i := len(objects) - 1; i >= 0; i-- {
		if err := objects[i].Release(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Query starts reading the object's properties.
func (o Object) Query() *Query { return query(o.Class.info, o.ID) }

// ContextID returns the context that the object belongs to.
func (o Object) ContextID() (uintptr, error) {
	q := o.Query()
	id := Value[uintptr](q, o.Class.contextParam)
	return id, q.Err
}

// References asks the driver for the object's reference count.
func (o Object) References() (int, error) {
	q := query(o.Class.info.quietly(), o.ID)
	n := q.Uint(o.Class.countParam)
	return n, q.Err
}
