package hdf5x

import (
	"fmt"
	"reflect"
)

// ReadSlice is [Read] for a dataset whose type is not known in advance. If the
// dataset's [Type.GoType] is a number, a bool or a string, it returns a slice of that
// type, such as a []uint16. That is as fast as a typed Read, and takes far less
// memory than Read[any].
//
// For other types it returns a []any, as it does if any value needs an [ExactFloat].
func ReadSlice(d *Dataset, start, count []int) (any, error) {
	info, err := d.Info()
	if err != nil {
		return nil, err
	}
	k := sliceKindOf(reflect.SliceOf(info.Type.GoType()))
	switch {
	case k == nil:
		return sliceOf[any]{}.read(d, start, count)
	case types.NeedsExactFloat(info.Type.t):
		values, err := Read[any](d, start, count)
		if err != nil {
			return nil, err
		}
		return k.unbox(values), nil
	}
	return k.read(d, start, count)
}

// WriteSlice is [Write] for any slice that [ReadSlice] can return.
func WriteSlice(d *Dataset, src any, start, count []int) error {
	k := sliceKindOf(reflect.TypeOf(src))
	if k == nil {
		return baseOf(d).wrap("write", "", fmt.Errorf("ReadSlice returns no %T: use Write", src))
	}
	return k.write(d, src, start, count)
}

// A sliceKind is Read and Write for one type of slice.
type sliceKind interface {
	goType() reflect.Type
	read(d *Dataset, start, count []int) (any, error)
	write(d *Dataset, src any, start, count []int) error
	unbox(values []any) any
}

// sliceKindOf returns nil for a type that is not among these.
func sliceKindOf(g reflect.Type) sliceKind {
	for _, k := range [...]sliceKind{
		sliceOf[int8]{}, sliceOf[int16]{}, sliceOf[int32]{}, sliceOf[int64]{},
		sliceOf[uint8]{}, sliceOf[uint16]{}, sliceOf[uint32]{}, sliceOf[uint64]{},
		sliceOf[float32]{}, sliceOf[float64]{}, sliceOf[LongDouble]{}, sliceOf[complex64]{}, sliceOf[complex128]{},
		sliceOf[bool]{}, sliceOf[string]{}, sliceOf[any]{},
	} {
		if k.goType() == g {
			return k
		}
	}
	return nil
}

type sliceOf[T any] struct{}

func (sliceOf[T]) goType() reflect.Type { return reflect.TypeFor[[]T]() }

func (sliceOf[T]) read(d *Dataset, start, count []int) (any, error) {
	values, err := Read[T](d, start, count)
	if err != nil {
		return nil, err
	}
	return values, nil
}

func (sliceOf[T]) write(d *Dataset, src any, start, count []int) error {
	return Write(d, src.([]T), start, count)
}

// unbox returns values as a []T if each is a T, and otherwise as they are.
func (sliceOf[T]) unbox(values []any) any {
	plain := make([]T, len(values))
	for i, v := range values {
		var ok bool
		if plain[i], ok = v.(T); !ok {
			return values
		}
	}
	return plain
}
