// What the C files of this package share with each other and with native.go.
#ifndef SAFEHANDLE_MALLOC_NATIVE_H
#define SAFEHANDLE_MALLOC_NATIVE_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// OURS marks every function that can be on a recorded stack. Their own section
// keeps them from being blamed, and they run before the sanitizer has started.
#define OURS __attribute__((section("safehandle_malloc"), no_sanitize_address))

#define SH_SERVER_ENV "SAFEHANDLE_MALLOC_SERVER"

// The descriptors that a fork server inherits.
enum { SH_RECORD_FD = 3, SH_REQUEST_FD, SH_STATUS_FD };

// Asks a thread to record its stack. Neither Go nor glibc uses this signal.
enum { SH_PROBE_SIGNAL = 61 };

enum { SH_MAX_FRAMES = 24, SH_RESULT_BYTES = 1 << 20 };

typedef struct {
	char library[64];   // empty for the test binary
	char function[192]; // empty when no exported symbol covers the address
	uintptr_t offset;   // from the start of the library
} sh_frame;

typedef struct {
	int depth;
	sh_frame frames[SH_MAX_FRAMES];
} sh_stack;

// A record is memory shared by the test, a fork server and its current worker.
// It outlives a worker that dies.
typedef struct {
	// Set by the test.
	int64_t fault; // the call to fail, from 1; 0 for none
	bool onward;   // fail every later call too
	uint8_t poison;

	// Set by the server and the worker.
	int pid;
	int scenario_thread, fault_thread;
	int64_t calls;
	sh_stack failed; // where the fault struck
	sh_stack last;   // where the worker crashed, exited or was probed
	int last_signal; // 0 for an exit
	int result_len;
	char result_json[SH_RESULT_BYTES];
} sh_record;

// server.c. Non-null only in a worker.
extern sh_record *sh_worker;

// allocator.c
typedef enum { SH_OFF, SH_WARM_UP, SH_ARMED, SH_CHECK } sh_phase;
typedef struct {
	int64_t call;
	size_t size;
	void *origin;
} sh_leak;
void sh_enter(sh_phase);
size_t sh_leaks(sh_leak *leaks, size_t max);

// stack.c
extern __thread bool sh_busy; // this thread is in our bookkeeping: only forward its calls
void sh_find_modules(void);
bool sh_in_test_binary(void *pc);
void *sh_origin(void *caller);
void sh_describe(void *pc, sh_frame *);
void sh_record_stack(sh_stack *);
void sh_watch_deaths(void);
void sh_poison_stack(void);

#endif
