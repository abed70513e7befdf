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
enum { SH_RECORD_FD = 3, SH_SOCKET_FD };

// Asks a thread to record its stack. Neither Go nor glibc uses this signal.
enum { SH_PROBE_SIGNAL = 61 };

enum { SH_MAX_FRAMES = 24, SH_RESULT_BYTES = 1 << 20 };

typedef struct {
	char library[64];   // empty for the test binary
	char function[192]; // empty when no exported symbol covers the address
	uintptr_t offset;   // from the start of the library
} shmalloc_frame;

typedef struct {
	int depth;
	shmalloc_frame frames[SH_MAX_FRAMES];
} shmalloc_stack;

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
	shmalloc_stack failed; // where the fault struck
	shmalloc_stack last;   // where the worker crashed, exited or was probed
	int last_signal; // 0 for an exit
	int result_len;
	char result_json[SH_RESULT_BYTES];
} shmalloc_record;

// server.c. Non-null only in a worker.
extern shmalloc_record *shmalloc_worker;

// allocator.c
typedef enum { SH_OFF, SH_WARM_UP, SH_ARMED, SH_CHECK } shmalloc_phase;
typedef struct {
	int64_t call;
	size_t size;
	void *origin;
} shmalloc_leak;
void shmalloc_enter(shmalloc_phase);
size_t shmalloc_leaks(shmalloc_leak *leaks, size_t max);

// stack.c
extern __thread bool shmalloc_busy; // this thread is in our bookkeeping: only forward its calls
void shmalloc_find_modules(void);
bool shmalloc_in_test_binary(void *pc);
void *shmalloc_origin(void *caller);
void shmalloc_describe(void *pc, shmalloc_frame *);
void shmalloc_record_stack(shmalloc_stack *);
void shmalloc_watch_deaths(void);

// entry.c
void shmalloc_poison_stack(void); // fills the part of this thread's C stack that later calls will use
void shmalloc_redirect_stubs(void);

#endif
