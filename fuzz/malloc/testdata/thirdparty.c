// A shared library that mishandles failed allocations, as real ones do.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With no symbol table, this has no name.
static void fill(void) {
	char *block = malloc(8);
	memset(block, 0, 8);
	free(block);
}

int lib_crashes_twice(void) {
	fill();
	fill();
	return 0;
}

int lib_asserts(void) {
	char *block = malloc(8);
	if (block == NULL) fputs("fatal error: as a compiler would say\n", stderr);
	assert(block != NULL);
	free(block);
	return 0;
}

int lib_exits(void) {
	char *block = malloc(8);
	if (block == NULL) exit(-1);
	free(block);
	return 0;
}

void *lib_thread(void *unused) {
	char *block = malloc(8);
	*block = 0;
	free(block);
	return NULL;
}

int lib_crashes_on_its_thread(void) {
	pthread_t thread;
	return pthread_create(&thread, NULL, lib_thread, NULL) || pthread_join(thread, NULL) ? -1 : 0;
}

int lib_hangs(void) {
	char *block = malloc(8);
	while (block == NULL) pause();
	free(block);
	return 0;
}

int lib_always_leaks(void) { return malloc(8) ? 0 : -1; }

int lib_leaks(void) {
	char *first = malloc(8);
	if (first == NULL) return -1;
	char *second = malloc(8);
	if (second == NULL) return -1;
	free(first);
	free(second);
	return 0;
}

// A sound constructor and destructor, which a caller can misuse.
static void *object;

int lib_open(void) { return (object = malloc(8)) ? 0 : -1; }

int lib_close(void) {
	free(object);
	return 0;
}

// A counter, whose functions are sound as long as they are given one.
typedef struct {
	int *total;
} counter;

counter *lib_new(void) {
	counter *c = malloc(sizeof *c);
	if (c != NULL && (c->total = calloc(1, sizeof *c->total)) == NULL) free(c), c = NULL;
	return c;
}

int lib_add(int n, counter *c) { return *c->total += n; }
int lib_abandon(counter *c) { return *c->total = 0; }

void lib_free(counter *c) {
	*c->total = 0;
	free(c->total);
	free(c);
}

void lib_release(void *block) { free(block); }
void lib_fill(char *block, int n) { memset(block, 1, n); }

// Unlike lib_new, this hides a failure, and leaves a counter on which lib_add crashes.
counter *lib_new_carelessly(void) {
	counter *c = malloc(sizeof *c);
	if (c != NULL) c->total = calloc(1, sizeof *c->total);
	return c;
}

// Writes 256 structs from its stack to the file "samples", each with 7 bytes of padding.
int lib_write_padding(void) {
	struct { char unit; double value; } samples[256];
	for (int i = 0; i < 256; i++) samples[i].unit = 'm', samples[i].value = i;
	FILE *file = fopen("samples", "w");
	fwrite(samples, sizeof samples, 1, file);
	return fclose(file);
}

// Bound lazily, this call would run the dynamic loader where the structs are to be.
int lib_calls_write_padding(void) { return lib_write_padding(); }

int lib_tidy_twice(void) {
	void *volatile first = malloc(8), *volatile second = malloc(8);
	if (second == NULL) free(first);
	free(first);
	free(second);
	return 0;
}

// These take over a block that their caller allocated.
char *lib_grow_text(char *text) { return realloc(text, 100); }
void lib_free_text(char *text) { free(text); }
