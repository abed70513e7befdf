package clx

import (
	"fmt"
	"reflect"
	"sync"
)

// An element describes a Go type that a device can hold.
type element struct {
	typ    reflect.Type
	size   int
	scalar reflect.Kind // what it is made of; Invalid if it mixes kinds
	lanes  int          // how many scalars
	err    error        // why no device can hold it
}

func (e *element) String() string {
	if e.typ != nil && e.typ.Kind() == reflect.Struct {
		return fmt.Sprintf("%v (%d bytes)", e.typ, e.size)
	}
	return fmt.Sprint(e.typ)
}

var elements sync.Map // reflect.Type to *element

func elementFor[T any]() *element { return elementOf(reflect.TypeFor[T]()) }

func elementOf(t reflect.Type) *element {
	if e, ok := elements.Load(t); ok {
		return e.(*element)
	}
	e := &element{typ: t, size: int(t.Size())}
	if e.add(t, 1); e.err == nil && e.size == 0 {
		e.err = invalid("%v has no size", t)
	}
	elements.Store(t, e)
	return e
}

// add accounts for n values of type t within the element.
func (e *element) add(t reflect.Type, n int) {
	switch k := t.Kind(); k {
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Float32, reflect.Float64:
		if e.lanes > 0 && e.scalar != k {
			k = reflect.Invalid
		}
		e.scalar, e.lanes = k, e.lanes+n
	case reflect.Complex64:
		e.add(reflect.TypeFor[float32](), 2*n)
	case reflect.Complex128:
		e.add(reflect.TypeFor[float64](), 2*n)
	case reflect.Array:
		e.add(t.Elem(), n*t.Len())
	case reflect.Struct:
		for field := range t.Fields() {
			e.add(field.Type, n)
		}
	case reflect.Int, reflect.Uint, reflect.Uintptr, reflect.Bool:
		e.err = invalid("%v: Go's %v has no counterpart in OpenCL; use a sized integer such as int32", e.typ, k)
	default:
		e.err = invalid("%v holds a Go pointer", e.typ)
	}
}
