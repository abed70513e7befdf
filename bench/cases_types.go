package main

import (
	"math/rand/v2"

	"github.com/safehandle/safehandle/hdf5x"
)

func init() {
	addUntyped(table[float64]{title: "1M float64", n: 1 << 20, bytes: 8, value: func(_ int, r *rand.Rand) float64 { return r.Float64() }})
	addUntyped(table[uint16]{title: "1M uint16", n: 1 << 20, bytes: 2, value: func(_ int, r *rand.Rand) uint16 { return uint16(r.Uint32()) }})
	addUntyped(table[float64]{title: "100 float64", n: 100, bytes: 8, value: func(_ int, r *rand.Rand) float64 { return r.Float64() }})
}

// addUntyped times the two ways to read numbers whose type is not known in advance.
func addUntyped[T any](t table[T]) {
	reading := func(read func(*hdf5x.Dataset) (any, error)) func(*B) {
		return func(b *B) {
			withInput(b, func(d *hdf5x.Dataset) {
				for b.Loop() {
					must(read(d))
				}
			})
		}
	}
	typed := Go("Read of its own type", reading(func(d *hdf5x.Dataset) (any, error) { return hdf5x.Read[T](d, nil, nil) }))
	add(
		t.newCase("ReadSlice of", reading(func(d *hdf5x.Dataset) (any, error) { return hdf5x.ReadSlice(d, nil, nil) }), typed.Within(3)),
		t.newCase("Read[any] of", reading(func(d *hdf5x.Dataset) (any, error) { return hdf5x.Read[any](d, nil, nil) }), typed),
	)
}
