//go:build linux && cgo

// The allocator of the whole test binary: a definition in the executable wins
// over libc's, for every shared library too. Outside a worker it only forwards.
// In a worker it poisons new memory, counts calls, fails the chosen one, and
// keeps a table of blocks with which to find leaks and bad frees.

#include "native.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef SH_ASAN
#define REAL(name) __interceptor_##name
enum { QUARANTINE_BYTES = 0 }; // the sanitizer has its own, and must see each free
#else
#define REAL(name) __libc_##name
enum { QUARANTINE_BYTES = 64 << 20 };
#endif

void *REAL(malloc)(size_t);
void *REAL(calloc)(size_t, size_t);
void *REAL(realloc)(void *, size_t);
void *REAL(memalign)(size_t, size_t);
void REAL(free)(void *);

#define CALLER __builtin_return_address(0)

// A block must be freed by the family that allocated it.
typedef enum { MALLOC, NEW, NEW_ARRAY } family;
static const char *const allocator_name[] = {"malloc", "new", "new[]"};
static const char *const deallocator_name[] = {"free", "delete", "delete[]"};

typedef struct {
	void *address;
	size_t size;
	void *origin;
	int64_t call; // 0 for a block of the warm-up
	family family;
	bool freed; // and held back, so that a second free is recognised
} block;

// A credit is a warm-up block that the armed run freed. It excuses one live
// block of the same origin: a cache that replaces its entry has not leaked.
typedef struct credit {
	void *origin;
	bool spent;
	struct credit *next;
} credit;

static _Atomic shmalloc_phase phase;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static void *table; // a tsearch tree of blocks, by address
static credit *credits;
static size_t quarantined;

OURS static void leave_forked_child_alone(void) { phase = SH_OFF; }

OURS void shmalloc_enter(shmalloc_phase next) {
	if (next == SH_WARM_UP) pthread_atfork(NULL, NULL, leave_forked_child_alone);
	if (next == SH_WARM_UP || next == SH_ARMED) shmalloc_find_modules();
	phase = next;
}

OURS static bool tracking(void) { return phase != SH_OFF && !shmalloc_busy; }

OURS static void lock_table(void) {
	shmalloc_busy = true; // tsearch allocates
	pthread_mutex_lock(&table_lock);
}

OURS static void unlock_table(void) {
	pthread_mutex_unlock(&table_lock);
	shmalloc_busy = false;
}

OURS static int by_address(const void *a, const void *b) {
	const void *x = ((const block *)a)->address, *y = ((const block *)b)->address;
	return (x > y) - (x < y);
}

OURS static block *find(void *address) {
	block **node = tfind(&(block){.address = address}, &table, by_address);
	return node ? *node : NULL;
}

OURS static void forget(block *b) {
	tdelete(b, &table, by_address);
	REAL(free)(b);
}

OURS static void remember(block b) {
	if (b.address == NULL || b.origin == NULL) return;
	lock_table();
	block *entry = find(b.address); // left behind if it was freed by a route that we do not see
	if (entry == NULL && (entry = REAL(malloc)(sizeof b)) == NULL) abort();
	*entry = b;
	tsearch(entry, &table, by_address);
	unlock_table();
}

// admit numbers a request and reports whether it may go ahead. It gives b an
// origin if the block is one to remember.
OURS static bool admit(block *b, void *caller) {
	if (!tracking() || phase == SH_CHECK) return true;
	shmalloc_busy = true;
	b->origin = shmalloc_origin(caller);
	shmalloc_busy = false;
	if (b->origin == NULL || phase != SH_ARMED) return true;

	b->call = __atomic_add_fetch(&shmalloc_worker->calls, 1, __ATOMIC_RELAXED);
	if (b->call == shmalloc_worker->fault) {
		shmalloc_worker->fault_thread = gettid();
		shmalloc_record_stack(&shmalloc_worker->failed);
	} else if (!shmalloc_worker->onward || b->call < shmalloc_worker->fault) {
		return true;
	}
	errno = ENOMEM;
	return false;
}

// poison fills a block from an offset to its true end, which realloc may expose.
OURS static void poison(void *address, size_t from) {
	if (shmalloc_worker == NULL || address == NULL) return;
	size_t size = malloc_usable_size(address);
	if (from < size) memset((char *)address + from, shmalloc_worker->poison, size - from);
}

OURS static void *allocate(size_t size, size_t alignment, family family, void *caller) {
	block b = {.size = size, .family = family};
	if (!admit(&b, caller)) return NULL;
	b.address = alignment ? REAL(memalign)(alignment, size) : REAL(malloc)(size);
	poison(b.address, 0);
	remember(b);
	return b.address;
}

// lock_block locks the table and returns the block that is about to be freed,
// or NULL for one that it does not hold. It aborts if the free is a bad one.
OURS static block *lock_block(void *address, family family, void *caller) {
	lock_table();
	block *b = find(address);
	if (b != NULL && b->freed) {
		fprintf(stderr, "double free of a block of %zu bytes\n", b->size);
		abort();
	}
	// A library may have a private operator new that calls malloc, so only
	// the test binary's own code is held to the pairing.
	if (b != NULL && b->family != family && shmalloc_in_test_binary(caller) && shmalloc_in_test_binary(b->origin)) {
		fprintf(stderr, "mismatched deallocator: %s of a block from %s\n", deallocator_name[family], allocator_name[b->family]);
		abort();
	}
	return b;
}

OURS static void deallocate(void *address, family family, void *caller) {
	if (address != NULL && tracking()) {
		block *b = lock_block(address, family, caller);
		if (b != NULL && phase != SH_WARM_UP && b->call == 0) {
			credit *c = REAL(malloc)(sizeof *c);
			if (c == NULL) abort();
			*c = (credit){.origin = b->origin, .next = credits};
			credits = c;
		}
		if (b != NULL && phase != SH_WARM_UP && quarantined + b->size < QUARANTINE_BYTES) {
			b->freed = true;
			quarantined += b->size;
			poison(address, 0);
			address = NULL;
		} else if (b != NULL) {
			forget(b);
		}
		unlock_table();
	}
	REAL(free)(address);
}

// Outside a worker, malloc, calloc and realloc forward by a tail call. The leak
// sanitizer excuses the loader's thread-local blocks only if it sees their caller.
OURS void *malloc(size_t size) {
	if (shmalloc_worker == NULL) return REAL(malloc)(size);
	return allocate(size, 0, MALLOC, CALLER);
}

OURS void *memalign(size_t alignment, size_t size) { return allocate(size, alignment, MALLOC, CALLER); }
OURS void *aligned_alloc(size_t alignment, size_t size) { return allocate(size, alignment, MALLOC, CALLER); }
OURS void *valloc(size_t size) { return allocate(size, getpagesize(), MALLOC, CALLER); }
OURS void free(void *address) { deallocate(address, MALLOC, CALLER); }

OURS int posix_memalign(void **out, size_t alignment, size_t size) {
	if (alignment < sizeof(void *) || (alignment & (alignment - 1)) != 0) return EINVAL;
	void *address = allocate(size, alignment, MALLOC, CALLER);
	if (address == NULL) return ENOMEM;
	*out = address;
	return 0;
}

OURS void *calloc(size_t count, size_t size) {
	if (shmalloc_worker == NULL) return REAL(calloc)(count, size);
	block b = {.size = count * size}; // unused if it overflows: the real calloc refuses
	if (!admit(&b, CALLER)) return NULL;
	b.address = REAL(calloc)(count, size);
	poison(b.address, b.size);
	remember(b);
	return b.address;
}

OURS void *realloc(void *old, size_t size) {
	if (shmalloc_worker == NULL) return REAL(realloc)(old, size);
	if (old == NULL) return allocate(size, 0, MALLOC, CALLER);
	if (size == 0) {
		deallocate(old, MALLOC, CALLER);
		return NULL;
	}
	block b = {0};
	if (!admit(&b, CALLER)) return NULL;

	// A block keeps its identity as it grows, so one that is older than the
	// run does not become the run's leak.
	b = (block){0};
	if (tracking()) {
		block *known = lock_block(old, MALLOC, CALLER);
		if (known != NULL) {
			b = *known;
			forget(known);
		}
		unlock_table();
	}
	size_t kept = malloc_usable_size(old);
	void *address = REAL(realloc)(old, size);
	if (address != NULL) {
		poison(address, kept);
		b.address = address;
		b.size = size;
	}
	remember(b);
	return address;
}

// The sanitizer's strdup and strndup would not come through malloc.
OURS static char *duplicate(const char *s, size_t length, void *caller) {
	char *copy = allocate(length + 1, 0, MALLOC, caller);
	if (copy == NULL) return NULL;
	copy[length] = '\0';
	return memcpy(copy, s, length);
}

OURS char *strdup(const char *s) { return duplicate(s, strlen(s), CALLER); }
OURS char *strndup(const char *s, size_t max) { return duplicate(s, strnlen(s, max), CALLER); }

// C++'s operators, by their mangled names, so that this package needs no C++
// compiler. They are weak, because a program may define its own.
#if defined(__LP64__)

OURS static void *allocate_or_throw(size_t size, family family, void *caller) {
	void *address = allocate(size, 0, family, caller);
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
	OPERATOR void *new##m(size_t size) { return allocate_or_throw(size, family, CALLER); } \
	OPERATOR void *new##mRKSt9nothrow_t(size_t size, void *tag) { return allocate(size, 0, family, CALLER); } \
	OPERATOR void delete##Pv(void *address) { deallocate(address, family, CALLER); } \
	OPERATOR void delete##Pvm(void *address, size_t size) { deallocate(address, family, CALLER); } \
	OPERATOR void delete##PvRKSt9nothrow_t(void *address, void *tag) { deallocate(address, family, CALLER); }

OPERATORS(_Znw, _Zdl, NEW)
OPERATORS(_Zna, _Zda, NEW_ARRAY)

#endif

typedef struct {
	shmalloc_leak *leaks;
	size_t count, max;
} leak_list;

static void list_if_leaked(const void *node, VISIT visit, void *arg) {
	const block *b = *(block *const *)node;
	if ((visit != postorder && visit != leaf) || b->freed || b->call == 0) return;
	for (credit *c = credits; c != NULL; c = c->next) {
		if (!c->spent && c->origin == b->origin) {
			c->spent = true;
			return;
		}
	}
	leak_list *list = arg;
	if (list->count < list->max) list->leaks[list->count++] = (shmalloc_leak){b->call, b->size, b->origin};
}

// shmalloc_leaks lists up to max blocks that the armed run left, and returns how many.
size_t shmalloc_leaks(shmalloc_leak *leaks, size_t max) {
	leak_list list = {leaks, 0, max};
	lock_table();
	for (credit *c = credits; c != NULL; c = c->next) c->spent = false;
	twalk_r(table, list_if_leaked, &list);
	unlock_table();
	return list.count;
}
