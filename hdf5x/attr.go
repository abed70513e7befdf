package hdf5x

import (
	"iter"
	"sync"

	"github.com/safehandle/safehandle/hdf5x/internal/convert"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
	"github.com/safehandle/safehandle/hdf5x/internal/h5"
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
	if convert.NumberType[T]() != nil {
		if value, found, err := numberAttr[T](baseOf(o), name); found || err != nil {
			return value, err
		}
	}
	return anyAttr[T](o, name)
}

// numberAttr is the short way to read the commonest attribute, a single number.
func numberAttr[T any](o *object, name string) (value T, found bool, err error) {
	err = o.do("read attribute", name, func(l h5.Lib, id h5.ID) error {
		t, raw, err := l.Anumber(id, name, convert.NumberType[T]())
		if found = t != nil; found {
			value, err = convert.Number[T](t, raw)
		}
		return err
	})
	return value, found, err
}

func anyAttr[T any](o Object, name string) (T, error) {
	var value T
	if _, err := baseOf(o).readAttr(name, &value); err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

// AttrInfo describes an attribute without reading it. If there is none, the
// error matches fs.ErrNotExist.
func (o *object) AttrInfo(name string) (AttrInfo, error) { return o.readAttr(name, nil) }

// AttrNames returns the names of the object's attributes, sorted.
func (o *object) AttrNames() (names []string, err error) {
	err = o.do("list attributes", "", func(l h5.Lib, id h5.ID) error {
		names, err = l.Anames(id)
		return err
	})
	return names, err
}

// Attrs reads each attribute in turn, by name. One that cannot be read yields
// an error, and the loop may go on.
func (o *object) Attrs() iter.Seq2[Attribute, error] {
	return func(yield func(Attribute, error) bool) {
		names, err := o.AttrNames()
		if err != nil {
			yield(Attribute{}, err)
		}
		for _, name := range names {
			var value any
			info, err := o.readAttr(name, &value)
			if !yield(Attribute{info, value}, err) {
				return
			}
		}
	}
}

// readAttr describes an attribute, and decodes it into dst unless that is nil.
func (o *object) readAttr(name string, dst any) (AttrInfo, error) {
	var layout convert.Layout
	err := o.do("read attribute", name, func(l h5.Lib, id h5.ID) error {
		return withAttr(l, id, name, func(a openAttr) error {
			if layout = a.layout(); dst == nil {
				return nil
			}
			return a.load(l, o.file, func(raw []byte) error {
				return types.DecodeValue(dst, layout, raw, o.file.maxRead)
			})
		})
	})
	return AttrInfo{name, Type{layout.Type}, layout.Dims, layout.Null}, err
}

// An openAttr is an attribute that libhdf5 has open.
type openAttr struct{ h5.Attr }

func (a *openAttr) layout() convert.Layout {
	return convert.Layout{Type: a.Type, Dims: a.Dims, Null: a.Null}
}

// withAttr keeps an attribute open while f runs.
func withAttr(l h5.Lib, object h5.ID, name string, f func(openAttr) error) (err error) {
	a, err := l.Aopen(object, name)
	if err != nil {
		return err
	}
	defer l.Aclose(a, &err)
	return f(openAttr{a})
}

// load keeps the attribute's bytes, and what they point at, in memory while f runs.
func (a *openAttr) load(l h5.Lib, file *fileState, f func(raw []byte) error) (err error) {
	size := a.layout().Size()
	if size == 0 {
		return f(nil)
	}
	if err := file.checkSize(grid.Product(a.Dims...), a.Type.Size); err != nil {
		return err
	}
	buf := getBuffer()
	defer putBuffer(buf)
	buf.Reset(size)
	if a.Type.HasPointers() && !file.created { // a file that we are creating has had no other writer
		if err := a.checkLengths(l, file, buf.Bytes); err != nil {
			return err
		}
	}
	if err := l.Aread(a.ID, a.Datatype, buf.Bytes); err != nil {
		return err
	}
	if a.Type.HasPointers() {
		defer l.Reclaim(a.Datatype, a.Space, buf.Bytes, &err)
	}
	return f(buf.Bytes)
}

// checkLengths refuses strings and sequences that claim too much, before libhdf5
// allocates it. It leaves scratch zero.
func (a *openAttr) checkLengths(l h5.Lib, file *fileState, scratch []byte) error {
	fileSize, err := file.size(l)
	if err != nil {
		return err
	}
	return file.explainLimit(l.CheckLengths(a.Type, file.maxRead, fileSize, func(lengths h5.ID) (err error) {
		defer clear(scratch)
		if err = l.Aread(a.ID, lengths, scratch); err == nil {
			l.Reclaim(lengths, a.Space, scratch, &err)
		}
		return err
	}))
}

var buffers = sync.Pool{New: func() any { return new(convert.Buffer) }}

func getBuffer() *convert.Buffer { return buffers.Get().(*convert.Buffer) }

func putBuffer(b *convert.Buffer) {
	if b.Release(); b.Footprint() <= 4<<20 {
		buffers.Put(b)
	}
}
