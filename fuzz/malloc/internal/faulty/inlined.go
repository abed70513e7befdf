//go:build linux && cgo

package faulty

/*
#include <stdio.h>

// An optimiser does this to most preambles: the struct is in the frame of cgo's own stub.
static inline __attribute__((always_inline)) void write_inlined(const char *path) {
	struct { char unit; double value; } s;
	s.unit = 'm';
	s.value = 1e80;
	FILE *file = fopen(path, "w");
	fwrite(&s, sizeof s, 1, file);
	fclose(file);
}
*/
import "C"

// WriteInlined is WriteSample from the very top of the C stack.
func WriteInlined(path string) { C.write_inlined(cString(path)) }
