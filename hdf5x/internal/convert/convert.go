// Package convert moves values between Go types and HDF5 types, checking
// that each one fits.
//
// libhdf5 is never asked to convert: it clamps silently, and leaves stale
// bytes in long doubles. Decoding takes values as the file has them, with strings
// and sequences in its heap. Encoding builds them for libhdf5, with C pointers.
//
// A pair of types is compiled once into a plan, which works on a strided
// column of values at a time. A compound is a plan for each field.
package convert

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
	"github.com/safehandle/safehandle/hdf5x/internal/gheap"
	"github.com/safehandle/safehandle/hdf5x/internal/memo"
	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

// ErrTooLarge reports that decoding would allocate more than its limit.
var ErrTooLarge = store.ErrTooLarge

// A Codec compiles and caches plans. It is safe for concurrent use.
type Codec struct {
	// The Go types that have a meaning of their own.
	LongDouble  reflect.Type // a float64
	ExactFloat  reflect.Type // laid out as an ExactFloat
	FixedString reflect.Type // a string
	Ref         reflect.Type // laid out as a Ref
	RegionRef   reflect.Type // laid out as a RegionRef

	plans  memo.Map[planKey, *plan]
	values memo.Map[valueKey, *plan]
	types  memo.Map[typeKey, *dtype.Type]
}

// A planKey is all that decides a plan. It has no interface and no padding, so that it is hashed in one step.
type planKey struct {
	file   *dtype.Type
	like   *dtype.Type    // decides what an interface gets, if file does not
	mem    unsafe.Pointer // stands for the Go type
	encode int
}

func keyOf(t *dtype.Type, g reflect.Type, encode bool) planKey {
	key := planKey{file: t, mem: typePointer(g)}
	if encode {
		key.encode = 1
	}
	return key
}

// A plan converts n values between their file and Go forms, in the direction
// that it was compiled for. When encoding, the file's bytes start as zeros.
type plan struct {
	run      func(j *job, file, mem column, n int) error
	fileSize int
	mem      reflect.Type
	direct   bool // both forms are the same bytes, with no padding
	certain  bool // every value fits
}

// A column is a run of values, each stride bytes after the last.
type column struct {
	base   unsafe.Pointer
	stride int
}

func (c column) at(i int) unsafe.Pointer  { return unsafe.Add(c.base, i*c.stride) }
func (c column) from(i int) column        { return column{c.at(i), c.stride} }
func (c column) shift(offset int) column  { return column{unsafe.Add(c.base, offset), c.stride} }
func (c column) bytes(i, size int) []byte { return unsafe.Slice((*byte)(c.at(i)), size) }

// packed runs p on n adjacent values.
func (p *plan) packed(j *job, file, mem unsafe.Pointer, n int) error {
	if n == 0 {
		return nil
	}
	return p.run(j, column{file, p.fileSize}, column{mem, int(p.mem.Size())}, n)
}

func (c *Codec) plan(t *dtype.Type, g reflect.Type, encode bool) (*plan, error) {
	key := keyOf(t, g, encode)
	return c.plans.Get(key, func() (planKey, *plan, error) {
		p, err := compiler{c, encode}.compile(t, g)
		return key, p, err
	})
}

// A Decoder converts elements of one file type to one Go type.
type Decoder struct {
	// Direct says that the layouts match: the caller may read straight into
	// the [Bytes] of its slice, and skip Decode.
	Direct bool
	plan   *plan
}

// Decoder returns the conversion from t to g.
func (c *Codec) Decoder(t *dtype.Type, g reflect.Type) (Decoder, error) {
	p, err := c.plan(t, g, false)
	return Decoder{err == nil && p.direct, p}, err
}

// DecoderLike is Decoder, but an interface gets the Go type that it would from like.
func (c *Codec) DecoderLike(t, like *dtype.Type, g reflect.Type) (Decoder, error) {
	if t == like || !isAny(g) {
		return c.Decoder(t, g)
	}
	key := planKey{file: t, like: like, mem: typePointer(g)}
	p, err := c.plans.Get(key, func() (planKey, *plan, error) {
		p, err := c.intoInterface(g, like, func(g reflect.Type) (*plan, error) { return c.plan(t, g, false) })
		return key, p, err
	})
	return Decoder{plan: p}, err
}

// A Source is where decoding finds strings and sequences, and how much it may
// allocate. It serves one goroutine, and must be [Source.Reset] before use.
type Source struct{ job job }

// Reset readies s. Several may share the allowance, which is in bytes.
func (s *Source) Reset(file File, heap *gheap.Heap, allowance *atomic.Int64) {
	s.job.file, s.job.allowance, s.job.objects = file, allowance, gheap.Cursor{Heap: heap}
}

// Decode fills dst from the first len(dst) elements of src.
func Decode[T any](d Decoder, dst []T, src []byte, from *Source) error {
	if d.plan.mem != reflect.TypeFor[T]() || len(src)/d.plan.fileSize < len(dst) {
		panic("convert: Decode with the wrong type or too few bytes")
	}
	return d.plan.packed(&from.job, pointerTo(src), pointerTo(dst), len(dst))
}

// An Encoder converts elements of one Go type to one file type.
type Encoder struct {
	// Direct says that the layouts match: the caller may write the [Bytes] of
	// its slice, and skip Encode.
	Direct bool
	// Certain says that Encode cannot fail.
	Certain bool
	plan    *plan
}

// Encoder returns the conversion from g to t.
func (c *Codec) Encoder(t *dtype.Type, g reflect.Type) (Encoder, error) {
	p, err := c.plan(t, g, true)
	return Encoder{err == nil && p.direct, err == nil && p.certain, p}, err
}

// Encode replaces the contents of buf with src in the file's form.
func Encode[T any](e Encoder, buf *Buffer, src []T) error {
	if e.plan.mem != reflect.TypeFor[T]() {
		panic("convert: Encode with the wrong type")
	}
	buf.Reset(len(src) * e.plan.fileSize)
	return buf.fill(e.plan, pointerTo(src), len(src))
}

// Bytes returns the memory of s, whose elements must hold no pointers.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(pointerTo(s)), len(s)*int(reflect.TypeFor[T]().Size()))
}

func pointerTo[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

// A compiler builds the plans of one direction.
type compiler struct {
	*Codec
	encode bool
}

func (c compiler) compile(t *dtype.Type, g reflect.Type) (*plan, error) {
	if isAny(g) && c.encode {
		return c.unboxed(t, g), nil
	}
	if isAny(g) && !t.IsNewReference() {
		return c.intoInterface(g, t, func(g reflect.Type) (*plan, error) { return c.compile(t, g) })
	}
	if !c.encode && (t.Class == dtype.VarString || t.Class == dtype.Sequence) && !t.InHeap {
		panic("convert: decoding a type that is not in its stored form")
	}
	switch t.Class {
	case dtype.Integer, dtype.Float, dtype.Time, dtype.Bitfield:
		return c.number(t, g)
	case dtype.Enum:
		return c.enum(t, g)
	case dtype.String, dtype.VarString:
		return c.text(t, g)
	case dtype.Opaque:
		if t.IsNumPyString() && g.Kind() == reflect.String {
			return c.text(&dtype.Type{Class: dtype.String, Size: t.Size, Pad: dtype.NullPad}, g)
		}
		if isList(g) && g.Elem().Kind() == reflect.Uint8 {
			return c.layer(g, t.Size, verbatim(1, g.Elem()))
		}
	case dtype.Compound:
		return c.compound(t, g)
	case dtype.Reference:
		return c.reference(t, g)
	case dtype.Sequence:
		return c.sequence(t, g)
	case dtype.Array:
		elem, dims := t.Flatten()
		return c.shaped(elem, dims, g)
	}
	return nil, c.mismatch(t, g)
}

func (c compiler) mismatch(stored any, g reflect.Type) error {
	if c.encode {
		return fmt.Errorf("cannot store Go type %v as %v", g, stored)
	}
	return fmt.Errorf("cannot read %v into Go type %v", stored, g)
}

// verbatim is the plan for a type whose two forms are the same bytes.
func verbatim(size int, g reflect.Type) *plan {
	return &plan{fileSize: size, mem: g, direct: true, certain: true, run: func(j *job, file, mem column, n int) error {
		dst, src := j.direction(file, mem)
		switch {
		case dst.stride == size && src.stride == size:
			copy(dst.bytes(0, n*size), src.bytes(0, n*size))
		case size > 32:
			for i := range n {
				copy(dst.bytes(i, size), src.bytes(i, size))
			}
		case size > 16:
			copyColumn[[16]byte](dst, src, n, size)
		case size > 8:
			copyColumn[[8]byte](dst, src, n, size)
		case size >= 4:
			copyColumn[[4]byte](dst, src, n, size)
		case size >= 2:
			copyColumn[[2]byte](dst, src, n, size)
		default:
			copyColumn[byte](dst, src, n, size)
		}
		return nil
	}}
}

// copyColumn moves each value as its first W and its last, which may overlap.
func copyColumn[W any](dst, src column, n, size int) {
	last := size - int(unsafe.Sizeof(*new(W)))
	for i := range n {
		to, from := dst.at(i), src.at(i)
		*(*W)(to) = *(*W)(from)
		*(*W)(unsafe.Add(to, last)) = *(*W)(unsafe.Add(from, last))
	}
}

func isAny(g reflect.Type) bool  { return g.Kind() == reflect.Interface && g.NumMethod() == 0 }
func isList(g reflect.Type) bool { return g.Kind() == reflect.Slice || g.Kind() == reflect.Array }
