package hdf5x

import (
	"iter"
	"slices"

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

// An Attribute is an attribute with its value, as Attr[any] returns it. Given to
// [Object.SetAttr] as the value, it is stored with the same type and shape.
type Attribute struct {
	AttrInfo
	Value any
}

// Attr reads an attribute into the type T, checking that each value fits.
//
// If T is not a slice or an array, the attribute must be a scalar or have one element.
// If T is a slice, it gets all the elements in row-major order, whatever the shape.
// If T is nested slices or arrays, each level stands for one dimension.
// With T = any, every attribute can be read, and keeps its shape.
// A null attribute, which has no value, gives a nil pointer, slice or interface.
func Attr[T any](o Object, name string) (T, error) {
	return get(baseOf(o), "read attribute", name, func(b *backend.Object) (T, error) { return attr[T](b, name) })
}

func attr[T any](b *backend.Object, name string) (T, error) {
	a, err := b.Attr(name, true)
	if err != nil {
		return *new(T), err
	}
	defer a.Done()
	if convert.IsNumber[T](a.Type, a.Data) { // the commonest, which needs no allocation
		return convert.Number[T](a.Type, a.Data)
	}
	var text T // apart from value, which escapes
	if s, ok := any(&text).(*string); ok && convert.IsText(a.Type, a.Data) {
		*s, err = convert.Text(a.Type, a.Data, a.Heap, b.File.MaxRead)
		return text, err
	}
	var value T
	err = decodeAttr(b, &a, &value)
	return value, err
}

func decodeAttr(b *backend.Object, a *store.Attr, dst any) error {
	return types.DecodeValue(dst, layoutOf(a), a.Data, b.File, a.Heap, int64(b.File.MaxRead))
}

// AttrInfo describes an attribute without reading it. If there is none, the
// error matches fs.ErrNotExist.
func (o *object) AttrInfo(name string) (AttrInfo, error) { return o.readAttr(name, nil) }

// AttrNames returns the names of the object's attributes, sorted.
func (o *object) AttrNames() ([]string, error) {
	return get(o, "list attributes", "", func(b *backend.Object) ([]string, error) { return b.AttrNames(store.ByName) })
}

// Attrs reads the attributes in the order of their names. If one cannot be read,
// it yields an error, and the loop may go on to the next.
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
		if info = (AttrInfo{name, typeIn(b.File, a.Type, a.Named), slices.Clone(a.Dims), a.Null}); dst == nil {
			return nil
		}
		return decodeAttr(b, &a, dst)
	})
	return info, err
}
