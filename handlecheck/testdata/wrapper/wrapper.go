// Package wrapper is a user's wrapper of an imaginary device library.
package wrapper

import (
	"io"
	"unsafe"

	"github.com/safehandle/safehandle/handle"
)

func create() (unsafe.Pointer, error) { return nil, nil }
func release(unsafe.Pointer) error    { return nil }

func own(opts ...handle.Option) (*handle.Owned[unsafe.Pointer], error) {
	return handle.New(create, release, append(opts, handle.Name("thing"))...)
}

type Resource interface {
	Ping() error
	Close() error
}

type Device struct {
	h    *handle.Owned[unsafe.Pointer]
	name string
}

func Open(name string) (_ *Device, err error) {
	var s handle.Scope
	defer s.End(&err)
	d := &Device{name: name}
	if d.h, err = own(); err != nil {
		return nil, err
	}
	s.Add(d)
	if err := d.Ping(); err != nil {
		return nil, err
	}
	s.Keep()
	return d, nil
}

func OpenResource() (Resource, error) { return Open("any") }
func OpenCloser() (io.Closer, error)  { return Open("any") }

var shared *Device

func Default() *Device {
	if shared == nil {
		shared, _ = Open("default")
	}
	return shared
}

func (d *Device) Name() string { return d.name }
func (d *Device) Ping() error  { return d.h.Use(func(unsafe.Pointer) error { return nil }) }
func (d *Device) Close() error { return d.h.Close() }

// Finish closes the device under another name.
func (d *Device) Finish() { d.Ping(); d.Close() }

func (d *Device) Reconnect() (err error) {
	d.h.Close()
	d.h, err = own()
	return err
}

func (d *Device) WithRaw(f func(unsafe.Pointer) error) error { return d.h.Use(f) }

type Buffer[T any] struct {
	*handle.Owned[unsafe.Pointer]
	device *Device
}

func NewBuffer[T any](d *Device) (*Buffer[T], error) {
	h, err := own(handle.Parent(d.h))
	if err != nil {
		return nil, err
	}
	return &Buffer[T]{h, d}, nil
}

func (b *Buffer[T]) Device() *Device { return b.device }

func view[T any](p unsafe.Pointer) []T { return unsafe.Slice((*T)(p), 8) }

func (b *Buffer[T]) Map(f func(offset int, data []T) error) error {
	return b.Use(func(p unsafe.Pointer) error { return f(0, view[T](p)) })
}

// Labels lends nothing: the slice is the callback's to keep.
func (b *Buffer[T]) Labels(f func([]string)) error {
	return b.Use(func(unsafe.Pointer) error { f([]string{"a"}); return nil })
}

// Stream is a child that its device does not own.
type Stream struct{ h *handle.Owned[unsafe.Pointer] }

func (d *Device) NewStream() (Stream, error) {
	h, err := own()
	return Stream{h}, err
}

func (s Stream) Sync() error { return s.h.Use(func(unsafe.Pointer) error { return nil }) }
func (s Stream) Free()       { s.h.Close() }

// Session takes over its device.
type Session struct{ d *Device }

func NewSession(d *Device) *Session { d.Ping(); return &Session{d} }
func (s *Session) Close() error     { return s.d.Close() }

func Check(r Resource) error { return r.Ping() }
