package faulty

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/safehandle/safehandle/handle"
)

type bug string

const (
	none                 bug = "none"
	paddingInFile        bug = "padding written to a file"
	unsetOutParameter    bug = "out-parameter used after a failed look-up"
	halfFilledLeak       bug = "leak in a half-filled array"
	halfFilledBadFree    bug = "bad free in a half-filled array"
	wrongDeallocator     bug = "mismatched deallocator"
	parentReleasedFirst  bug = "parent released first"
	swallowedCloseError  bug = "swallowed close error"
	swallowedWriteError  bug = "swallowed write error"
	uncheckedNull        bug = "unchecked NULL"
	earlyReturnLeak      bug = "native memory leaked by an early return"
	constructorLeak      bug = "handle leaked by a failed constructor"
	retriedClose         bug = "failed close retried"
	escapedPointer       bug = "pointer used outside its borrow"
	doubleFree           bug = "second Close frees again"
	junkClosed           bug = "junk from a failed open closed"
	truncateBeforeWrite  bug = "old value lost by a failed write"
	selfReferringRelease bug = "release keeps its own handle alive"
)

// A wrapper is a binding of the library that is right but for one bug.
type wrapper struct {
	lib *library
	bug bug
}

func (w wrapper) check(status int) error {
	if status == statusOK {
		return nil
	}
	var name *string
	if w.lib.errorName(&name) != statusOK && w.bug != unsetOutParameter {
		name = new("unknown")
	}
	return fmt.Errorf("status %d (%s)", status, *name)
}

// An object is a store or a cursor.
type object struct {
	wrapper
	h   *handle.Owned[pointer]
	raw pointer
}

func (w wrapper) open(parent pointer, opts ...handle.Option) (*object, error) {
	o := &object{wrapper: w}
	create := func() (pointer, error) {
		err := w.check(w.lib.open(parent, &o.raw))
		if err != nil && w.bug == junkClosed {
			w.lib.close(o.raw, parent)
		}
		return o.raw, err
	}
	release := func(p pointer) error { return w.release(p, parent) }
	if w.bug == selfReferringRelease {
		release = func(pointer) error { return w.release(o.raw, parent) }
	}
	var err error
	o.h, err = handle.New(create, release, opts...)
	return o, err
}

func (w wrapper) release(p, parent pointer) error {
	if w.bug == wrongDeallocator && parent != null {
		w.lib.free(p)
		return nil
	}
	err := w.check(w.lib.close(p, parent))
	switch {
	case err != nil && w.bug == retriedClose:
		return w.check(w.lib.close(p, parent))
	case w.bug == swallowedCloseError:
		return nil
	}
	return err
}

func (o *object) Close() error {
	if o.bug == doubleFree && errors.Is(o.h.Use(func(pointer) error { return nil }), handle.ErrClosed) {
		o.lib.close(o.raw, null)
	}
	return o.h.Close()
}

func (o *object) cursor() (*object, error) {
	return handle.Get(o.h, func(p pointer) (*object, error) {
		if o.bug == parentReleasedFirst {
			return o.open(p)
		}
		return o.open(p, handle.Parent(o.h))
	})
}

// put stores struct { char tag; /* 3 bytes of padding */ char value[4]; }.
func (o *object) put(tag byte, value [4]byte) error {
	return o.h.Use(func(store pointer) error {
		buffer := o.lib.malloc(8)
		if buffer == null && o.bug != uncheckedNull {
			return errors.New("out of memory")
		}
		record := o.lib.at(buffer).bytes
		if o.bug != paddingInFile {
			clear(record)
		}
		record[0] = tag
		copy(record[4:], value[:])
		if o.bug == truncateBeforeWrite {
			o.lib.at(store).bytes = nil
		}
		err := o.check(o.lib.write(store, buffer))
		if err != nil && o.bug == earlyReturnLeak {
			return err
		}
		if o.lib.free(buffer); o.bug == swallowedWriteError {
			return nil
		}
		return err
	})
}

func (o *object) contents() ([]byte, error) {
	read := func(p pointer) ([]byte, error) { return bytes.Clone(o.lib.at(p).bytes), nil }
	if o.bug == escapedPointer {
		return read(o.raw)
	}
	return handle.Get(o.h, read)
}

// withArray fills an array of n allocations, and frees it again.
func (w wrapper) withArray(n int) (err error) {
	array := make([]pointer, n)
	for i := range array {
		array[i] = junk
	}
	filled := 0
	for ; filled < n; filled++ {
		p := w.lib.malloc(1)
		if p == null {
			err = errors.New("out of memory")
			break
		}
		array[filled] = p
	}
	switch {
	case err != nil && w.bug == halfFilledLeak:
		return err
	case w.bug == halfFilledBadFree:
		filled = n
	}
	for _, p := range array[:filled] {
		w.lib.free(p)
	}
	return err
}

// withPair opens two stores, and closes them again.
func (w wrapper) withPair() (err error) {
	var s handle.Scope
	defer s.End(&err)
	for range 2 {
		o, err := w.open(null)
		if err != nil {
			if w.bug == constructorLeak {
				s.Keep()
			}
			return err
		}
		s.Add(o)
	}
	return nil
}
