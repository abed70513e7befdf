package soak

// #include <malloc.h>
import "C"

// cHeap returns the bytes that glibc's allocator has handed out. Resident memory
// alone would hide a slow leak behind what the allocator keeps in reserve.
func cHeap() int {
	info := C.mallinfo2()
	return int(info.uordblks + info.hblkhd)
}
