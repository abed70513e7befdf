package cl

import (
	"bytes"
	"slices"
	"unsafe"
)

// A Query reads properties through one of the clGet*Info functions. After an
// error, which Err keeps, it calls the driver no more and gives zero values.
type Query struct {
	Err     error
	get     function
	subject []uintptr // the arguments before param_name
}

func query(get function, subject ...uintptr) *Query { return &Query{get: get, subject: subject} }

// Quietly makes q pass no fault points.
func (q *Query) Quietly() *Query {
	q.get.quiet = true
	return q
}

func (q *Query) read(param uintptr, value, size []byte) bool {
	if q.Err == nil {
		q.Err = q.get.with(q.subject...).word(param, uintptr(len(value))).out(value).out(size).status()
	}
	return q.Err == nil
}

// Value returns a property of fixed size.
func Value[T any](q *Query, param uintptr) T {
	var v, zero T
	if !q.read(param, BytesOf(&v), nil) {
		return zero
	}
	return v
}

// Values returns a property that is an array.
func Values[T any](q *Query, param uintptr) []T {
	var size uintptr
	var elem T
	if !q.read(param, nil, BytesOf(&size)) {
		return nil
	}
	v := make([]T, size/unsafe.Sizeof(elem))
	if len(v) > 0 && !q.read(param, Bytes(v), nil) {
		return nil
	}
	return v
}

// Text returns a property that is a string.
func (q *Query) Text(param uintptr) string {
	text, _, _ := bytes.Cut(Values[byte](q, param), []byte{0})
	return string(bytes.TrimSpace(text))
}

// Uint returns a cl_uint property.
func (q *Query) Uint(param uintptr) int { return int(Value[uint32](q, param)) }

// Size returns a size_t property.
func (q *Query) Size(param uintptr) int { return int(Value[uintptr](q, param)) }

// enumerate calls twice a function that ends in (capacity, array, count).
func enumerate[T any](f function, subject ...uintptr) ([]T, error) {
	var n uint32
	if err := f.with(subject...).word(0, 0).out(BytesOf(&n)).status(); err != nil || n == 0 {
		return nil, err
	}
	v := make([]T, n)
	if err := f.with(subject...).word(uintptr(n)).out(Bytes(v)).out(BytesOf(&n)).status(); err != nil {
		return nil, err
	}
	return slices.Clip(v[:min(int(n), len(v))]), nil
}
