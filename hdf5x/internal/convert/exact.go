package convert

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// EncodeAs replaces the contents of buf with value, which must fit l exactly. The
// type in l is in its memory form.
func (c *Codec) EncodeAs(buf *Buffer, value any, l Layout) error {
	switch {
	case l.Null && value == nil:
		buf.Reset(0)
		return nil
	case l.Null:
		return fmt.Errorf("a null attribute cannot have a value of Go type %T", value)
	case value == nil:
		return fmt.Errorf("cannot store nil as %v", l.Type)
	case len(l.Dims) > dtype.MaxRank || slices.ContainsFunc(l.Dims, func(n int) bool { return n < 0 }):
		return fmt.Errorf("the shape %v is impossible", l.Dims)
	}
	v := reflect.ValueOf(value)
	p, err := compiler{c, true}.value(l, v.Type())
	if err != nil {
		return err
	}
	// A wrong shape must not decide how much is allocated.
	if dims := dimsOf(v, min(rank(l.Type, v.Type()), len(l.Dims))); grid.Product(dims...) < grid.Product(l.Dims...) || !rectangular(v, dims) {
		return fmt.Errorf("a value of Go type %T does not have the shape %v", value, l.Dims)
	}
	buf.Reset(l.Size())
	return buf.fill(p, addressOf(value), 1)
}

// DimsOf returns the shape that value has when its elements are of type t.
func DimsOf(value any, t *dtype.Type) []int {
	if value == nil {
		return nil
	}
	v := reflect.ValueOf(value)
	return dimsOf(v, rank(t, v.Type()))
}

// dimsOf measures the outermost n of the slices and arrays in v, by their first elements.
func dimsOf(v reflect.Value, n int) (dims []int) {
	for g := v.Type(); len(dims) < n && isList(g); g = g.Elem() {
		length := 0
		if v.IsValid() {
			length = v.Len()
		} else if g.Kind() == reflect.Array {
			length = g.Len()
		}
		if dims = append(dims, length); v.IsValid() && length > 0 {
			v = v.Index(0)
		} else {
			v = reflect.Value{}
		}
	}
	return dims
}

// IsNatural reports whether value has the Go type that an interface gets from l.
func (c *Codec) IsNatural(value any, l Layout) bool {
	if l.Null || value == nil {
		return l.Null && value == nil
	}
	g, natural := reflect.TypeOf(value), slicesOf(c.Natural(l.Type), len(l.Dims))
	return g == natural || g == slicesOf(c.natural(l.Type, true), len(l.Dims)) || isAny(natural) && (g == c.Ref || g == c.RegionRef)
}

// Successor returns the layout for a natural value that replaces one of layout l.
// It is l, but for a new shape, and for strings that have outgrown their length.
// needsUTF8 is set if they have outgrown ASCII too.
func (c *Codec) Successor(value any, l Layout) (next Layout, needsUTF8 bool) {
	if l.Null {
		return l, false
	}
	v := reflect.ValueOf(value)
	next = Layout{Type: l.Type, Dims: dimsOf(v, len(l.Dims))}
	if empty := slices.Index(next.Dims, 0); empty >= 0 { // an empty slice does not say what is in it
		copy(next.Dims[empty+1:], l.Dims[empty+1:])
	}
	if l.Type.Class != dtype.String && l.Type.Class != dtype.VarString {
		return next, false
	}
	var span textSpan
	measure(v, reflect.TypeFor[string](), &span, 0)
	if t := l.Type; t.Class == dtype.String && span.width > t.Size {
		if t.Pad == dtype.NullTerm {
			span.width++
		}
		next.Type = t.With(func(t *dtype.Type) { t.Size = span.width })
	}
	return next, span.utf8 && !l.Type.UTF8
}
