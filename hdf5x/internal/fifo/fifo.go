// Package fifo is a cache that drops its oldest values first.
package fifo

import "sync"

// A Cache maps keys to values that never change. The zero value is ready, and
// safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
	order  []entry[K] // oldest first
	bytes  int
}

type entry[K any] struct {
	key   K
	bytes int
}

// Get returns the value of key, if the cache has it.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok = c.values[key]
	return value, ok
}

// Put adds a value that takes size bytes, after dropping as many others as it
// takes to stay within limit.
func (c *Cache[K, V]) Put(key K, value V, size, limit int) {
	const overhead = 128
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.values[key]; ok {
		return
	}
	if c.values == nil {
		c.values = make(map[K]V)
	}
	size += overhead
	c.trim(limit - size)
	c.values[key], c.order, c.bytes = value, append(c.order, entry[K]{key, size}), c.bytes+size
}

// Trim drops values until the rest take at most limit bytes.
func (c *Cache[K, V]) Trim(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim(limit)
}

func (c *Cache[K, V]) trim(limit int) {
	for ; c.bytes > limit && len(c.order) > 0; c.order = c.order[1:] {
		delete(c.values, c.order[0].key)
		c.bytes -= c.order[0].bytes
	}
}
