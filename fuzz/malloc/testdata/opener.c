// A library that opens another with RTLD_DEEPBIND before the program starts.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

__attribute__((constructor)) static void open_early(void) {
	if (dlopen(getenv("SAFEHANDLE_TEST_LIBRARY"), RTLD_NOW | RTLD_DEEPBIND) == NULL) abort();
}
