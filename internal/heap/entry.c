//go:build linux && cgo

// Poisons the C stack on entry to every cgo call. Once is not enough: between
// calls Go's scheduler runs on that stack, and overwrites the very part that the
// next call's first frames will use.
//
// Go finds each C.name through a variable that points to a stub. A fork server
// points those variables at numbered entries, which poison and then call the stub.

#include "native.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

OURS __attribute__((noinline)) void shmalloc_poison_stack(void) {
	char unused[64 << 10];
	memset(unused, shmalloc_current->plan.poison, sizeof unused);
	__asm__ volatile("" : : "r"(unused) : "memory");
}

#if defined(__x86_64__)
#define ENTRY "mov $number, %esi; jmp shmalloc_call_stub"
#elif defined(__aarch64__)
#define ENTRY "mov w1, #number; b shmalloc_call_stub"
#endif

#ifdef ENTRY

// Entry i passes i as a second argument. The assembler repeats it MAX_STUBS times.
enum { MAX_STUBS = 8192, ENTRY_BYTES = 16 };
__asm__(".pushsection .text; .balign 16; shmalloc_entries: .set number, 0\n"
        ".rept 8192\n" ENTRY "\n.balign 16\n.set number, number + 1\n.endr\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) char shmalloc_entries[];

static int (*stubs[MAX_STUBS])(void *);

OURS __attribute__((used, visibility("hidden"))) int shmalloc_call_stub(void *args, int number) {
	shmalloc_poison_stack();
	// That call's return address and saved registers are not poison. Start below them.
	void *gap = __builtin_alloca(128);
	__asm__ volatile("" : : "r"(gap) : "memory");
	return stubs[number](args);
}

static bool is_stub(void *address) {
	extern char __executable_start[], etext[];
	Dl_info info;
	return (void *)__executable_start <= address && address < (void *)etext && dladdr(address, &info) &&
	       info.dli_saddr == address && fnmatch("_cgo_*_C*func_*", info.dli_sname, 0) == 0;
}

__attribute__((no_sanitize_address)) void shmalloc_redirect_stubs(void) {
	extern void *__data_start[], *_edata[];
	int count = 0;
	for (void **variable = __data_start; variable + 1 <= _edata; variable++) {
		if (!is_stub(*variable)) continue;
		if (count == MAX_STUBS) {
			fprintf(stderr, "the test binary calls more than %d C functions\n", MAX_STUBS);
			_exit(1);
		}
		stubs[count] = *variable;
		*variable = shmalloc_entries + ENTRY_BYTES * count++;
	}
}

#else

void shmalloc_redirect_stubs(void) {}

#endif
