package format

import "sync/atomic"

const (
	cacheBytes = 32 << 20 // as much as libhdf5's own metadata cache may take
	cacheSets  = 1 << 10
	cacheWays  = 4
)

// A cache holds pages and decoded structures, none of which ever change. Finding
// one writes no memory, so goroutines that share a file do not slow each other.
//
// A key has a choice of cacheWays slots. When those are taken, or the cache is
// too heavy, entries go in turn, with no regard to how much they are used.
type cache struct {
	slots [cacheSets * cacheWays]atomic.Pointer[entry]
	bytes atomic.Int64
	turn  atomic.Uint32
}

// A key tells structures apart even if a damaged file gives them one address.
type key struct {
	address, size uint64 // size is zero if the structure states its own
	generation    uint32
	kind          cacheKind
}

type cacheKind uint8

const (
	cachedPage cacheKind = iota
	cachedBlock
	cachedObject
	cachedFractalHeap
	cachedDirectBlock
	cachedBTree2
	cachedExtensibleArray
)

type entry struct {
	key   key
	data  []byte // the value, for the kinds that are bytes
	value any
	bytes int
}

func (c *cache) set(k key) []atomic.Pointer[entry] {
	const goldenRatio = 0x9e3779b97f4a7c15
	first := (k.address + uint64(k.kind) + uint64(k.generation)<<40) * goldenRatio >> 32 * cacheSets >> 32 * cacheWays
	return c.slots[first : first+cacheWays]
}

// get returns nil if the cache lacks k.
func (c *cache) get(k key) *entry {
	set := c.set(k)
	for i := range set {
		if e := set[i].Load(); e != nil && e.key == k {
			return e
		}
	}
	return nil
}

func (c *cache) put(e *entry) {
	const overhead = 128
	e.bytes += len(e.data) + overhead
	for i := 0; i < len(c.slots) && c.bytes.Load() > max(int64(cacheBytes-e.bytes), 0); i++ {
		c.replace(&c.slots[c.turn.Add(1)%uint32(len(c.slots))], nil)
	}
	c.bytes.Add(int64(e.bytes))
	set := c.set(e.key)
	for i := range set {
		if set[i].Load() == nil && set[i].CompareAndSwap(nil, e) {
			return
		}
	}
	c.replace(&set[c.turn.Add(1)%cacheWays], e)
}

func (c *cache) replace(slot *atomic.Pointer[entry], e *entry) {
	if old := slot.Swap(e); old != nil {
		c.bytes.Add(-int64(old.bytes))
	}
}

// cached returns the structure of a kind at an address. If the cache lacks it,
// load decodes it and says how many bytes it keeps alive.
func cached[T any](f *File, kind cacheKind, address uint64, load func(*File, uint64) (*T, int, error)) (*T, error) {
	k := key{address, 0, f.generation, kind}
	if e := f.cache.get(k); e != nil {
		return e.value.(*T), nil
	}
	value, bytes, err := load(f, address)
	if err != nil {
		return nil, err
	}
	f.cache.put(&entry{key: k, value: value, bytes: bytes})
	return value, nil
}
