package convert

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/grid"
)

// A Field is a struct field that is stored.
type Field struct {
	Name     string
	Type     reflect.Type
	Index    []int
	Offset   int
	Width    int  // the fixed length of its strings, or zero
	Optional bool // as an attribute, it may be absent
}

// Fields lists the exported fields of a struct under the names that their
// tags give, with the fields of embedded structs in place.
func Fields(g reflect.Type) ([]Field, error) {
	fields, err := appendFields(nil, g, nil, 0)
	if err == nil && len(fields) == 0 {
		err = fmt.Errorf("no exported fields in Go type %v", g)
	}
	return fields, err
}

func appendFields(fields []Field, g reflect.Type, index []int, offset int) ([]Field, error) {
	for sf := range g.Fields() {
		tag := sf.Tag.Get("h5")
		f := Field{Name: sf.Name, Type: sf.Type, Index: slices.Concat(index, sf.Index), Offset: offset + int(sf.Offset)}
		var err error
		if tag == "" && sf.Anonymous && sf.Type.Kind() == reflect.Struct {
			before := len(fields)
			if fields, err = appendFields(fields, f.Type, f.Index, f.Offset); err != nil {
				return nil, err
			}
			// An embedded type with nothing exported, such as a reference or
			// a time, is an ordinary field: stored or refused, never dropped.
			if len(fields) > before {
				continue
			}
		}
		if tag == "-" {
			continue
		}
		if !sf.IsExported() {
			// Leaving out one that looks as if it were stored would lose data silently.
			if tag != "" || sf.Anonymous && pointsAtExportedFields(sf.Type) {
				return nil, fmt.Errorf(`field %s of Go type %v cannot be stored because it is not exported: export it, or tag it h5:"-"`, sf.Name, g)
			}
			continue
		}
		if err := f.applyTag(tag); err != nil {
			return nil, fmt.Errorf("field %s of Go type %v: %w", sf.Name, g, err)
		}
		if slices.ContainsFunc(fields, func(other Field) bool { return other.Name == f.Name }) {
			return nil, fmt.Errorf("two fields are named %q in Go type %v", f.Name, g)
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// pointsAtExportedFields reports whether g points at a struct that has any.
func pointsAtExportedFields(g reflect.Type) bool {
	return g.Kind() == reflect.Pointer && g.Elem().Kind() == reflect.Struct &&
		slices.ContainsFunc(reflect.VisibleFields(g.Elem()), reflect.StructField.IsExported)
}

func (f *Field) applyTag(tag string) error {
	if strings.IndexByte(tag, 0) >= 0 {
		return errNUL
	}
	options := strings.Split(tag, ",")
	if options[0] != "" {
		f.Name = options[0]
	}
	for _, option := range options[1:] {
		size, isSize := strings.CutPrefix(option, "size=")
		if n, err := strconv.ParseInt(size, 10, 32); isSize && err == nil && n > 0 {
			f.Width = int(n)
		} else if option == "optional" {
			f.Optional = true
		} else {
			return fmt.Errorf("invalid tag option %q", option)
		}
	}
	return nil
}

// A typeKey is all that decides the file type of a Go type.
type typeKey struct {
	g     reflect.Type
	width int      // of every string, from a tag
	fixed textSpan // of each FixedString, from the data
}

// A textSpan describes the longest of some strings.
type textSpan struct {
	width int
	utf8  bool
}

func (span *textSpan) add(s string) {
	span.width = max(span.width, len(s))
	span.utf8 = span.utf8 || !isASCII(s) && utf8.RuneCountInString(s) != len(s)
}

// isASCII looks at eight bytes at a time.
func isASCII(s string) bool {
	var all uint64
	if b := unsafe.Slice(unsafe.StringData(s), len(s)); len(b) < 8 {
		for _, c := range b {
			all |= uint64(c)
		}
	} else {
		for all = binary.LittleEndian.Uint64(b[len(b)-8:]); len(b) > 8; b = b[8:] {
			all |= binary.LittleEndian.Uint64(b)
		}
	}
	return all&0x8080808080808080 == 0
}

var errUnsized = errors.New("the length of a FixedString is unknown: give data, or a size in the field's tag")

// TypeOf returns the file type of elements of the Go type g. Compounds are
// packed, so that there is no padding to store.
func (c *Codec) TypeOf(g reflect.Type) (*dtype.Type, error) { return c.cachedType(typeKey{g: g}) }

// TypeFor is TypeOf with each FixedString as long as the longest in data.
func TypeFor[T any](c *Codec, data []T) (*dtype.Type, error) {
	return c.typeOfValue(reflect.TypeFor[T](), reflect.ValueOf(data), 0)
}

func (c *Codec) typeOfValue(g reflect.Type, data reflect.Value, width int) (*dtype.Type, error) {
	key := typeKey{g: g, width: width}
	if g != c.FixedString {
		if t, err := c.cachedType(key); !errors.Is(err, errUnsized) {
			return t, err
		}
	}
	key.fixed.width = 1 // HDF5 has no empty fixed string
	measure(data, c.FixedString, &key.fixed, 0)
	return c.cachedType(key)
}

// measure widens span to every string of type text in v.
func measure(v reflect.Value, text reflect.Type, span *textSpan, depth int) {
	switch {
	case !v.IsValid() || depth > dtype.MaxRank+dtype.MaxDepth:
	case v.Type() == text:
		span.add(v.String())
	case v.Kind() == reflect.Slice && v.Type().Elem() == text:
		for _, s := range unsafe.Slice((*string)(v.UnsafePointer()), v.Len()) {
			span.add(s)
		}
	case isList(v.Type()) && goNumber(v.Type().Elem()) == nil:
		for i := range v.Len() {
			measure(v.Index(i), text, span, depth+1)
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			measure(v.Field(i), text, span, depth+1)
		}
	}
}

func (c *Codec) cachedType(key typeKey) (*dtype.Type, error) {
	return c.types.Get(key, func() (typeKey, *dtype.Type, error) {
		t, err := c.fileType(key, 0)
		if err == nil {
			t, err = dtype.Parse(t.Encode())
		}
		return key, t, err
	})
}

func (c *Codec) fileType(key typeKey, depth int) (*dtype.Type, error) {
	g := key.g
	switch kind := g.Kind(); {
	case depth > dtype.MaxDepth:
		return nil, fmt.Errorf("cannot store Go type %v: it is recursive, or nested too deeply", g)
	case kind == reflect.String && key.width > 0:
		return &dtype.Type{Class: dtype.String, Size: key.width, Pad: dtype.NullPad, UTF8: true}, nil
	case g == c.FixedString && key.fixed.width == 0:
		return nil, errUnsized
	case g == c.FixedString:
		return &dtype.Type{Class: dtype.String, Size: key.fixed.width, Pad: dtype.NullPad, UTF8: key.fixed.utf8}, nil
	case isList(g):
		return c.listType(key, depth)
	case key.width > 0:
		return nil, fmt.Errorf("a size in a tag needs a string, not Go type %v", g)
	case kind == reflect.String:
		return dtype.Text, nil
	case g == c.LongDouble || g == c.ExactFloat:
		return dtype.Real(16, dtype.X87), nil
	case g == c.Ref:
		return &dtype.Type{Class: dtype.Reference, Size: dtype.ObjectRefSize, Ref: dtype.ObjectRef}, nil
	case g == c.RegionRef:
		return &dtype.Type{Class: dtype.Reference, Size: dtype.RegionRefSize, Ref: dtype.RegionRef}, nil
	case kind == reflect.Bool:
		return dtype.Bool(), nil
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		return dtype.Complex(goNumber(complexHalf(g))), nil
	case kind == reflect.Struct:
		return c.structType(key, depth)
	case goNumber(g) != nil:
		return goNumber(g), nil
	}
	return nil, fmt.Errorf("cannot store Go type %v", g)
}

func (c *Codec) listType(key typeKey, depth int) (*dtype.Type, error) {
	g := key.g
	var dims []int
	for ; key.g.Kind() == reflect.Array; key.g = key.g.Elem() {
		dims = append(dims, key.g.Len())
	}
	if dims == nil {
		key.g = g.Elem()
	}
	base, err := c.fileType(key, depth+1)
	if err != nil {
		return nil, err
	}
	if dims == nil {
		return &dtype.Type{Class: dtype.Sequence, Size: dtype.SequenceSize, Base: base}, nil
	}
	return checkSize(&dtype.Type{Class: dtype.Array, Size: grid.Product(grid.Product(dims...), base.Size), Dims: dims, Base: base}, g)
}

func (c *Codec) structType(key typeKey, depth int) (*dtype.Type, error) {
	fields, err := Fields(key.g)
	if err != nil {
		return nil, err
	}
	t := &dtype.Type{Class: dtype.Compound}
	for _, f := range fields {
		ft, err := c.fileType(typeKey{f.Type, f.Width, key.fixed}, depth+1)
		if err != nil && depth == 0 {
			err = fieldError(f.Name, err) // once only: a recursive type would repeat it
		}
		if err != nil {
			return nil, err
		}
		t.Fields = append(t.Fields, dtype.Field{Name: f.Name, Offset: t.Size, Type: ft})
		t.Size += ft.Size
	}
	return checkSize(t, key.g)
}

func checkSize(t *dtype.Type, g reflect.Type) (*dtype.Type, error) {
	if t.Size == 0 || t.Size > math.MaxInt32 {
		return nil, fmt.Errorf("cannot store Go type %v: an element must take from 1 byte to 2 GiB", g)
	}
	return t, nil
}

// Natural returns the Go type that holds values of t when none is asked for.
func (c *Codec) Natural(t *dtype.Type) reflect.Type { return c.natural(t, false) }

// natural is Natural or, if exact is set, the Go type for the values that Natural would round.
func (c *Codec) natural(t *dtype.Type, exact bool) reflect.Type {
	switch t.Class {
	case dtype.String, dtype.VarString:
		return reflect.TypeFor[string]()
	case dtype.Opaque:
		if t.IsNumPyString() {
			return reflect.TypeFor[string]()
		}
		return reflect.TypeFor[[]byte]()
	case dtype.Float:
		if exact && exceedsFloat64(t) {
			return c.ExactFloat
		}
		return c.naturalFloat(t)
	case dtype.Enum:
		if t.IsBool() {
			return reflect.TypeFor[bool]()
		}
		return c.Natural(t.Base)
	case dtype.Compound:
		re, im, ok := t.ComplexParts()
		if !ok || exact && t.Contains(exceedsFloat64) {
			return reflect.TypeFor[map[string]any]()
		}
		if c.naturalFloat(re.Type).Size() == 4 && c.naturalFloat(im.Type).Size() == 4 {
			return reflect.TypeFor[complex64]()
		}
		return reflect.TypeFor[complex128]()
	case dtype.Reference:
		switch t.Ref {
		case dtype.ObjectRef:
			return c.Ref
		case dtype.RegionRef:
			return c.RegionRef
		}
		return reflect.TypeFor[any]() // each is a Ref or a RegionRef
	case dtype.Sequence, dtype.Array:
		return slicesOf(c.natural(t.Base, exact), max(len(t.Dims), 1))
	}
	return naturalInteger(t)
}

// slicesOf returns the type of slices of g, nested depth deep.
func slicesOf(g reflect.Type, depth int) reflect.Type {
	for range depth {
		g = reflect.SliceOf(g)
	}
	return g
}

func (c *Codec) naturalFloat(t *dtype.Type) reflect.Type {
	switch {
	case t.Size <= 4 && fitsIn(t.Format, dtype.IEEE32):
		return reflect.TypeFor[float32]()
	case t.Size <= 8:
		return reflect.TypeFor[float64]()
	}
	return c.LongDouble
}

func naturalInteger(t *dtype.Type) reflect.Type {
	signed, unsigned := reflect.TypeFor[int64](), reflect.TypeFor[uint64]()
	switch t.Size {
	case 1:
		signed, unsigned = reflect.TypeFor[int8](), reflect.TypeFor[uint8]()
	case 2:
		signed, unsigned = reflect.TypeFor[int16](), reflect.TypeFor[uint16]()
	case 3, 4:
		signed, unsigned = reflect.TypeFor[int32](), reflect.TypeFor[uint32]()
	}
	if t.Signed {
		return signed
	}
	return unsigned
}
