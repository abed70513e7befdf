package clx

import (
	"fmt"
	"math"
	"reflect"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/internal/cl"
)

// A LocalArg is an argument for a local pointer.
type LocalArg struct {
	elem *element
	n    int
}

// Local returns an argument that gives each work-group n elements of local memory.
func Local[T any](n int) LocalArg { return LocalArg{elementFor[T](), n} }

// A RawArg is an argument whose size is checked, but not its type.
type RawArg struct {
	elem  *element
	bytes string
}

// Raw returns an argument that passes the bytes of v, for a struct. Its size must be
// that of the parameter, and the caller vouches for the layout of its fields. T is
// any type that a [Buffer] can hold.
func Raw[T any](v T) RawArg { return RawArg{elementFor[T](), string(cl.BytesOf(&v))} }

// An argument is a value as clSetKernelArg takes it. Equal ones have the same effect.
type argument struct {
	cl.Arg
	serial uint64 // of an object
}

// equal is ==, but quicker, since it is inlined.
func (v *argument) equal(w *argument) bool {
	return v.Word == w.Word && v.serial == w.serial && v.Size == w.Size && v.Local == w.Local && v.Large == w.Large
}

func (v *argument) setObject(o *object) { v.Size, v.Word, v.serial = 8, uint64(o.raw.ID), o.serial }

// bind checks args against k's parameters, and fills in their values and their
// uses of objects. It writes in place: copying the structs would slow a launch.
func (k *Kernel) bind(args []any, values []argument, uses []use) (used int, err error) {
	if k.h == nil {
		return 0, handle.ErrClosed
	}
	if len(args) != len(k.params) {
		return 0, invalid("%d arguments for the parameters %q", len(args), k.info.Params)
	}
	free := k.ctx.device.LocalMemory - k.info.LocalMemory
	for i, arg := range args {
		p, v, u := &k.params[i], &values[i], &uses[used]
		switch a := arg.(type) {
		case int, float64, float32, int32, uint32: // to spare the commonest the cases below
			if !p.plain(v, arg) {
				err = p.value(v, arg)
			}
		case nil:
			if v.Size = 8; p.class != globalPointer {
				err = p.refuse(nil)
			}
		case interface{ core() *buffer }:
			err = a.core().bind(p, v, u)
		case interface{ core() *picture }:
			err = a.core().bind(p, v, u)
		case *Sampler:
			err = orZero(a).bind(p, v, u)
		case LocalArg:
			err = a.bind(p, v)
			free -= int64(v.Size) + int64(-v.Size&127) // each block is aligned for the largest vector
		default:
			err = p.value(v, arg)
		}
		if err != nil {
			return 0, fmt.Errorf("argument %d, %v: %w", i, p.Param, err)
		}
		if u.object != nil {
			used++
		}
	}
	if free < 0 {
		return 0, invalid("it needs %d bytes of local memory, and the device has %d",
			k.ctx.device.LocalMemory-free, k.ctx.device.LocalMemory)
	}
	return used, nil
}

// refuse says that a value of the given description does not suit p.
func (p *param) refuse(got any) error {
	want := [...]string{"clx.Raw", "a *clx.Buffer", "clx.Local", "a *clx.Image", "a *clx.Sampler"}[p.class]
	switch {
	case p.unsized && p.class == byValue:
		return invalid("the size of its type cannot be found; define the type before the kernel, not in the parameter list")
	case p.unsized && p.class <= localPointer:
		want += " of bytes, since the size of its type cannot be found"
	case p.class == imageParam && p.known:
		want += " that is an " + p.builtin
	case p.scalar != reflect.Invalid && p.class == byValue:
		want = p.goType()
	case p.scalar != reflect.Invalid:
		want += " of " + p.goType()
	case p.size != 0 && p.class == byValue:
		want += fmt.Sprintf(" of %d bytes", p.size)
	case p.size != 0 && p.class <= localPointer:
		want += fmt.Sprintf(" whose elements have %d bytes", p.size)
	}
	return invalid("want %s, got %v", want, got)
}

// pointsTo reports whether n elements suit p's pointee.
func (p *param) pointsTo(e *element, n int) bool {
	if p.unsized {
		return e.size == 1
	}
	if p.scalar == reflect.Invalid { // a struct, for which plain bytes will do too
		return p.size == 0 || e.size == p.size || e.size == 1 && n%p.size == 0
	}
	lanes := p.storedLanes()
	return p.takes(e.scalar) && (e.lanes == lanes || lanes == 1 || e.lanes == 1 && n%lanes == 0)
}

func (b *buffer) bind(p *param, v *argument, u *use) error {
	if b.h == nil { // more often an error that was ignored than a wish for NULL
		return fmt.Errorf("a nil *Buffer is not NULL; for that, pass a plain nil: %w", handle.ErrClosed)
	}
	size := b.length * b.elem.size
	switch {
	case p.class != globalPointer || !p.pointsTo(b.elem, b.length):
		return p.refuse(fmt.Sprintf("a buffer of %d %v", b.length, b.elem))
	case b.host != 0 && p.align != 0 && b.host%uintptr(p.align) != 0:
		return invalid("the slice that backs the buffer is not aligned to %d bytes", p.align)
	case int64(size) > b.ctx.device.MaxConstantBuffer && p.Space == "constant":
		return invalid("%d bytes exceed the device's constant memory, %d", size, b.ctx.device.MaxConstantBuffer)
	case p.Access == ReadOnly && b.access == WriteOnly:
		return invalid("the buffer is WriteOnly")
	}
	v.setObject(&b.object)
	u.object, u.span.Memory, u.span.Start, u.span.Size, u.span.Mode = &b.object, b.block.Memory, b.base, size, p.Access.mode()
	return nil
}

func (a LocalArg) bind(p *param, v *argument) error {
	if a.elem == nil || p.class != localPointer || !p.pointsTo(a.elem, a.n) {
		return p.refuse(fmt.Sprintf("local memory of %v", orZero(a.elem)))
	}
	size, ok := product(a.n, a.elem.size)
	if !ok || a.n == 0 || size > math.MaxInt32 {
		return invalid("local memory cannot have %d elements of %v", a.n, a.elem.typ)
	}
	v.Size, v.Local = size, true
	return a.elem.err
}

// plain converts the commonest scalars without reflection, and reports whether it could.
func (p *param) plain(v *argument, arg any) (ok bool) {
	if p.class != byValue || p.lanes != 1 || p.half || p.scalar == reflect.Invalid {
		return false
	}
	switch v.Size = p.size; a := arg.(type) {
	case int:
		v.Word, ok = p.fromInt(int64(a))
	case float64:
		v.Word, ok = p.fromFloat(a)
	case float32:
		v.Word, ok = uint64(math.Float32bits(a)), p.scalar == reflect.Float32
	case int32:
		v.Word, ok = uint64(a), p.scalar == reflect.Int32
	case uint32:
		v.Word, ok = uint64(a), p.scalar == reflect.Uint32
	}
	return ok
}

// value converts an argument that is passed by value.
func (p *param) value(v *argument, arg any) (err error) {
	raw, isRaw := arg.(RawArg)
	switch v.Size = p.size; {
	case p.class != byValue || p.unsized:
	case isRaw && raw.elem != nil:
		if p.size != 0 && len(raw.bytes) != p.size && raw.elem.err == nil {
			return invalid("want %d bytes, got %d", p.size, len(raw.bytes))
		}
		v.Size, v.Large = len(raw.bytes), raw.bytes
		return raw.elem.err
	case p.lanes > 1 && p.scalar != reflect.Invalid:
		v.Large, err = p.vector(arg)
		return err
	case p.scalar != reflect.Invalid:
		v.Word, err = p.number(reflect.ValueOf(arg))
		return err
	}
	return p.refuse(reflect.TypeOf(arg))
}

// vector returns the bytes of a vector argument.
func (p *param) vector(arg any) (string, error) {
	e := elementOf(reflect.TypeOf(arg))
	if e.err != nil || !p.takes(e.scalar) || e.lanes != p.lanes && e.lanes != p.storedLanes() {
		return "", p.refuse(e.typ)
	}
	bytes := make([]byte, p.size)
	cl.CopyValue(bytes, arg)
	return string(bytes), nil
}

// number returns the bits of a scalar argument.
func (p *param) number(v reflect.Value) (uint64, error) {
	kind := v.Kind()
	if !p.takes(kind) && (p.half || kind != reflect.Int && kind != reflect.Float64) {
		return 0, p.refuse(v.Type())
	}
	var word uint64
	var fits bool
	switch {
	case v.CanUint():
		return v.Uint(), nil
	case v.CanInt() && kind != reflect.Int:
		return uint64(v.Int()), nil
	case v.CanInt():
		word, fits = p.fromInt(v.Int())
	default:
		word, fits = p.fromFloat(v.Float())
	}
	if !fits {
		return 0, invalid("%v does not fit", v)
	}
	return word, nil
}

func (p *param) fromInt(n int64) (word uint64, fits bool) {
	unused := 64 - 8*p.size
	switch p.scalar {
	case reflect.Float32:
		f := float32(n)
		return uint64(math.Float32bits(f)), f < 1<<63 && int64(f) == n
	case reflect.Float64:
		f := float64(n)
		return math.Float64bits(f), f < 1<<63 && int64(f) == n
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		if signed := n<<unused>>unused == n; signed || !p.anySign {
			return uint64(n), signed
		}
	}
	return uint64(n), n >= 0 && uint64(n)<<unused>>unused == uint64(n)
}

func (p *param) fromFloat(f float64) (word uint64, fits bool) {
	switch {
	case p.scalar == reflect.Float64:
		return math.Float64bits(f), true
	case p.scalar == reflect.Float32: // it may round, but not to infinity
		narrow := float32(f)
		return uint64(math.Float32bits(narrow)), math.IsInf(float64(narrow), 0) == math.IsInf(f, 0)
	case f != math.Trunc(f) || f < -1<<63:
		return 0, false
	case f >= 1<<63:
		return uint64(f), p.scalar == reflect.Uint64 && f < 1<<64
	}
	return p.fromInt(int64(f))
}
