package clfuzz

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/safehandle/safehandle/fuzz"
	"github.com/safehandle/safehandle/internal/cl"
)

// A DriverError says that code outside clx was given a pointer, and that the driver
// failed a trial in which objects were leaked on purpose. [Ledger] returns one only
// if it has found no leak. It matches [fuzz.ErrBlind], unless the trial could not start.
type DriverError struct {
	Platform string // the driver's name, as in clx.Platform
	Err      error  // what the trial showed
}

func (e *DriverError) Error() string {
	return fmt.Sprintf("code outside clx was given an OpenCL pointer, and on %s %v; run this test on PoCL", e.Platform, e.Err)
}

func (e *DriverError) Unwrap() error { return e.Err }

var proofs sync.Map // cl.Device to func() error

// seesOtherCode returns nil if the driver's own counts show every kind of leak on d.
func seesOtherCode(d cl.Device) error {
	proof, _ := proofs.LoadOrStore(d, sync.OnceValue(func() error {
		if err := prove(d); err != nil {
			_, name := cl.QueryPlatform(d.Platform)
			return &DriverError{name, err}
		}
		return nil
	}))
	return proof.(func() error)()
}

// prove leaks one object of each kind in a context of its own.
func prove(d cl.Device) (err error) {
	var made []cl.Object
	defer func() { err = errors.Join(err, cl.ReleaseAll(made)) }()
	keep := func(o cl.Object, failed error) cl.Object {
		made, err = append(made, o), errors.Join(err, failed)
		return o
	}
	context := keep(cl.CreateContext(d.Platform, d.ID))
	if err != nil {
		return err
	}
	const source = "kernel void k(void) {}"
	queue, program := keep(cl.CreateQueue(context, d.ID, 0)), keep(cl.CreateProgram(context, source))
	if err != nil {
		return err
	}
	for _, trial := range []struct {
		what   string
		root   cl.Object
		create func() (cl.Object, error)
	}{
		{"buffer", context, func() (cl.Object, error) { return cl.CreateBuffer(context, cl.MEM_READ_WRITE, 1, nil) }},
		{"queue", context, func() (cl.Object, error) { return cl.CreateQueue(context, d.ID, 0) }},
		{"program", context, func() (cl.Object, error) { return cl.CreateProgram(context, source) }},
		{"kernel", program, func() (cl.Object, error) {
			if err := cl.Build(program, ""); err != nil {
				return cl.Object{}, err
			}
			return cl.CreateKernel(program, "k")
		}},
		{"event", queue, func() (cl.Object, error) { return cl.MarkQuietly(queue) }},
	} {
		leak := func() (undo func() error, err error) {
			o, err := trial.create()
			if err == nil && o.Class == cl.Event {
				err = cl.Await(o) // so that only the event can count, and not its command
			}
			if err != nil {
				return nil, errors.Join(err, o.Release())
			}
			return o.Release, nil
		}
		if err := watch(trial.root).Prove(fuzz.Plant{What: trial.what, Leak: leak}); err != nil {
			return err
		}
	}
	return nil
}

// watch returns a ledger for the driver's count of one object.
func watch(root cl.Object) fuzz.Ledger {
	return func() func() error {
		start, err := root.References()
		return func() error {
			for began := time.Now(); err == nil; time.Sleep(time.Millisecond) {
				var now int
				if now, err = root.References(); err == nil && now <= start {
					return nil
				}
				if time.Since(began) > lag/10 { // each plant that is seen costs this
					return errors.Join(err, errors.New("the count has risen"))
				}
			}
			return err
		}
	}
}
