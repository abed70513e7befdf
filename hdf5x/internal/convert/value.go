package convert

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// A Layout is the type and shape of a whole attribute or dataset.
type Layout struct {
	Type *dtype.Type
	Dims []int // none for a scalar
	Null bool  // it has no value at all
}

// Size returns the bytes of the value in memory, or math.MaxInt if that overflows.
func (l Layout) Size() int {
	if l.Null {
		return 0
	}
	return grid.Product(grid.Product(l.Dims...), l.Type.Size)
}

// A valueKey is all that decides the plan of a whole value.
type valueKey struct {
	planKey
	rank int
	dims [3]int
}

// value returns the plan between a whole value and g.
func (c compiler) value(l Layout, g reflect.Type) (*plan, error) {
	key := valueKey{planKey: keyOf(l.Type, g, c.encode), rank: len(l.Dims)}
	if copy(key.dims[:], l.Dims) < key.rank {
		return c.compileValue(l, g)
	}
	return c.values.Get(key, func() (valueKey, *plan, error) {
		p, err := c.compileValue(l, g)
		return key, p, err
	})
}

func (c compiler) compileValue(l Layout, g reflect.Type) (*plan, error) {
	if leaf, depth := leafOf(g); c.encode && isAny(leaf) && depth == len(l.Dims) { // each interface holds a whole element
		return c.layers(l.Type, l.Dims, g)
	}
	elem, inner := l.Type.Flatten()
	return c.shaped(elem, slices.Concat(l.Dims, inner), g)
}

// DecodeValue sets *dst to the value in src. A null value makes a pointer,
// slice or interface nil. It allocates up to limit bytes.
func (c *Codec) DecodeValue(dst any, l Layout, src []byte, file File, heap *gheap.Heap, limit int64) error {
	if len(src) < l.Size() {
		panic("convert: DecodeValue with too few bytes")
	}
	v := reflect.ValueOf(dst).Elem()
	if l.Null {
		if k := v.Kind(); k != reflect.Pointer && k != reflect.Slice && k != reflect.Interface {
			return compiler{}.mismatch("a null value", v.Type())
		}
		v.SetZero()
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	p, err := compiler{Codec: c}.value(l, v.Type())
	if err != nil {
		return err
	}
	alone := loneJobs.Get().(*loneJob)
	defer loneJobs.Put(alone)
	alone.left.Store(limit)
	alone.Reset(file, heap, &alone.left)
	defer alone.Reset(nil, nil, nil)
	return p.packed(&alone.job, pointerTo(src), v.Addr().UnsafePointer(), 1)
}

// A loneJob shares its allowance with no other.
type loneJob struct {
	Source
	left atomic.Int64
}

var loneJobs = sync.Pool{New: func() any { return new(loneJob) }}

// EncodeValue replaces the contents of buf with value. Nested slices and
// arrays become dimensions, and nil or a nil pointer is null. If width is not
// zero, it is the fixed length of the value's strings.
func (c *Codec) EncodeValue(buf *Buffer, value any, width int) (l Layout, err error) {
	if value == nil {
		value = (*float64)(nil)
	}
	v := reflect.ValueOf(value)
	if t := goNumber(v.Type()); t != nil && width == 0 && v.Type() != c.LongDouble {
		buf.Reset(t.Size) // the commonest value needs no plan
		copy(buf.Bytes, column{base: addressOf(value)}.bytes(0, t.Size))
		return Layout{Type: t}, nil
	}
	if _, ok := value.(string); ok && width == 0 {
		buf.Reset(dtype.Text.Size)
		return Layout{Type: dtype.Text}, encodeStrings(&buf.job, dtype.Text, column{base: pointerTo(buf.Bytes)}, column{base: addressOf(value)}, 1)
	}
	if v.Kind() != reflect.Pointer {
		addressable := reflect.New(v.Type())
		addressable.Elem().Set(v)
		v = addressable
	}
	g := v.Type().Elem()
	l.Null, v = v.IsNil(), v.Elem()

	leaf, depth := leafOf(g)
	if depth > dtype.MaxRank {
		return l, fmt.Errorf("a value has more than %d dimensions", dtype.MaxRank)
	}
	if l.Type, err = c.typeOfValue(leaf, v, width); err != nil {
		return l, err
	}
	if l.Null {
		buf.Reset(0)
		return Layout{Type: l.Type, Null: true}, nil
	}
	if l.Dims = dimsOf(v, depth); !rectangular(v, l.Dims) {
		return l, fmt.Errorf("the rows of a %v differ in length", g)
	}
	p, err := compiler{c, true}.value(l, g)
	if err != nil {
		return l, err
	}
	buf.Reset(l.Size())
	return l, buf.fill(p, v.Addr().UnsafePointer(), 1)
}

// rectangular reports whether v has the given dimensions throughout. One long
// first row must not make us allocate the whole rectangle.
func rectangular(v reflect.Value, dims []int) bool {
	if len(dims) == 0 {
		return true
	}
	for i := 0; len(dims) > 1 && i < v.Len(); i++ {
		if !rectangular(v.Index(i), dims[1:]) {
			return false
		}
	}
	return v.Len() == dims[0]
}
