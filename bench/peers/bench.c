// The C end of the peer protocol, linked into every C peer. See ../doc.go.
#include "bench.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 256, MAX_ARGS = 32, MAX_LINE = 8192 };

static struct {
	const char *name;
	void (*call)(void);
} functions[MAX_FUNCTIONS];
static int function_count;

static char *args[MAX_ARGS];
static int arg_count;

static int looping, timing;
static long left;
static long long since, elapsed;

void bench_fail(const char *format, ...) {
	va_list values;
	va_start(values, format);
	vfprintf(stderr, format, values);
	va_end(values);
	_exit(1);
}

void bench_add(const char *name, void (*function)(void)) {
	CHECK(function_count < MAX_FUNCTIONS);
	functions[function_count].name = name;
	functions[function_count++].call = function;
}

const char *arg_string(int i) {
	if (i >= arg_count)
		bench_fail("the case gives no argument %d", i);
	return args[i];
}

long arg_long(int i) {
	char *end;
	long value = strtol(arg_string(i), &end, 10);
	if (*end || end == args[i])
		bench_fail("argument %d is \"%s\", not an integer", i, args[i]);
	return value;
}

static long long now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

void bench_pause(void) {
	if (timing)
		elapsed += now() - since;
	timing = 0;
}

void bench_resume(void) {
	timing = 1;
	since = now();
}

long bench_batch(void) {
	bench_pause();
	if (looping)
		printf("%lld\n", elapsed);
	else
		puts("ready");
	char line[32];
	CHECK(fgets(line, sizeof line, stdin));
	long n = atol(line);
	looping = n > 0;
	elapsed = 0;
	bench_resume();
	return n;
}

int bench_loop(void) {
	if (left == 0 && (left = bench_batch()) == 0)
		return 0;
	left--;
	return 1;
}

static void call(const char *name) {
	for (int i = 0; i < function_count; i++) {
		if (strcmp(functions[i].name, name) == 0) {
			functions[i].call();
			return;
		}
	}
	bench_fail("there is no BENCH(%s)", name);
}

int main(void) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("C: cc " __VERSION__ ", -O2");
	char line[MAX_LINE];
	while (fgets(line, sizeof line, stdin)) {
		line[strcspn(line, "\n")] = 0;
		char *rest = line;
		const char *name = strsep(&rest, "\t");
		CHECK(rest && chdir(strsep(&rest, "\t")) == 0);
		for (arg_count = 0; rest; arg_count++) {
			CHECK(arg_count < MAX_ARGS);
			args[arg_count] = strsep(&rest, "\t");
		}
		call(name);
		puts("done");
	}
	return 0;
}
