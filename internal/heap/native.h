// What the C files of this package share with each other and with Go.
#ifndef SAFEHANDLE_HEAP_NATIVE_H
#define SAFEHANDLE_HEAP_NATIVE_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

// OURS marks every function that can be on a recorded stack. Their own section
// keeps them from being blamed, and they run before the sanitizer has started.
#define OURS __attribute__((section("safehandle_malloc"), no_sanitize_address))

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define SH_SERVER_ENV "SAFEHANDLE_MALLOC_SERVER"

// The descriptors that a fork server inherits.
enum { SH_RECORD_FD = 3, SH_SOCKET_FD };

// Asks a thread to record its stack. Neither Go nor glibc uses this signal.
enum { SH_PROBE_SIGNAL = 61 };

enum {
	SH_C_FRAMES = 24,
	SH_GO_FRAMES = 32,
	SH_MODULES = 1024,
	SH_SITES = 1 << 20,
	SH_RESULT_BYTES = 1 << 20,
	SH_NULL_PAGES = 1 << 16, // an address below this is NULL plus a field's offset
};

// A module is the program or a shared library.
typedef struct {
	uintptr_t start, end, bias;
	uint64_t id;     // the same in every process
	bool program;    // and not a shared library
	bool system;     // the C or C++ runtime, whose caller takes the blame
	bool loader;
	char path[1024]; // empty for the program
} shmalloc_module;

// A place is a module's number, from 1, above an address in that module's file.
// Generated code is at place 0.
typedef uint64_t shmalloc_place;
enum { SH_OFFSET_BITS = 48 };

// A stack is C frames and then Go frames, innermost first. Of a deep C stack
// it has the innermost frames and the outermost two.
typedef struct {
	uint64_t id; // the same in every process of one program
	uint8_t c_depth, depth;
	shmalloc_place frames[SH_C_FRAMES + SH_GO_FRAMES];
} shmalloc_stack;

typedef enum {
	SH_FALLIBLE,
	SH_FATAL,   // C.malloc, C.CString or C.CBytes, which end the process if they fail
	SH_RUNTIME, // the Go runtime's, when a thread happens to start: its blocks are not tracked
} shmalloc_kind;

// A site is a stack from which the allocator was called.
typedef struct {
	shmalloc_stack stack;
	shmalloc_kind kind;
	uint32_t next;       // in its hash chain
	uint32_t freed_by;   // the site that last freed one of its blocks
	int64_t allocations; // while armed

	// Its blocks that were live at the last census.
	int64_t blocks, bytes;
	int64_t oldest;     // the serial number of one
	int64_t first_call; // of those allocated while armed
	int64_t roots;      // recent blocks to which no older recent block leads
} shmalloc_site;

typedef enum { SH_NO_MISUSE, SH_DOUBLE_FREE, SH_MISMATCH, SH_WRITE_AFTER_FREE, SH_OVERFLOW, SH_UNDERFLOW } shmalloc_misuse;

// A plan is what a worker is to do.
typedef struct {
	int64_t call;   // fail this call, counted from 1
	bool onward;    // and every later one
	uint64_t stack; // or fail the nth call from the stack with this id, in each round
	int64_t nth;
	bool fail_fatal;
	uint8_t poison;
	size_t poison_limit; // how much of a block is poisoned

	// From the fault on, watch the calls of the function that holds this address.
	uint64_t watch_module, watch_offset;
	bool spare; // let the chosen call succeed after all
} shmalloc_plan;

// A state is what a process has seen.
typedef struct {
	int pid;
	int scenario_thread, fault_thread;
	bool finished; // it came to its end, and took a census
	bool full;     // a table overflowed, so something went unseen
	int64_t calls, fatal_calls, faults;
	uint32_t failed; // the site at which the fault struck

	shmalloc_stack last; // where the worker crashed, exited or was probed
	int last_signal;     // 0 for an exit
	bool null_access;

	// The first misuse of a block, and the sites that had a part in it.
	shmalloc_misuse misuse;
	uint32_t allocated, freed, misused;
	char misuse_text[128];

	// Of the watched function's arguments, a bit for each: which were NULL or
	// freed in the call that crashed, and which were ever live blocks.
	int64_t watched_calls;
	uint8_t null_args, freed_args, live_args;

	uint32_t modules, sites; // site 0 stands for none
	int result_len;
} shmalloc_state;

// A record is memory that a worker shares with its parent. It outlives a worker that dies.
typedef struct {
	shmalloc_plan plan;
	shmalloc_state state;
	shmalloc_module modules[SH_MODULES];
	char result[SH_RESULT_BYTES];
	shmalloc_site sites[SH_SITES];
} shmalloc_record;

// server.c
extern shmalloc_record *shmalloc_current; // null until this process is a worker or watches itself
extern bool shmalloc_is_worker;

// allocator.c
typedef enum {
	SH_OFF,      // only forward
	SH_IDLE,     // follow known blocks, but note no new one
	SH_WARM_UP,  // note new blocks, with as little of their stacks as is quick
	SH_WATCHING, // with their whole stacks
	SH_ARMED,    // and count and fail the calls
} shmalloc_phase;
void shmalloc_start(void); // Go calls it first
void shmalloc_enter(shmalloc_phase);
void shmalloc_next_round(void);

#ifdef SH_ASAN
#define REAL(name) __interceptor_##name
enum { SH_GUARD_BYTES = 0, SH_QUARANTINE_BYTES = 0 }; // the sanitizer has its own, and must see each free
#else
#define REAL(name) __libc_##name
enum { SH_GUARD_BYTES = 64, SH_QUARANTINE_BYTES = 64 << 20 };
#endif
void *REAL(malloc)(size_t);
void *REAL(calloc)(size_t, size_t);
void *REAL(realloc)(void *, size_t);
void *REAL(memalign)(size_t, size_t);
void REAL(free)(void *);

// blocks.c
typedef enum { SH_MALLOC, SH_NEW, SH_NEW_ARRAY } shmalloc_family;
typedef struct {
	char *address; // null in an unused entry
	size_t size;
	size_t front;   // how far address is from the start of what libc allocated
	int64_t serial; // orders blocks by when they were allocated or, once freed, freed
	int64_t call;
	uint32_t site, freed_at, next;
	uint8_t family;
	bool freed; // and in quarantine
} shmalloc_block;
extern __thread bool shmalloc_busy; // this thread is in our bookkeeping: only forward its calls
void shmalloc_lock(void);
void shmalloc_unlock(void);
void shmalloc_unlock_in_child(void);
void *shmalloc_reserve(size_t bytes);
void shmalloc_open_table(void);
bool shmalloc_has_room(void);
void shmalloc_poison(char *start, size_t bytes);
void shmalloc_remember(shmalloc_block);
void shmalloc_forget(void *address);
bool shmalloc_look_up(void *address, shmalloc_block *);
void shmalloc_take(void *address, shmalloc_family, uint32_t site);
bool shmalloc_release(void *address, shmalloc_family, uint32_t site);
const shmalloc_block *shmalloc_block_around(uintptr_t address);
void shmalloc_check_blocks(void);
int64_t shmalloc_serial(void);
void shmalloc_census(int64_t recent);

// stack.c
void shmalloc_prepare_stacks(void);
const shmalloc_module *shmalloc_module_at(const void *pc);
bool shmalloc_in_program(uint32_t site);
uint32_t shmalloc_site_of(void *caller, void *frame, bool whole);
void shmalloc_record_stack(shmalloc_stack *, void *wild_caller);

// deaths.c
void shmalloc_watch_deaths(void);

// watch.c
void shmalloc_start_watch(void);
bool shmalloc_on_trap(ucontext_t *);
bool shmalloc_read_from_freed_argument(uintptr_t address);
void shmalloc_judge_arguments(void);

// entry.c
void shmalloc_poison_stack(void); // fills the part of this thread's C stack that later calls will use
void shmalloc_redirect_stubs(void);

#endif
