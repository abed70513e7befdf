// What a C peer is written against. See ../doc.go.
#ifndef BENCH_H
#define BENCH_H

// BENCH(name) { ... } defines a function that a case can name.
#define BENCH(name) \
	static void bench_fn_##name(void); \
	__attribute__((constructor)) static void bench_add_##name(void) { bench_add(#name, bench_fn_##name); } \
	static void bench_fn_##name(void)

// CHECK fails the case unless the condition holds.
#define CHECK(condition) ((condition) ? (void)0 : bench_fail("%s:%d: failed: %s", __FILE__, __LINE__, #condition))

// The case's arguments, from 0.
const char *arg_string(int i);
long arg_long(int i);

int bench_loop(void);   // whether to do one more operation
long bench_batch(void); // how many operations to do next; 0 at the end
void bench_pause(void);
void bench_resume(void);

void bench_add(const char *name, void (*function)(void));
_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
