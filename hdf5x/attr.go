package hdf5x

import (
	"iter"
	"slices"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/backend"
	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// AttrInfo describes an attribute.
type AttrInfo struct {
	Name string
	Type Type
	Dims []int // none for a scalar
	Null bool  // it has a type but no value, which differs from a length of 0
}

// An Attribute is an attribute with its value, as Attr[any] returns it.
type Attribute struct {
	AttrInfo
	Value any
}

// Attr reads an attribute into the type T, checking that each value fits.
//
// A T that is not a slice takes a scalar or a single element. A slice takes
// any rank, flat, in row-major order; nested slices and arrays take the
// dimensions. With T = any, every attribute can be read, and keeps its shape.
// A null attribute makes a pointer, slice or interface nil.
func Attr[T any](o Object, name string) (T, error) {
	return get(baseOf(o), "read attribute", name, func(b *backend.Object) (T, error) {
		a, err := b.Attr(name, true)
		if err != nil {
			return *new(T), err
		}
		defer a.Done()
		if convert.IsNumber[T](a.Type, a.Data) { // the commonest, which needs no allocation
			return convert.Number[T](a.Type, a.Data)
		}
		var value T
		err = decodeAttr(b, &a, &value)
		return value, err
	})
}

func decodeAttr(b *backend.Object, a *store.Attr, dst any) error {
	return types.DecodeValue(dst, convert.Layout{Type: a.Type, Dims: a.Dims, Null: a.Null}, a.Data, a.Heap, int64(b.File.MaxRead))
}

// AttrInfo describes an attribute without reading it. If there is none, the
// error matches fs.ErrNotExist.
func (o *object) AttrInfo(name string) (AttrInfo, error) { return o.readAttr(name, nil) }

// AttrNames returns the names of the object's attributes, sorted.
func (o *object) AttrNames() ([]string, error) {
	return get(o, "list attributes", "", func(b *backend.Object) ([]string, error) { return b.AttrNames(store.ByName) })
}

// Attrs reads each attribute in turn, by name. One that cannot be read yields
// an error, and the loop may go on.
func (o *object) Attrs() iter.Seq2[Attribute, error] {
	return func(yield func(Attribute, error) bool) {
		names, err := o.AttrNames()
		if err != nil {
			yield(Attribute{}, err)
		}
		var value any
		for _, name := range names {
			value = nil
			info, err := o.readAttr(name, &value)
			if !yield(Attribute{info, value}, err) {
				return
			}
		}
	}
}

// readAttr describes an attribute, and decodes it into dst unless that is nil.
func (o *object) readAttr(name string, dst any) (AttrInfo, error) {
	info := AttrInfo{Name: name}
	err := o.use("read attribute", name, func(b *backend.Object) error {
		a, err := b.Attr(name, dst != nil)
		if err != nil {
			return err
		}
		defer a.Done()
		if info = (AttrInfo{name, Type{a.Type}, slices.Clone(a.Dims), a.Null}); dst == nil {
			return nil
		}
		return decodeAttr(b, &a, dst)
	})
	return info, err
}

// SetAttr creates or replaces an attribute. The package documentation lists
// the types that value may have. Nested slices and arrays give its shape, and
// nil or a nil pointer makes it null.
//
// After an error the attribute has its old value or the new one, or else the
// error names a temporary attribute that has the new one.
func (o *object) SetAttr(name string, value any) error {
	a, err := o.encodeAttr(name, value, 0)
	defer a.release()
	if err != nil {
		return err
	}
	return o.setAttr(a)
}

// DeleteAttr removes an attribute.
func (o *object) DeleteAttr(name string) error {
	return edit(o, "delete attribute", name, func(e store.Editor) error { return e.DeleteAttr(name) })
}

// A newAttr is a value that is ready to be stored.
type newAttr struct {
	name  string
	value store.Value
	buf   convert.Buffer
}

var newAttrs = sync.Pool{New: func() any { return new(newAttr) }}

func (a *newAttr) release() {
	if a.buf.Release(); a.buf.Footprint() <= 4<<20 {
		newAttrs.Put(a)
	}
}

// encodeAttr always returns a newAttr, which the caller must release.
func (o *object) encodeAttr(name string, value any, width int) (a *newAttr, err error) {
	a = newAttrs.Get().(*newAttr)
	var l convert.Layout
	if err = store.CheckStored(name); err == nil {
		l, err = types.EncodeValue(&a.buf, value, width)
	}
	a.name, a.value = name, store.Value{Type: l.Type, Dims: l.Dims, Null: l.Null, Data: a.buf.Bytes, Size: a.buf.StoredSize()}
	return a, o.wrap("set attribute", name, err)
}

func (o *object) setAttr(a *newAttr) error {
	return edit(o, "set attribute", a.name, func(e store.Editor) error { return e.SetAttr(a.name, &a.value) })
}
