//go:build linux && cgo

// purego finds C functions by asking dlsym for them in a given library. For free,
// that would give libc's and not ours, and libc cannot free a block with guards.
// The sanitizer needs the real dlsym to start, and our blocks have no guards under it.
#ifndef SH_ASAN

#include "native.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

OURS void *dlsym(void *restrict library, const char *restrict name) {
	static void *(*_Atomic real)(void *, const char *);
	static const struct {
		const char *name;
		void *ours;
	} replaced[] = {
		{"malloc", malloc}, {"calloc", calloc}, {"realloc", realloc}, {"free", free},
		{"aligned_alloc", aligned_alloc}, {"posix_memalign", posix_memalign},
		{"malloc_usable_size", malloc_usable_size},
	};
	static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
	for (size_t i = 0; real == NULL && i < COUNT(versions); i++) real = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
	for (size_t i = 0; library != RTLD_NEXT && i < COUNT(replaced); i++) {
		if (strcmp(name, replaced[i].name) == 0 && real(library, name) == real(RTLD_NEXT, name)) return replaced[i].ours;
	}
	return real(library, name); // a tail call, since RTLD_NEXT depends on the caller
}

#endif
