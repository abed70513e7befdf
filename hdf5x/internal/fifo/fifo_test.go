package fifo

import (
	"slices"
	"testing"
)

func TestOldestValuesAreDropped(t *testing.T) {
	var c Cache[int, int]
	want := func(keys ...int) {
		t.Helper()
		for key := range 5 {
			if value, ok := c.Get(key); ok != slices.Contains(keys, key) || ok && value != -key {
				t.Errorf("key %d gives %d, %v; want only %v", key, value, ok, keys)
			}
		}
	}
	for _, key := range []int{0, 1, 2, 2, 3} {
		c.Put(key, -key, 1000, 3500)
	}
	want(1, 2, 3)
	c.Trim(2500)
	want(2, 3)
	c.Put(4, -4, 9000, 3500) // one value is kept, whatever its size
	want(4)
}
