// Package memo remembers the results of pure functions.
package memo

import "sync"

// capacity bounds a Map, because files choose its keys.
const capacity = 1024

// A Map is a bounded cache that forgets everything when it is full.
// The zero value is ready, and safe for concurrent use.
type Map[K comparable, V any] struct {
	mu sync.RWMutex
	m  map[K]V
}

// Get returns the value stored under key, calling compute if there is none.
// Failures are not remembered. Get does not keep key: compute returns the
// copy to keep, so a look-up can use borrowed memory.
func (c *Map[K, V]) Get(key K, compute func() (K, V, error)) (V, error) {
	c.mu.RLock()
	v, ok := c.m[key]
	c.mu.RUnlock()
	if ok {
		return v, nil
	}
	kept, v, err := compute()
	if err != nil {
		return v, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.m == nil || len(c.m) >= capacity {
		c.m = make(map[K]V)
	}
	c.m[kept] = v
	return v, nil
}
