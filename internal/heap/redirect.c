//go:build linux && cgo

// Some code finds the allocator in libc without looking in the program first: a
// library opened with RTLD_DEEPBIND, and purego, which calls dlsym. But libc cannot
// free a block with guards. So libc's own symbol table is changed to point to our
// functions. The names that we forward to, such as __libc_free, stay as they are.
//
// Under the sanitizer, our blocks have no guards.
#ifndef SH_ASAN

#include "native.h"

#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct {
	const char *name;
	void *ours;
} replaced[] = {
	{"malloc", malloc}, {"calloc", calloc}, {"realloc", realloc}, {"free", free},
	{"memalign", memalign}, {"aligned_alloc", aligned_alloc}, {"posix_memalign", posix_memalign}, {"valloc", valloc},
	{"malloc_usable_size", malloc_usable_size},
};

// segment returns the program header of the given type that holds an address, or
// the first of that type if address is NULL.
static const ElfW(Phdr) *segment(const struct dl_phdr_info *module, unsigned type, const void *address) {
	const ElfW(Phdr) *p = module->dlpi_phdr;
	while (p->p_type != type || (address != NULL && (uintptr_t)address - module->dlpi_addr - p->p_vaddr >= p->p_memsz)) p++;
	return p;
}

// table returns one of the tables that the dynamic section lists.
static void *table(const struct dl_phdr_info *module, int tag) {
	const ElfW(Dyn) *entry = (void *)(module->dlpi_addr + segment(module, PT_DYNAMIC, NULL)->p_vaddr);
	while (entry->d_tag != tag) entry++;
	uintptr_t at = entry->d_un.d_ptr;
	return (void *)(at < module->dlpi_addr ? module->dlpi_addr + at : at); // the loader relocates it on most machines
}

static void point_to(const struct dl_phdr_info *libc, ElfW(Sym) *symbol, void *ours) {
	unsigned flags = segment(libc, PT_LOAD, symbol)->p_flags;
	int usual = PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
	void *page = (void *)((uintptr_t)&symbol->st_value & -(uintptr_t)getpagesize());
	if (mprotect(page, 1, usual | PROT_WRITE) != 0) {
		perror("safehandle: cannot redirect libc's allocator: mprotect");
		return;
	}
	symbol->st_value = (uintptr_t)ours - libc->dlpi_addr;
	mprotect(page, 1, usual);
}

// redirect looks a name up in libc's GNU hash table, and changes each version of it.
static void redirect(const struct dl_phdr_info *libc, const char *name, void *ours) {
	const struct {
		uint32_t buckets, first_symbol, filter_words, shift;
		ElfW(Addr) filter[];
	} *header = table(libc, DT_GNU_HASH);
	const uint32_t *buckets = (const void *)&header->filter[header->filter_words], *chains = buckets + header->buckets;
	ElfW(Sym) *symbols = table(libc, DT_SYMTAB);
	const char *names = table(libc, DT_STRTAB);

	uint32_t hash = 5381;
	for (const char *c = name; *c != '\0'; c++) hash = hash * 33 + *c;
	for (uint32_t i = buckets[hash % header->buckets]; i != 0; i++) {
		if (strcmp(names + symbols[i].st_name, name) == 0) point_to(libc, &symbols[i], ours);
		if (chains[i - header->first_symbol] & 1) break; // the end of the chain
	}
}

static int redirect_if_libc(struct dl_phdr_info *module, size_t size, void *unused) {
	const char *file = strrchr(module->dlpi_name, '/');
	if (file == NULL || strcmp(file, "/libc.so.6") != 0) return 0;
	for (size_t i = 0; i < COUNT(replaced); i++) redirect(module, replaced[i].name, replaced[i].ours);
	return 1;
}

static void redirect_libc(void) {
	malloc_usable_size(NULL); // it looks up libc's on its first call
	dl_iterate_phdr(redirect_if_libc, NULL);
}

// This must run before any library is opened. Only a program can run code before
// the constructors of its libraries. A preloaded library at least runs it before
// the fork server's constructor, whose priority is 101.
#ifdef SH_PRELOAD
#define AT_START ".init_array.00100"
#else
#define AT_START ".preinit_array"
#endif
__attribute__((used, section(AT_START))) static void (*at_start)(void) = redirect_libc;

#endif
