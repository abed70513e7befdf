// Package memo remembers the results of pure functions.
package memo

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
)

// A key's hash picks a set, and the key may be in any of that set's ways. A Map has
// a fixed size because its keys come from files, which could make it grow without end.
const sets, ways = 256, 4

// A Map is a bounded cache, in which look-ups write to no shared memory.
// The zero value is ready, and safe for concurrent use.
type Map[K comparable, V any] struct {
	slots [sets][ways]atomic.Pointer[entry[K, V]]
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

var seed = maphash.MakeSeed()

// Get returns the value stored under key, calling compute if there is none.
// Failures are not remembered. Get does not keep key: compute returns the
// copy to keep, so a look-up can use borrowed memory.
func (c *Map[K, V]) Get(key K, compute func() (K, V, error)) (V, error) {
	set, free := &c.slots[maphash.Comparable(seed, key)%sets], 0
	for ; free < ways; free++ {
		e := set[free].Load()
		if e == nil {
			break
		}
		if e.key == key {
			return e.value, nil
		}
	}
	kept, v, err := compute()
	if err != nil {
		return v, err
	}
	e := &entry[K, V]{kept, v}
	for ; free < ways; free++ { // compute may have filled some
		if set[free].CompareAndSwap(nil, e) {
			return v, nil
		}
	}
	set[rand.IntN(ways)].Store(e)
	return v, nil
}
