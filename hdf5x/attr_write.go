package hdf5x

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// SetAttr creates or replaces an attribute. The package documentation lists
// the types that value may have. Nested slices and arrays give its shape, and
// nil or a nil pointer makes it null.
//
// If value is an [Attribute], from [As] or [Object.Attrs], the attribute gets exactly
// its type and shape.
//
// Otherwise, an attribute that exists keeps its HDF5 type if value has the Go type
// that Attr[any] returns for it. So a value that was read can be changed and written
// back. If it no longer fits, that is an error, except that a string type is made
// longer, or changed to UTF-8, as needed.
//
// After an error the attribute has its old value or the new one. If several steps
// fail in a row, the new value may be left under a temporary name, which the error gives.
func (o *object) SetAttr(name string, value any) error {
	return o.use("set attribute", name, func(b *backend.Object) error { return setAttr(b, name, value) })
}

// As returns a value for [Object.SetAttr] that is stored with the type t. value is one
// element of that type, or nested slices or arrays of them, which give the attribute
// its shape. A nil value makes the attribute null.
func As(t Type, value any) Attribute {
	info := AttrInfo{Type: t, Null: value == nil}
	if t.t != nil {
		info.Dims = convert.DimsOf(value, t.t)
	}
	return Attribute{info, value}
}

// DeleteAttr removes an attribute.
func (o *object) DeleteAttr(name string) error {
	return edit(o, "delete attribute", name, func(e store.Editor) error { return e.DeleteAttr(name) })
}

func setAttr(b *backend.Object, name string, value any) error {
	a := newAttrOf(b, name, value)
	defer a.release()
	if err := a.encode(0); err != nil {
		return err
	}
	return a.store()
}

// A newAttr holds a value while it is encoded, and then stored as an attribute.
type newAttr struct {
	on      *backend.Object
	name    string
	value   any
	encoded store.Value
	buf     convert.Buffer
}

var newAttrs = sync.Pool{New: func() any { return new(newAttr) }}

// newAttrOf returns a newAttr, which the caller must release.
func newAttrOf(b *backend.Object, name string, value any) *newAttr {
	a := newAttrs.Get().(*newAttr)
	a.on, a.name, a.value, a.buf.File = b, name, value, b.File
	return a
}

func (a *newAttr) release() {
	a.on, a.value, a.buf.File = nil, nil, nil
	if a.buf.Release(); a.buf.Footprint() <= 4<<20 {
		newAttrs.Put(a)
	}
}

// encode converts the value to bytes. Unless width is zero, it is the fixed length of its strings.
func (a *newAttr) encode(width int) error {
	if err := store.CheckStored(a.name); err != nil {
		return err
	}
	if exact, ok := a.value.(Attribute); ok {
		t, named, err := exact.Type.storedIn(a.on.Node)
		if err != nil {
			return err
		}
		return a.encodeAs(exact.Value, convert.Layout{Type: t, Dims: exact.Dims, Null: exact.Null}, named)
	}
	l, err := types.EncodeValue(&a.buf, a.value, width)
	if err == nil {
		a.describe(l, 0)
		a.encoded.Tentative = width == 0
		return nil
	}
	// Maps and ragged slices have no type of their own, but may have come from this attribute.
	if old, lookErr := a.on.Attr(a.name, false); lookErr == nil && a.succeeds(&old) {
		return a.encodeLike(&old)
	}
	return err
}

func (a *newAttr) describe(l convert.Layout, named store.Address) {
	a.encoded = store.Value{Type: l.Type, Named: named, Dims: l.Dims, Null: l.Null, Data: a.buf.Bytes, Size: a.buf.StoredSize()}
}

func (a *newAttr) encodeAs(value any, l convert.Layout, named store.Address) error {
	err := types.EncodeAs(&a.buf, value, l)
	a.describe(l, named)
	return err
}

func layoutOf(a *store.Attr) convert.Layout {
	return convert.Layout{Type: a.Type, Dims: a.Dims, Null: a.Null}
}

// succeeds reports whether the value is to keep the type of the one that it replaces.
func (a *newAttr) succeeds(old *store.Attr) bool { return types.IsNatural(a.value, layoutOf(old)) }

// encodeLike encodes the value with the type of the old attribute.
func (a *newAttr) encodeLike(old *store.Attr) error {
	l, needsUTF8 := types.Successor(a.value, layoutOf(old))
	if needsUTF8 { // unless it is unchanged: many writers call any bytes ASCII
		was, err := attr[any](a.on, a.name)
		if err != nil {
			return err
		}
		l.Type = l.Type.With(func(t *dtype.Type) { t.UTF8 = !reflect.DeepEqual(was, a.value) })
	}
	named := old.Named
	if !l.Type.Equal(old.Type) {
		named = 0
	}
	l.Type = l.Type.Memory()
	if err := a.encodeAs(a.value, l, named); err != nil {
		return fmt.Errorf("the attribute keeps its type, %v, unless As gives it another: %w", old.Type, err)
	}
	return nil
}

func (a *newAttr) store() error {
	e, err := editor[store.Editor](a.on)
	if err != nil {
		return err
	}
	if len(a.buf.Refs) > 0 {
		err = e.Refer(a.buf.Refs, func() error { return e.SetAttr(a.name, &a.encoded) })
	} else {
		err = e.SetAttr(a.name, &a.encoded)
	}
	other, ok := err.(*store.OtherLayout) //nolint:errorlint // only if nothing else has failed
	if !ok {
		return err
	}
	if a.encoded.Tentative = false; a.succeeds(&other.Attr) {
		if err := a.encodeLike(&other.Attr); err != nil {
			return err
		}
	}
	return a.store()
}
