// Package faulty proves that the checkers find bugs. Its tests wrap a small
// imitation of a C library, once correctly and once with each of a list of
// planted bugs. The same bugs on the real allocator are in package malloc.
package faulty
