package convert

import (
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/safehandle/safehandle/hdf5x/internal/dtype"
)

// Most conversions only swap bytes or widen a number. Those need no check, and
// take one pass instead of the several of convertNumbers.

type widener func(dst, src column, n int, swap bool)

// widenerFor returns the conversion, if every value of from is one of to.
func widenerFor(to, from *dtype.Type) widener {
	toFloat, fromFloat := to.Class == dtype.Float, from.Class == dtype.Float
	alike := toFloat == fromFloat && to.Signed == from.Signed
	roomier := !fromFloat && (toFloat || to.Signed)
	if fits := alike && to.Size >= from.Size || roomier && to.Size > from.Size; !fits || to.BigEndian {
		return nil
	}
	switch goKind(from) {
	case reflect.Int8:
		return widenerTo[int8](to)
	case reflect.Int16:
		return widenerTo[int16](to)
	case reflect.Int32:
		return widenerTo[int32](to)
	case reflect.Int64:
		return widenerTo[int64](to)
	case reflect.Uint8:
		return widenerTo[uint8](to)
	case reflect.Uint16:
		return widenerTo[uint16](to)
	case reflect.Uint32:
		return widenerTo[uint32](to)
	case reflect.Uint64:
		return widenerTo[uint64](to)
	case reflect.Float32:
		return widenerTo[float32](to)
	case reflect.Float64:
		return widenerTo[float64](to)
	}
	return nil
}

func widenerTo[From number](to *dtype.Type) widener {
	// For a value that fits, signed and unsigned have the same bits.
	switch goKind(to) {
	case reflect.Int16, reflect.Uint16:
		return widen[int16, From]
	case reflect.Int32, reflect.Uint32:
		return widen[int32, From]
	case reflect.Int64, reflect.Uint64:
		return widen[int64, From]
	case reflect.Float32:
		return widen[float32, From]
	case reflect.Float64:
		return widen[float64, From]
	}
	return nil
}

type number interface {
	word | int8 | int16 | int32 | int64 | float32 | float64
}

func widen[To, From number](dst, src column, n int, swap bool) {
	for i := range n {
		v := *(*From)(src.at(i))
		if p := unsafe.Pointer(&v); swap {
			switch unsafe.Sizeof(v) {
			case 2:
				*(*uint16)(p) = bits.ReverseBytes16(*(*uint16)(src.at(i)))
			case 4:
				*(*uint32)(p) = bits.ReverseBytes32(*(*uint32)(src.at(i)))
			case 8:
				*(*uint64)(p) = bits.ReverseBytes64(*(*uint64)(src.at(i)))
			}
		}
		*(*To)(dst.at(i)) = To(v)
	}
}
