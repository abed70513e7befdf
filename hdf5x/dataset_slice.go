package hdf5x

import (
	"fmt"
	"reflect"
)

// ReadSlice is [Read] for a dataset whose type is not known in advance. It returns
// a slice of the dataset's own [Type.GoType], such as a []uint16, if that is a number,
// a bool or a string, and else a []any. For numbers it is as fast as a typed Read,
// and takes a fraction of the memory of Read[any].
func ReadSlice(d *Dataset, start, count []int) (any, error) {
	info, err := d.Info()
	if err != nil {
		return nil, err
	}
	k := sliceKindOf(reflect.SliceOf(info.Type.GoType()))
	if k == nil {
		k = sliceOf[any]{}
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
