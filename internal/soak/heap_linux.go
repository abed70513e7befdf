package soak

// #include <malloc.h>
import "C"

// plainAllocator turns off what glibc keeps for each thread. Goroutines move
// between threads, so every arena and cache slowly fills to the peak of the whole
// load. That is bounded, but is tens of MiB, behind which a leak could hide.
const plainAllocator = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"

// With its default settings, glibc keeps up to 7 freed blocks of each of 64 sizes,
// from 32 to 1,040 bytes, for each thread. They count as allocated, and each can
// keep a page resident.
const (
	threadCacheBlocks = 7 * 64
	threadCacheBytes  = threadCacheBlocks * (32 + 1040) / 2
)

// trimCHeap gives the allocator's free pages back to the system, and returns the
// bytes that it has handed out.
func trimCHeap() int {
	C.malloc_trim(0)
	info := C.mallinfo2()
	return int(info.uordblks + info.hblkhd)
}
