//go:build linux && cgo

// The table of blocks. Each block has a guard on both sides, filled with a marker
// byte called the poison. A freed block is poisoned and waits in a quarantine, so
// that a second free is recognised and a later write shows. The table is not in
// the heap, where a bad write could reach it.

#include "native.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_BLOCKS = 1 << 24, BUCKETS = 1 << 18, QUARANTINE_BLOCKS = 1 << 16 };

__thread bool shmalloc_busy;

// It is recursive because libc functions that run under it, such as qsort, call free.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static shmalloc_block *_Atomic blocks; // entry 0 stands for none
static uint32_t buckets[BUCKETS], used = 1, unused;
static int64_t serial;

static struct {
	uint32_t ring[QUARANTINE_BLOCKS];
	size_t in, out, bytes;
} quarantine;

OURS void shmalloc_lock(void) { pthread_mutex_lock(&lock); }
OURS void shmalloc_unlock(void) { pthread_mutex_unlock(&lock); }

// A forked child cannot unlock the mutex, since its thread is not the owner.
OURS void shmalloc_unlock_in_child(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

// shmalloc_reserve returns zeroed memory that costs nothing until it is used.
OURS void *shmalloc_reserve(size_t bytes) {
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED) {
		perror("mmap");
		abort();
	}
	return memory;
}

OURS void shmalloc_open_table(void) { blocks = shmalloc_reserve(MAX_BLOCKS * sizeof *blocks); }

// shmalloc_has_room reports whether the table can take a new block. It leaves room
// for the blocks that other threads are about to add, and for those that realloc moves.
OURS bool shmalloc_has_room(void) {
	if (__atomic_load_n(&used, __ATOMIC_RELAXED) < MAX_BLOCKS - 2 * QUARANTINE_BLOCKS) return true;
	shmalloc_current->state.full = true;
	return false;
}

OURS static size_t limited(size_t bytes) {
	return bytes < shmalloc_current->plan.poison_limit ? bytes : shmalloc_current->plan.poison_limit;
}

OURS void shmalloc_poison(char *start, size_t bytes) { memset(start, shmalloc_current->plan.poison, limited(bytes)); }

// first_change returns the first byte that is not poison, or NULL.
OURS static const char *first_change(const char *start, size_t bytes) {
	char poison = shmalloc_current->plan.poison;
	if (bytes == 0 || (*start == poison && memcmp(start, start + 1, bytes - 1) == 0)) return NULL;
	while (*start == poison) start++;
	return start;
}

// blame keeps the first misuse, and returns where its text goes, or NULL for a later one.
OURS static char *blame(shmalloc_misuse misuse, const shmalloc_block *b, uint32_t site) {
	shmalloc_state *state = &shmalloc_current->state;
	if (state->misuse != SH_NO_MISUSE) return NULL;
	state->misuse = misuse;
	state->allocated = b->site;
	state->freed = b->freed ? b->freed_at : 0;
	state->misused = site;
	return state->misuse_text;
}

#define REPORT(misuse, b, site, ...) \
	do { \
		char *text = blame(misuse, b, site); \
		if (text != NULL) snprintf(text, sizeof shmalloc_current->state.misuse_text, __VA_ARGS__); \
	} while (0)

OURS static void fill_guard(char *start) { memset(start, shmalloc_current->plan.poison, SH_GUARD_BYTES); }

OURS static void check_end(shmalloc_block *b, uint32_t site) {
	const char *change = first_change(b->address + b->size, SH_GUARD_BYTES);
	if (change != NULL) {
		REPORT(SH_OVERFLOW, b, site, "write past the end of a block of %zu bytes, at offset %td", b->size, change - b->address);
		fill_guard(b->address + b->size); // so that it is reported once
	}
}

OURS static void check_start(shmalloc_block *b, uint32_t site) {
	const char *change = first_change(b->address - SH_GUARD_BYTES, SH_GUARD_BYTES);
	if (change == NULL) return;
	// A long write past the end of an earlier block arrives here too, and that block takes the blame.
	for (uint32_t i = 1; i < used && shmalloc_current->state.misuse == SH_NO_MISUSE; i++) {
		if (blocks[i].address != NULL && blocks[i].address < b->address) check_end(&blocks[i], 0);
	}
	REPORT(SH_UNDERFLOW, b, site, "write before the start of a block of %zu bytes, at offset %td", b->size, change - b->address);
	fill_guard(b->address - SH_GUARD_BYTES);
}

OURS static void check_poison(shmalloc_block *b, uint32_t site) {
	check_start(b, site);
	check_end(b, site);
	const char *change;
	if (b->freed && (change = first_change(b->address, limited(b->size))) != NULL) {
		REPORT(SH_WRITE_AFTER_FREE, b, 0, "write to a freed block of %zu bytes, at offset %td", b->size, change - b->address);
	}
}

// link_to returns the link that leads to the block at address, or that ends its chain.
OURS static uint32_t *link_to(const void *address) {
	uint32_t *link = &buckets[(uintptr_t)address / 64 % BUCKETS];
	while (*link != 0 && blocks[*link].address != address) link = &blocks[*link].next;
	return link;
}

OURS static void forget(uint32_t *link) {
	uint32_t i = *link;
	*link = blocks[i].next;
	blocks[i] = (shmalloc_block){.next = unused};
	unused = i;
}

OURS void shmalloc_remember(shmalloc_block b) {
	fill_guard(b.address - SH_GUARD_BYTES);
	fill_guard(b.address + b.size);
	shmalloc_lock();
	uint32_t *link = link_to(b.address); // taken, if a block was freed by a route that we do not see
	b.next = blocks[*link].next;
	if (b.serial == 0) b.serial = ++serial;
	if (*link == 0 && unused != 0) {
		*link = unused;
		unused = blocks[unused].next;
	} else if (*link == 0) {
		*link = used++;
	}
	blocks[*link] = b;
	shmalloc_unlock();
}

// shmalloc_forget takes a block out of the table with no checks.
OURS void shmalloc_forget(void *address) {
	shmalloc_lock();
	uint32_t *link = link_to(address);
	if (*link != 0) forget(link);
	shmalloc_unlock();
}

// shmalloc_look_up sets *b to zero if the block is not in the table.
OURS bool shmalloc_look_up(void *address, shmalloc_block *b) {
	*b = (shmalloc_block){0};
	if (address == NULL || blocks == NULL) return false;
	shmalloc_lock();
	*b = blocks[*link_to(address)];
	shmalloc_unlock();
	return b->address != NULL;
}

// may_free checks a block that site is about to free.
OURS static bool may_free(shmalloc_block *b, shmalloc_family family, uint32_t site) {
	static const char *const allocator[] = {"malloc", "new", "new[]"}, *const deallocator[] = {"free", "delete", "delete[]"};
	if (b->freed) {
		REPORT(SH_DOUBLE_FREE, b, site, "double free of a block of %zu bytes", b->size);
		return false;
	}
	// A library may have a private operator new that calls malloc, so only
	// the program's own code is held to the pairing.
	if (b->family != family && shmalloc_in_program(site) && shmalloc_in_program(b->site)) {
		REPORT(SH_MISMATCH, b, site, "mismatched deallocator: %s of a block from %s", deallocator[family], allocator[b->family]);
	}
	check_poison(b, site);
	shmalloc_current->sites[b->site].freed_by = site;
	return true;
}

// unlock_or_die ends a worker at a misuse. A process that watches itself goes on, to report it.
OURS static void unlock_or_die(void) {
	shmalloc_unlock();
	if (shmalloc_is_worker && shmalloc_current->state.misuse != SH_NO_MISUSE) _Exit(1);
}

OURS static void evict(void) {
	shmalloc_block *b = &blocks[quarantine.ring[quarantine.out++ % QUARANTINE_BLOCKS]];
	if (!b->freed) return; // freed again by an unseen route, and since reused
	check_poison(b, 0);
	quarantine.bytes -= b->size;
	void *memory = b->address - b->front;
	forget(link_to(b->address));
	REAL(free)(memory);
}

// shmalloc_take checks a block and forgets it, but leaves its memory alone.
OURS void shmalloc_take(void *address, shmalloc_family family, uint32_t site) {
	shmalloc_lock();
	uint32_t *link = link_to(address);
	if (*link != 0 && may_free(&blocks[*link], family, site)) forget(link);
	unlock_or_die();
}

// shmalloc_release checks a block and puts it in quarantine. It returns false
// if the caller is to free the memory instead.
OURS bool shmalloc_release(void *address, shmalloc_family family, uint32_t site) {
	shmalloc_lock();
	uint32_t *link = link_to(address);
	shmalloc_block *b = &blocks[*link];
	bool kept = *link != 0;
	if (kept && may_free(b, family, site)) {
		kept = b->size < SH_QUARANTINE_BYTES;
		if (kept) {
			b->freed = true;
			b->freed_at = site;
			b->serial = ++serial;
			shmalloc_poison(b->address, b->size);
			quarantine.ring[quarantine.in++ % QUARANTINE_BLOCKS] = *link;
			quarantine.bytes += b->size;
		} else {
			forget(link);
		}
	}
	while (quarantine.in > quarantine.out &&
	       (quarantine.in - quarantine.out == QUARANTINE_BLOCKS || quarantine.bytes > SH_QUARANTINE_BYTES)) {
		evict();
	}
	unlock_or_die();
	return kept;
}

// shmalloc_block_around and shmalloc_check_blocks are for signal handlers, and take no lock.
OURS const shmalloc_block *shmalloc_block_around(uintptr_t address) {
	for (uint32_t i = 1; i < used; i++) {
		if (address - (uintptr_t)blocks[i].address < blocks[i].size) return &blocks[i];
	}
	return NULL;
}

OURS void shmalloc_check_blocks(void) {
	for (uint32_t i = 1; i < used; i++) {
		if (blocks[i].address != NULL) check_poison(&blocks[i], 0);
	}
}

OURS int64_t shmalloc_serial(void) { return __atomic_load_n(&serial, __ATOMIC_RELAXED); }

OURS static int by_age(const void *a, const void *b) {
	int64_t x = blocks[*(const uint32_t *)a].serial, y = blocks[*(const uint32_t *)b].serial;
	return (x > y) - (x < y);
}

OURS static int by_address(const void *a, const void *b) {
	const char *x = blocks[*(const uint32_t *)a].address, *y = blocks[*(const uint32_t *)b].address;
	return (x > y) - (x < y);
}

OURS static int to_block(const void *address, const void *entry) {
	const shmalloc_block *b = &blocks[*(const uint32_t *)entry];
	return (const char *)address < b->address ? -1 : (const char *)address >= b->address + b->size;
}

// count_roots takes the live blocks after a serial number, oldest first. Each is a
// root unless an earlier root leads to it: an object that leaks takes its parts with it.
OURS static void count_roots(int64_t recent) {
	size_t bytes = 4 * used * sizeof(uint32_t), n = 0;
	uint32_t *aged = shmalloc_reserve(bytes), *sorted = aged + used, *pending = sorted + used, *reached = pending + used;
	for (uint32_t i = 1; i < used; i++) {
		if (blocks[i].serial > recent) aged[n] = sorted[n] = i, n++;
	}
	qsort(aged, n, sizeof *aged, by_age);
	qsort(sorted, n, sizeof *sorted, by_address);
	for (size_t i = 0; i < n; i++) {
		if (reached[aged[i]]++) continue;
		shmalloc_current->sites[blocks[aged[i]].site].roots++;
		size_t depth = 0;
		for (pending[depth++] = aged[i]; depth > 0;) {
			const shmalloc_block *b = &blocks[pending[--depth]];
			for (size_t word = 0; word < limited(b->size) / sizeof(void *); word++) {
				uint32_t *part = bsearch(((void **)b->address)[word], sorted, n, sizeof *sorted, to_block);
				if (part != NULL && !reached[*part]++) pending[depth++] = *part;
			}
		}
	}
	munmap(aged, bytes);
}

// shmalloc_census checks every block, empties the quarantine, and counts the
// live blocks of each site. It counts roots unless recent is negative.
OURS void shmalloc_census(int64_t recent) {
	shmalloc_busy = true; // qsort allocates
	shmalloc_lock();
	while (quarantine.in > quarantine.out) evict();
	shmalloc_check_blocks();
	for (uint32_t i = 1; i <= shmalloc_current->state.sites; i++) {
		shmalloc_site *s = &shmalloc_current->sites[i];
		s->blocks = s->bytes = s->oldest = s->first_call = s->roots = 0;
	}
	for (const shmalloc_block *b = blocks + 1; b < blocks + used; b++) {
		if (b->address == NULL) continue;
		shmalloc_site *s = &shmalloc_current->sites[b->site];
		s->blocks++;
		s->bytes += b->size;
		if (s->oldest == 0 || b->serial < s->oldest) s->oldest = b->serial;
		if (b->call != 0 && (s->first_call == 0 || b->call < s->first_call)) s->first_call = b->call;
	}
	if (recent >= 0) count_roots(recent);
	unlock_or_die();
	shmalloc_busy = false;
}
