// Package fifo is a cache that drops its oldest values first.
package fifo

import (
	"sync"
	"sync/atomic"
)

// A Cache maps keys to values that never change. The zero value is ready, and
// safe for concurrent use. Only a call that changes it takes a lock.
type Cache[K comparable, V any] struct {
	values sync.Map
	bytes  atomic.Int64

	mu    sync.Mutex
	order []entry[K] // oldest first
}

type entry[K any] struct {
	key   K
	bytes int
}

// Get returns the value of key, if the cache has it.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	found, ok := c.values.Load(key)
	value, _ = found.(V)
	return value, ok
}

// Put adds a value that takes size bytes, after dropping as many others as it
// takes to stay within limit.
func (c *Cache[K, V]) Put(key K, value V, size, limit int) {
	const overhead = 128
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, had := c.values.LoadOrStore(key, value); had {
		return
	}
	size += overhead
	c.trim(limit - size)
	c.order = append(c.order, entry[K]{key, size})
	c.bytes.Add(int64(size))
}

// Trim drops values until the rest take at most limit bytes.
func (c *Cache[K, V]) Trim(limit int) {
	if c.bytes.Load() > int64(limit) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.trim(limit)
	}
}

func (c *Cache[K, V]) trim(limit int) {
	for ; c.bytes.Load() > int64(limit) && len(c.order) > 0; c.order = c.order[1:] {
		c.values.Delete(c.order[0].key)
		c.bytes.Add(-int64(c.order[0].bytes))
	}
}
