//go:build linux && cgo

#define _GNU_SOURCE
#include "faulty.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void free_array(char **items, int n) {
	for (int i = 0; i < n; i++) free(items[i]);
	free(items);
}

int sound_array(int n) {
	char **items = malloc(n * sizeof *items);
	if (items == NULL) return -1;
	int filled = 0;
	while (filled < n && (items[filled] = malloc(100)) != NULL) filled++;
	free_array(items, filled);
	return filled == n ? 0 : -1;
}

// Returns -2 if an allocator breaks its contract.
int sound_every_allocator(void) {
	char *blocks[9] = {malloc(3), calloc(5, 8), memalign(64, 8), aligned_alloc(64, 64), valloc(8), strdup("abc"), strndup("abc", 2)};
	posix_memalign((void **)&blocks[7], 64, 8);
	blocks[8] = realloc(NULL, 8);
	int status = 0;
	for (int i = 0; i < 9; i++) {
		if (blocks[i] == NULL) status = -1;
	}
	char *grown = blocks[5] ? realloc(blocks[5], 1 << 20) : NULL;
	if (grown != NULL) blocks[5] = grown;
	else status = -1;
	if (status == 0) {
		uintptr_t aligned = (uintptr_t)blocks[2] | (uintptr_t)blocks[3] | (uintptr_t)blocks[4] | (uintptr_t)blocks[7];
		if (aligned % 64 || blocks[1][39] != 0 || strcmp(blocks[5], "abc") || strcmp(blocks[6], "ab")) status = -2;
	}
	for (int i = 0; i < 9; i++) free(blocks[i]);
	return status;
}

// Keeps the last block for ever, which is not a leak.
int sound_cache(void) {
	static void *last;
	void *next = malloc(32);
	if (next == NULL) return -1;
	free(last);
	last = next;
	return 0;
}

static void *fill_array(void *unused) { return (void *)(intptr_t)sound_array(2); }

int sound_on_thread(void) {
	pthread_t thread;
	void *status;
	if (pthread_create(&thread, NULL, fill_array, NULL) != 0) return -1;
	pthread_join(thread, &status);
	return (intptr_t)status;
}

int leaky_array(int n) {
	char **items = malloc(n * sizeof *items);
	if (items == NULL) return -1;
	for (int i = 0; i < n; i++) {
		if ((items[i] = malloc(100)) == NULL) {
			free(items); // but not the items so far
			return -1;
		}
	}
	free_array(items, n);
	return 0;
}

int bad_free_array(int n) {
	char **items = malloc(n * sizeof *items);
	if (items == NULL) return -1;
	int filled = 0;
	while (filled < n && (items[filled] = malloc(100)) != NULL) filled++;
	for (int i = 0; i < n; i++) free(items[i]); // past the part that was filled
	free(items);
	return filled == n ? 0 : -1;
}

int leaky_realloc(void) {
	char *text = malloc(10);
	if (text == NULL) return -1;
	if ((text = realloc(text, 1000)) == NULL) return -1; // the old block is lost
	free(text);
	return 0;
}

int leaky_fopen(void) {
	FILE *file = fopen("/dev/null", "r");
	if (file == NULL) return -1;
	char *line = malloc(80);
	if (line == NULL) return -1; // the file stays open
	free(line);
	return fclose(file);
}

int always_leaks(void) { return malloc(7) ? 0 : -1; }

int double_free(void) {
	char *first = malloc(5000);
	if (first == NULL) return -1;
	char *second = malloc(5000);
	if (second == NULL) free(first); // and again below
	free(first);
	free(second);
	return second ? 0 : -1;
}

// An allocator with a header, as many libraries have.
static void *pool_alloc(size_t size) {
	char *block = calloc(1, 16 + size);
	return block ? block + 16 : NULL;
}
static void pool_free(void *p) { free((char *)p - 16); }

int interior_free(void) {
	void *first = pool_alloc(8);
	if (first == NULL) return -1;
	void *second = pool_alloc(8);
	if (second == NULL) {
		free(first); // not pool_free
		return -1;
	}
	pool_free(first);
	pool_free(second);
	return 0;
}

int unchecked_null(void) {
	char *name = malloc(8);
	strcpy(name, "kernel");
	free(name);
	return 0;
}

int unchecked_in_error_path(void) {
	char *data = malloc(8);
	if (data == NULL) {
		char *message = malloc(32);
		strcpy(message, "out of memory");
		free(message);
		return -1;
	}
	free(data);
	return 0;
}

int null_callback(void) {
	void (*volatile on_failure)(void) = NULL;
	char *data = malloc(8);
	if (data == NULL) on_failure();
	free(data);
	return 0;
}

int spins(void) {
	char *data = malloc(8);
	while (data == NULL) usleep(1000); // and never tries again
	free(data);
	return 0;
}

int exits(void) {
	char *data = malloc(8);
	if (data == NULL) exit(0);
	free(data);
	return 0;
}

int sum_to(int n) {
	int *terms = malloc(n * sizeof *terms), sum = 0;
	for (int i = 0; terms != NULL && i < n; i++) sum += terms[i] = i + 1;
	free(terms);
	return sum;
}

typedef struct {
	char unit;
	double value; // after 7 bytes of padding
} sample;

static int write_to(const char *path, sample *s) {
	FILE *file = fopen(path, "w");
	if (file == NULL) return -1;
	fwrite(s, sizeof *s, 1, file);
	return fclose(file);
}

static int fill_and_write(const char *path, sample *s) {
	s->unit = 'm';
	s->value = 1e80;
	return write_to(path, s);
}

static int write_from_stack(const char *path) {
	sample s;
	return fill_and_write(path, &s);
}

int write_sample(const char *path, int how) {
	if (how == PADDING_STACK) return write_from_stack(path);
	sample *s = how == PADDING_HEAP ? malloc(sizeof *s) : calloc(1, sizeof *s);
	if (how == PADDING_FREED) {
		free(s);
		return write_to(path, s);
	}
	int last = 0;
	if (how == PADDING_REALLOC) s = realloc(s, ((last = 99) + 1) * sizeof *s);
	int status = fill_and_write(path, &s[last]);
	free(s);
	return status;
}

void *find_function(const char *path, const char *name) {
	static void *library;
	if (library == NULL && (library = dlopen(path, RTLD_LAZY)) == NULL) return NULL;
	return dlsym(library, name);
}

int call_function(void *function) { return function ? ((int (*)(void))function)() : -2; }

intptr_t call_with(void *function, intptr_t a, intptr_t b) { return ((intptr_t(*)(intptr_t, intptr_t))function)(a, b); }

intptr_t new_then_add(void *new_counter, void *add) {
	intptr_t counter = call_with(new_counter, 0, 0);
	call_with(add, 1, counter);
	return counter;
}

int after_callback(void) {
	extern void growStack(void);
	growStack();
	return always_leaks();
}
