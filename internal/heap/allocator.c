//go:build linux && cgo

// The allocator of the whole process: a definition in the executable, or in a
// preloaded library, wins over libc's for every shared library too. Until there
// is a record it only forwards. Then it poisons new memory, notes each block,
// counts calls and fails the chosen one.

#include "native.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A call is where an allocator function was called from.
typedef struct {
	void *caller, *frame;
} call;
#define THIS_CALL ((call){__builtin_return_address(0), __builtin_frame_address(0)})

static _Atomic shmalloc_phase phase;
static _Atomic int64_t matches; // calls from the plan's stack in this round

OURS static void leave_forked_child_alone(void) {
	phase = SH_OFF;
	shmalloc_unlock_in_child();
}

OURS void shmalloc_start(void) {
	pthread_atfork(shmalloc_lock, shmalloc_unlock, leave_forked_child_alone);
	shmalloc_open_table();
	shmalloc_prepare_stacks();
	phase = SH_IDLE;
}

OURS void shmalloc_enter(shmalloc_phase next) { phase = next; }
OURS void shmalloc_next_round(void) { matches = 0; }

OURS static bool tracking(void) { return phase != SH_OFF && !shmalloc_busy; }

// is_chosen numbers a call and reports whether the plan is to fail it.
OURS static bool is_chosen(shmalloc_block *b) {
	const shmalloc_plan *plan = &shmalloc_current->plan;
	shmalloc_state *state = &shmalloc_current->state;
	shmalloc_site *site = &shmalloc_current->sites[b->site];
	if (site->kind == SH_FATAL && !plan->fail_fatal) {
		__atomic_add_fetch(&state->fatal_calls, 1, __ATOMIC_RELAXED);
		return false;
	}
	__atomic_add_fetch(&site->allocations, 1, __ATOMIC_RELAXED);
	b->call = __atomic_add_fetch(&state->calls, 1, __ATOMIC_RELAXED);
	if (b->call == plan->call || (site->stack.id == plan->stack && ++matches == plan->nth)) {
		state->fault_thread = gettid();
		state->failed = b->site;
		__atomic_add_fetch(&state->faults, 1, __ATOMIC_RELAXED);
		shmalloc_start_watch();
		return true;
	}
	return plan->onward && b->call > plan->call;
}

// admit reports whether a request may go ahead. If the block is one to remember,
// it gives b a site and room for a guard in front.
OURS static bool admit(shmalloc_block *b, call from) {
	if (tracking() && phase != SH_IDLE) b->site = shmalloc_site_of(from.caller, from.frame, phase != SH_WARM_UP);
	if (b->site != 0 && shmalloc_current->sites[b->site].kind == SH_RUNTIME) b->site = 0;
	if (b->site != 0 && !shmalloc_has_room()) b->site = 0;
	if (b->site != 0) b->front = SH_GUARD_BYTES;
	bool fails = b->site != 0 && phase == SH_ARMED && is_chosen(b) && !shmalloc_current->plan.spare;
	if (!fails && b->size <= PTRDIFF_MAX) return true;
	errno = ENOMEM;
	return false;
}

OURS static size_t with_guards(const shmalloc_block *b) { return b->front + b->size + (b->site != 0 ? SH_GUARD_BYTES : 0); }

// hand_out places a block in memory from libc, poisons it from an offset on, and remembers it.
OURS static void *hand_out(shmalloc_block b, char *memory, size_t from) {
	if (memory == NULL) return NULL;
	b.address = memory + b.front;
	if (shmalloc_current != NULL && from < b.size) shmalloc_poison(b.address + from, b.size - from);
	if (b.site != 0) shmalloc_remember(b);
	return b.address;
}

OURS static void *allocate(size_t size, size_t alignment, shmalloc_family family, call from) {
	shmalloc_block b = {.size = size, .family = family};
	if (!admit(&b, from)) return NULL;
	while (b.front != 0 && b.front < alignment) b.front *= 2;
	return hand_out(b, alignment ? REAL(memalign)(alignment, with_guards(&b)) : REAL(malloc)(with_guards(&b)), 0);
}

// deallocate looks up every block, even when it is not tracking, because libc
// cannot free one that has a guard in front.
OURS static void deallocate(void *address, shmalloc_family family, call from) {
	shmalloc_block b;
	if (shmalloc_look_up(address, &b)) {
		if (!tracking()) shmalloc_forget(address);
		else if (shmalloc_release(address, family, shmalloc_site_of(from.caller, from.frame, phase != SH_WARM_UP))) return;
	}
	REAL(free)((char *)address - b.front);
}

// With no record, malloc, calloc and realloc forward by a tail call. The leak
// sanitizer excuses the loader's thread-local blocks only if it sees their caller.
OURS void *malloc(size_t size) {
	if (shmalloc_current == NULL) return REAL(malloc)(size);
	return allocate(size, 0, SH_MALLOC, THIS_CALL);
}

OURS void *memalign(size_t alignment, size_t size) { return allocate(size, alignment, SH_MALLOC, THIS_CALL); }
OURS void *aligned_alloc(size_t alignment, size_t size) { return allocate(size, alignment, SH_MALLOC, THIS_CALL); }
OURS void *valloc(size_t size) { return allocate(size, getpagesize(), SH_MALLOC, THIS_CALL); }
OURS void free(void *address) { deallocate(address, SH_MALLOC, THIS_CALL); }

OURS int posix_memalign(void **out, size_t alignment, size_t size) {
	if (alignment < sizeof(void *) || (alignment & (alignment - 1)) != 0) return EINVAL;
	void *address = allocate(size, alignment, SH_MALLOC, THIS_CALL);
	if (address == NULL) return ENOMEM;
	*out = address;
	return 0;
}

OURS void *calloc(size_t count, size_t size) {
	shmalloc_block b = {0};
	if (shmalloc_current == NULL || __builtin_mul_overflow(count, size, &b.size)) return REAL(calloc)(count, size);
	if (!admit(&b, THIS_CALL)) return NULL;
	return hand_out(b, REAL(calloc)(1, with_guards(&b)), b.size);
}

// A caller may use all that this returns, so the guard must not be in it.
OURS size_t malloc_usable_size(void *address) {
	static size_t (*_Atomic real)(void *);
	shmalloc_block b;
	if (shmalloc_look_up(address, &b)) return b.size;
	if (real == NULL) real = dlsym(RTLD_NEXT, "malloc_usable_size");
	return real(address);
}

// Below this size realloc always moves a block, so that a use of the old
// address shows. Above it, that would make growth in small steps too slow.
enum { ALWAYS_MOVED = 16 << 10 };

OURS void *realloc(void *old, size_t size) {
	if (shmalloc_current == NULL) return REAL(realloc)(old, size);
	if (old == NULL) return allocate(size, 0, SH_MALLOC, THIS_CALL);
	if (size == 0) {
		deallocate(old, SH_MALLOC, THIS_CALL);
		return NULL;
	}
	shmalloc_block request = {.size = size}, before;
	if (!admit(&request, THIS_CALL)) return NULL;

	// A block keeps its identity as it grows, so one that is older than the
	// run does not become the run's leak.
	bool known = shmalloc_look_up(old, &before);
	if (!known) before.size = malloc_usable_size(old);
	shmalloc_block b = tracking() ? before : (shmalloc_block){0};
	b.size = size;
	b.freed = false;
	char *memory;
	if (known && (before.size < ALWAYS_MOVED || before.freed || !tracking())) {
		if ((memory = REAL(malloc)(with_guards(&b))) == NULL) return NULL;
		memcpy(memory + b.front, old, size < before.size ? size : before.size);
		deallocate(old, SH_MALLOC, THIS_CALL);
	} else {
		if (known) shmalloc_take(old, SH_MALLOC, request.site);
		memory = REAL(realloc)((char *)old - b.front, with_guards(&b));
		if (memory == NULL && known) shmalloc_remember(before);
	}
	return hand_out(b, memory, before.size);
}

// The sanitizer's strdup and strndup would not come through malloc.
OURS static char *duplicate(const char *s, size_t length, call from) {
	char *copy = allocate(length + 1, 0, SH_MALLOC, from);
	if (copy == NULL) return NULL;
	copy[length] = '\0';
	return memcpy(copy, s, length);
}

OURS char *strdup(const char *s) { return duplicate(s, strlen(s), THIS_CALL); }
OURS char *strndup(const char *s, size_t max) { return duplicate(s, strnlen(s, max), THIS_CALL); }

// C++'s operators, by their mangled names, so that this package needs no C++
// compiler. They are weak, because a program may define its own.
#if defined(__LP64__)

OURS static void *allocate_or_throw(size_t size, shmalloc_family family, call from) {
	void *address = allocate(size, 0, family, from);
	if (address != NULL) return address;
	// The C++ runtime may have come with a library that was opened locally.
	shmalloc_busy = true;
	void (*throw_bad_alloc)(void) = dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), "_ZSt17__throw_bad_allocv");
	shmalloc_busy = false;
	if (throw_bad_alloc != NULL) throw_bad_alloc();
	abort();
}

#define OPERATOR OURS __attribute__((weak))
#define OPERATORS(new, delete, family) \
	OPERATOR void *new##m(size_t size) { return allocate_or_throw(size, family, THIS_CALL); } \
	OPERATOR void *new##mRKSt9nothrow_t(size_t size, void *tag) { return allocate(size, 0, family, THIS_CALL); } \
	OPERATOR void delete##Pv(void *address) { deallocate(address, family, THIS_CALL); } \
	OPERATOR void delete##Pvm(void *address, size_t size) { deallocate(address, family, THIS_CALL); } \
	OPERATOR void delete##PvRKSt9nothrow_t(void *address, void *tag) { deallocate(address, family, THIS_CALL); }

OPERATORS(_Znw, _Zdl, SH_NEW)
OPERATORS(_Zna, _Zda, SH_NEW_ARRAY)

#endif
