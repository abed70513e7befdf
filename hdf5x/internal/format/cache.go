package format

import (
	"sync/atomic"

	"github.com/safehandle/safehandle/hdf5x/internal/store"
)

const (
	cacheBytes = 32 << 20 // as much as libhdf5's own metadata cache may take
	cacheSets  = 1 << 10
	cacheWays  = 8
	shardSlots = 128
	cacheSlots = cacheSets * cacheWays
)

// A cache holds pages and decoded structures, none of which ever change. Finding
// one writes no memory, so goroutines that share a file do not slow each other.
//
// A key may be in any of cacheWays slots. When those are full, or the cache exceeds
// cacheBytes, entries are dropped in rotation, however often they are used.
type cache struct {
	shards [cacheSlots / shardSlots]atomic.Pointer[shard] // made on demand, so that Open is cheap
	bytes  atomic.Int64
	turn   atomic.Uint32
}

type shard [shardSlots]atomic.Pointer[entry]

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
	cachedHugeObject
	cachedBTree2
	cachedExtensibleArray
	cachedNode2
	cachedLinks
	cachedAttrNames
	cachedAttrForm // its key has a hash in place of an address
)

type entry struct {
	key   key
	data  []byte // the value, for the kinds that are bytes
	value any
	bytes int
}

// first returns the number of the first slot that k may have.
func (k key) first() uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	hash := (k.address + uint64(k.kind)<<32 + uint64(k.generation)<<40) * goldenRatio
	// After one product alone, evenly spaced addresses can crowd into a few sets.
	return (hash ^ hash>>32) * goldenRatio >> 32 * cacheSets >> 32 * cacheWays
}

// get returns nil if the cache lacks k.
func (c *cache) get(k key) *entry {
	first := k.first()
	if s := c.shards[first/shardSlots].Load(); s != nil {
		for i := range uint64(cacheWays) {
			if e := s[(first+i)%shardSlots].Load(); e != nil && e.key == k {
				return e
			}
		}
	}
	return nil
}

func (c *cache) slot(i uint64) *atomic.Pointer[entry] {
	s := &c.shards[i/shardSlots]
	if s.Load() == nil {
		s.CompareAndSwap(nil, new(shard))
	}
	return &s.Load()[i%shardSlots]
}

func (c *cache) put(e *entry) {
	const overhead = 128
	e.bytes += len(e.data) + overhead
	for i := 0; i < cacheSlots && c.bytes.Load() > max(int64(cacheBytes-e.bytes), 0); i++ {
		c.replace(c.slot(uint64(c.turn.Add(1)%cacheSlots)), nil)
	}
	c.bytes.Add(int64(e.bytes))
	first := e.key.first()
	for i := range uint64(cacheWays) {
		if slot := c.slot(first + i); slot.Load() == nil && slot.CompareAndSwap(nil, e) {
			return
		}
	}
	c.replace(c.slot(first+uint64(c.turn.Add(1)%cacheWays)), e)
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

// cachedList is cached for the links or the attributes of an object, in order.
// A list that would take more than half the cache is not kept.
func cachedList[T any](h *header, kind cacheKind, order store.Order, list func(store.Order, *budget) ([]T, error)) ([]T, error) {
	k := key{h.address, uint64(order), h.file.generation, kind}
	if e := h.file.cache.get(k); e != nil {
		return e.value.([]T), nil
	}
	spent := budget{file: h.file}
	all, err := list(order, &spent)
	if err == nil && spent.kept <= cacheBytes/2 {
		h.file.cache.put(&entry{key: k, value: all, bytes: int(spent.kept)})
	}
	return all, err
}
