//go:build linux && cgo

package malloc

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/safehandle/safehandle/internal/heap"
)

// Dirty fills struct padding with the marker byte that [NoStaleBytes] looks for,
// and returns v. v is a pointer or a slice. Go copies padding along with a
// struct, but the C allocator never sees Go's memory, so pass a write function's
// inputs through Dirty. It descends into fields, arrays and slices, but follows
// no pointer, map or interface below the top.
func Dirty[T any](v T) T {
	poison := byte(heap.PoisonA)
	if r, ok := heap.Worker(); ok {
		poison = r.Poison()
	}
	value := reflect.ValueOf(v)
	if kind := value.Kind(); kind != reflect.Pointer && kind != reflect.Slice {
		panic(fmt.Sprintf("malloc: Dirty needs a pointer or a slice, not %T", v))
	}
	dirty(reflect.Indirect(value), poison)
	return v
}

func dirty(v reflect.Value, poison byte) {
	switch v.Kind() {
	case reflect.Array, reflect.Slice:
		if kind := v.Type().Elem().Kind(); kind != reflect.Struct && kind != reflect.Array && kind != reflect.Slice {
			return
		}
		for i := range v.Len() {
			dirty(v.Index(i), poison)
		}
	case reflect.Struct:
		var end uintptr
		for field, value := range v.Fields() {
			fill(v, end, field.Offset-end, poison)
			dirty(value, poison)
			end = field.Offset + field.Type.Size()
		}
		fill(v, end, v.Type().Size()-end, poison)
	}
}

// fill overwrites n bytes of the addressable value v, from an offset.
func fill(v reflect.Value, offset, n uintptr, b byte) {
	whole := unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size())
	for i := range n {
		whole[offset+i] = b
	}
}
